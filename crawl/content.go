package crawl

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/autothrottle/autothrottle/internal/htmlscan"
	"github.com/autothrottle/autothrottle/internal/robots"
	"github.com/autothrottle/autothrottle/internal/sitemap"
	"github.com/autothrottle/autothrottle/internal/weburl"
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

// onlyChecks reports whether a link check needs no more of the response than its status.
func (w *worker) onlyChecks(t *task) bool {
	if !w.cfg.checksLinks() || t.Start || t.Sitemap > 0 || t.Own != nil {
		return false
	}
	html, known := declaresHTML(contentType(w.response.Header))
	return known && !html || !w.scope.contains([]byte(t.url))
}

// readPage turns the final answer for a URL into its record.
func (w *worker) readPage(t *task, err error) {
	resp := &w.response
	page := Page{Record: t.record(verdict{result: Fetched}), Header: resp.Header, worker: w, base: weburl.NewBase(t.url, nil)}
	page.ContentType = contentType(resp.Header)
	if resp.Status >= http.StatusBadRequest {
		page.Result = Broken
	}
	if resp.Status != 0 && w.onlyChecks(t) {
		page.Bytes = int64(len(resp.Raw))
		w.deliver(t, &page.Record, nil)
		return
	}

	html, known := declaresHTML(page.ContentType)
	var body []byte
	if err == nil {
		body, err = resp.Decode(w.ctx, html)
	}
	if err != nil {
		w.failed(t, err)
		return
	}
	page.Body, page.Bytes = body, int64(len(body))
	if t.Start && page.Result == Fetched {
		w.widenScope(t.url)
	}

	succeeded := resp.Status <= http.StatusMultipleChoices
	switch {
	case succeeded && (t.Sitemap > 0 || t.Start && sitemap.Detect(body) != sitemap.None):
		t.Sitemap = max(t.Sitemap, 1)
		page.Err = w.readSitemap(t, body)
	case html || !known && looksLikeHTML(body):
		w.readHTML(t, &page, succeeded)
	default:
		page.NoIndex = w.directives(robots.Directives{}).NoIndex
	}
	if page.Err != nil {
		page.Result = Broken
	}
	if w.refreshing {
		w.compare(&page.Record, body)
	}
	if w.cfg.OnPage != nil && page.Change != Unchanged {
		page.Request = t.request()
		if w.fail(w.cfg.OnPage(&page)) {
			return
		}
		// The caller's own requests go first, so that they win over links to the same URLs.
		w.found = append(page.followed, w.found...)
	}
	w.deliver(t, &page.Record, body)
}

// directives joins a page's robots meta tags with its X-Robots-Tag header.
func (w *worker) directives(meta robots.Directives) robots.Directives {
	if w.cfg.IgnoreRobots {
		return robots.Directives{}
	}
	return meta.Merge(robots.HeaderDirectives(w.response.Header["X-Robots-Tag"], agent))
}

func (w *worker) readHTML(t *task, page *Page, succeeded bool) {
	scanned := w.scanner.Scan(page.Body, page.ContentType)
	asked := w.directives(scanned.Robots)
	page.Title, page.Body, page.NoIndex, page.isHTML = scanned.Title, scanned.Text, asked.NoIndex, true
	page.base = weburl.NewBase(t.url, scanned.Encoding).WithHref(scanned.Base)
	if !succeeded || !w.followsLinks(t, asked) {
		return
	}
	if scanned.TooManyLinks {
		page.Err = errTooManyLinks
	}
	obeysNoFollow := !w.cfg.IgnoreRobots && !w.cfg.checksLinks()
	var met recentLinks
	for _, link := range scanned.Links {
		if (!link.NoFollow || !obeysNoFollow) && !met.repeats(link.URL) {
			w.consider(t, page.base, link.URL)
		}
	}
	if target, ok := htmlscan.ParseRefresh(page.Header.Get("Refresh")); ok {
		w.consider(t, weburl.NewBase(t.url, nil), []byte(target))
	}
	w.cutTraps(t, page.Body)
}

// readSitemap queues what a sitemap lists. After an error, that is whatever came before it.
func (w *worker) readSitemap(t *task, body []byte) error {
	outside, base := 0, weburl.NewBase(t.url, nil)
	var nestingErr error
	err := sitemap.Read(bytes.NewReader(body), func(entry sitemap.Entry) error {
		if !entry.Sitemap {
			if w.consider(t, base, []byte(entry.Loc)); len(w.link) > 0 && !w.scope.hasHost(w.link) {
				outside++
			}
			return w.ctx.Err()
		}
		switch u, err := base.Resolve(entry.Loc); {
		case err != nil, w.scope.excludes([]byte(u)):
		case weburl.Host(u) != weburl.Host(t.url) && !w.scope.hasHost([]byte(u)):
			outside++
		case t.Sitemap >= maxSitemapNesting:
			nestingErr = fmt.Errorf("sitemaps nested more than %d deep", maxSitemapNesting)
		default:
			w.queue(u, t.entry.Depth, detail{Sitemap: t.Sitemap + 1}.payload())
		}
		return w.ctx.Err()
	})
	if outside > 0 && !w.cfg.checksLinks() {
		w.ledger.warn(fmt.Sprintf("%s: left out %d of its URLs, whose hosts are outside the crawl", t.url, outside))
	}
	return errors.Join(err, nestingErr)
}
