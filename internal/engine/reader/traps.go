package reader

import (
	"net/http"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/history"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
)

// NoticeCopyDropped counts the pages that Dedupe leaves out.
const NoticeCopyDropped result.Notice = "left out as a copy of another"

// isCopy reports whether Dedupe leaves a page out, because another URL has shown it.
func (r *Reader) isCopy(t *task.Task, earlier *history.Entry, page *Page) bool {
	switch {
	case t.Sitemap > 0 || t.Asset > 0 || t.Own != nil || t.Paging != nil || page.Err != nil:
		return false
	case !r.Dedupe:
		r.noticeCopy(t, page)
		return false
	case page.Status != http.StatusOK:
		return false
	default:
		tree, _ := page.Tree() // without one, the bytes are compared
		t.Likeness = trap.Likeness(t.URL, page.canonical, page.Title, trap.HashContent(page.Body, tree))
		if r.DedupeBy != nil {
			taken := r.DedupeBy(page)
			for i, key := range t.Likeness {
				t.Likeness[i] = xxh3.HashSeed(taken, key)
			}
		}
	}
	// An earlier copy claims nothing, or it could overtake its page. If that has gone, it is requested Again.
	if earlier.WasCopy(t.Likeness) && !t.Again && t.Hops == 0 {
		r.dropCopy(true)
		return true
	}
	return r.hasOriginal(t)
}

// hasOriginal claims t's likeness, and reports whether another page has done so first.
func (r *Reader) hasOriginal(t *task.Task) bool {
	for i, key := range t.Likeness {
		if first, err := r.Frontier.Claim(r.Ctx, trap.CopyClaim(key), t.FirstURL()); !r.Fail(err) && !first {
			r.dropCopy(i == 0)
			return true
		}
	}
	return false
}

func (r *Reader) dropCopy(sameLinks bool) {
	if sameLinks { // but perhaps with a new session ID each time
		r.found = slices.DeleteFunc(r.found, func(link frontier.Request) bool { return trap.HasDoubtful(link.URL) })
	}
	r.Tally.Notice(NoticeCopyDropped)
}

// cutTraps drops those of a page's new links that would never end.
func (r *Reader) cutTraps(t *task.Task, body []byte) {
	if r.IgnoreTraps || len(r.found) == 0 {
		return
	}
	deeper := func(link frontier.Request) bool { return trap.Deeper(t.URL, link.URL) }
	if slices.ContainsFunc(r.found, deeper) && r.copies.Echoes(t.URL, body) {
		r.cutLinks(result.LimitRepeats, deeper)
	}
	if trap.HasParameters(t.URL) {
		varied := func(link frontier.Request) bool { return trap.HasParameters(link.URL) }
		// One such link makes a series, which may run much further.
		first := slices.IndexFunc(r.found, varied)
		if first >= 0 && slices.ContainsFunc(r.found[first+1:], varied) && r.copies.Multiplies(t.URL, body) {
			r.cutLinks(result.LimitCopies, varied)
		}
	}
	r.cutSeries(t, body)
}

func (r *Reader) cutLinks(limit result.Limit, cut func(frontier.Request) bool) {
	before := len(r.found)
	r.found = slices.DeleteFunc(r.found, cut)
	r.Tally.Cut(limit, before-len(r.found))
}

// cutSeries marks the new links that continue a series from t's page, and drops those that take it too far.
func (r *Reader) cutSeries(t *task.Task, body []byte) {
	now := time.Now()
	yield := trap.Barren
	if slices.ContainsFunc(r.found, func(link frontier.Request) bool { return !trap.Continues(t.URL, link.URL) }) {
		yield = trap.Fruitful
	} else if r.copies.Hollow(t.Series, t.URL, body) {
		yield = trap.Hollow
	}
	var last task.Detail
	var payload []byte
	kept := r.found[:0]
	for _, link := range r.found {
		if link.Payload == nil && (yield != trap.Fruitful || trap.Continues(t.URL, link.URL)) {
			series := t.Series.Step(link.URL, yield, now)
			if series.Endless() {
				r.Tally.Cut(result.LimitEndless, 1)
				continue
			}
			if series != last.Series {
				last.Series = series
				payload = last.Payload()
			}
			link.Payload = payload
		}
		kept = append(kept, link)
	}
	r.found = kept
}
