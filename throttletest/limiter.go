package throttletest

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"
)

// tokenSlack keeps rounding from refusing a client that is exactly on pace.
const tokenSlack = 1e-6

// limiter is the state behind a [Limit]. The zero value has a full bucket.
type limiter struct {
	spent     float64 // tokens missing from the bucket
	refilled  time.Duration
	used      int // of the quota
	windowEnd time.Duration
}

func (l *Limit) burst() float64 { return cmp.Or(float64(l.Burst), math.Ceil(l.Rate)) }

func (l *Limit) window() time.Duration { return cmp.Or(l.Window, time.Second) }

// admit reports whether a request may enter beside those already inside, and
// if not, how long until the bucket and window would let it.
func (s *limiter) admit(l *Limit, now time.Duration, inside int) (ok bool, wait time.Duration) {
	ok = l.Connections == 0 || inside < l.Connections
	if l.Rate > 0 {
		s.spent = min(max(0, s.spent-(now-s.refilled).Seconds()*l.Rate), l.burst())
		s.refilled = now
		if short := s.spent + 1 - l.burst(); short > tokenSlack {
			ok, wait = false, fromSeconds(short/l.Rate)
		}
	}
	if l.Quota > 0 {
		if now >= s.windowEnd {
			s.used, s.windowEnd = 0, now.Truncate(l.window())+l.window()
		}
		if s.used >= l.Quota {
			ok, wait = false, max(wait, s.windowEnd-now)
		}
	}
	if ok {
		s.used++
		if l.Rate > 0 {
			s.spent++
		}
	}
	return ok, wait
}

// announce returns the limit's headers as of the last admit, or nil.
func (s *limiter) announce(l *Limit, now time.Duration) http.Header {
	var quota, remaining int
	var window, reset time.Duration
	switch {
	case l.Headers == "":
		return nil
	case l.Quota > 0:
		quota, window = l.Quota, l.window()
		remaining, reset = max(0, l.Quota-s.used), s.windowEnd-now
	case l.Rate > 0:
		// The fields hold whole numbers, so a fractional rate needs a longer window.
		window = time.Second
		if l.Rate != math.Trunc(l.Rate) {
			window = max(time.Minute, roundUp(fromSeconds(1/l.Rate)))
		}
		quota = int(l.Rate*window.Seconds() + tokenSlack)
		remaining, reset = int(l.burst()-s.spent+tokenSlack), fromSeconds(s.spent/l.Rate)
	default:
		return nil
	}
	q, r, t := strconv.Itoa(quota), strconv.Itoa(remaining), wholeSeconds(reset)
	if l.Headers == XRateLimit {
		return http.Header{"X-Ratelimit-Limit": {q}, "X-Ratelimit-Remaining": {r}, "X-Ratelimit-Reset": {t}}
	}
	return http.Header{
		"Ratelimit":        {`"default";r=` + r + ";t=" + t},
		"Ratelimit-Policy": {`"default";q=` + q + ";w=" + wholeSeconds(window)},
	}
}

func roundUp(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }

func wholeSeconds(d time.Duration) string {
	return strconv.FormatInt(int64(roundUp(d)/time.Second), 10)
}

func fromSeconds(s float64) time.Duration {
	return time.Duration(min(s*float64(time.Second), float64(never)))
}
