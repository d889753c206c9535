package reader

import (
	"cmp"
	"mime"
	"net/http"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/markdown"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/history"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/budget"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxSelectors bounds a reader's cache of compiled selectors.
const maxSelectors = 256

// A Page is the answer that is being read. crawl.Page shows it to the caller.
type Page struct {
	result.Record
	Task   *task.Task
	Header http.Header
	Body   []byte // decompressed; HTML is converted to UTF-8
	Base   weburl.Base
	IsHTML bool

	reader    *Reader
	lease     *budget.Lease
	marked    []byte // Body with a rendering's marks, which the tree keeps
	tree      *html.Node
	document  *extract.Document
	canonical string // with Dedupe
	docsify   bool   // it was rendered by docsify
	earlier   *history.Entry
	followed  []frontier.Request
}

// Tree returns the page's tree, which is built on first use. A page that is not HTML has an empty one.
func (p *Page) Tree() (*html.Node, error) {
	var err error
	switch {
	case p.tree != nil:
	case p.IsHTML:
		markup := p.Body
		if p.marked != nil {
			markup = p.marked
		}
		if err = p.MakeRoom(); err == nil {
			p.tree, err = extract.Parse(markup)
		}
	default:
		p.tree = &html.Node{Type: html.DocumentNode}
		if extract.IsJSON(p.ContentType, p.Body) {
			err = p.MakeRoom()
		}
	}
	return p.tree, err
}

// MakeRoom waits until the memory budget can take a tree of the page.
func (p *Page) MakeRoom() error { return p.lease.Take(p.reader.Ctx, extract.TreeSize(p.Body)) }

// Document returns the page as selectors see it.
func (p *Page) Document() (*extract.Document, error) {
	root, err := p.Tree()
	if p.document == nil && err == nil {
		if !p.IsHTML {
			root = nil
		}
		p.document = &extract.Document{Root: root, Body: p.Body, Absolute: p.AbsoluteURL, Markdown: markdown.Fragments(root, p.Base)}
	}
	return p.document, err
}

// Compile returns a selector, which the reader keeps for later pages.
func (p *Page) Compile(selector string) (compiled *extract.Selector, err error) {
	r := p.reader
	if compiled = r.selectors[selector]; compiled != nil {
		return compiled, nil
	}
	if compiled, err = extract.Compile(selector); err != nil {
		return nil, err
	}
	if r.selectors == nil || len(r.selectors) >= maxSelectors {
		r.selectors = map[string]*extract.Selector{}
	}
	r.selectors[selector] = compiled
	return compiled, nil
}

// AbsoluteURL returns where a reference leads, with its fragment. One that is not a valid HTTP URL is returned as it is.
func (p *Page) AbsoluteURL(ref string) string {
	u, _ := p.Base.WithFragment(ref)
	return cmp.Or(u, ref)
}

// IsMarkdown reports whether the page is Markdown, by its Content-Type.
func (p *Page) IsMarkdown() bool {
	media, _, _ := mime.ParseMediaType(p.ContentType) // a bad parameter still gives the type
	return media == "text/markdown" || media == "text/x-markdown"
}

// MarkdownSource returns the body of a page in Markdown, in UTF-8.
func (p *Page) MarkdownSource() []byte {
	_, parameters, _ := mime.ParseMediaType(p.ContentType)
	if encoding, _ := charset.Lookup(parameters["charset"]); encoding != nil {
		text, _ := encoding.NewDecoder().Bytes(p.Body) // decoders replace what they cannot read
		return text
	}
	return p.Body
}

// Follow queues a request of the caller's own, one link deeper than the page.
func (p *Page) Follow(u string, own *task.Request, priority int) {
	if p.reader.Scope.TooDeep(p.Depth + 1) {
		p.reader.Tally.Cut(result.LimitDepth, 1)
		return
	}
	p.followed = append(p.followed, frontier.Request{
		Key: p.reader.KeyOf(u), URL: u, Depth: p.Depth + 1, Priority: priority, Payload: task.Detail{Own: own}.Payload(), Identity: own.Identity(u),
	})
}

// CompareBy notes what has been taken from the page, and reports whether the last pass took the same.
func (p *Page) CompareBy(taken []byte) (same bool) {
	p.Task.Taken = xxh3.Hash(taken) | 1 // zero means none
	return p.earlier != nil && p.earlier.Taken == p.Task.Taken
}
