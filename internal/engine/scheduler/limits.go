package scheduler

import (
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A pageCount counts one host name's pages. Only finished ones are saved.
type pageCount struct{ charged, finished int }

// charge counts t against the page limit of its host name, and reports whether there was room.
func (s *Scheduler) charge(h *host, t *task.Task) bool {
	if t.Charged != "" || t.Sitemap > 0 || t.Again || t.Asset > 0 || t.Kind != task.Queued {
		return true
	}
	name := weburl.Host(t.URL)
	limit := s.MaxHostPages(name)
	if limit == 0 {
		return true
	}
	count := h.pageCount(name)
	if count.charged >= limit {
		return false
	}
	count.charged++
	t.Charged = name
	return true
}

// release turns the places that t has reserved under the page limits into pages, or frees them.
func (s *Scheduler) release(h *host, t *task.Task, isPage bool) {
	if s.reserved--; isPage {
		s.Pages++
	}
	if count := h.pages[t.Charged]; count != nil && isPage {
		count.finished++
	} else if count != nil {
		count.charged--
	}
}

func (h *host) pageCount(name string) *pageCount {
	if h.pages == nil {
		h.pages = map[string]*pageCount{}
	}
	if h.pages[name] == nil {
		h.pages[strings.Clone(name)] = new(pageCount)
	}
	return h.pages[name]
}

// Refund takes pages off the count towards MaxPages, as they are to be requested again.
func (s *Scheduler) Refund(pages int) { s.change(func(time.Time) { s.Pages = max(s.Pages-pages, 0) }) }

// feedStarved offers a page that was reserved but not used to the hosts that wanted one.
func (s *Scheduler) feedStarved(now time.Time) {
	for h := range s.starved {
		if s.atPageLimit() {
			return
		}
		delete(s.starved, h)
		s.stage(now, h)
	}
}

func (s *Scheduler) atPageLimit() bool {
	return !s.Shared && s.MaxPages > 0 && s.Pages+s.reserved >= s.MaxPages
}
