package redisgate

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

// A sighting is an observation as the log in Redis holds it. It has no
// absolute times, since the processes' clocks need not agree.
type sighting struct {
	Age        micros               `json:"age"`  // from the response to its entry in the log
	Took       micros               `json:"took"` // from the request leaving to the response
	Latency    micros               `json:"latency"`
	LocalDelay micros               `json:"local_delay,omitzero"`
	RetryAfter micros               `json:"retry_after,omitzero"`
	InFlight   int                  `json:"in_flight"`
	Ahead      int                  `json:"ahead,omitzero"`
	Status     int                  `json:"status,omitzero"`
	Failure    failure              `json:"failure,omitzero"`
	Path       string               `json:"path,omitzero"`
	Size       int64                `json:"size,omitzero"`
	Transfer   micros               `json:"transfer,omitzero"`
	Cached     bool                 `json:"cached,omitzero"`
	Exempt     bool                 `json:"exempt,omitzero"`
	Meaning    autothrottle.Meaning `json:"meaning,omitzero"`
	Header     http.Header          `json:"header,omitzero"`

	time time.Time
}

// These bound what one response can put in Redis, well above real use.
const (
	maxText    = 512
	maxHeaders = 24
)

// A failure is the kind of another process's error. The text stays behind, as
// it may quote a URL with secrets in it.
type failure string

const (
	timedOut failure = "timeout"
	failed   failure = "error"
)

func (f failure) Error() string { return "another process's request failed: " + string(f) }
func (f failure) Timeout() bool { return f == timedOut }

func newSighting(o autothrottle.Observation) sighting {
	path, _, _ := strings.Cut(o.Path, "?") // a query may hold a token
	s := sighting{
		time: o.Time, Took: toMicros(o.Time.Sub(o.Sent)), Latency: toMicros(o.Latency),
		LocalDelay: toMicros(o.LocalDelay), RetryAfter: toMicros(o.RetryAfter),
		InFlight: o.InFlight, Ahead: o.Ahead,
		Status: o.Status, Path: clip(path), Size: o.Size, Exempt: o.Exempt, Header: ordersIn(o.Header),
		Meaning: o.Meaning, Transfer: toMicros(o.Transfer), Cached: o.Cached(),
	}
	// What shows these, a vendor's header or an error's text, stays behind.
	switch outcome.Classify(outcome.Answer{Status: o.Status, Header: o.Header, Err: o.Err}) {
	case outcome.Challenged:
		s.Meaning = cmp.Or(s.Meaning, autothrottle.Challenge)
	case outcome.Refused:
		if o.Err != nil {
			s.Meaning = cmp.Or(s.Meaning, autothrottle.Refusal)
		}
	}
	if o.Err != nil {
		s.Failure = failed
		var timeout interface{ Timeout() bool }
		if errors.As(o.Err, &timeout) && timeout.Timeout() {
			s.Failure = timedOut
		}
	}
	return s
}

// observation dates s for a log entry that was made at logged.
func (s sighting) observation(logged time.Time) autothrottle.Observation {
	at := logged.Add(-s.Age.duration())
	o := autothrottle.Observation{InFlight: s.InFlight, Ahead: s.Ahead, Sent: at.Add(-s.Took.duration()), Outcome: autothrottle.Outcome{
		Time: at, Latency: s.Latency.duration(), LocalDelay: s.LocalDelay.duration(), RetryAfter: s.RetryAfter.duration(),
		Status: s.Status, Header: s.Header, Path: s.Path, Size: s.Size, Exempt: s.Exempt, Meaning: s.Meaning,
		Transfer: s.Transfer.duration(),
	}}
	if s.Cached { // the cache's own header has stayed behind
		o.Header = http.Header{"Cache-Status": {"shared; hit"}}
		maps.Copy(o.Header, s.Header)
	}
	if s.Failure != "" {
		o.Err = s.Failure
	}
	return o
}

// ordersIn copies the headers that a slot obeys, and so never a cookie. The
// result is nil only for nil: to a slot, a header without orders is news too.
func ordersIn(h http.Header) http.Header {
	if h == nil {
		return nil
	}
	orders, room := http.Header{}, maxHeaders
	for _, wanted := range []func(string) bool{ratelimit.IsOrder, ratelimit.Qualifies} {
		for name, values := range h {
			if !wanted(name) {
				continue
			}
			for _, value := range values[:min(len(values), room)] {
				orders.Add(clip(name), clip(value))
				room--
			}
		}
		if len(orders) == 0 {
			break // there is nothing to qualify
		}
	}
	return orders
}

func clip(text string) string { return text[:min(len(text), maxText)] }
