// Package reader turns an answer into a record and new links. It sends nothing, and writes no output.
package reader

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/markdown"
	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/history"
	"github.com/autothrottle/autothrottle/internal/engine/paging"
	"github.com/autothrottle/autothrottle/internal/engine/rendering"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/robots"
	"github.com/autothrottle/autothrottle/internal/web/shell"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// Agent is the product token that robots.txt and robots meta tags know us by.
const Agent = "autothrottle"

// Options configure the readers of a crawl.
type Options struct {
	task.Stopper
	Frontier    frontier.Frontier // to ask what has been seen
	Scope       *scope.Scope
	Credentials *credentials.Keeper
	ShowsSignIn func(t *task.Task, at string, page []byte) bool // asked of a page whose scripts have run
	History     *history.History
	Browser     *rendering.Browser // nil if nothing is rendered
	Tally       *result.Tally
	KeyOf       func(u string) string
	Warn        func(message string)
	NewGoal     func(*Reader) Goal

	// Which links are followed.
	Chooser      *Chooser
	Pager        *paging.Pager // nil unless lists are walked
	FollowNext   bool          // rel="next" in the Link header of JSON
	ObeyNoFollow bool
	IgnoreTraps  bool
	Sitemaps     bool // those that robots.txt names

	// What is read.
	Resources, Targets bool // as for htmlscan.Scanner; the site's style sheets are read for more resources
	ObeyNoIndex        bool
	Dedupe             bool
	Hints              bool     // count what suggests that the user meant another crawl
	Aliases            []string // the names, besides Agent, by which robots.txt may address us
	Accepted           task.Statuses
	Archive, Compare   bool // every body is needed whole, for an archive or for a later refresh
	SkipMedia          bool // OnPage reads only text

	OnPage   func(*Page) error
	DedupeBy func(*Page) []byte
	OnBody   func(*result.Record, io.Reader) error
}

// Shared is what the readers of a crawl share.
type Shared struct {
	Options
	soleFolder string
	copies     trap.Copies
	mentioned  trap.Copies // what the summary has counted, or will if it comes again
}

// Share prepares the readers of a crawl.
func Share(o Options) *Shared {
	s := &Shared{Options: o}
	if o.Hints && !o.Sitemaps && o.Chooser == nil {
		s.soleFolder = o.Scope.SoleFolder()
	}
	return s
}

// A Reader reads one answer after another, with the same buffers.
type Reader struct {
	*Shared
	goal      Goal
	scanner   htmlscan.Scanner
	link      []byte // the one being looked at, resolved
	selectors map[string]*extract.Selector

	// Of the present task:
	page   Page
	record *result.Record  // nil until it has one, and for a copy
	notes  history.Reading // without the record and found
	dated  int64           // of the entry of a sitemap that is being looked at
	found  []frontier.Request
	strays strays
}

// New returns a reader, for one goroutine.
func (s *Shared) New() *Reader {
	r := &Reader{Shared: s, scanner: s.newScanner()}
	r.goal = s.NewGoal(r)
	return r
}

func (s *Shared) newScanner() htmlscan.Scanner {
	return htmlscan.Scanner{Agent: Agent, Canonical: s.Dedupe, Resources: s.Resources, Targets: s.Targets}
}

// Reset forgets the present task, and lets go of what an unusually large page needed.
func (r *Reader) Reset(pageSize int) {
	const manyLinks, largePage = 4096, 256 << 10
	if cap(r.found) > manyLinks || pageSize > largePage {
		r.scanner, r.link, r.found, r.notes.Known = r.newScanner(), nil, nil, nil
	}
	clear(r.found)
	r.page, r.record, r.found, r.strays = Page{}, nil, r.found[:0], strays{}
	r.notes = history.Reading{Known: r.notes.Known[:0]}
}

// Finish returns what has come of t, which lasts until Reset.
// ending is zero if t's answer has been read, or t is to have no record.
func (r *Reader) Finish(t *task.Task, a *task.Answer, ending task.Ending) *history.Reading {
	if ending.Result != "" {
		r.record = &r.page.Record
		*r.record = t.Record(ending)
		r.record.ContentType = a.ContentType()
	}
	if r.Pager != nil {
		r.finishList(t)
	}
	if r.record != nil && !r.notes.PastEnd {
		r.goal.Finished(t, r.record)
	}
	for i := range r.found {
		r.found[i].Referrer = task.ShortReferrer(t.URL, r.found[i].URL)
	}
	r.notes.Record, r.notes.Found = r.record, r.found
	return &r.notes
}

