package crawl

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/autothrottle/autothrottle/internal/fetch"
	"github.com/autothrottle/autothrottle/internal/frontier"
	"github.com/autothrottle/autothrottle/internal/weburl"
)

// RFC 9309 asks for at least five. Past them, there is no robots.txt.
const maxRobotsRedirects = 10

var errTooManyRedirects = fmt.Errorf("more than %d redirects", MaxRedirects)

func isRedirect(resp *fetch.Response) bool {
	switch resp.Status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

// location returns where a redirect from u leads.
func location(u string, header http.Header) (string, error) {
	raw := header.Get("Location")
	if raw == "" {
		return "", errors.New("redirect without a Location")
	}
	if !utf8.ValidString(raw) {
		// A browser sends such bytes back as they came.
		var escaped strings.Builder
		for _, c := range []byte(raw) {
			if c < utf8.RuneSelf {
				escaped.WriteByte(c)
			} else {
				fmt.Fprintf(&escaped, "%%%02X", c)
			}
		}
		raw = escaped.String()
	}
	target, err := weburl.Resolve(u, raw)
	if err != nil {
		return "", fmt.Errorf("redirect to %s: %w", quoteTyped(raw), err)
	}
	return target, nil
}

func (w *worker) redirect(t *task) {
	target, err := location(t.url, w.response.Header)
	switch {
	case t.robotsFor != nil && (err != nil || t.Hops >= maxRobotsRedirects):
		w.acceptRobots(t, nil)
	case t.robotsFor != nil:
		key := w.keys.of(target)
		t.hop(target)
		w.ledger.archive(w.exchange)
		w.scheduler.change(func(now time.Time) { w.scheduler.redirectRobots(now, t, key) })
	case errors.Is(err, weburl.ErrNotHTTP) && !t.Start:
		w.end(t, verdict{Redirected, err})
	case err != nil:
		w.end(t, verdict{Broken, err})
	case t.Hops >= MaxRedirects:
		w.end(t, verdict{Broken, errTooManyRedirects})
	default:
		t.hop(target)
		w.followRedirect(t)
	}
}

// hop points t at the target of the redirect that it has just been given.
func (t *task) hop(target string) {
	if method := t.method(); t.Status == http.StatusSeeOther && method != http.MethodHead ||
		t.Status <= http.StatusFound && method == http.MethodPost {
		t.AsGET = true
	}
	t.From, t.url, t.site, t.vetted = t.firstURL(), target, nil, false
	t.Hops++
}

func (w *worker) followRedirect(t *task) {
	ours, err := w.claim(t)
	if w.fail(err) {
		return
	}
	if !ours {
		if t.Start {
			w.widenScope(t.url)
		}
		w.end(t, verdict{result: Redirected})
		return
	}
	key := w.keys.of(t.url)
	if key == t.host.key {
		w.ledger.archive(w.exchange)
		w.scheduler.again(t, 0)
		return
	}
	// Another slot may be another worker's, so the hop goes through the frontier.
	w.ledger.finish(t, &result{exchange: w.exchange, found: []frontier.Request{{
		Key: key, URL: t.url, Depth: t.entry.Depth, Priority: t.entry.Priority, Payload: t.payload(), Repeat: true,
	}}})
}

// claim reports whether t should go on to the URL that it was redirected to.
func (w *worker) claim(t *task) (bool, error) {
	switch target := []byte(t.url); {
	case t.url == t.From:
		return true, nil // back to the beginning, as after a cookie has been set
	case t.Start, t.Own != nil:
	case t.Sitemap > 0 && w.scope.excludes(target), t.Sitemap == 0 && !w.scope.wants(target):
		return false, nil
	}
	if t.method() != http.MethodGet {
		return true, nil
	}
	ours, err := w.frontier.Claim(w.ctx, t.url, t.From)
	// What follows a form is an answer to it, even at a known URL.
	if ours || err != nil || t.Own != nil && t.Own.Method != http.MethodGet {
		return true, err
	}
	// A loop ends at a page, once a cookie has been set, or at the limit.
	t.looping = t.looping || w.handovers.closeLoop(t.From, t.url)
	return t.looping, nil
}

// scopeNote starts a note that adds a host to the scope.
const scopeNote = "scope "

// widenScope adds the host that a start URL has led to.
func (w *worker) widenScope(u string) {
	if host := weburl.Host(u); w.scope.add(host) {
		w.fail(w.frontier.Announce(scopeNote + host))
	}
}

func (r *run) applyNote(note string) {
	if host, ok := strings.CutPrefix(note, scopeNote); ok {
		r.scope.add(host)
	}
}
