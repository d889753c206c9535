package autothrottle

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

func refused(o *Outcome) bool {
	switch {
	case o.Status == http.StatusTooManyRequests, o.Status == http.StatusServiceUnavailable, o.RetryAfter > 0:
		return true
	case o.Status < http.StatusBadRequest:
		return false
	case o.Header["Retry-After"] != nil:
		return true
	case o.Status == http.StatusForbidden:
		a, ok := readAllowance(o.Header, o.Time)
		return ok && a.remaining == 0
	}
	return false
}

// readRetryAfter returns the longest wait that a Retry-After header orders. A
// value that is negative, past or unreadable gives zero.
func readRetryAfter(h http.Header, now time.Time) (wait time.Duration) {
	for _, value := range h["Retry-After"] {
		if date, ok := readDate(value); ok {
			wait = max(wait, date.Sub(serverTime(h, now)))
			continue
		}
		// A proxy may have joined repeated headers with commas.
		for part := range strings.SplitSeq(value, ",") {
			if n, ok := readNumber(part); ok {
				wait = max(wait, seconds(n))
			}
		}
	}
	return min(wait, forever)
}

// serverTime is the clock against which a server's dates are read, so that a
// skewed clock on either side cancels out.
func serverTime(h http.Header, now time.Time) time.Time {
	if date, ok := readDate(first(h, "Date")); ok {
		return date
	}
	return now
}

func readDate(text string) (time.Time, bool) {
	text = strings.TrimSpace(text)
	if date, err := http.ParseTime(text); err == nil {
		return date, true
	}
	for _, layout := range []string{time.RFC1123Z, time.RFC1123, time.RFC3339} {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}

// readNumber reads a decimal number. One too large to hold is still a very large number.
func readNumber(text string) (float64, bool) {
	text = strings.TrimSpace(text)
	if text == "" || strings.Trim(text, "0123456789.+-") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	return min(n, math.MaxFloat64), err == nil || errors.Is(err, strconv.ErrRange)
}

// first is Header.Get for a name that is already canonical.
func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
