package sitemap

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

func isURL(line []byte) bool {
	scheme, _, ok := bytes.Cut(line, []byte("://"))
	return ok && (bytes.EqualFold(scheme, []byte("http")) || bytes.EqualFold(scheme, []byte("https")))
}

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' }

func isURLList(head []byte) bool {
	if len(head) == headSize {
		head = head[:bytes.LastIndexFunc(head, isLineBreak)+1]
	}
	found := false
	for line := range bytes.FieldsFuncSeq(head, isLineBreak) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			if !isURL(line) {
				return false
			}
			found = true
		}
	}
	return found
}

// readText skips lines that are not URLs, unless there is nothing else.
func readText(r io.Reader, visit func(Entry) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxItemSize)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexAny(data, "\r\n"); i >= 0 {
			return i + 1, data[:i], nil
		}
		if lines.Err() != nil {
			return 0, nil, nil // half a URL is another URL
		}
		return bufio.ScanLines(data, atEOF)
	})
	var sawURL, sawOther bool
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if !isURL(line) {
			sawOther = sawOther || len(line) > 0
			continue
		}
		sawURL = true
		if err := visit(Entry{Loc: string(line)}); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errItemTooLarge
	case err != nil:
		return fmt.Errorf("reading sitemap: %w", err)
	case sawOther && !sawURL:
		return ErrNotSitemap
	}
	return nil
}
