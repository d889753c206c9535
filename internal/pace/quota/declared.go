package quota

import (
	"slices"
	"time"
)

// Declared is a quota that the user knows of.
type Declared struct {
	Limit int
	Per   time.Duration
	Cost  bool
}

// A window keeps a declared quota over every stretch of that length. Nothing
// less is safe whether the server has a fixed window, a sliding one or a bucket.
type window struct {
	Declared
	parts []part // oldest first
	used  float64
}

// A part is the requests of a hundredth of a window, so that memory is bounded.
type part struct {
	first, last time.Time
	amount      float64
}

// Declare replaces the declared quotas. One with the same period and unit as before keeps its count.
func (l *Ledger) Declare(quotas []Declared) {
	old := l.declared
	l.declared = nil
	for _, q := range quotas {
		w := &window{Declared: q}
		if i := slices.IndexFunc(old, func(w *window) bool { return w.Per == q.Per && w.Cost == q.Cost }); i >= 0 {
			w.parts, w.used = slices.Clone(old[i].parts), old[i].used
		}
		l.declared = append(l.declared, w)
	}
}

func (w *window) amount(r Request) float64 {
	if w.Cost {
		return max(r.Cost, 1)
	}
	return 1
}

// expiry allows for one request taking longer than another to reach the server.
func (w *window) expiry(s part) time.Time { return s.last.Add(w.Per + min(w.Per/32, time.Second)) }

func (w *window) take(amount float64, now time.Time) {
	for len(w.parts) > 0 && !w.expiry(w.parts[0]).After(now) {
		w.used -= w.parts[0].amount
		w.parts = slices.Delete(w.parts, 0, 1)
	}
	if n := len(w.parts); n == 0 || now.Sub(w.parts[n-1].first) > w.Per/100 {
		w.parts = append(w.parts, part{first: now})
	}
	latest := &w.parts[len(w.parts)-1]
	latest.last = later(latest.last, now)
	latest.amount += amount
	w.used += amount
}

func (w *window) turn(need float64) (at time.Time) {
	used := w.used
	for _, s := range w.parts {
		if used+need <= float64(w.Limit) {
			break
		}
		used, at = used-s.amount, w.expiry(s)
	}
	return at
}

func (w *window) correct(sent time.Time, change float64) {
	for i := range w.parts {
		if s := &w.parts[i]; !sent.Before(s.first) && !sent.After(s.last) {
			change = max(change, -s.amount)
			s.amount += change
			w.used += change
			return
		}
	}
}
