package report

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// maxRows bounds a timeline. At least half of them are in use once a steady
// crawl has filled it, which is a row for every three to five pixels.
const maxRows = 400

// A number is a measurement for the page, or unknown.
type number float64

var unknown = number(math.NaN())

func (n number) known() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// String keeps three decimals, which is a microsecond of a latency.
func (n number) String() string {
	if rounded := number(math.Round(float64(n)*1e3) / 1e3); rounded.known() {
		return strconv.FormatFloat(float64(rounded), 'f', -1, 64)
	}
	return "null"
}

// MarshalJSON implements [encoding/json.Marshaler].
func (n number) MarshalJSON() ([]byte, error) { return []byte(n.String()), nil }

func larger(a, b number) number {
	if !a.known() || b > a {
		return b
	}
	return a
}

// A spread sums up some values. The zero value holds none.
type spread struct {
	count                int
	sum, low, high, last number
}

func spreadOf(v number) spread {
	if !v.known() {
		return spread{}
	}
	return spread{1, v, v, v, v}
}

func (s *spread) absorb(later spread) {
	if s.count == 0 {
		*s = later
	} else if later.count > 0 {
		*s = spread{s.count + later.count, s.sum + later.sum, min(s.low, later.low), max(s.high, later.high), later.last}
	}
}

func (s spread) mean() number { return s.sum / number(s.count) }

// MarshalJSON writes the script's Spread, or null.
func (s spread) MarshalJSON() ([]byte, error) {
	if s.count == 0 {
		return []byte("null"), nil
	}
	return json.Marshal([]number{s.low, s.mean(), s.high, s.last})
}

// A row sums up one or more consecutive responses. Its durations are milliseconds.
type row struct {
	at     int64 // of the last response, in the timeline's ticks
	warmUp bool
	count  int
	kinds  [trace.KindCount]int
	// The latencies of pages are apart, since a quick refusal would flatter them.
	pages, others  spread
	delay, allowed spread // after each response
	inFlight       number // the peak
	pausedUntil    number // in seconds along the axis
	landmarks      landmarks
}

func (r *row) absorb(later *row) {
	r.at = later.at
	r.count += later.count
	for kind, n := range later.kinds {
		r.kinds[kind] += n
	}
	r.pages.absorb(later.pages)
	r.others.absorb(later.others)
	r.delay.absorb(later.delay)
	r.allowed.absorb(later.allowed)
	r.inFlight = larger(r.inFlight, later.inFlight)
	r.pausedUntil = larger(r.pausedUntil, later.pausedUntil)
	r.landmarks.absorb(&later.landmarks)
}

// A timeline holds any number of responses in at most maxRows rows, by
// doubling the stretch that a row covers. Counts and extremes stay exact.
type timeline struct {
	shift uint // a row covers 1<<shift ticks
	rows  []row
}

func (t *timeline) add(r *row) {
	t.rows = t.appendRow(t.rows, r)
	for len(t.rows) > maxRows {
		t.shift++
		merged := t.rows[:0]
		for i := range t.rows {
			merged = t.appendRow(merged, &t.rows[i])
		}
		clear(t.rows[len(merged):])
		t.rows = merged
	}
}

func (t *timeline) appendRow(rows []row, r *row) []row {
	if n := len(rows); n > 0 && rows[n-1].at>>t.shift == r.at>>t.shift && rows[n-1].warmUp == r.warmUp {
		rows[n-1].absorb(r)
		return rows
	}
	return append(rows, *r)
}

// points is a timeline as the page's script reads it.
type points struct {
	Width       number                 `json:"width"`
	WarmUpRows  int                    `json:"warmUpRows"`
	X           []number               `json:"x"`
	Kinds       [][trace.KindCount]int `json:"kinds"`
	Pages       []spread               `json:"pages"`
	Others      []spread               `json:"others"`
	Delay       []spread               `json:"delay"`
	Allowed     []spread               `json:"allowed"`
	InFlight    []number               `json:"inFlight"`
	PausedUntil []number               `json:"pausedUntil"`
}

// points lays the rows along an axis on which a tick has the given length.
func (t *timeline) points(tick number) points {
	p := points{Width: number(int64(1)<<t.shift) * tick}
	for i, r := range t.rows {
		if r.warmUp {
			p.WarmUpRows = i + 1
		}
		p.X = append(p.X, number(r.at)*tick)
		p.Kinds = append(p.Kinds, r.kinds)
		p.Pages = append(p.Pages, r.pages)
		p.Others = append(p.Others, r.others)
		p.Delay = append(p.Delay, r.delay)
		p.Allowed = append(p.Allowed, r.allowed)
		p.InFlight = append(p.InFlight, r.inFlight)
		p.PausedUntil = append(p.PausedUntil, r.pausedUntil)
	}
	return p
}
