package crawl

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/robots"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// RFC 9309 asks for at least five. Past them, there is no robots.txt.
const maxRobotsRedirects = 10

// readRobots acts on a final answer for robots.txt, as RFC 9309, section 2.3.1, says.
func (w *worker) readRobots(t *task) step {
	a := &w.answer
	if isRedirect(&a.Response) && t.Hops < maxRobotsRedirects {
		if target, err := location(t.url, a.Header); err == nil {
			t.hop(target)
			w.ledger.archive(a.exchange)
			return step{move: robotsMoved, key: w.keys.of(target)}
		}
	}
	switch {
	case a.Status >= http.StatusInternalServerError:
		return w.end(t, verdict{Forbidden, statusError(a.Status)})
	case a.Status >= http.StatusMultipleChoices:
		return w.acceptRobots(t, nil)
	case a.err != nil:
		return w.failed(t, a.err)
	}
	body, err := a.Decode(w.ctx, true)
	// Only the start of a long file counts, so the rest need not be whole.
	if err != nil && len(body) <= robots.MaxSize && !errors.Is(err, fetch.ErrBodyTooLarge) {
		return w.failed(t, err)
	}
	return w.acceptRobots(t, robots.Parse(body[:min(len(body), robots.MaxSize+1)], agent, w.cfg.aliases()...))
}

// aliases returns the names, besides agent, by which robots.txt may address the crawl.
func (c *Config) aliases() []string {
	if userAgent := cmp.Or(c.Header.Get("User-Agent"), c.UserAgent); userAgent != DefaultUserAgent {
		return robots.Aliases(userAgent)
	}
	return nil
}

// acceptRobots gives a site its rules. Nil means that it has no robots.txt.
func (w *worker) acceptRobots(t *task, rules *robots.Rules) step {
	w.ledger.archive(w.answer.exchange)
	if w.cfg.Sitemaps {
		w.reader.findSitemaps(t, rules)
		w.ledger.add(w.reader.found)
	}
	if w.cfg.IgnoreRobots {
		rules = nil // it was read only for its sitemaps
	}
	return step{move: robotsRead, rules: rules}
}

func (r *reader) findSitemaps(t *task, rules *robots.Rules) {
	if !t.Start && !r.scope.hasHost([]byte(t.robotsFor.origin+"/")) {
		return
	}
	for _, name := range rules.Sitemaps() {
		if u, err := weburl.Resolve(t.url, name); err == nil && !r.scope.excludes([]byte(u)) {
			r.queue(u, 0, detail{Sitemap: 1}.payload())
		}
	}
}
