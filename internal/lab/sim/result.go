package sim

import (
	"time"

	"github.com/autothrottle/autothrottle/throttletest"
)

// Result is what a run measured, second by second.
type Result struct {
	// Elapsed is the virtual time that the run took.
	Elapsed time.Duration
	// Hosts are in the order of Config.Hosts.
	Hosts []*HostResult
}

// HostResult is one host's part of a Result.
type HostResult struct {
	Name string
	// Deferred says that the client left because the server ordered a wait
	// beyond MaxWait.
	Deferred bool

	server  *throttletest.Model
	seconds []tally
	elapsed time.Duration
}

// tally is what the client finished in one second.
type tally struct {
	start         time.Duration
	pages, failed int
}

// Figures are the measures of a span of time.
type Figures struct {
	// Stats is the server's view. It counts a request when it arrives.
	throttletest.Stats
	// Pages were received whole, and Failed were given up on.
	Pages, Failed int
	Span          time.Duration
}

// Rate is the pages received a second.
func (f Figures) Rate() float64 {
	if f.Span <= 0 {
		return 0
	}
	return float64(f.Pages) / f.Span.Seconds()
}

// Total returns the figures of the whole run.
func (r *Result) Total() Figures { return r.Since(0) }

// Since returns the figures from a whole second to the end of the run.
func (r *Result) Since(from time.Duration) Figures { return r.Between(from, forever) }

// Between returns the figures of all hosts from one whole second until another.
func (r *Result) Between(from, to time.Duration) Figures {
	var sum Figures
	for _, h := range r.Hosts {
		f := h.Between(from, to)
		sum.Add(f.Stats)
		sum.Pages, sum.Failed, sum.Span = sum.Pages+f.Pages, sum.Failed+f.Failed, f.Span
	}
	return sum
}

// Between returns the host's figures from one whole second until another.
func (h *HostResult) Between(from, to time.Duration) Figures {
	f := Figures{Stats: h.server.Stats(from, to), Span: max(0, min(to, h.elapsed)-from)}
	for _, s := range h.seconds {
		if s.start >= from && s.start < to {
			f.Pages, f.Failed = f.Pages+s.pages, f.Failed+s.failed
		}
	}
	return f
}

func (h *HostResult) tally(now time.Duration) *tally {
	if n := len(h.seconds); n == 0 || now >= h.seconds[n-1].start+time.Second {
		h.seconds = append(h.seconds, tally{start: now.Truncate(time.Second)})
	}
	return &h.seconds[len(h.seconds)-1]
}
