package throttletest

import (
	"sort"
	"time"
)

// Stats is what a server saw of the requests that arrived in a span of time.
// Requests for robots.txt are left out.
type Stats struct {
	// Requests counts the client's requests, but not the visitors'.
	Requests int
	// Served counts those answered with a 2xx status.
	Served int
	// Refused counts those that a [Limit] turned away.
	Refused int
	// Overflowed counts those that found the queue full.
	Overflowed int
	// Early counts those that arrived while a Retry-After was running, except
	// within 100 ms of its reaching the client: they may have been on their way.
	Early int
	// Peak is the most requests that the client had in the server at once. A
	// [Server] counts a [Hang] until the client gives up. A [Model] is not told
	// when that is, and counts it only as it arrives.
	Peak int
	// MinGap is the shortest time from one arrival to the next. It is zero
	// until there have been two.
	MinGap time.Duration
	// Visits counts the visitors' requests.
	Visits int

	hasGap bool
	// Sums are in floating point because an overloaded queue's would overflow.
	worked, took          float64
	visitsAlone, visitsIn float64
	onLink                float64 // the times that bodies spent there
	// A passer-by's delay, as a multiple of its work, is summed over the span.
	span, delayAlone, delayIn float64
}

// Slowdown is the time that the client's requests spent in the queue and with
// a worker, over the time with a worker. It is 1 when nothing queued.
func (s Stats) Slowdown() float64 { return slowdown(s.took, s.worked) }

// VisitorSlowdown is the visitors' mean response time, over what it would have
// been for the same visitors without the client. It is 1 when there were none.
func (s Stats) VisitorSlowdown() float64 { return slowdown(s.visitsIn, s.visitsAlone) }

// Harm is how many times longer someone who came by at a random moment, for an
// ordinary page, would have waited than without the client. Unlike
// [Stats.VisitorSlowdown], it does not need anyone to have come.
func (s Stats) Harm() float64 { return slowdown(s.span+s.delayIn, s.span+s.delayAlone) }

// LinkSlowdown is how many times longer someone's download would take, if it shared
// [Behavior.Link] equally with the client's bodies.
func (s Stats) LinkSlowdown() float64 { return slowdown(s.span+s.onLink, s.span) }

// finish counts a request that took so long over so much work.
func (s *Stats) finish(o owner, work, took time.Duration) {
	switch o {
	case client:
		s.worked += float64(work)
		s.took += float64(took)
	case visitor:
		s.visitsIn += float64(took)
	case undisturbedVisitor:
		s.visitsAlone += float64(took)
	}
}

func (s *Stats) addDelay(o owner, delay float64) {
	if o == undisturbedVisitor {
		s.delayAlone += delay
	} else {
		s.delayIn += delay
	}
}

func slowdown(actual, ideal float64) float64 {
	if ideal == 0 {
		return 1
	}
	return actual / ideal
}

// Add merges the figures of another span or another server into s. Peak and
// MinGap become the more extreme of the two.
func (s *Stats) Add(other Stats) {
	s.Requests += other.Requests
	s.Served += other.Served
	s.Refused += other.Refused
	s.Overflowed += other.Overflowed
	s.Early += other.Early
	s.Peak = max(s.Peak, other.Peak)
	if other.hasGap {
		s.addGap(other.MinGap)
	}
	s.Visits += other.Visits
	s.worked += other.worked
	s.took += other.took
	s.visitsAlone += other.visitsAlone
	s.visitsIn += other.visitsIn
	s.onLink += other.onLink
	s.span += other.span
	s.delayAlone += other.delayAlone
	s.delayIn += other.delayIn
}

func (s *Stats) addGap(gap time.Duration) {
	if !s.hasGap || gap < s.MinGap {
		s.MinGap, s.hasGap = gap, true
	}
}

// timeline holds the figures of each second in which anything arrived.
type timeline []second

type second struct {
	start time.Duration
	Stats
}

// at returns the figures of the second around now, which never goes backward.
func (t *timeline) at(now time.Duration) *Stats {
	if n := len(*t); n == 0 || now >= (*t)[n-1].start+time.Second {
		*t = append(*t, second{start: now.Truncate(time.Second)})
	}
	return &(*t)[len(*t)-1].Stats
}

// of returns the figures of the second in which something arrived earlier.
func (t timeline) of(arrival time.Duration) *Stats {
	return &t[sort.Search(len(t), func(i int) bool { return t[i].start > arrival })-1].Stats
}

func (t timeline) between(from, to time.Duration) Stats {
	var sum Stats
	first := sort.Search(len(t), func(i int) bool { return t[i].start >= from })
	for _, s := range t[first:] {
		if s.start >= to {
			break
		}
		sum.Add(s.Stats)
	}
	return sum
}
