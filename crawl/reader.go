package crawl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/markdown"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/linkcheck"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/robots"
	"github.com/autothrottle/autothrottle/internal/web/sitemap"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxSitemapNesting is above the protocol's two levels, which sites exceed.
const maxSitemapNesting = 6

var errTooManyLinks = fmt.Errorf("more than %d links: the rest were left out", htmlscan.DefaultMaxLinks)

// contentType returns the last Content-Type, as a browser takes it.
func contentType(header http.Header) string {
	if values := header["Content-Type"]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// declaresHTML reads a Content-Type. known is false if it is missing or means nothing.
func declaresHTML(contentType string) (html, known bool) {
	if end := strings.IndexAny(contentType, ";, \t"); end >= 0 {
		contentType = contentType[:end]
	}
	switch strings.ToLower(contentType) {
	case "text/html", "application/xhtml+xml":
		return true, true
	case "unknown/unknown", "application/unknown", "*/*":
		return false, false
	}
	return false, strings.Contains(contentType, "/")
}

func looksLikeHTML(body []byte) bool {
	return strings.HasPrefix(http.DetectContentType(bytes.TrimPrefix(body, []byte("\ufeff"))), "text/html")
}

// readerParts is what the readers of a crawl share.
type readerParts struct {
	stopper
	cfg       *Config
	frontier  frontier.Frontier // only to ask what has been seen, and to widen the scope
	scope     *scope
	keys      *slotKeys
	tally     *tally
	copies    *trap.Copies
	mentioned *trap.Copies // what the summary has counted, or will if it comes again
	chooser   *chooser
	listed    *listedPages
	errands   *errands
	kept      *kept
	warn      func(message string)
}

// A reader turns one answer after another into a record and new links, with the
// same buffers. It sends nothing, and writes no output.
type reader struct {
	readerParts
	scanner   htmlscan.Scanner
	link      []byte
	selectors map[string]*extract.Selector
	markdown  *markdown.Options

	// Of the present task:
	found   []frontier.Request
	strays  strays
	docsify bool           // its page was rendered by docsify
	places  linkcheck.List // for a link check: all the page's links
	notes   linkNotes      // and the rest that it keeps
}

func newReader(parts readerParts) *reader {
	return &reader{readerParts: parts, scanner: htmlscan.Scanner{Agent: agent, Canonical: parts.cfg.Dedupe, Resources: parts.cfg.checksLinks() || parts.cfg.Assets, Targets: parts.cfg.Fragments}}
}

// tidy forgets the present task, and lets go of what an unusually large page needed.
func (r *reader) tidy(pageSize int) {
	const manyLinks, largePage = 4096, 256 << 10
	if cap(r.found) > manyLinks || pageSize > largePage {
		*r = *newReader(r.readerParts)
	}
	clear(r.found)
	r.strays = strays{}
	r.found, r.notes, r.docsify = r.found[:0], linkNotes{}, false
}

// read turns the final answer for a URL into its record, and returns the decoded
// body with it. An error is a detour, or says that the answer was not whole. A copy has no record.
func (r *reader) read(t *task, a *answer) (record *Record, body []byte, err error) {
	page := Page{Record: t.record(verdict{result: Fetched}), Header: a.Header, reader: r, task: t, base: weburl.NewBase(t.url, nil)}
	page.ContentType = contentType(a.Header)
	if a.Status >= http.StatusBadRequest && !r.cfg.accepts(t) {
		page.Result = Broken
	}
	if a.Status != 0 && r.onlyChecks(t, a.Header) {
		page.Bytes = int64(len(a.Raw))
		if r.needsTargets(a.Status, a.Header) {
			r.readTargets(t, a)
		}
		return &page.Record, nil, nil
	}
	if r.leftUnread(t, a, &page.Record) {
		return &page.Record, nil, nil
	}

	html, known := declaresHTML(page.ContentType)
	if body, err = a.decode(r.ctx, html); err != nil {
		return nil, nil, err
	}
	page.Body, page.Bytes = body, int64(len(body))
	r.share(t, a, body)
	if t.Start && page.Result == Fetched {
		r.fail(r.scope.widen(r.frontier, t))
	}

	succeeded := a.Status <= http.StatusMultipleChoices
	switch {
	case succeeded && isSitemap(t, body):
		t.Sitemap = max(t.Sitemap, t.Listed+1)
		page.Err = r.readSitemap(t, body)
		r.explainDeadEnd(t, &page, nil)
	case html || !known && looksLikeHTML(body):
		if err := r.readHTML(t, &page, succeeded); err != nil {
			return nil, nil, err
		}
		if t.rendered {
			body = page.Body
		}
	case succeeded && r.readsCSS(t, page.ContentType):
		r.readCSS(t, &page)
	case page.IsMarkdown():
		r.readMarkdown(t, &page, succeeded)
	default:
		asked := r.directives(page.Header, robots.Directives{})
		if page.NoIndex = asked.NoIndex; succeeded && r.followsLinks(t) {
			r.readJSON(t, &page, asked.NoFollow)
		}
	}
	if page.Err != nil {
		page.Result = Broken
	}
	if a.streamed == nil && r.isCopy(t, a.earlier, &page) {
		return nil, nil, nil
	}
	r.keepBody(t, a, &page.Record, body)
	r.noticeParent(t, &page)
	if a.earlier != nil && (page.Err == nil || !t.rendered) {
		page.earlier = a.earlier
		compare(a.earlier, &page.Record, a.hash(body))
	}
	if r.cfg.OnPage != nil && page.Change != Unchanged {
		page.Request = t.request()
		r.fail(r.cfg.OnPage(&page))
		// The caller's own requests go first, so that they win over links to the same URLs.
		r.found = append(page.followed, r.found...)
	}
	return &page.Record, body, nil
}

// directives joins a page's robots meta tags with its X-Robots-Tag header.
func (r *reader) directives(header http.Header, meta robots.Directives) robots.Directives {
	if r.cfg.ignoresRobotsTags() {
		return robots.Directives{}
	}
	return meta.Merge(robots.HeaderDirectives(header["X-Robots-Tag"], agent))
}

func (r *reader) readHTML(t *task, page *Page, succeeded bool) (err error) {
	scanned := r.scanner.Scan(page.Body, page.ContentType)
	page.base = weburl.NewBase(t.url, scanned.Encoding).WithHref(scanned.Base)
	if succeeded && !r.onlyAsset(t) {
		if scanned, err = r.render(t, page, scanned); err != nil {
			return err
		}
	}
	asked := r.directives(page.Header, scanned.Robots)
	page.Title, page.Body, page.NoIndex, page.isHTML = scanned.Title, scanned.Text, asked.NoIndex, true
	if succeeded && r.cfg.Fragments {
		r.noteTargets(page.base, scanned)
	}
	if scanned.Canonical != nil {
		page.canonical, _ = page.base.Resolve(string(scanned.Canonical)) // a bad one is none
	}
	switch {
	case !succeeded, r.onlyAsset(t):
	case r.followsLinks(t):
		r.readLinks(t, page, scanned, asked.NoFollow)
	case r.cfg.checksLinks() && !r.cfg.NoFollow:
		r.countUnchecked(page.base, scanned)
	}
	if succeeded && r.needsAssets(t) {
		r.findAssets(t, page.base, scanned)
	}
	return nil
}

func (r *reader) readLinks(t *task, page *Page, scanned *htmlscan.Page, nofollow bool) {
	if r.cfg.checksLinks() {
		r.notePlaces(t, page.base, scanned)
	}
	if scanned.TooManyLinks {
		page.Err = errTooManyLinks
	}
	var met recentLinks
	for _, link := range r.chooser.choose(page, scanned.Links) {
		if r.follows(link) && !r.holdsBack(page, scanned, link, nofollow) && !met.repeats(link.URL) {
			r.consider(t, page.base, link.URL)
		}
	}
	if target, ok := htmlscan.ParseRefresh(page.Header.Get("Refresh")); ok && (!nofollow || r.cfg.checksLinks()) {
		base := weburl.NewBase(t.url, nil)
		r.consider(t, base, []byte(target))
		r.noteUnplaced(t, base, target)
	}
	if r.cfg.FollowNext && json.Valid(page.Body) { // many scripts send JSON as text/html
		r.followNext(t, page, nofollow)
	}
	r.explainDeadEnd(t, page, scanned.Links)
	r.cutTraps(t, page.Body)
}

// isSitemap also knows one that another has listed as a page.
func isSitemap(t *task, body []byte) bool {
	return t.Sitemap > 0 || t.Start && sitemap.Detect(body) != sitemap.None ||
		t.Listed > 0 && t.Listed < maxSitemapNesting && !looksLikeHTML(body) && sitemap.Detect(body) == sitemap.XML
}

// sitemapName matches the URLs that are sitemaps wherever they are listed.
var sitemapName = regexp.MustCompile(`(?i)sitemap[^/]*\.xml(\.gz)?($|\?)`)

// readSitemap queues what a sitemap lists. After an error, that is whatever came before it.
func (r *reader) readSitemap(t *task, body []byte) error {
	outside, base := 0, weburl.NewBase(t.url, nil)
	var nestingErr error
	err := sitemap.Read(bytes.NewReader(body), func(entry sitemap.Entry) error {
		if !entry.Sitemap && (!strings.Contains(entry.Loc, ".xml") || !sitemapName.MatchString(entry.Loc)) {
			if r.consider(t, base, []byte(entry.Loc)); len(r.link) > 0 && !r.scope.hasHost(r.link) {
				outside++
			}
			r.noteUnplaced(t, base, entry.Loc)
			r.list(string(r.link), t.entry.Depth+1)
			return r.ctx.Err()
		}
		switch u, err := base.Resolve(entry.Loc); {
		case err != nil, r.scope.excludes([]byte(u)):
		case weburl.Host(u) != weburl.Host(t.url) && !r.scope.hasHost([]byte(u)):
			outside++
		case t.Sitemap >= maxSitemapNesting:
			nestingErr = fmt.Errorf("sitemaps nested more than %d deep", maxSitemapNesting)
		default:
			r.queue(u, t.entry.Depth, detail{Sitemap: t.Sitemap + 1}.payload())
		}
		return r.ctx.Err()
	})
	if outside > 0 && r.cfg.checksLinks() {
		r.warn(fmt.Sprintf("%s: %d of its URLs are on other hosts, so the links on those pages are not checked", t.url, outside))
	} else if outside > 0 {
		r.warn(fmt.Sprintf("%s: left out %d of its URLs, whose hosts are outside the crawl", t.url, outside))
	}
	return errors.Join(err, nestingErr)
}
