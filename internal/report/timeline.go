package report

import (
	"math"
	"strconv"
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

func smaller(a, b number) number { return -larger(-a, -b) }

// A row sums up one or more consecutive responses. Its durations are milliseconds.
type row struct {
	at                     int64 // of the last response, in the timeline's ticks
	count, refused, failed int
	latencySum             float64 // over those that did not fail
	fastest, slowest       number
	delay, allowed         number // after the last response
	inFlight               number // the peak
	pausedUntil            number // in seconds along the axis
}

func (r *row) absorb(later row) {
	r.at, r.delay, r.allowed = later.at, later.delay, later.allowed
	r.count += later.count
	r.refused += later.refused
	r.failed += later.failed
	r.latencySum += later.latencySum
	r.fastest = smaller(r.fastest, later.fastest)
	r.slowest = larger(r.slowest, later.slowest)
	r.inFlight = larger(r.inFlight, later.inFlight)
	r.pausedUntil = larger(r.pausedUntil, later.pausedUntil)
}

func (r row) meanLatency() number { return number(r.latencySum / float64(r.count-r.failed)) }

// A timeline holds any number of responses in at most maxRows rows, by
// doubling the stretch that a row covers. Counts and extremes stay exact.
type timeline struct {
	shift uint // a row covers 1<<shift ticks
	rows  []row
}

func (t *timeline) add(r row) {
	t.rows = t.appendRow(t.rows, r)
	for len(t.rows) > maxRows {
		t.shift++
		merged := t.rows[:0]
		for _, r := range t.rows {
			merged = t.appendRow(merged, r)
		}
		t.rows = merged
	}
}

func (t *timeline) appendRow(rows []row, r row) []row {
	if n := len(rows); n > 0 && rows[n-1].at>>t.shift == r.at>>t.shift {
		rows[n-1].absorb(r)
		return rows
	}
	return append(rows, r)
}

// points is a timeline as the page's script reads it.
type points struct {
	Width       number   `json:"width"`
	X           []number `json:"x"`
	Count       []int    `json:"count"`
	Refused     []int    `json:"refused"`
	Failed      []int    `json:"failed"`
	Fastest     []number `json:"fastest"`
	Latency     []number `json:"latency"`
	Slowest     []number `json:"slowest"`
	Delay       []number `json:"delay"`
	InFlight    []number `json:"inFlight"`
	Allowed     []number `json:"allowed"`
	PausedUntil []number `json:"pausedUntil"`
}

// points lays the rows along an axis on which a tick has the given length.
func (t *timeline) points(tick number) points {
	p := points{Width: number(int64(1)<<t.shift) * tick}
	for _, r := range t.rows {
		p.X = append(p.X, number(r.at)*tick)
		p.Count = append(p.Count, r.count)
		p.Refused = append(p.Refused, r.refused)
		p.Failed = append(p.Failed, r.failed)
		p.Fastest = append(p.Fastest, r.fastest)
		p.Latency = append(p.Latency, r.meanLatency())
		p.Slowest = append(p.Slowest, r.slowest)
		p.Delay = append(p.Delay, r.delay)
		p.InFlight = append(p.InFlight, r.inFlight)
		p.Allowed = append(p.Allowed, r.allowed)
		p.PausedUntil = append(p.PausedUntil, r.pausedUntil)
	}
	return p
}
