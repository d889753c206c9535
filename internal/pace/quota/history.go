package quota

import (
	"math"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

// A history is what was lately sent against a quota. It says what a sliding
// window has given back since the latest statement, which a slow call brings
// when it is well out of date.
type history []batch // oldest first

// A batch is the requests of a short time, so that memory is bounded.
type batch struct {
	first, last time.Time
	load
}

// add keeps two spans, since a statement may itself be a whole span old.
func (h *history) add(l load, now time.Time, span time.Duration) {
	*h = slices.DeleteFunc(*h, func(b batch) bool { return now.Sub(b.last) > 2*span })
	if n := len(*h); n == 0 || now.Sub((*h)[n-1].first) > span/100 {
		*h = append(*h, batch{first: now})
	}
	b := &(*h)[len(*h)-1]
	b.last, b.load = later(b.last, now), b.plus(l, 1)
}

// between sums the batches that began after from, and no later than to.
func (h history) between(from, to time.Time) (sum load) {
	for _, b := range h {
		if b.first.After(from) && !b.first.After(to) {
			sum = sum.plus(b.load, 1)
		}
	}
	return sum
}

func (h history) change(sent time.Time, by load) {
	if i := slices.IndexFunc(h, func(b batch) bool { return !b.last.Before(sent) }); i >= 0 && !h[i].first.After(sent) {
		h[i].load = h[i].plus(by, 1)
	}
}

// span is how long a charge counts at most. Token quotas are by the minute, and a reset may show only the end of one.
func (a *allowance) span() time.Duration {
	if a.Unit == ratelimit.Requests {
		return a.window
	}
	return max(a.window, time.Minute)
}

func (a *allowance) usesHistory() bool {
	return a.history != nil && !a.isBucket() && a.retryAt.IsZero()
}

// chargedAt is what the history says that the server counted at a time.
func (a *allowance) chargedAt(t time.Time) float64 {
	return a.amount(a.history.between(t.Add(-a.span()), t))
}

// lapseFor returns when enough of the history has lapsed for need to fit, however
// the window slides. Whatever else the server has counted is taken to stay.
func (a *allowance) lapseFor(need float64) (at time.Time, found bool) {
	// The server counted at some time between the request and the answer.
	used, early, late := a.size-a.Remaining, a.chargedAt(a.sent), a.chargedAt(a.statedAt)
	excess := max(used-max(early, late), 0) + need + math.Floor(a.size*bucketReserve) - a.size
	if excess > 0 {
		return at, false
	}
	weight := 1.0
	if a.gradual { // scale our estimates down to what the server counted; in a fixed window a lower count only means a reset
		weight = min(used/max(min(early, late), 1), 1)
	}
	amount := func(b batch) float64 {
		if b.last.After(a.sent) {
			return a.amount(b.load)
		}
		return a.amount(b.load) * weight
	}
	for _, b := range slices.Backward(a.history) {
		if excess += amount(b); excess > 0 {
			at = b.last.Add(a.span() + a.span()/100)
			break
		}
	}
	// A weighted sliding window assumes that its last period was spent evenly, so we keep an even pace too.
	const evenMargin = 1.03
	return later(at, a.lastSent.Add(ratelimit.Seconds(a.span().Seconds()*need*evenMargin/a.size))), true
}
