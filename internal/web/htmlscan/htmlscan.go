// Package htmlscan finds a page's title, links and robots directives without
// building a tree. It reads markup as a browser with scripting turned off does.
package htmlscan

import (
	"strings"

	"golang.org/x/text/encoding"

	"github.com/autothrottle/autothrottle/internal/web/robots"
)

const (
	// DefaultMaxLinks is the limit of a Scanner that sets none.
	DefaultMaxLinks = 100_000

	// MaxTitle is the length in bytes at which a title is cut. An unclosed <title>
	// runs to the end of the page.
	MaxTitle = 4 << 10

	// MaxLinkText is the length in bytes at which a link's text is cut.
	MaxLinkText = 120
)

// Kind says where in the markup a link was found.
type Kind uint8

// The kinds of link.
const (
	Anchor   Kind = iota // <a> and <area>
	Frame                // <frame> and <iframe>
	Refresh              // <meta http-equiv="refresh">
	Resource             // images, scripts, style sheets, icons, media and what CSS loads
	Lazy                 // an image's data-src, or an entry of an import map, which a script may load
	Related              // <link rel="help">, a preview image and the like, which no browser loads
	Onward               // a <link> to the next page, or to this one in another language
)

// Link is a reference to another URL.
type Link struct {
	URL      []byte // UTF-8 with character references decoded, not yet resolved
	Kind     Kind
	NoFollow bool // it has rel="nofollow"
	Acts     bool // a script is to ask first, or send something other than GET, as with data-method
	At       int  // the place in [Page.Text] of its tag or, in a style sheet, of its URL
}

// Page is the result of a scan. Its slices point into the body and into the
// Scanner, and hold only until either is used again.
type Page struct {
	Title        string   // as document.title gives it
	Base         []byte   // the href of the first <base> that has one
	Canonical    []byte   // the href of the first <link rel="canonical">, if the Scanner asks
	Targets      [][]byte // every id and <a name>, if the Scanner asks
	Links        []Link   // in document order, repeats included
	TooManyLinks bool     // links past the Scanner's limit were left out
	HasScript    bool
	Robots       robots.Directives

	// Text is the page in UTF-8 without a byte order mark. For a page that was
	// UTF-8 already it is the body itself, and so may hold invalid bytes.
	Text []byte
	// Encoding is the encoding for the queries of the page's links; nil is UTF-8.
	Encoding encoding.Encoding
}

// Scanner scans one page after another, reusing its buffers. The zero value
// works. It is not safe for concurrent use.
type Scanner struct {
	Agent     string // product token whose own meta tag counts beside "robots"
	Resources bool   // also report links of the kinds Resource, Lazy and Related
	Canonical bool   // also report the canonical link
	Targets   bool   // also report what a fragment can name
	MaxLinks  int    // per page; 0 means DefaultMaxLinks

	page    Page
	decoded []byte // the page's text, if it had to be converted
	values  []byte // attribute values that had to be rewritten
	tag     tag    // the one being read
	document
}

// document is the state of one pass over a page.
type document struct {
	xhtml             bool // a tag such as <script/> closes itself
	hasTitle, hasBase bool
	templates         int       // open <template> elements, whose content is inert
	foreign           []element // open <svg>, <math> and their islands of HTML
	charsetTag        []byte    // the first <meta> that declares an encoding
	declaresUTF8      bool      // charsetTag does, in one of the two usual spellings
}

// Scan reads an HTML body, given its Content-Type header. It does not change body.
func (s *Scanner) Scan(body []byte, contentType string) *Page {
	s.shrink()
	xhtml := strings.HasPrefix(contentType, "application/xhtml+xml")
	// Asking the library for the encoding costs a third as much as a scan, so
	// the usual answers are tried first. Only a byte order mark of UTF-16 beats the header.
	if strings.EqualFold(contentType, "text/html; charset=utf-8") && len(body) > 0 && body[0] < 0xfe {
		s.scan(body, utf8Text, false)
		return &s.page
	}
	if !xhtml && mayDeclareUTF8(body, contentType) {
		if s.scan(body, utf8Text, false); s.declaresUTF8 {
			return &s.page
		}
	}
	enc, certain := determineEncoding(body, contentType)
	if xhtml && !certain {
		if declared := xmlEncoding.FindSubmatch(body[:min(len(body), prescanLength)]); declared != nil {
			enc, certain = determineEncoding(body, "text/html; charset="+string(declared[1]))
		}
	}
	s.scan(body, enc, xhtml)
	if !certain {
		// Browsers start again on a declaration that came too late for their first look.
		if late, ok := lateEncoding(body, s.charsetTag); ok && late.name != enc.name {
			s.scan(body, late, xhtml)
		}
	}
	return &s.page
}

func (s *Scanner) scan(body []byte, enc textEncoding, xhtml bool) {
	clear(s.page.Links)
	clear(s.page.Targets)
	s.page = Page{Links: s.page.Links[:0], Targets: s.page.Targets[:0], Text: s.decode(body, enc), Encoding: enc.forQueries()}
	s.document = document{xhtml: xhtml, foreign: s.foreign[:0]}
	s.values = s.values[:0]
	s.readMarkup(s.page.Text)
}

// shrink lets go of buffers that one huge page has grown.
func (s *Scanner) shrink() {
	const keepBytes, keepLinks = 256 << 10, 4 << 10
	if cap(s.decoded) > keepBytes {
		s.decoded = nil
	}
	if cap(s.values) > keepBytes {
		s.values = nil
	}
	if cap(s.page.Links) > keepLinks {
		s.page.Links = nil
	}
	if cap(s.page.Targets) > keepLinks {
		s.page.Targets = nil
	}
}
