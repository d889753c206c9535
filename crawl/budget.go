package crawl

import (
	"cmp"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A pageBudget counts one host name's pages. Only finished ones are saved.
type pageBudget struct{ charged, finished int }

// charge takes a page from the budget of t's host, and reports whether there was one.
func (s *scheduler) charge(t *task) bool {
	if t.budget != nil || t.Sitemap > 0 || t.Again || t.Asset > 0 || !t.queued() {
		return true
	}
	name := weburl.Host(t.url)
	limit := cmp.Or(s.cfg.Hosts[name].MaxPages, s.cfg.MaxHostPages)
	if limit == 0 {
		return true
	}
	b := t.host.budget(name)
	if b.charged >= limit {
		return false
	}
	b.charged++
	t.budget = b
	return true
}

func (h *host) budget(name string) *pageBudget {
	if h.budgets[name] == nil {
		if h.budgets == nil {
			h.budgets = map[string]*pageBudget{}
		}
		h.budgets[strings.Clone(name)] = new(pageBudget)
	}
	return h.budgets[name]
}

// feedStarved offers a page that was reserved but not used to the hosts that wanted one.
func (s *scheduler) feedStarved(now time.Time) {
	for h := range s.starved {
		if s.budgetSpent() {
			return
		}
		delete(s.starved, h)
		s.stage(now, h)
	}
}

// budgetSpent is never true in a job, whose frontier keeps the limit for all workers.
func (s *scheduler) budgetSpent() bool {
	return s.cfg.Job == nil && s.cfg.MaxPages > 0 && s.pages+s.reserved >= s.cfg.MaxPages
}