// Reuse takes the place of Read for a page that is unchanged, and whose body has not come.
func (r *Reader) Reuse(t *task.Task, earlier *history.Entry) {
	r.page = Page{Record: t.Record(task.Ending{Result: result.Fetched})}
	r.record, r.notes.Record = &r.page.Record, &r.page.Record
	if earlier.Reuse(t, &r.notes); t.Start {
		r.Fail(r.Scope.Widen(t))
	}
	r.notes.Copy = r.Dedupe && !t.Probe && r.hasOriginal(t)
}

// SawRedirect is told that t is sent on to target, by this Location.
func (r *Reader) SawRedirect(t *task.Task, target, location string) {
	r.goal.SawRedirect(t.URL, target, strings.Contains(location, "#"))
}

// Read reads the final answer for a queued URL. earlier is nil outside a refresh.
// An error is a [rendering.Detour], or says that the answer was not whole.
func (r *Reader) Read(t *task.Task, a *task.Answer, earlier *history.Entry) error {
	r.page = Page{Record: t.Record(task.Ending{Result: result.Fetched}), Task: t, Header: a.Header, Base: weburl.NewBase(t.URL, nil), reader: r, lease: &a.Lease}
	page := &r.page
	if page.ContentType = a.ContentType(); a.Status >= http.StatusBadRequest && !r.Accepted.Accept(t) {
		page.Result = result.Broken
	}
	if r.skim(t, a) {
		r.record = &page.Record
		return nil
	}
	body, err := a.Body(r.Ctx)
	if err != nil {
		return err
	}
	page.Body, page.Bytes = body, int64(len(body))
	r.Browser.Share(t, a, body)
	r.notes.KeepsLinks = r.Compare && (r.OnPage != nil || r.Browser != nil || r.Scope.Assets || t.Dated != 0 || len(a.Header["Etag"])+len(a.Header["Last-Modified"]) > 0)
	if t.Start && page.Result == result.Fetched && t.Left == "" {
		r.Fail(r.Scope.Widen(t))
	}
	if err := r.parse(t, page); err != nil {
		return err
	}
	compared := body
	if t.Rendered {
		page.marked, page.Body = page.Body, []byte(extract.Unmarked(string(page.Body)))
		compared, body = page.marked, page.Body
	}
	r.record, r.notes.Record = &page.Record, &page.Record
	if r.notes.PastEnd = r.turnPage(t, page); r.notes.PastEnd {
		return nil
	}
	if page.Err != nil {
		page.Result = result.Broken
	}
	if r.hashBody(a, compared); !r.History.Admit(t, earlier, &r.notes) {
		return nil
	}
	if r.notes.Copy = a.Streamed == nil && r.isCopy(t, earlier, page); r.notes.Copy {
		return nil
	}
	if a.Streamed == nil && r.keepsBody(t, a.Status) {
		r.Fail(r.OnBody(r.record, bytes.NewReader(body)))
	}
	r.noticeParent(t, page)
	r.notes.Found, page.earlier = r.found, earlier
	known, err := r.History.Compare(t, earlier, &r.notes)
	if r.found = r.notes.Found; !r.Fail(err) && !known && r.OnPage != nil {
		r.Fail(r.OnPage(page))
		// The caller's own requests go first, so that they win over links to the same URLs.
		r.found = append(page.followed, r.found...)
	}
	return nil
}

// parse reads a page as whatever kind of file it is.
func (r *Reader) parse(t *task.Task, page *Page) error {
	succeeded := page.Status <= http.StatusMultipleChoices
	switch isHTML, known := task.DeclaresHTML(page.ContentType); {
	case succeeded && isSitemap(t, page.Body):
		t.Sitemap = max(t.Sitemap, t.Listed+1)
		page.Err = r.readSitemap(t, page.Body)
		r.explainDeadEnd(t, page, nil)
	case isHTML || !known && looksLikeHTML(page.Body):
		return r.readHTML(t, page, succeeded)
	case succeeded && r.ReadsCode(t, page.ContentType):
		r.readCode(t, page)
	case page.IsMarkdown():
		scanned := r.scanner.Scan(markdown.Links(page.MarkdownSource()), rendering.UTF8HTML)
		nofollow := r.obey(page, robots.Directives{})
		if page.Title = scanned.Title; succeeded && !r.onlyAsset(t) {
			r.readLinks(t, page, scanned, nofollow)
		}
	default:
		if nofollow := r.obey(page, robots.Directives{}); succeeded && r.goal.TakesLinks(t, page.Base, nil) {
			r.readJSON(t, page, nofollow)
		}
	}
	return nil
}

