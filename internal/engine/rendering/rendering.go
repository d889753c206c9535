// Package rendering has a page's scripts run, and passes the browser's requests
// through the crawl's own scheduler as errands.
package rendering

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/web/shell"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// The notices about pages that need their scripts.
const (
	NoticeShell          result.Notice = "next to empty without JavaScript"
	NoticePartDisallowed result.Notice = "rendered without a script or data that robots.txt forbids"
	NoticePartFailed     result.Notice = "rendered without a script or data that could not be fetched"
	NoticePartActs       result.Notice = "rendered without a request that may act on your account"
)

// UTF8HTML is the Content-Type of a rendered page.
const UTF8HTML = "text/html; charset=utf-8"

// A Renderer runs a page's scripts.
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
	// adds and keeps no cookie, and returns the server's header with the whole body,
	// decompressed. Of an [httptrace.ClientTrace], it calls WroteHeaders as each
	// attempt leaves, and PutIdleConn as it ends.
	Transport http.RoundTripper
	// TransportFor returns the Transport for a frame of this origin, which decides
	// whether its requests carry the user's headers. "null" is an unknown origin.
	TransportFor func(origin string) http.RoundTripper
	// Cookies are the crawl's, among them those that Header sets. A Domain begins with
	// a dot if it is for subdomains too, and a negative MaxAge deletes a cookie.
	Cookies interface {
		DomainCookies(url string) []*http.Cookie
		SetCookie(*http.Cookie)
	}

	Language string        // the Accept-Language that the user has given, if any
	Archived bool          // images, fonts and media are wanted, for OnExchange
	Timeout  time.Duration // the crawl's
	MaxSize  int64         // of the rendered HTML
}

// A Rendering is what became of a [Document].
type Rendering struct {
	HTML     []byte          // the DOM, in UTF-8
	URL      string          // the page's own by now, which its links are relative to
	Redirect string          // where the page went on to, if it left
	Missed   []*url.Error    // requests for scripts, styles and data that failed
	Blank    bool            // it shows no text
	Lack     error           // why it may lack something, though it counts as fetched
	Notices  []result.Notice // for the summary
	Err      error           // why there is no HTML
}

// A Detour is the error of reading a page that is to get no record yet.
type Detour struct {
	Location string // where a script has led
	Deferred error  // or why the page's host is left for a later run
}

func (Detour) Error() string { return "the page has not come to its end" }

// Options configure a [Browser].
type Options struct {
	task.Stopper
	Renderer    Renderer
	Scheduler   *scheduler.Scheduler
	Credentials *credentials.Keeper
	Folder      *folder.Site // if the crawl has one
	Tally       *result.Tally

	All     bool // not only the pages that show little without their scripts
	Assets  bool // the crawl fetches the files that pages load, too
	Archive bool
	Timeout time.Duration
	MaxSize int64
}

// A Browser is the crawl's side of a Renderer. It is safe for concurrent use. Nil renders nothing.
type Browser struct {
	Options
	kept kept
}

// New returns nil if there is no Renderer.
func New(o Options) *Browser {
	if o.Renderer == nil {
		return nil
	}
	return &Browser{Options: o}
}

// Wants reports whether t's HTML is to be rendered. isShell says that it shows little without its scripts.
func (b *Browser) Wants(t *task.Task, isShell bool) bool {
	return b != nil && (b.All || isShell || t.HasRoute())
}

// Render runs the scripts of t's page. isUTF8 says that we have taken body for UTF-8. The result may have both
// HTML and an error, for a page that lacks a part. An error is a [Detour], or says that the crawl has stopped.
func (b *Browser) Render(t *task.Task, header http.Header, body []byte, isUTF8 bool) (rendered Rendering, err error) {
	doc := &Document{
		URL: t.URL, Header: header.Clone(), Body: bytes.Clone(body), Cookies: b.Credentials,
		Archived: b.Archive, Timeout: b.Timeout, MaxSize: b.MaxSize,
		TransportFor: func(origin string) http.RoundTripper { return errands{b, origin} },
	}
	doc.Transport = doc.TransportFor(weburl.Origin(t.URL))
	for _, field := range b.Credentials.Fields(nil, t) {
		if field.Name == "Accept-Language" {
			doc.Language = field.Value
		}
	}
	declared := task.ContentType(header)
	if _, known := task.DeclaresHTML(declared); !known || declared == "text/html" {
		// A browser guesses otherwise than we do.
		doc.Header.Set("Content-Type", "text/html")
		if isUTF8 && utf8.Valid(doc.Body) {
			doc.Header.Set("Content-Type", UTF8HTML)
		}
	}
	b.kept.keep(forRoute, t.URL, header, doc.Body)
	t.Rendered = true
	b.Tally.Rendering.Add(1)
	b.Scheduler.StandAside(t, func() { rendered, err = b.Renderer.Render(b.Ctx, doc) })
	b.Tally.Rendering.Add(-1)
	switch {
	case b.Fail(err):
		return Rendering{}, err
	case rendered.Err != nil:
		return Rendering{Err: fmt.Errorf("not rendered: %w", rendered.Err)}, nil
	case rendered.Redirect != "":
		return Rendering{}, Detour{Location: rendered.Redirect}
	}
	if err := b.weighMissed(t, &rendered); err != nil {
		return Rendering{}, err
	}
	for _, notice := range rendered.Notices {
		b.Tally.Notice(notice)
	}
	b.Tally.Update(func(s *result.Summary) { s.Rendered++ })
	return rendered, nil
}

// weighMissed fails a page that lacks a part of its own, or that a failure has
// left empty. The rest, such as advertisements, earn only a notice, and are its Lack.
func (b *Browser) weighMissed(t *task.Task, rendered *Rendering) error {
	notices := map[result.Notice]bool{}
	for _, missed := range rendered.Missed {
		u, err := weburl.Parse(missed.URL)
		if err != nil {
			continue
		}
		ending, _ := errors.AsType[task.Ending](missed)
		ownDomain := weburl.DomainOf(u) == weburl.DomainOf(t.URL)
		refused := ending.Result != "" && ending.Result != result.Broken && ending.Result != result.Forbidden
		status, _ := errors.AsType[result.StatusError](missed)
		switch {
		case errors.Is(missed, errActs):
			notices[NoticePartActs] = true
		case status/100 == 4 && !refused && !rendered.Blank: // an answer, such as "not signed in", that a page may expect
			if ownDomain {
				rendered.Lack = missed
			}
		case errors.Is(missed, result.ErrDisallowed):
			notices[NoticePartDisallowed] = true
		case ending.Result == result.Deferred && b.Scheduler.Keys.Of(u) == t.Host.Key:
			return Detour{Deferred: ending}
		case ownDomain && (refused || missed.Op == http.MethodGet), shell.Is(rendered.HTML):
			rendered.Err = fmt.Errorf("rendered in part: %w", missed)
		default:
			notices[NoticePartFailed], rendered.Lack = true, missed
		}
	}
	rendered.Notices = slices.AppendSeq(slices.Clip(rendered.Notices), maps.Keys(notices))
	return nil
}
