package sitemap

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
)

// locations holds, for each root element, the path to the elements with URLs.
var locations = map[string][]string{
	"urlset":       {"urlset", "url", "loc"},
	"sitemapindex": {"sitemapindex", "sitemap", "loc"},
	"rss":          {"rss", "channel", "item", "link"},
	"RDF":          {"RDF", "item", "link"},
	"feed":         {"feed", "entry", "link"},
}

var lastmodPath = []string{"urlset", "url", "lastmod"}

func startsWithTag(head []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(head), []byte("<"))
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

func readXML(r io.Reader, visit func(Entry) error) (err error) {
	item := &limitedReader{r: r, tooLarge: errItemTooLarge}
	item.left = maxItemSize
	d := newDecoder(item)
	w := walker{visit: visit}
	defer func() { err = cmp.Or(err, w.flush()) }() // what came before a fault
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
	visit  func(Entry) error
	root   xml.Name
	want   []string   // the path of the elements that hold URLs
	path   []string   // the open elements
	bases  []*url.URL // the xml:base in force in each, if any
	loc    []byte
	linked bool   // the present item has given a URL
	guid   []byte // the item's permanent link, which serves if it has no other
	inGUID bool

	// A <url> is visited when it ends, since its date may come before or after its <loc>.
	pending Entry
	lastmod []byte
}

func (w *walker) take(token xml.Token) error {
	switch t := token.(type) {
	case xml.StartElement:
		return w.open(t)
	case xml.CharData:
		if w.inGUID {
			w.guid = append(w.guid[:0], bytes.TrimSpace(t)...)
			w.inGUID = len(w.guid) == 0
		} else if slices.Equal(w.path, lastmodPath) && len(w.lastmod) < maxItemSize {
			w.lastmod = append(w.lastmod, t...)
		} else if slices.Equal(w.path, w.want) {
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
	w.inGUID = t.Name.Local == "guid" && attribute(t, "isPermaLink") != "false" && slices.Equal(w.path, w.want[:len(w.want)-1])
	w.bases = append(w.bases[:len(w.path)], w.baseOf(t))
	w.path = append(w.path, w.name(t.Name))
	if slices.Equal(w.path, w.want) {
		w.loc = w.loc[:0]
		if rel := attribute(t, "rel"); rel == "" || rel == "alternate" {
			w.loc = append(w.loc, attribute(t, "href")...) // Atom
		}
	}
	return nil
}

// baseOf returns the xml:base of an element that is about to open. It heeds only
// those that do not depend on the folder of the file, which is not known here.
func (w *walker) baseOf(t xml.StartElement) (base *url.URL) {
	if len(w.path) > 0 {
		base = w.bases[len(w.path)-1]
	}
	text := attribute(t, "base")
	switch own, err := url.Parse(text); {
	case text == "" || err != nil:
	case base != nil:
		return base.ResolveReference(own)
	case own.IsAbs() || text[0] == '/':
		return own
	}
	return base
}

// close also closes the elements left open inside, and ignores a stray end tag.
func (w *walker) close(t xml.EndElement) error {
	name := w.name(t.Name)
	for depth, open := range slices.Backward(w.path) {
		if open != name {
			continue
		}
		var loc []byte
		switch {
		case slices.Equal(w.path, w.want):
			loc = bytes.TrimSpace(w.loc)
			if base := w.bases[len(w.path)-1]; base != nil && len(loc) > 0 {
				if u, err := base.Parse(string(loc)); err == nil {
					loc = []byte(u.String())
				}
			}
			w.linked = w.linked || len(loc) > 0
		case name == "item":
			if !w.linked && isURL(w.guid) {
				loc = w.guid
			}
			w.linked, w.guid = false, nil
		}
		if w.path, w.inGUID = w.path[:depth], false; len(loc) > 0 {
			if err := w.flush(); err != nil {
				return err
			}
			w.pending = Entry{Loc: string(loc), Sitemap: w.root.Local == "sitemapindex"}
		}
		if depth > 1 && w.root.Local == "urlset" {
			break
		}
		w.pending.Lastmod, w.lastmod = string(bytes.TrimSpace(w.lastmod)), w.lastmod[:0]
		return w.flush()
	}
	return nil
}

func (w *walker) flush() error {
	entry := w.pending
	if w.pending = (Entry{}); entry.Loc == "" {
		return nil
	}
	return w.visit(entry)
}

func attribute(t xml.StartElement, name string) string {
	for _, a := range t.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
