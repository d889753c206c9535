package autothrottle

import (
	"iter"
	"math"
	"net/http"
	"strings"
	"time"
)

// An allowance is what rate-limit headers grant: so many requests until a reset.
type allowance struct {
	remaining int
	reset     time.Duration
}

// The families of headers that carry one number each, in canonical form.
var allowanceHeaders = [...]struct{ remaining, resetAfter, reset string }{
	{"Ratelimit-Remaining", "Ratelimit-Reset-After", "Ratelimit-Reset"},
	{"X-Ratelimit-Remaining", "X-Ratelimit-Reset-After", "X-Ratelimit-Reset"},
	{"X-Rate-Limit-Remaining", "X-Rate-Limit-Reset-After", "X-Rate-Limit-Reset"},
	{"X-Ratelimit-Remaining-Requests", "", "X-Ratelimit-Reset-Requests"},
}

// readAllowance returns the tightest allowance that the headers state.
func readAllowance(h http.Header, now time.Time) (tightest allowance, found bool) {
	consider := func(remaining string, resets ...string) {
		n, ok := readNumber(remaining)
		if !ok || n < 0 { // some servers say -1 for "no limit"
			return
		}
		a := allowance{remaining: int(min(n, math.MaxInt32)), reset: readReset(h, now, resets)}
		if !found || a.remaining < tightest.remaining || a.remaining == tightest.remaining && a.reset > tightest.reset {
			tightest, found = a, true
		}
	}
	if values := h["Ratelimit"]; values != nil {
		for item := range items(values) {
			consider(parameter(item, "r"), parameter(item, "t"))
		}
		older := strings.ReplaceAll(values[0], ",", ";") // limit=100, remaining=50, reset=30
		consider(parameter(older, "remaining"), parameter(older, "reset"))
	}
	for _, names := range allowanceHeaders {
		if remaining := first(h, names.remaining); remaining != "" {
			if end := strings.IndexAny(remaining, ";,"); end >= 0 { // 76;w=21600, or repeated by a proxy
				remaining = remaining[:end]
			}
			consider(remaining, first(h, names.resetAfter), first(h, names.reset))
		}
	}
	return tightest, found
}

// readReset reads the first usable value: seconds from now, epoch seconds,
// epoch milliseconds, a duration such as 6m0s, or a date. Failing that, one
// whole window must do.
func readReset(h http.Header, now time.Time, values []string) time.Duration {
	// No window is three years long, and no clock reads before 1973, not even a fake one.
	const epochSeconds, epochMilliseconds = 1e8, 1e11
	for _, value := range values {
		n, isNumber := readNumber(value)
		switch {
		case isNumber && n >= epochMilliseconds:
			return seconds(n/1000 - float64(serverTime(h, now).UnixMilli())/1000)
		case isNumber && n >= epochSeconds:
			return seconds(n - float64(serverTime(h, now).UnixMilli())/1000)
		case isNumber:
			return seconds(n)
		}
		if wait, err := time.ParseDuration(value); err == nil {
			return seconds(wait.Seconds())
		}
		if date, ok := readDate(value); ok {
			return seconds(date.Sub(serverTime(h, now)).Seconds())
		}
	}
	_, window := readQuotaPolicy(h)
	return window
}

// readQuotaPolicy returns the gap that keeps within every RateLimit-Policy on
// requests, and the shortest of their windows.
func readQuotaPolicy(h http.Header) (gap, window time.Duration) {
	for item := range items(h["Ratelimit-Policy"]) {
		if unit := parameter(item, "qu"); unit != "" && unit != `"requests"` {
			continue
		}
		quota, ok := readNumber(parameter(item, "q"))
		if !ok {
			older, _, _ := strings.Cut(item, ";") // 100;w=60
			quota, _ = readNumber(older)
		}
		if w, _ := readNumber(parameter(item, "w")); quota > 0 && w > 0 {
			gap = max(gap, seconds(w/quota))
			if window == 0 || seconds(w) < window {
				window = seconds(w)
			}
		}
	}
	return gap, window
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
