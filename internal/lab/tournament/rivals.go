package tournament

import (
	"math"
	"net/http"

	"github.com/autothrottle/autothrottle"
)

// The rivals are two limiters of Netflix's concurrency-limits, with its default
// factors. Its default sizes (a start at 20, a queue of 4) suit caps in the
// hundreds, and would pin them at a cap of 8. Here they start at one request.

func dropped(o *autothrottle.Observation) bool {
	return o.Err != nil || o.Refused() || o.Status == http.StatusBadGateway || o.Status == http.StatusGatewayTimeout
}

// A window is a number of requests in flight.
type window struct{ size, most float64 }

func newWindow(s autothrottle.Settings) window { return window{1, float64(s.MaxConcurrency)} }

func (w *window) Pace() autothrottle.Pace { return autothrottle.Pace{Concurrency: int(w.size)} }

func (w *window) resize(size float64) { w.size = min(max(size, 1), w.most) }

func (w *window) inUse(o *autothrottle.Observation) bool { return float64(2*(o.Ahead+1)) >= w.size }

// aimd adds one for each answer, and takes off a tenth for each drop.
type aimd struct{ window }

func newAIMD(s autothrottle.Settings) autothrottle.Policy { return &aimd{newWindow(s)} }

func (p *aimd) Observe(o autothrottle.Observation) autothrottle.Pace {
	if dropped(&o) {
		p.resize(math.Floor(0.9 * p.size))
	} else if p.inUse(&o) {
		p.resize(p.size + 1)
	}
	return p.Pace()
}

// gradient2 scales its window by the ratio of a long mean of latency to the latest one.
type gradient2 struct {
	window
	long, seen float64
}

func newGradient2(s autothrottle.Settings) autothrottle.Policy {
	return &gradient2{window: newWindow(s)}
}

func (p *gradient2) Observe(o autothrottle.Observation) autothrottle.Pace {
	const warmUp, longWindow, tolerance, smoothing, queue = 10, 600, 1.5, 0.2, 1
	short, weight := o.Latency.Seconds(), 2.0/(longWindow+1)
	if p.seen++; p.seen <= warmUp {
		weight = 1 / p.seen
	}
	p.long += (short - p.long) * weight
	gradient := min(max(tolerance*p.long/short, 0.5), 1)
	if p.long > 2*short { // so that it recovers from a long overload
		p.long *= 0.95
	}
	if p.inUse(&o) {
		p.resize((1-smoothing)*p.size + smoothing*(p.size*gradient+queue))
	}
	return p.Pace()
}
