package crawl

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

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

// hop points t at the target of the redirect that it has just been given.
func (t *task) hop(target string) {
	if method := t.method(); t.Status == http.StatusSeeOther && method != http.MethodHead ||
		t.Status <= http.StatusFound && method == http.MethodPost {
		t.AsGET = true
	}
	t.From, t.url, t.site, t.vetted = t.firstURL(), target, nil, false
	t.rendered = false
	t.temporary = t.temporary || t.Status != http.StatusMovedPermanently && t.Status != http.StatusPermanentRedirect
	t.Hops++
}

// redirects decides whose a redirect's target is to fetch.
type redirects struct {
	ctx       context.Context
	frontier  frontier.Frontier
	scope     *scope
	handovers trap.Handovers
}

// follow reports whether t goes on to the URL that it has been redirected to.
func (r *redirects) follow(t *task) (bool, error) {
	ours, err := r.claim(t)
	if err == nil && !ours && t.Start {
		err = r.scope.widen(r.frontier, t)
	}
	return ours, err
}

func (r *redirects) claim(t *task) (bool, error) {
	switch target := []byte(t.url); {
	case t.url == t.From:
		return true, nil // back to the beginning, as after a cookie has been set
	case t.Start, t.Own != nil:
	case r.scope.acts(target):
		return false, nil
	case t.Asset > 0 && r.scope.wantsAsset(target):
	case t.Sitemap > 0 && r.scope.excludes(target), t.Sitemap == 0 && !r.scope.wants(target):
		return false, nil
	}
	if t.method() != http.MethodGet {
		return true, nil
	}
	ours, err := r.frontier.Claim(r.ctx, t.url, t.From)
	// What follows a form is an answer to it, even at a known URL.
	if ours || err != nil || t.Own != nil && t.Own.Method != http.MethodGet {
		return true, err
	}
	// A loop ends at a page, once a cookie has been set, or at the limit.
	t.looping = t.looping || r.handovers.CloseLoop(t.From, t.url, MaxRedirects)
	return t.looping, nil
}
