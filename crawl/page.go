package crawl

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/html"
	"golang.org/x/net/http/httpguts"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxSelectors bounds a worker's cache of compiled selectors.
const maxSelectors = 256

// A Page is a response. It, its Body and its selections are valid only during
// the call that receives it, and from one goroutine at a time.
type Page struct {
	Record
	Request Request // what was asked for; only URL and Method are set for a link
	Header  http.Header
	Body    []byte // decompressed; HTML is converted to UTF-8

	reader    *reader
	task      *task
	isHTML    bool
	base      weburl.Base
	document  *html.Node
	selected  *extract.Document
	canonical string // with Dedupe
	earlier   *memo  // in a refresh
	followed  []frontier.Request
}

// A Request is a request of the caller's own. It is stored with the crawl's
// state, header and body included.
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
}

// IsHTML reports whether the page is HTML, by its Content-Type or, without one, its start.
func (p *Page) IsHTML() bool { return p.isHTML }

// BaseURL returns the URL that the page's links are relative to.
func (p *Page) BaseURL() string {
	u, err := p.base.Resolve("")
	if err != nil {
		return p.FinalURL
	}
	return u
}

// Document returns the page's tree, which is built on first use. A page that
// is not HTML has an empty one.
func (p *Page) Document() (*html.Node, error) {
	var err error
	switch {
	case p.document != nil:
	case p.isHTML:
		if err = p.makeRoom(); err == nil {
			p.document, err = extract.Parse(p.Body)
		}
	default:
		p.document = &html.Node{Type: html.DocumentNode}
		if extract.IsJSON(p.ContentType, p.Body) {
			err = p.makeRoom()
		}
	}
	return p.document, err
}

// makeRoom waits until the memory budget can take a tree of the page.
func (p *Page) makeRoom() error {
	return p.task.lease.Take(p.reader.ctx, extract.TreeSize(p.Body))
}

// Select returns the matches of a selector: CSS, which may end in ::text,
// ::attr(name) or ::url(name); XPath; or, if it begins with "$", JSONPath over a
// JSON response or the page's JSON-LD.
func (p *Page) Select(selector string) ([]Selection, error) {
	if _, err := p.selectable(); err != nil {
		return nil, err
	}
	return Selection{page: p}.Select(selector)
}

func (p *Page) selectable() (*extract.Document, error) {
	root, err := p.Document()
	if p.selected == nil && err == nil {
		p.selected = &extract.Document{Body: p.Body, Absolute: p.AbsoluteURL}
		if p.isHTML {
			p.selected.Root = root
		}
	}
	return p.selected, err
}

// Emit adds an item to the page's record.
func (p *Page) Emit(item any) { p.Items = append(p.Items, item) }

// Follow queues a request, one link deeper than the page, unless the crawl has
// already met one with the same method, URL and body. It need not be in scope,
// but robots.txt and the limits on depth and pages hold.
func (p *Page) Follow(r Request) error {
	u, err := p.base.Resolve(r.URL)
	if err != nil {
		return fmt.Errorf("cannot follow %s: %w", quoteTyped(r.URL), err)
	}
	own := &ownRequest{Method: strings.ToUpper(cmp.Or(r.Method, http.MethodGet)), Body: r.Body, Exempt: r.Exempt, Tag: r.Tag}
	for _, field := range fieldsOf(r.Header) {
		if own.Header == nil {
			own.Header = http.Header{}
		}
		own.Header.Add(field.Name, field.Value)
	}
	if err := own.check(); err != nil {
		return fmt.Errorf("cannot follow %w", err)
	}
	if p.reader.scope.tooDeep(p.Depth + 1) {
		p.reader.tally.cut(LimitDepth, 1)
		return nil
	}
	p.followed = append(p.followed, frontier.Request{
		Key: p.reader.keys.of(u), URL: u, Depth: p.Depth + 1, Priority: r.Priority,
		Payload: detail{Own: own}.payload(), Identity: identity(own.Method, u, own.Body),
	})
	return nil
}

func (r *ownRequest) check() error {
	if !httpguts.ValidHeaderFieldName(r.Method) || r.Method == http.MethodConnect {
		return errors.New("a request with an invalid method")
	}
	if err := checkHeader(r.Header); err != nil {
		return fmt.Errorf("a request whose header %w", err)
	}
	return nil
}

// identity is what makes two requests the same.
func identity(method, u string, body []byte) string {
	if method == http.MethodGet && len(body) == 0 {
		return u
	}
	return fmt.Sprintf("%s %x %s", method, xxh3.Hash128(body).Bytes(), u)
}

// identity is that of the present hop.
func (t *task) identity() string { return identity(t.method(), t.url, t.body()) }

func (t *task) request() Request {
	r := Request{URL: t.firstURL(), Method: http.MethodGet, Priority: t.entry.Priority}
	if t.Again {
		r.Priority--
	}
	if own := t.Own; own != nil {
		r.Method, r.Header, r.Body, r.Exempt, r.Tag = own.Method, own.Header, own.Body, own.Exempt, own.Tag
	}
	return r
}

// ownHeader is the caller's header, without what described a body that a redirect has dropped.
func (t *task) ownHeader() http.Header {
	header := t.Own.Header
	if t.AsGET {
		header = header.Clone()
		header.Del("Content-Type")
		header.Del("Content-Encoding")
	}
	return header
}

// A Selection is one match of a selector: an element, a text, an attribute's value or a JSON value.
type Selection struct {
	page  *Page
	match extract.Match
}

// Text returns the match's text. Of a JSON value that is not a string, that is its JSON.
func (s Selection) Text() string { return s.page.selected.Value(s.match).Text }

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
	r := s.page.reader
	compiled := r.selectors[selector]
	if compiled == nil {
		var err error
		if compiled, err = extract.Compile(selector); err != nil {
			return nil, err
		}
		if r.selectors == nil || len(r.selectors) >= maxSelectors {
			r.selectors = map[string]*extract.Selector{}
		}
		r.selectors[selector] = compiled
	}
	var matches []Selection
	for match := range s.page.selected.Matches(compiled, s.match) {
		matches = append(matches, Selection{s.page, match})
	}
	return matches, s.page.selected.Err()
}
