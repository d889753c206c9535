package autothrottle

import (
	"net/http"
	"time"
)

// orders are what a server has asked of its clients. They hold under every policy.
type orders struct {
	pausedUntil time.Time
	pauseReason string
	crawlDelay  time.Duration
	policyGap   time.Duration // from a RateLimit-Policy that comes with no count
	quota       *quota        // nil until a response states one

	refusals  int       // incidents since the last request that was not refused
	refusedAt time.Time // when the latest incident became known
}

const (
	// firstBackoff is the pause after a refusal that names no usable time. It
	// doubles while refusals follow one another.
	firstBackoff = 250 * time.Millisecond
	// policyMargin keeps an even pace inside a window although arrivals wobble.
	policyMargin = 1.03
)

// mayOrder is false for an outcome that could not change empty orders.
func mayOrder(o *Observation) bool {
	if o.RetryAfter > 0 || o.Status >= http.StatusBadRequest {
		return true
	}
	if len(o.Header) == 0 {
		return false
	}
	_, stated := readAllowance(o.Header, o.Time)
	return stated || o.Header["Retry-After"] != nil || o.Header["Ratelimit-Policy"] != nil
}

func (r *orders) observe(o *Observation, maxBackoff time.Duration) {
	if o.Err != nil && o.RetryAfter <= 0 {
		return
	}
	if o.Header != nil {
		r.observeRateLimit(o)
	}
	wait := min(o.RetryAfter, forever)
	if o.Status >= http.StatusMultipleChoices { // on a 202 it speaks of one job, not of the host
		wait = max(wait, readRetryAfter(o.Header, o.Time))
	}
	if wait > 0 {
		r.pause(o.Time.Add(wait), "paused: Retry-After")
	}

	if o.Sent.Before(r.refusedAt) {
		return // it was already on its way: no news either way
	}
	if !refused(&o.Outcome) {
		r.refusals = 0
		return
	}
	r.refusals++
	r.refusedAt = o.Time
	doublings := r.refusals - 1
	if o.Status == http.StatusServiceUnavailable && o.Header["Retry-After"] == nil {
		doublings-- // a lone 503 may be any passing fault
	}
	if wait <= 0 && doublings >= 0 {
		r.pause(o.Time.Add(min(firstBackoff<<min(doublings, 20), maxBackoff)), "paused: backing off after a refusal")
	}
}

func (r *orders) observeRateLimit(o *Observation) {
	a, stated := readAllowance(o.Header, o.Time)
	switch {
	case stated:
		if r.quota == nil {
			r.quota = new(quota)
		}
		r.quota.state(o, a)
		r.policyGap = 0
	case o.Header["Ratelimit-Policy"] != nil:
		gap, _ := readQuotaPolicy(o.Header)
		r.quota, r.policyGap = nil, seconds(gap.Seconds()*policyMargin)
	case r.quota != nil && o.Sent.Before(r.quota.resetAt):
		r.quota.remaining = max(r.quota.remaining-1, 0)
	default:
		r.quota = nil
	}
}

// pause never shortens a running pause.
func (r *orders) pause(until time.Time, reason string) {
	if until.After(r.pausedUntil) {
		r.pausedUntil, r.pauseReason = until, reason
	}
}

// silentUntil is the end of the latest wait that the server has ordered outright.
func (r *orders) silentUntil() (time.Time, string) {
	if q := r.quota; q != nil && q.remaining == 0 && q.resetAt.After(r.pausedUntil) {
		return q.resetAt, "paused: the rate limit is used up"
	}
	return r.pausedUntil, r.pauseReason
}
