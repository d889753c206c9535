// Package linkcheck is the reader's goal in a link check. It keeps each page's links, with their
// places, and what its fragments can name, until every URL has answered and the bad ones are known.
package linkcheck

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"

	"github.com/klauspost/compress/s2"

	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
)

// A Link is one place where a page refers to a URL.
type Link struct {
	URL      []byte // canonical; as written, if it is malformed
	Fragment []byte // to look for at URL; empty for none
	Line     int    // from 1; 0 if it is not in a page's text
	Text     []byte
}

// A List gathers the links of one page. Its zero value is empty.
type List struct {
	// fields are each ended by a NUL, which scanned text never holds.
	fields []byte

	counted, breaks int // the line breaks before a place in the page's text
}

// Add adds a link that has no place in a page's text, as in a sitemap or a header.
func (l *List) Add(url []byte) { l.add(url, nil, 0, "") }

// AddScanned adds one of the page's links. It is quickest in the page's order.
func (l *List) AddScanned(url, fragment []byte, page *htmlscan.Page, link htmlscan.Link) {
	if link.At < l.counted {
		l.counted, l.breaks = 0, 0
	}
	l.breaks += bytes.Count(page.Text[l.counted:link.At], []byte("\n"))
	l.counted = link.At
	l.add(url, fragment, l.breaks+1, page.LinkText(link))
}

func (l *List) add(url, fragment []byte, line int, text string) {
	l.fields = append(append(l.fields, url...), 0)
	l.fields = append(append(l.fields, fragment...), 0)
	l.fields = append(strconv.AppendInt(l.fields, int64(line), 10), 0)
	l.fields = append(append(l.fields, text...), 0)
}

// Take empties the list, and returns its links packed for [Unpack], or nil if there were none.
func (l *List) Take() []byte {
	const keep = 256 << 10
	var packed []byte
	if len(l.fields) > 0 {
		packed = s2.Encode(nil, l.fields)
	}
	if *l = (List{fields: l.fields[:0]}); cap(l.fields) > keep {
		l.fields = nil
	}
	return packed
}

// Unpack returns the links that [List.Take] packed.
func Unpack(packed []byte) (iter.Seq[Link], error) {
	rest, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, fmt.Errorf("the note of a page's links is damaged: %w", err)
	}
	next := func() (field []byte) {
		field, rest, _ = bytes.Cut(rest, []byte{0})
		return field
	}
	return func(yield func(Link) bool) {
		for len(rest) > 0 {
			link := Link{URL: next(), Fragment: next()}
			link.Line, _ = strconv.Atoi(string(next())) // add wrote it
			if link.Text = next(); !yield(link) {
				return
			}
		}
	}, nil
}
