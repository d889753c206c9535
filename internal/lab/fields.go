package lab

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/cli/suggest"
	"github.com/autothrottle/autothrottle/internal/cli/tuning"
	"github.com/autothrottle/autothrottle/throttletest"
)

const (
	maxDuration = 24 * time.Hour
	maxRate     = 100_000
	maxCount    = 1_000_000
	maxNoise    = 5
)

// A field is one thing that a user can say of a scenario, under the same name as
// a flag and as a key in a file.
type field struct {
	name  string
	set   func(text string) error
	usage string
}

// behaviorFields are what a phase may change.
func behaviorFields(b *throttletest.Behavior) []field {
	return []field{
		{"latency", into(&b.Latency, parseDuration), "mean `DURATION` of the work on one page (default 100ms)"},
		{"noise", into(&b.Noise, number(maxNoise)), "`SIGMA` of the log-normal spread of that time, such as 0.3"},
		{"drift", into(&b.Drift, number(maxNoise)), "`SIGMA` of a factor on that time that changes every 3s, whatever the load"},
		{"network", into(&b.Network, parseDuration), "round-trip `DURATION`, which occupies no worker"},
		{"body", into(&b.Body, parseDuration), "`DURATION` that a body takes after its headers"},
		{"workers", into(&b.Workers, parseCapacity), "work on `N` pages at once, and queue the rest (default no limit)"},
		{"cores", into(&b.Cores, parseCapacity), "in place of workers, work on all pages at once on `N` shared cores"},
		{"queue", into(&b.Queue, parseCapacity), "let `N` requests wait for a worker (default no limit)"},
		{"overflow", into(&b.Overflow, parseStatus), "`STATUS` when the queue is full: a number, reset or hang (default 502)"},
		{"visitors", into(&b.Visitors, parseRate), "`RATE` of requests from other people, as in 20/s"},
		{"heavy-pages", into(&b.HeavyPages, parseShare), "`SHARE` of pages that cost ten times the work, as in 5%"},
		{"slow-sections", into(&b.SlowSections, parseShare), "`SHARE` of runs of 100 pages that cost four times the work"},
		{"cache-hits", into(&b.CacheHits, parseShare), "`SHARE` of pages answered from a cache"},
		{"errors", into(&b.Errors, parseShare), "`SHARE` of requests answered 500 whatever the load"},
		{"drops", into(&b.Drops, parseShare), "`SHARE` of requests whose connection is reset"},
		{"down", into(&b.Down, parseStatus), "answer everything with this `STATUS`, reset or hang"},
		{"limit", into(&b.Limit.Rate, parseRate), "refuse above this `RATE`, by a token bucket"},
		{"burst", into(&b.Limit.Burst, parseCount), "the bucket holds `N` tokens (default one second's worth)"},
		{"quota", into(&b.Limit.Quota, parseCount), "refuse above `N` requests in a fixed window"},
		{"window", into(&b.Limit.Window, parseDuration), "`DURATION` of that window (default 1s)"},
		{"connections", into(&b.Limit.Connections, parseCount), "refuse above `N` requests at once"},
		{"refusal", into(&b.Limit.Status, parseStatus), "`STATUS` of a refusal (default 429)"},
		{"retry-after", into(&b.Limit.RetryAfter, parseDuration), "send Retry-After with a refusal, of at least this `DURATION`"},
		{"limit-headers", into(&b.Limit.Headers, parseHeaderStyle), "announce the limit in this `STYLE`: ratelimit or x-ratelimit"},
	}
}

func serverFields(c *throttletest.Config) []field {
	return append(behaviorFields(&c.Behavior),
		field{"crawl-delay", into(&c.CrawlDelay, parseDuration), "the `DURATION` that robots.txt asks for"})
}

func runFields(t *trial) []field {
	return []field{
		{"duration", into(&t.duration, parseSeconds(1)), "crawl for this `DURATION` (default 10m, or 30s with --real)"},
		{"skip", into(&t.skip, parseSeconds(0)), "leave this first `DURATION` out of the figures"},
		{"timeout", into(&t.timeout, parseTimeout), "give a request up after this `DURATION` (default 30s)"},
	}
}

