package replay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxValue bounds one run in JSON. It is enough for two million steps.
const maxValue = 256 << 20

// A valueReader reads JSON objects that follow one another, with or without
// the brackets and commas of a list, and knows the line on which each begins.
type valueReader struct {
	text     *bufio.Reader
	line     int // where the latest object began
	newlines int // read so far
	object   []byte
}

func newValueReader(r io.Reader) *valueReader { return &valueReader{text: bufio.NewReader(r)} }

// next decodes the next object into v, or returns [io.EOF].
func (r *valueReader) next(v any) error {
	for {
		c, _, err := r.text.ReadRune()
		r.line = r.newlines + 1
		switch {
		case err != nil:
			return err
		case c == '\n':
			r.newlines++
		case c == '{':
			return r.decodeObject(v)
		case !strings.ContainsRune(" \t\r[],\ufeff\x1a", c):
			return fmt.Errorf("expected a run, which begins with {, but found %q", c)
		}
	}
}

// decodeObject reads up to a closing brace at which the braces balance.
func (r *valueReader) decodeObject(v any) error {
	r.object = append(r.object[:0], '{')
	var quoted, escaped bool
	for depth := 1; depth > 0; {
		c, err := r.text.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("the run that begins here is cut short")
		case err != nil:
			return err
		case len(r.object) == maxValue:
			return fmt.Errorf("the run that begins here is larger than %d MiB", maxValue>>20)
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			quoted = !quoted
		case c == '{' && !quoted:
			depth++
		case c == '}' && !quoted:
			depth--
		}
		r.object = append(r.object, c)
	}
	r.newlines += bytes.Count(r.object, []byte("\n"))
	err := json.Unmarshal(r.object, v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		r.line += bytes.Count(r.object[:syntax.Offset-1], []byte("\n"))
	}
	return err
}
