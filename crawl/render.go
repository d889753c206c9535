package crawl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/shell"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// The notices about pages that need their scripts.
const (
	NoticeShell          Notice = "next to empty without JavaScript"
	NoticePartDisallowed Notice = "rendered without a script or data that robots.txt forbids"
	NoticePartFailed     Notice = "rendered without a script or data that could not be fetched"
)

// A Renderer runs a page's scripts. Package render provides one.
type Renderer interface {
	// Render is called concurrently. An error stops the crawl, so trouble with
	// one page belongs in [Rendering.Err].
	Render(context.Context, *Document) (Rendering, error)
}

// A Document is an HTML page that has been fetched, and is to be rendered.
type Document struct {
	URL    string // with its route, such as #/install, if it has one
	Header http.Header
	Body   []byte // decompressed

	// Transport makes the page's other requests, from any goroutine, as the crawl
	// makes its own: paced, guarded, retried and archived. It follows no redirect,
	// and returns the whole body, decompressed. Of an [httptrace.ClientTrace], it
	// calls WroteHeaders as each attempt leaves, and PutIdleConn as it ends.
	Transport http.RoundTripper
	Archived  bool          // images, fonts and media are wanted, for OnExchange
	Timeout   time.Duration // the crawl's
	MaxSize   int64         // of the rendered HTML
}

// A Rendering is what became of a [Document].
type Rendering struct {
	HTML     []byte       // the DOM, in UTF-8
	URL      string       // the page's own by now, which its links are relative to
	Redirect string       // where the page went on to, if it left
	Missed   []*url.Error // requests for scripts, styles and data that failed
	Notices  []Notice     // for the summary
	Err      error        // why there is no HTML
}

// A detour is the error of reading a page that is to get no record yet.
type detour struct {
	redirect string // where a script has led
	deferred error  // or why the page's host is left for a later run
}

func (detour) Error() string { return "the page has not come to its end" }

func (w *worker) takeDetour(t *task, d detour) step {
	if d.deferred != nil {
		return step{move: deferHost, cause: verdict{Deferred, d.deferred}}
	}
	return w.redirect(t, http.Header{"Location": {d.redirect}})
}

// render returns the scan of page after its scripts have run, if they are to run.
// It sets the page's base. An error is a detour, or says that the crawl has stopped.
func (r *reader) render(t *task, page *Page, scanned *htmlscan.Page) (*htmlscan.Page, error) {
	isShell := scanned.HasScript && shell.Is(scanned.Text)
	if r.cfg.Renderer == nil {
		if isShell {
			r.tally.notice(NoticeShell)
		}
		return scanned, nil
	}
	if !r.cfg.RenderAll && !t.hasRoute() && !isShell {
		return scanned, nil
	}
	doc := &Document{
		URL: t.url, Header: page.Header.Clone(), Body: bytes.Clone(page.Body),
		Archived: r.cfg.OnExchange != nil, Timeout: r.cfg.Timeout, MaxSize: r.cfg.MaxBodySize,
	}
	if _, known := declaresHTML(page.ContentType); !known || page.ContentType == "text/html" {
		// A browser guesses otherwise than we do.
		doc.Header.Set("Content-Type", "text/html")
		if scanned.Encoding == nil && utf8.Valid(doc.Body) {
			doc.Header.Set("Content-Type", utf8HTML)
		}
	}
	r.kept.keep(routeTaker, t.url, page.Header, doc.Body)
	t.rendered = true
	var rendering Rendering
	var err error
	r.errands.during(t, func(via http.RoundTripper) {
		doc.Transport = via
		rendering, err = r.cfg.Renderer.Render(r.ctx, doc)
	})
	if r.fail(err) {
		return nil, err
	}
	if rendering.Err != nil {
		page.Err = fmt.Errorf("not rendered: %w", rendering.Err)
		return scanned, nil
	}
	if rendering.Redirect != "" {
		return nil, detour{redirect: rendering.Redirect}
	}
	if err := r.weighMissed(t, page, rendering); err != nil {
		return nil, err
	}
	for _, notice := range rendering.Notices {
		r.tally.notice(notice)
	}
	r.tally.update(func(s *Summary) { s.Rendered++ })

	r.docsify = bytes.Contains(rendering.HTML, []byte("docsify"))
	at, err := weburl.Parse(rendering.URL)
	if err != nil {
		at = t.url
	}
	queries, shellCanonical := scanned.Encoding, string(scanned.Canonical)
	scanned = r.scanner.Scan(rendering.HTML, utf8HTML)
	if t.hasRoute() || string(scanned.Canonical) == shellCanonical && isShell {
		scanned.Canonical = nil // every page of the application has it
	}
	page.base = weburl.NewBase(at, queries).WithHref(scanned.Base)
	return scanned, nil
}

const utf8HTML = "text/html; charset=utf-8"

// weighMissed fails a page that lacks a part of its own, or that a failure has
// left empty. The rest, such as advertisements, earn only a notice.
func (r *reader) weighMissed(t *task, page *Page, rendering Rendering) error {
	notices := map[Notice]bool{}
	for _, missed := range rendering.Missed {
		u, err := weburl.Parse(missed.URL)
		if err != nil {
			continue
		}
		failure, _ := errors.AsType[errandError](missed)
		ownSite := fetch.Site(weburl.Host(u)) == fetch.Site(weburl.Host(t.url))
		refused := failure.result != "" && failure.result != Broken && failure.result != Forbidden
		switch {
		case errors.Is(missed, ErrDisallowed):
			notices[NoticePartDisallowed] = true
		case failure.result == Deferred && r.keys.of(u) == t.host.key:
			return detour{deferred: failure}
		case ownSite && (refused || missed.Op == http.MethodGet), shell.Is(rendering.HTML):
			page.Err = fmt.Errorf("rendered in part: %w", missed)
		default:
			notices[NoticePartFailed] = true
		}
	}
	for notice := range notices {
		r.tally.notice(notice)
	}
	return nil
}
