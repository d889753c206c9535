package crawl

import (
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/frontier"
	"github.com/autothrottle/autothrottle/internal/trap"
)

// cutTraps drops those of a page's new links that would never end.
func (w *worker) cutTraps(t *task, body []byte) {
	if w.cfg.IgnoreTraps || len(w.found) == 0 {
		return
	}
	deeper := func(r frontier.Request) bool { return trap.Deeper(t.url, r.URL) }
	if slices.ContainsFunc(w.found, deeper) && w.copies.Echoes(t.url, body) {
		w.cutLinks(LimitRepeats, deeper)
	}
	if trap.HasParameters(t.url) {
		varied := func(r frontier.Request) bool { return trap.HasParameters(r.URL) }
		// One such link makes a series, which may run much further.
		first := slices.IndexFunc(w.found, varied)
		if first >= 0 && slices.ContainsFunc(w.found[first+1:], varied) && w.copies.Multiplies(t.url, body) {
			w.cutLinks(LimitCopies, varied)
		}
	}
	w.cutSeries(t, body)
}

func (w *worker) cutLinks(limit Limit, cut func(frontier.Request) bool) {
	before := len(w.found)
	w.found = slices.DeleteFunc(w.found, cut)
	w.tally.cut(limit, before-len(w.found))
}

// cutSeries marks the new links that continue a series from t's page, and
// drops those that take it too far.
func (w *worker) cutSeries(t *task, body []byte) {
	now := time.Now()
	yield := trap.Barren
	if slices.ContainsFunc(w.found, func(r frontier.Request) bool { return !trap.Continues(t.url, r.URL) }) {
		yield = trap.Fruitful
	} else if w.copies.Hollow(t.Series, t.url, body) {
		yield = trap.Hollow
	}
	var last detail
	var payload []byte
	kept := w.found[:0]
	for _, r := range w.found {
		if r.Payload == nil && (yield != trap.Fruitful || trap.Continues(t.url, r.URL)) {
			series := t.Series.Step(r.URL, yield, now)
			if series.Endless() {
				w.tally.cut(LimitEndless, 1)
				continue
			}
			if series != last.Series {
				last.Series = series
				payload = last.payload()
			}
			r.Payload = payload
		}
		kept = append(kept, r)
	}
	w.found = kept
}
