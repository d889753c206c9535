package lab

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
	"github.com/autothrottle/autothrottle/throttletest"
)

// keptSteps is how many responses of a crawl are kept one by one.
const keptSteps = 200

// Course is how one crawl of one host went.
type Course struct {
	// Delays holds the delay after each response that the policy saw, up to
	// keptSteps of them.
	Delays []float64 `json:"delays_ms"`
	// Peak is the most requests in the server at once, after the warm-up.
	Peak int `json:"peak"`
	// Wall is how long the crawl took on its own clock, virtual or real.
	Wall float64 `json:"wall_s"`
}

// A Measurement is a Course with its figures after the warm-up.
type Measurement struct {
	Name string `json:"name"`
	Course
	Pages   int     `json:"pages"`
	Rate    float64 `json:"pages_per_s"`
	Refused int     `json:"refused"`
	// Errors are the other responses that were no page: 5xx, resets, time-outs.
	Errors int `json:"errors"`
	// InFlight is the mean number of requests that await their headers.
	InFlight float64 `json:"mean_in_flight"`
	Delay    float64 `json:"mean_delay_ms"`
	DelaySD  float64 `json:"delay_sd_ms"`
	// Latency is that of pages alone, and zero without any.
	Latency float64 `json:"mean_latency_ms"`
	// Exchange runs from leaving the slot to the end of the body, over the whole
	// crawl. It is measured on sockets only.
	Exchange float64 `json:"mean_exchange_ms,omitzero"`
	Slowdown float64 `json:"slowdown"`
	// VisitorSlowdown is that of one who might have come by, if none did. It is then zero for no harm.
	VisitorSlowdown float64 `json:"visitor_slowdown,omitzero"`
	// Deferred says that the server ordered a wait beyond the maximum.
	Deferred bool `json:"deferred,omitzero"`

	latencies []float64 // beside Delays
	final     float64   // the delay after the last response, even an exempt one
}

// A meter sums up one host's decisions as they come.
type meter struct {
	config throttletest.Config

	delays, latencies []float64
	final             float64

	responses, pages, refused, mostInFlight    int
	latency, pageLatency, delay, delaysSquared float64 // sums, in milliseconds

	// These are set when the crawl ends.
	server   throttletest.Stats
	exchange time.Duration
	deferred bool
}

// observation is a decision's, with "refused" as the server meant it. The client can only
// guess: it may take a few resets for a limit, and a limit's first 403s for errors.
func (m *meter) observation(d *autothrottle.Decision) trace.Observation {
	seen := trace.ObservationOf(d)
	if len(m.config.Script) > 0 { // which may refuse without a limit
		return seen
	}
	seen.Refused = refusesSo(m.config.Limit, d)
	for _, phase := range m.config.Phases {
		seen.Refused = seen.Refused || refusesSo(phase.Limit, d)
	}
	return seen
}

// refusesSo reports whether a limit turns requests away with the answer that d had.
func refusesSo(limit throttletest.Limit, d *autothrottle.Decision) bool {
	if limit.Rate == 0 && limit.Quota == 0 && limit.Connections == 0 {
		return false
	}
	status := d.Status
	if errors.Is(d.Err, context.DeadlineExceeded) {
		status = throttletest.Hang
	} else if d.Err != nil {
		status = throttletest.Reset
	}
	return status == cmp.Or(limit.Status, http.StatusTooManyRequests)
}

func (m *meter) record(d *autothrottle.Decision, steady bool) {
	delay, latency := milliseconds(d.New.Delay), milliseconds(d.Latency)
	if !d.Exempt && len(m.delays) < keptSteps {
		m.delays, m.latencies = append(m.delays, round(delay)), append(m.latencies, latency)
	}
	m.final = round(delay)
	if !steady {
		return
	}
	m.mostInFlight = max(m.mostInFlight, d.InFlight)
	m.responses++
	m.latency += latency
	m.delay += delay
	m.delaysSquared += delay * delay
	switch m.observation(d).Kind() {
	case trace.Page:
		m.pages++
		m.pageLatency += latency
	case trace.Refusal:
		m.refused++
	}
}

func (m *meter) measurement(name string, skip, elapsed time.Duration) Measurement {
	span, responses := (elapsed - skip).Seconds(), float64(max(m.responses, 1))
	delay := m.delay / responses
	// A fault may look just like a refusal, and then only the server's count is right.
	// A small difference is of requests that were in flight at an end of the span.
	refused := m.refused
	if len(m.config.Script) == 0 && refused > m.server.Refused+m.mostInFlight {
		refused = m.server.Refused
	}
	measured := Measurement{
		Name:   name,
		Course: Course{Delays: append([]float64{}, m.delays...), Peak: m.server.Peak, Wall: round(elapsed.Seconds())},
		Pages:  m.pages, Rate: round(float64(m.pages) / span),
		Refused: refused, Errors: m.responses - m.pages - refused,
		InFlight: round(m.latency / 1000 / span), // Little's law
		Delay:    round(delay), DelaySD: round(math.Sqrt(max(0, m.delaysSquared/responses-delay*delay))),
		Latency: round(m.pageLatency / float64(max(m.pages, 1))), Exchange: round(milliseconds(m.exchange)),
		Slowdown: round(m.server.Slowdown()), Deferred: m.deferred, latencies: m.latencies, final: m.final,
	}
	if m.server.Visits > 0 {
		measured.VisitorSlowdown = round(m.server.VisitorSlowdown())
	} else if harm := round(m.server.Harm()); harm > 1 {
		measured.VisitorSlowdown = harm
	}
	return measured
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func round(x float64) float64 { return math.Round(x*1000) / 1000 }