// A setting is a field's name and its value as typed.
type setting struct{ name, text string }

func (s setting) String() string { return s.name + "=" + s.text }

func apply(fields []field, settings ...setting) error {
	for _, s := range settings {
		f, err := find(fields, s.name)
		if err != nil {
			return err
		}
		if err := f.set(s.text); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func find(fields []field, name string) (field, error) {
	var names []string
	for _, f := range fields {
		if f.name == name {
			return f, nil
		}
		names = append(names, f.name)
	}
	return field{}, fmt.Errorf("unknown setting %q; did you mean %s?", name, suggest.Nearest(name, names))
}

func into[T any](dst *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*dst, err = parse(strings.TrimSpace(text))
		return err
	}
}

// isOff recognises the ways to switch something off again in a later phase.
func isOff(text string) bool {
	text = strings.ToLower(text)
	return text == "0" || text == "0/s" || text == "none" || text == "off" || text == "false"
}

func parseDuration(text string) (time.Duration, error) {
	d, err := tuning.ParseDuration(text)
	if d > maxDuration {
		return 0, fmt.Errorf("%q is more than 24 hours", text)
	}
	return d, err
}

func parseTimeout(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d < ms {
		return 0, fmt.Errorf("%q is less than 1ms", text)
	}
	return d, err
}

// parseSeconds reads a bound of the figures, which are kept by the second.
func parseSeconds(least int) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := parseDuration(text)
		if err == nil && (d%time.Second != 0 || d < time.Duration(least)*time.Second) {
			return 0, fmt.Errorf("%q is not a whole number of seconds, %d or more", text, least)
		}
		return d, err
	}
}

func parseRate(text string) (float64, error) {
	if isOff(text) {
		return 0, nil
	}
	rate, err := tuning.ParseRate(text)
	if rate > maxRate {
		return 0, fmt.Errorf("%q is more than %d a second", text, maxRate)
	}
	return rate, err
}

func parseCount(text string) (int, error) {
	if isOff(text) {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > maxCount {
		return 0, fmt.Errorf("%q is not a whole number from 0 to %d", text, maxCount)
	}
	return n, nil
}

// parseCapacity refuses 0, which reads as no room at all but would mean no limit.
func parseCapacity(text string) (int, error) {
	if isOff(text) && text != "0" {
		return 0, nil
	}
	if n, err := parseCount(text); err == nil && n > 0 {
		return n, nil
	}
	return 0, fmt.Errorf("%q is not a whole number from 1 to %d, or none for no limit", text, maxCount)
}

func number(most float64) func(string) (float64, error) {
	return func(text string) (float64, error) {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(n) || n < 0 || n > most {
			return 0, fmt.Errorf("%q is not a number from 0 to %g", text, most)
		}
		return n, nil
	}
}

func parseShare(text string) (float64, error) {
	whole := 1.0
	digits, isPercent := strings.CutSuffix(text, "%")
	if isPercent {
		whole = 100
	}
	n, err := number(whole)(strings.TrimSpace(digits))
	if err != nil {
		return 0, fmt.Errorf("%q is not a share such as 0.05 or 5%%", text)
	}
	return n / whole, nil
}

func parseStatus(text string) (int, error) {
	switch status, err := strconv.Atoi(text); {
	case isOff(text):
		return 0, nil
	case strings.EqualFold(text, "reset"):
		return throttletest.Reset, nil
	case strings.EqualFold(text, "hang"):
		return throttletest.Hang, nil
	case err == nil && status >= 400 && status <= 599:
		return status, nil
	}
	return 0, fmt.Errorf("%q is not a status from 400 to 599, reset, hang or none", text)
}

func parseHeaderStyle(text string) (throttletest.HeaderStyle, error) {
	if isOff(text) {
		return "", nil
	}
	style := throttletest.HeaderStyle(strings.ToLower(text))
	if style != throttletest.RateLimit && style != throttletest.XRateLimit {
		return "", fmt.Errorf("%q is not %s, %s or none", text, throttletest.RateLimit, throttletest.XRateLimit)
	}
	return style, nil
}
