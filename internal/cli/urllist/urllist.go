// Package urllist reads a list of URLs, one a line, as people save it: with any
// line ending, a byte order mark, blank lines, "#" comments, stray spaces, a
// spreadsheet's quotes and heading, no scheme, and international names. It also
// finds the column of URLs in a CSV or TSV export.
package urllist

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/autothrottle/autothrottle/internal/redact"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// MaxLineLength is the longest line in bytes. A longer one ends the reading.
const MaxLineLength = 1 << 20

// Read yields the URLs of a list as they were typed, with any credentials. A bad line yields an error that
// gives its number, and reading goes on if the caller does. Any other error is the last thing yielded.
// name is that of the file, if any, whose extension may say that it is a table.
func Read(r io.Reader, name string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		in := lineReader{scanner: newLineScanner(r)}
		for len(in.ahead) < headLines && in.scanner.Scan() {
			in.ahead = append(in.ahead, in.scanner.Text())
		}
		shape, err := detect(in.ahead, name)
		if err != nil {
			yield("", err)
			return
		}
		for line, ok := in.next(); ok; line, ok = in.next() {
			if in.number <= shape.skip {
				continue
			}
			number := in.number
			text, err := shape.url(line, in.next)
			if err != nil {
				text = line
			} else if text == "" {
				continue
			} else if err = checkOneURL(text); err == nil {
				_, err = weburl.ParseTyped(text)
			}
			if err != nil {
				text, err = "", fmt.Errorf("line %d: %s: %w", number, redact.Quote(text), err)
			}
			if !yield(text, err) {
				return
			}
		}
		if err := in.scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield("", fmt.Errorf("line %d is longer than %d bytes", in.number+1, MaxLineLength))
		} else if err != nil {
			yield("", fmt.Errorf("line %d: %w", in.number+1, err))
		}
	}
}

type lineReader struct {
	ahead   []string // lines already scanned
	scanner *bufio.Scanner
	number  int // of the last line returned
}

func (r *lineReader) next() (line string, ok bool) {
	switch {
	case len(r.ahead) > 0:
		line, r.ahead = r.ahead[0], r.ahead[1:]
	case r.scanner != nil && r.scanner.Err() == nil && r.scanner.Scan():
		line = r.scanner.Text()
	default:
		return "", false
	}
	r.number++
	return line, true
}

// newLineScanner splits at LF, CRLF and CR.
func newLineScanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, MaxLineLength)
	afterCR := false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		if i := bytes.IndexAny(data[start:], "\r\n"); i >= 0 {
			end := start + i
			afterCR = data[end] == '\r'
			return end + 1, data[start:end], nil
		}
		if atEOF && len(data) > start && lines.Err() == nil {
			return len(data), data[start:], nil
		}
		return 0, nil, nil
	})
	return lines
}