func looksLikeHTML(body []byte) bool {
	return strings.HasPrefix(http.DetectContentType(bytes.TrimPrefix(body, []byte("\ufeff"))), "text/html")
}

// obey applies a page's robots meta tags and X-Robots-Tag header, and reports whether they keep us from its links.
func (r *Reader) obey(page *Page, meta robots.Directives) (nofollow bool) {
	asked := meta.Merge(robots.HeaderDirectives(page.Header["X-Robots-Tag"], Agent))
	page.NoIndex = r.ObeyNoIndex && asked.NoIndex && !isJSON(page)
	return r.ObeyNoFollow && asked.NoFollow
}

// isJSON reports whether a page is an API's answer, whose noindex only keeps it out of search results.
func isJSON(page *Page) bool {
	isHTML, _ := task.DeclaresHTML(page.ContentType)
	return !isHTML && extract.IsJSON(page.ContentType, page.Body) || json.Valid(page.Body) // many scripts send it as text/html
}

func (r *Reader) readHTML(t *task.Task, page *Page, succeeded bool) error {
	scanned := r.scanner.Scan(page.Body, page.ContentType)
	page.Base = weburl.NewBase(t.URL, scanned.Encoding).WithHref(scanned.Base)
	isPage := succeeded && !r.onlyAsset(t)
	if isPage {
		var err error
		if scanned, err = r.render(t, page, scanned); err != nil {
			return err
		}
	}
	nofollow := r.obey(page, scanned.Robots)
	page.Title, page.Body, page.IsHTML = scanned.Title, scanned.Text, true
	if scanned.Canonical != nil {
		page.canonical, _ = page.Base.Resolve(string(scanned.Canonical)) // a bad one is none
	}
	if succeeded {
		r.goal.SawHTML(page.Base, scanned)
	}
	if isPage {
		r.notes.Stub = isStub(t, page, scanned)
		r.readLinks(t, page, scanned, nofollow)
	}
	if succeeded && r.needsAssets(t) {
		r.findAssets(t, page.Base, scanned)
	}
	return nil
}

// render returns the scan of page after its scripts have run, if they are to run, and sets its Base.
func (r *Reader) render(t *task.Task, page *Page, scanned *htmlscan.Page) (*htmlscan.Page, error) {
	isShell := scanned.HasScript && shell.Is(scanned.Text)
	if !r.Browser.Wants(t, isShell) {
		if isShell {
			r.Tally.Notice(rendering.NoticeShell)
		}
		return scanned, nil
	}
	page.lease.Release() // it is about to wait for hosts, and for errands that need memory too
	rendered, err := r.Browser.Render(t, page.Header, page.Body, scanned.Encoding == nil)
	if page.Err = rendered.Err; err != nil || rendered.HTML == nil {
		return scanned, err
	}
	page.docsify, r.notes.Partial = bytes.Contains(rendered.HTML, []byte("docsify")), rendered.Lack != nil
	at, err := weburl.Parse(rendered.URL)
	if err != nil {
		at = t.URL
	}
	if r.ShowsSignIn(t, weburl.WithoutRoute(at)+string(weburl.Route([]byte(rendered.URL))), rendered.HTML) {
		return nil, result.ErrSignedOut
	}
	queries, shellCanonical := scanned.Encoding, string(scanned.Canonical)
	scanned = r.scanner.Scan(rendered.HTML, rendering.UTF8HTML)
	if t.HasRoute() || string(scanned.Canonical) == shellCanonical && isShell {
		scanned.Canonical = nil // every page of the application has it
	}
	page.Base = weburl.NewBase(at, queries).WithHref(scanned.Base)
	return scanned, nil
}
