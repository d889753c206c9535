package crawl

import (
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
)

// cutTraps drops those of a page's new links that would never end.
func (r *reader) cutTraps(t *task, body []byte) {
	if r.cfg.IgnoreTraps || len(r.found) == 0 {
		return
	}
	deeper := func(link frontier.Request) bool { return trap.Deeper(t.url, link.URL) }
	if slices.ContainsFunc(r.found, deeper) && r.copies.Echoes(t.url, body) {
		r.cutLinks(LimitRepeats, deeper)
	}
	if trap.HasParameters(t.url) {
		varied := func(link frontier.Request) bool { return trap.HasParameters(link.URL) }
		// One such link makes a series, which may run much further.
		first := slices.IndexFunc(r.found, varied)
		if first >= 0 && slices.ContainsFunc(r.found[first+1:], varied) && r.copies.Multiplies(t.url, body) {
			r.cutLinks(LimitCopies, varied)
		}
	}
	r.cutSeries(t, body)
}

func (r *reader) cutLinks(limit Limit, cut func(frontier.Request) bool) {
	before := len(r.found)
	r.found = slices.DeleteFunc(r.found, cut)
	r.tally.cut(limit, before-len(r.found))
}

// cutSeries marks the new links that continue a series from t's page, and
// drops those that take it too far.
func (r *reader) cutSeries(t *task, body []byte) {
	now := time.Now()
	yield := trap.Barren
	if slices.ContainsFunc(r.found, func(link frontier.Request) bool { return !trap.Continues(t.url, link.URL) }) {
		yield = trap.Fruitful
	} else if r.copies.Hollow(t.Series, t.url, body) {
		yield = trap.Hollow
	}
	var last detail
	var payload []byte
	kept := r.found[:0]
	for _, link := range r.found {
		if link.Payload == nil && (yield != trap.Fruitful || trap.Continues(t.url, link.URL)) {
			series := t.Series.Step(link.URL, yield, now)
			if series.Endless() {
				r.tally.cut(LimitEndless, 1)
				continue
			}
			if series != last.Series {
				last.Series = series
				payload = last.payload()
			}
			link.Payload = payload
		}
		kept = append(kept, link)
	}
	r.found = kept
}
