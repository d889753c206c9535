package ratelimit

import (
	"errors"
	"iter"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// forever bounds every duration, so that sums cannot overflow.
const forever = 100 * 365 * 24 * time.Hour

// Seconds converts to a duration between zero and a century.
func Seconds(s float64) time.Duration {
	if !(s > 0) {
		return 0
	}
	return time.Duration(min(s, forever.Seconds())*float64(time.Second) + 0.5)
}

// readTime reads how far off a time is: seconds from now, epoch seconds, epoch
// milliseconds, a duration such as 6m0s, or a date.
func readTime(value string, h http.Header, now time.Time) (time.Duration, bool) {
	// No window is three years long, and no clock reads before 1973, not even a fake one.
	const epochSeconds, epochMilliseconds = 1e8, 1e11
	if value == "" {
		return 0, false
	}
	if n, ok := readNumber(value); ok {
		if n >= epochMilliseconds {
			n /= 1000
		}
		if n >= epochSeconds {
			n -= float64(serverTime(h, now).UnixMilli()) / 1000
		}
		return Seconds(n), true
	}
	if wait, err := time.ParseDuration(value); err == nil {
		return Seconds(wait.Seconds()), true
	}
	if date, ok := readDate(value); ok {
		return Seconds(date.Sub(serverTime(h, now)).Seconds()), true
	}
	return 0, false
}

// serverTime is the clock against which a server's dates are read, so that a
// skewed clock on either side cancels out.
func serverTime(h http.Header, now time.Time) time.Time {
	if date, ok := readDate(first(h, "Date")); ok {
		return date
	}
	return now
}

// toTheMinute is how Jira writes a reset.
const toTheMinute = "2006-01-02T15:04Z07:00"

var dateLayouts = [...]string{http.TimeFormat, time.RFC3339, time.RFC850, time.ANSIC, time.RFC1123Z, time.RFC1123, toTheMinute}

func readDate(text string) (time.Time, bool) {
	if text = strings.TrimSpace(text); len(text) < len("2006-01-02") {
		return time.Time{}, false
	}
	for _, layout := range dateLayouts {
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

// readCount reads the number that a value begins with, as in 76;w=21600 or a
// header that a proxy has repeated. Some servers say -1 for "no limit".
func readCount(text string) (float64, bool) {
	const most = 1 << 50 // sums of these stay exact
	if end := strings.IndexAny(text, ";,"); end >= 0 {
		text = text[:end]
	}
	if n, ok := readNumber(text); ok && n >= 0 {
		return min(n, most), true
	}
	return 0, false
}

// first is Header.Get for a name that is already canonical.
func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// items yields the members of a header that is a list.
func items(values []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, rest := range values {
			for rest != "" {
				var item string
				if item, rest = cutUnquoted(rest, ','); !yield(item) {
					return
				}
			}
		}
	}
}

// parameter returns the value of ;name=value in a list's member.
func parameter(item, name string) string {
	for item != "" {
		var pair string
		pair, item = cutUnquoted(item, ';')
		if key, value, ok := strings.Cut(pair, "="); ok && strings.EqualFold(strings.TrimSpace(key), name) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func cutUnquoted(s string, separator byte) (before, after string) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == separator && !quoted:
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}
