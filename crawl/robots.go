package crawl

import (
	"errors"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/fetch"
	"github.com/autothrottle/autothrottle/internal/robots"
	"github.com/autothrottle/autothrottle/internal/weburl"
)

// readRobots acts on a final answer for robots.txt, as RFC 9309, section 2.3.1, says.
func (w *worker) readRobots(t *task, err error) {
	switch resp := &w.response; {
	case resp.Status >= http.StatusInternalServerError:
		w.end(t, verdict{Forbidden, statusError(resp.Status)})
	case resp.Status >= http.StatusMultipleChoices:
		w.acceptRobots(t, nil)
	case err != nil:
		w.failed(t, err)
	default:
		body, err := resp.Decode(w.ctx, true)
		// Only the start of a long file counts, so the rest need not be whole.
		if err != nil && len(body) <= robots.MaxSize && !errors.Is(err, fetch.ErrBodyTooLarge) {
			w.failed(t, err)
			return
		}
		w.acceptRobots(t, robots.Parse(body[:min(len(body), robots.MaxSize+1)], agent))
	}
}

// acceptRobots gives a site its rules. Nil means that it has no robots.txt.
func (w *worker) acceptRobots(t *task, rules *robots.Rules) {
	w.ledger.archive(w.exchange)
	if w.cfg.Sitemaps && (t.Start || w.scope.hasHost([]byte(t.robotsFor.origin+"/"))) {
		for _, name := range rules.Sitemaps() {
			if u, err := weburl.Resolve(t.url, name); err == nil && !w.scope.excludes([]byte(u)) {
				w.queue(u, 0, detail{Sitemap: 1}.payload())
			}
		}
		if w.fail(w.frontier.Add(w.ctx, w.found...)) {
			return
		}
	}
	if w.cfg.IgnoreRobots {
		rules = nil // it was read only for its sitemaps
	}
	w.scheduler.change(func(now time.Time) { w.scheduler.robotsRead(now, t, rules) })
}
