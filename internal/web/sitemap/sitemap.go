// Package sitemap reads sitemaps as a stream: URL sets, indexes, plain text, and
// RSS and Atom feeds, compressed with gzip or not.
package sitemap

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits lie above the protocol's 50 MB and 50,000 URLs, which sites exceed.
const (
	MaxSize    = 100 << 20 // bytes, after decompression
	MaxEntries = 1_000_000

	maxItemSize = 1 << 20 // of a line, tag or run of text, which is held in memory
	maxDepth    = 64      // of XML elements
	maxLayers   = 3       // of gzip; servers compress a .gz file again
	headSize    = 16 << 10
)

// The reasons for which Read stops, besides malformed input.
var (
	ErrNotSitemap = errors.New("not a sitemap")
	ErrTooLarge   = errors.New("sitemap is too large")
)

// Entry is one URL in a sitemap.
type Entry struct {
	Loc     string // as written, without the space around it
	Lastmod string // likewise; empty if it has none
	Sitemap bool   // it comes from an index, and so is a sitemap itself
}

// Format is what a body looks like.
type Format uint8

// The formats that Detect tells apart.
const (
	None Format = iota
	XML         // a URL set or an index
	Text        // nothing but absolute URLs, one a line
	Feed        // RSS or Atom
)

// Detect tells from the start of a body whether it is a sitemap.
func Detect(body []byte) Format {
	text, err := open(bytes.NewReader(body))
	if err != nil {
		return None
	}
	head, _ := text.Peek(headSize) // a fault further on is for Read to report
	switch {
	case startsWithTag(head):
		if root := rootName(head); root == "urlset" || root == "sitemapindex" {
			return XML
		} else if locations[root] != nil {
			return Feed
		}
	case isURLList(head):
		return Text
	}
	return None
}

// Read calls visit for each entry in order, and stops at its first error. The
// entries before a fault or a limit have been visited when Read reports it.
func Read(r io.Reader, visit func(Entry) error) error {
	text, err := open(r)
	if err != nil {
		return err
	}
	entries := 0
	counted := func(e Entry) error {
		if entries++; entries > MaxEntries {
			return fmt.Errorf("%w: over %d URLs", ErrTooLarge, MaxEntries)
		}
		return visit(e)
	}
	// The transforming reader repeats its error, so Peek loses none.
	if head, _ := text.Peek(headSize); startsWithTag(head) {
		return readXML(text, counted)
	}
	return readText(text, counted)
}

// open takes off compression and any byte order mark.
func open(r io.Reader) (*bufio.Reader, error) {
	for layers := 0; ; layers++ {
		// Each layer is limited: a huge inner stream can decompress to nothing.
		buffered := bufio.NewReader(&limitedReader{r: r, left: MaxSize, tooLarge: errFileTooLarge})
		magic, err := buffered.Peek(2)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return nil, fmt.Errorf("reading sitemap: %w", err)
		case string(magic) != "\x1f\x8b":
			return bufio.NewReaderSize(transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), headSize), nil
		case layers == maxLayers:
			return nil, fmt.Errorf("%w: compressed more than %d times", ErrNotSitemap, maxLayers)
		}
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("reading sitemap: %w", err)
		}
	}
}

type limitedReader struct {
	r        io.Reader
	left     int
	tooLarge error
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.left -= n; l.left < 0 {
		return 0, l.tooLarge
	}
	return n, err
}

var (
	errFileTooLarge = fmt.Errorf("%w: over %d MiB", ErrTooLarge, MaxSize>>20)
	errItemTooLarge = fmt.Errorf("%w: one item is over %d MiB", ErrTooLarge, maxItemSize>>20)
)
