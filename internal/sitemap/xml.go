package sitemap

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
)

// locations holds, for each root element, the path to the elements with URLs.
var locations = map[string][]string{
	"urlset":       {"urlset", "url", "loc"},
	"sitemapindex": {"sitemapindex", "sitemap", "loc"},
	"rss":          {"rss", "channel", "item", "link"},
	"feed":         {"feed", "entry", "link"},
}

func startsWithTag(head []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(head), []byte("<"))
}

func newDecoder(r io.Reader) *xml.Decoder {
	d := xml.NewDecoder(r)
	d.Strict = false // many sitemaps leave the "&" of a query bare
	d.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		// A declaration that could be read is not in UTF-16, or no longer.
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return r, nil
		}
		return charset.NewReaderLabel(label, r)
	}
	return d
}

func rootName(head []byte) string {
	d := newDecoder(bytes.NewReader(head))
	for {
		token, err := d.RawToken()
		if err != nil {
			return ""
		}
		if start, ok := token.(xml.StartElement); ok {
			return start.Name.Local
		}
	}
}

func readXML(r io.Reader, visit func(Entry) error) error {
	item := &limitedReader{r: r, tooLarge: errItemTooLarge}
	d := newDecoder(item)
	w := walker{visit: visit}
	for w.root.Local == "" || len(w.path) > 0 {
		item.left = maxItemSize
		token, err := d.RawToken()
		switch {
		case errors.Is(err, io.EOF) && w.root.Local == "":
			return ErrNotSitemap
		case errors.Is(err, io.EOF):
			return fmt.Errorf("reading sitemap: %w", io.ErrUnexpectedEOF)
		case err != nil:
			return fmt.Errorf("reading sitemap: %w", err)
		}
		if err := w.take(token); err != nil {
			return err
		}
	}
	return nil
}

// walker follows the elements of an XML sitemap.
type walker struct {
	visit func(Entry) error
	root  xml.Name
	want  []string // the path of the elements that hold URLs
	path  []string // the open elements
	loc   []byte
}

func (w *walker) take(token xml.Token) error {
	switch t := token.(type) {
	case xml.StartElement:
		return w.open(t)
	case xml.CharData:
		if slices.Equal(w.path, w.want) {
			if w.loc = append(w.loc, t...); len(w.loc) > maxItemSize {
				return errItemTooLarge
			}
		}
	case xml.EndElement:
		return w.close(t)
	}
	return nil
}

// name keeps the prefix of an extension's element, such as <image:loc>.
func (w *walker) name(n xml.Name) string {
	if n.Space == w.root.Space || n.Space == "" {
		return n.Local
	}
	return n.Space + ":" + n.Local
}

func (w *walker) open(t xml.StartElement) error {
	if len(w.path) == 0 {
		if w.root, w.want = t.Name, locations[t.Name.Local]; w.want == nil {
			return ErrNotSitemap
		}
	}
	if len(w.path) == maxDepth {
		return fmt.Errorf("%w: elements nest over %d deep", ErrTooLarge, maxDepth)
	}
	w.path = append(w.path, w.name(t.Name))
	if slices.Equal(w.path, w.want) {
		w.loc = w.loc[:0]
		if rel := attribute(t, "rel"); rel == "" || rel == "alternate" {
			w.loc = append(w.loc, attribute(t, "href")...) // Atom
		}
	}
	return nil
}

// close also closes the elements left open inside, and ignores a stray end tag.
func (w *walker) close(t xml.EndElement) error {
	name := w.name(t.Name)
	for depth, open := range slices.Backward(w.path) {
		if open != name {
			continue
		}
		isLoc := slices.Equal(w.path, w.want)
		w.path = w.path[:depth]
		if loc := bytes.TrimSpace(w.loc); isLoc && len(loc) > 0 {
			return w.visit(Entry{Loc: string(loc), Sitemap: w.root.Local == "sitemapindex"})
		}
		break
	}
	return nil
}

func attribute(t xml.StartElement, name string) string {
	for _, a := range t.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
