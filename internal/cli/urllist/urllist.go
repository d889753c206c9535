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
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// MaxLineLength is the longest line in bytes. A longer one ends the reading.
const MaxLineLength = 1 << 20

// Entry is one URL of a list.
type Entry struct {
	Line int    // counted from 1
	Text string // as typed, with any credentials; weburl.ParseTyped accepts it
	URL  string // canonical
}

// LineError says why a line is not a URL.
type LineError struct {
	Line int
	Text string
	Err  error
}

// Error quotes the start of the line, without control characters or a password.
func (e *LineError) Error() string {
	return fmt.Sprintf("line %d: %.80q: %v", e.Line, password.ReplaceAllString(e.Text, "$1:xxxxx@"), e.Err)
}

func (e *LineError) Unwrap() error { return e.Err }

var password = regexp.MustCompile(`([^/:\s]):[^/\s]*@`)

// Read yields the list's URLs as it reads them. A bad line yields a *LineError,
// and reading goes on if the caller does. Any other error is the last thing yielded.
// name is that of the file, if any, whose extension may say that it is a table.
func Read(r io.Reader, name string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		in := lineReader{scanner: newLineScanner(r)}
		for len(in.ahead) < headLines && in.scanner.Scan() {
			in.ahead = append(in.ahead, in.scanner.Text())
		}
		shape, err := detect(in.ahead, name)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		for line, ok := in.next(); ok; line, ok = in.next() {
			if in.number <= shape.skip {
				continue
			}
			number := in.number
			text, err := shape.url(line, in.next)
			if err != nil && !yield(Entry{}, &LineError{number, line, err}) || text != "" && !yield(parseLine(number, text)) {
				return
			}
		}
		if err := in.scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Entry{}, fmt.Errorf("line %d is longer than %d bytes", in.number+1, MaxLineLength))
		} else if err != nil {
			yield(Entry{}, fmt.Errorf("line %d: %w", in.number+1, err))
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

func parseLine(number int, text string) (Entry, error) {
	url, err := "", checkOneURL(text)
	if err == nil {
		url, err = weburl.ParseTyped(text)
	}
	if err != nil {
		return Entry{}, &LineError{Line: number, Text: text, Err: err}
	}
	return Entry{Line: number, Text: text, URL: url}, nil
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
