package crawl

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/engine/reader"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/redact"
)

// A Page is a response. It, its Body and its selections are valid only during
// the call that receives it, and from one goroutine at a time.
type Page struct {
	Record
	Request Request // what was asked for; only URL and Method are set for a link
	Header  http.Header
	Body    []byte // decompressed; HTML is converted to UTF-8

	read    *reader.Page
	crawler *Crawler
}

// show returns the caller's view of the reader's page.
func (c *Crawler) show(read *reader.Page) *Page {
	t := read.Task
	p := &Page{Record(read.Record), Request{URL: t.FirstURL(), Method: http.MethodGet, Priority: t.Priority()}, read.Header, read.Body, read, c}
	if r, own := &p.Request, t.Own; own != nil {
		r.Method, r.Header, r.Body, r.Exempt, r.Tag = own.Method, own.Header, own.Body, own.Exempt, own.Tag
	}
	return p
}

func (c *Crawler) onPage() func(*reader.Page) error {
	if c.cfg.OnPage == nil {
		return nil
	}
	return func(read *reader.Page) error {
		p := c.show(read)
		err := c.cfg.OnPage(p)
		read.Record = result.Record(p.Record)
		return err
	}
}

func (c *Crawler) dedupeBy() func(*reader.Page) []byte {
	if c.cfg.DedupeBy == nil {
		return nil
	}
	return func(read *reader.Page) []byte { return c.cfg.DedupeBy(c.show(read)) }
}

// A Request is a request of the caller's own. It is stored with the crawl's
// state, header and body included, so one whose body has a password is refused under State or Job.
type Request struct {
	URL    string      // relative to the page, or absolute
	Method string      // GET if empty
	Header http.Header // not sent on after a redirect to another server
	Body   []byte
	// Priority orders the requests of one slot, highest first. Links have 0.
	Priority int
	// Exempt keeps the response from adjusting the pace.
	Exempt bool
	// Tag comes back in [Page.Request], to tell kinds of page apart or to carry a value.
	Tag string

	password bool // Body holds one
}

// IsHTML reports whether the page is HTML, by its Content-Type or, without one, its start.
func (p *Page) IsHTML() bool { return p.read.IsHTML }

// IsStub reports whether the page only sends its reader on to another, by a meta refresh or a Refresh header without a delay.
func (p *Page) IsStub() bool { return p.read.IsStub() }

// BaseURL returns the URL that the page's links are relative to.
func (p *Page) BaseURL() string {
	u, err := p.read.Base.Resolve("")
	if err != nil {
		return p.FinalURL
	}
	return u
}

// Document returns the page's tree, which is built on first use. A page that
// is not HTML has an empty one.
func (p *Page) Document() (*html.Node, error) { return p.read.Tree() }

// AbsoluteURL returns where a reference on the page leads, with its fragment.
// One that is not for HTTP, such as "mailto:", or is not valid, is returned as it is.
func (p *Page) AbsoluteURL(ref string) string { return p.read.AbsoluteURL(ref) }

// Select returns the matches of a selector: CSS, which may end in ::text,
// ::attr(name) or ::url(name); XPath; or, if it begins with "$", JSONPath over a
// JSON response or the page's JSON-LD.
func (p *Page) Select(selector string) ([]Selection, error) {
	document, err := p.read.Document()
	if err != nil {
		return nil, err
	}
	return Selection{page: p.read, document: document}.Select(selector)
}

// CompareBy has a refresh compare the page by what has been taken from it, so that a
// timestamp elsewhere in its body is no change. Call it in the first crawl too.
// A State keeps it as [Record.Taken]. If taken is as it was, it sets Change to [Unchanged] and reports true.
func (p *Page) CompareBy(taken []byte) (unchanged bool) {
	if p.Taken = bytes.Clone(taken); p.read.CompareBy(taken) && p.Change == Changed {
		p.Change = Unchanged
	}
	return p.Change == Unchanged
}

// Emit adds an item to the page's record.
func (p *Page) Emit(item any) { p.Items = append(p.Items, item) }

// Follow queues a request, one link deeper than the page, unless the crawl has
// already met one with the same method, URL and body. It need not be in scope,
// but robots.txt and the limits on depth and pages hold.
func (p *Page) Follow(r Request) error {
	u, err := p.read.Base.Resolve(r.URL)
	if err != nil {
		return fmt.Errorf("cannot follow %s: %w", redact.Quote(r.URL), err)
	}
	own, err := task.NewRequest(strings.ToUpper(r.Method), r.Header, r.Body)
	if err != nil {
		return fmt.Errorf("cannot follow %w", err)
	}
	if own.Exempt, own.Tag, own.Password = r.Exempt, r.Tag, p.holdsPassword(r); own.Password {
		if err := p.mayStorePassword(); err != nil {
			return err
		}
	}
	p.read.Follow(u, own, r.Priority)
	return nil
}

// A Selection is one match of a selector: an element, a text, an attribute's value or a JSON value.
type Selection struct {
	page     *reader.Page
	document *extract.Document
	match    extract.Match
}

// Text returns the match's text. Of a JSON value that is not a string, that is its JSON.
func (s Selection) Text() string { return s.document.Value(s.match).Text }

// node returns the match's element or text, which is empty if it has none.
func (s Selection) node() *html.Node { return cmp.Or(s.match.Node, &html.Node{Type: html.TextNode}) }

// Attr returns an attribute of the element, or "".
func (s Selection) Attr(name string) string {
	value, _ := extract.Attr(s.node(), name)
	return value
}

// HTML returns the match as markup.
func (s Selection) HTML() string { return extract.HTML(s.node()) }

// Select returns the matches of a selector within this one.
func (s Selection) Select(selector string) ([]Selection, error) {
	compiled, err := s.page.Compile(selector)
	if err != nil {
		return nil, err
	}
	var matches []Selection
	for match := range s.document.Matches(compiled, s.match) {
		matches = append(matches, Selection{s.page, s.document, match})
	}
	return matches, s.document.Err()
}
