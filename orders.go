package autothrottle

import (
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/quota"
	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

// orders are what a server has asked of its clients. They hold under every policy.
type orders struct {
	pausedUntil time.Time
	pauseReason string
	crawlDelay  time.Duration
	rate        ratelimit.Rate // from headers that come with no count
	quotas      quota.Ledger   // with those that the user declares
}

// rateMargin keeps an even pace inside a window although arrivals wobble.
const rateMargin = 1.03

const usedUp = "paused: the rate limit is used up"

// observe takes up the quotas and rates that an answer states. It returns the wait that is
// ordered beyond those, and whether a quota explains a refusal, which then says nothing of the host's pace.
func (r *orders) observe(o *Observation, request quota.Request) (wait time.Duration, explained bool) {
	if o.Err != nil && o.RetryAfter <= 0 {
		return 0, false
	}
	wait = o.wait()
	found := r.quotas.Observe(&quota.Answer{
		Request: request, Sent: o.Sent, Time: o.Time, Header: o.Header, Wait: wait,
		Served: o.Status < http.StatusBadRequest, Refused: o.Refused(),
	})
	if rate, stated := ratelimit.ReadRate(o.Header, o.Time); stated {
		r.rate.Gap = seconds(rate.Gap.Seconds() * rateMargin)
		if !o.Refused() { // a cap that only a refusal states may be one endpoint's, and would never be lifted
			r.rate.InFlight = rate.InFlight
		}
	}
	if found.Stated {
		r.rate.Gap = 0
	}
	if found.Separate {
		wait = 0
	}
	return wait, found.Explained
}

// pause never shortens a running pause.
func (r *orders) pause(until time.Time, reason string) {
	if until.After(r.pausedUntil) {
		r.pausedUntil, r.pauseReason = until, reason
	}
}

// silentUntil is the end of the latest wait that the server has ordered outright,
// for its main quota too unless other requests would be made to wait for it.
func (r *orders) silentUntil(withMain bool) (time.Time, string) {
	request := r.anyRequest()
	if withMain {
		request.Resource = r.quotas.MainResource()
	}
	return r.silentFor(request)
}

func (r *orders) silentFor(request quota.Request) (time.Time, string) {
	if until := r.quotas.EmptyUntil(request); until.After(r.pausedUntil) {
		return until, usedUp
	}
	return r.pausedUntil, r.pauseReason
}

// anyRequest stands for the cheapest request, of which nothing else is known.
func (r *orders) anyRequest() quota.Request {
	return quota.Request{Cost: 1, Resource: r.quotas.Resource("")}
}
