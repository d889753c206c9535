// Package ratelimit reads what a response orders: a wait, allowances
// that are left, or a steady rate. It holds no state and reads no clock.
package ratelimit

import (
	"net/http"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// The waits in milliseconds of OpenAI and Azure.
var millisecondHeaders = [...]string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"}

// RetryAfter returns the wait that Retry-After names, and whether there is such
// a header. One in milliseconds comes first, being the more exact. A value that
// is negative, past or unreadable gives zero.
func RetryAfter(h http.Header, now time.Time) (wait time.Duration, present bool) {
	for _, name := range millisecondHeaders {
		present = present || h[name] != nil
		if n, _ := readCount(first(h, name)); n > 0 {
			return Seconds(n / 1000), true
		}
	}
	for _, value := range h["Retry-After"] {
		present = true
		if date, ok := readDate(value); ok {
			wait = max(wait, date.Sub(serverTime(h, now)))
			continue
		}
		// A proxy may have joined repeated headers with commas.
		for part := range strings.SplitSeq(value, ",") {
			if n, ok := readNumber(part); ok {
				wait = max(wait, Seconds(n))
			}
		}
	}
	return min(wait, forever), present
}

// Wait returns how long an answer tells its client to leave the host alone.
func Wait(status int, h http.Header, now time.Time) time.Duration {
	switch {
	case status < http.StatusMultipleChoices && !Lagged(h): // on a 202 it speaks of one job
		return 0
	case !outcome.HeedsRetryAfter(status):
		return 0
	}
	wait, named := RetryAfter(h, now)
	switch {
	case named || status != http.StatusTooManyRequests:
	case mayBeSecondary(h, now):
		wait = secondaryWait
	case h["X-Ratelimit-Remaining"] == nil && !Aged(h): // Jira may send a reset without a count
		wait, _ = readTime(first(h, "X-Ratelimit-Reset"), h, now)
	}
	return wait
}

// Lagged reports MediaWiki's maxlag error, which turns a request away with a
// status of 200. See https://www.mediawiki.org/wiki/Manual:Maxlag_parameter.
func Lagged(h http.Header) bool {
	return h["Retry-After"] != nil && (h["X-Database-Lag"] != nil || first(h, "Mediawiki-Api-Error") == "maxlag")
}

// GitHub's secondary limits leave the quota untouched, and may name no time. Its clients then wait a minute:
// https://docs.github.com/en/rest/using-the-rest-api/rate-limits-for-the-rest-api#exceeding-the-rate-limit
const secondaryWait = time.Minute

func mayBeSecondary(h http.Header, now time.Time) bool {
	if h["X-Github-Request-Id"] == nil && h[resourceHeader] == nil {
		return false
	}
	_, named := RetryAfter(h, now)
	return !named && !UsedUp(h, now)
}
