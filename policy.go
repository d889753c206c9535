package autothrottle

import (
	"context"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/cachehit"
)

// A Policy chooses the pace of one slot. It is a calculator: its slot calls it
// from one goroutine at a time, and it should neither block nor read a clock.
type Policy interface {
	// Pace returns the present pace.
	Pace() Pace
	// Observe learns from one request, and returns the new pace.
	Observe(Observation) Pace
}

// A Resumer is a [Policy] that can carry on from a pace saved earlier or
// learned by another process. See [Throttle.Restore].
type Resumer interface {
	Resume(now time.Time, saved Pace)
}

// A Pace is how fast a slot lets requests leave.
type Pace struct {
	// Delay is the gap between two requests leaving.
	Delay time.Duration
	// Concurrency is the most requests in flight. From a policy, zero leaves
	// it to [Settings.MaxConcurrency].
	Concurrency int
	// Limit is the server's rate limit in requests a second, if the policy has
	// learned one. It informs; Delay is what paces.
	Limit float64
	// Reason says, for a person, why this is the pace.
	Reason string
}

// An Outcome is what became of one request. The zero value is a success.
type Outcome struct {
	// Time is when the response or the error arrived. Zero means now.
	Time time.Time
	// Latency is how long the server took. Zero means all the time since the
	// permit was granted.
	Latency time.Duration
	// LocalDelay is how much of Latency may be this process's own doing, such
	// as waiting for a busy CPU. [Adaptive] does not blame the server for it.
	LocalDelay time.Duration
	// Status is the HTTP status. Zero without Err counts as 200. Work that is
	// not HTTP reports 429 when it was told to slow down.
	Status int
	// Header is read for Retry-After, rate limits and cache hits. It may be nil.
	Header http.Header
	// RetryAfter, if above zero, pauses the slot as the header of that name does.
	RetryAfter time.Duration
	// Err is set when no answer came: a connection error or a time-out. An
	// error that matches [context.Canceled] says nothing of the server, and
	// the outcome is ignored.
	Err error
	// Path names what was asked for, such as a URL's path. It lets a policy
	// tell one broken or slow resource from a struggling server.
	Path string
	// Size is the length of the body in bytes, if known.
	Size int64
	// Transfer is how long the body took to arrive after Time, if it has been read.
	// [Adaptive] learns from it of a full link, and of a server that works as it sends.
	Transfer time.Duration
	// Body is the start of an error's body, decoded, if it has been read. It is for
	// [Config.Judge] and the built-in rules, and is not passed on to a policy or a [Decision].
	Body []byte
	// Exempt keeps the outcome from the policy. The server's orders still hold.
	Exempt bool
	// Meaning is for one who knows more than the status and header say, as from
	// reading the body. See also [Config.Judge].
	Meaning Meaning
}

// Cached reports whether the header says that a cache answered without asking the
// origin server, as Cache-Status, CF-Cache-Status, X-Cache and Age can.
func (o Outcome) Cached() bool { return cachehit.In(o.Header, o.Latency) }

// An Observation is an [Outcome] with what its slot knows of the request.
// Time and Latency are always filled in, and so is Status unless Err is.
type Observation struct {
	Outcome
	Sent     time.Time     // when the request was let go
	Waited   time.Duration // how long it waited for that
	Ahead    int           // other requests in flight at Sent
	InFlight int           // requests in flight at Time, this one included
}

// A Decision is a slot's response to one observation.
type Decision struct {
	Key string
	// Context is the request's, for tracing. After [Throttle.TryAcquire] it is [context.Background].
	Context context.Context `json:"-"`
	// Attempt is 1 for a first request, 2 for its first repeat, and so on.
	Attempt int
	Observation
	// Old and New are the policy's pace before and after, held within MinDelay
	// and MaxConcurrency.
	Old, New Pace
	// Floor is the least gap that holds whatever the policy says: from Crawl-delay,
	// MaxRate or a rate that the server states. Without any of those it is zero.
	Floor time.Duration
	// PausedUntil is the end of a running pause, or zero.
	PausedUntil time.Time
	// Reason explains what now sets the pace: a server's order or a cap where
	// one is the strictest, and otherwise New.Reason.
	Reason string
}

// Fixed keeps a constant delay, MinDelay, whatever the latency.
func Fixed(s Settings) Policy { return &fixed{Delay: s.MinDelay, Reason: "fixed delay"} }

type fixed Pace

func (p *fixed) Pace() Pace               { return Pace(*p) }
func (p *fixed) Observe(Observation) Pace { return Pace(*p) }
