// Package urllist reads a list of URLs, one a line, as people save it: with any
// line ending, a byte order mark, blank lines, "#" comments, stray spaces, a
// spreadsheet's quotes and heading, no scheme, and international names.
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

	"github.com/autothrottle/autothrottle/internal/weburl"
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
func Read(r io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		lines := newLineScanner(r)
		number, first := 0, true
		for lines.Scan() {
			number++
			text := clean(lines.Text())
			if text == "" {
				continue
			}
			skip := first && heading.MatchString(text)
			if first = false; !skip && !yield(parseLine(number, text)) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Entry{}, fmt.Errorf("line %d is longer than %d bytes", number+1, MaxLineLength))
		} else if err != nil {
			yield(Entry{}, fmt.Errorf("line %d: %w", number+1, err))
		}
	}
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
