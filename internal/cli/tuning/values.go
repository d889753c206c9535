package tuning

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a flag value that reads "250ms", or a bare number of seconds.
// It is never negative.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error { return store((*time.Duration)(d), ParseDuration, text) }

// Type implements pflag.Value.
func (*Duration) Type() string { return "DURATION" }

func (d *Duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

// ParseDuration reads "250ms", "1m30s" or a bare number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.TrimSpace(text)
	if number, unit, ok := strings.Cut(spelled, " "); ok && !strings.ContainsAny(unit, "0123456789") {
		spelled = number + unit
	}
	if seconds, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled = strconv.FormatFloat(seconds, 'f', 9, 64) + "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 250ms, 2m or 1.5 (seconds)", text)
	}
	if d < 0 {
		return 0, fmt.Errorf("%q is negative", text)
	}
	return d, nil
}

// ParseRate reads a positive rate such as "5/s", "100/m", "1/10s" or a bare number, and returns it in events a second.
func ParseRate(text string) (float64, error) {
	count, per, _ := strings.Cut(text, "/")
	n, err := parseNumber(count)
	period, ok := parsePeriod(per)
	if err != nil || !ok || n <= 0 {
		return 0, fmt.Errorf("%q is not a rate above 0 such as 5/s, 100/m or 1000/h", text)
	}
	return n / period.Seconds(), nil
}

// parsePeriod reads what follows the slash of a rate.
func parsePeriod(text string) (time.Duration, bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "", "s", "sec", "second":
		return time.Second, true
	case "m", "min", "minute":
		return time.Minute, true
	case "h", "hour":
		return time.Hour, true
	case "d", "day":
		return 24 * time.Hour, true
	}
	d, err := ParseDuration(text)
	return d, err == nil && d > 0
}

// Size is a flag value in bytes. It reads "500kB", "2MiB" or a bare number.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	n, err := humanize.ParseBytes(strings.TrimSpace(text))
	// humanize drops commas, and would read 1,5MB as 15 MB.
	if err != nil || n == 0 || n > math.MaxInt64 || strings.Contains(text, ",") {
		return fmt.Errorf("%q is not a size above 0 such as 500kB or 2.5MB", text)
	}
	*s = Size(n)
	return nil
}

// Type implements pflag.Value.
func (*Size) Type() string { return "SIZE" }

func (s *Size) String() string {
	if *s == 0 {
		return "0"
	}
	return humanize.IBytes(uint64(*s))
}

// Bandwidth is a flag value in bytes a second. It reads "2MB/s" or "2MB".
type Bandwidth int64

// Set implements pflag.Value.
func (b *Bandwidth) Set(text string) error {
	amount, per, _ := strings.Cut(text, "/")
	var size Size
	period, ok := parsePeriod(per)
	if size.Set(amount) != nil || !ok {
		return fmt.Errorf("%q is not a bandwidth such as 500kB/s or 2MB/s", text)
	}
	*b = Bandwidth(min(max(1, float64(size)/period.Seconds()), 1<<62))
	return nil
}

// Type implements pflag.Value.
func (*Bandwidth) Type() string { return "BYTES/s" }

func (b *Bandwidth) String() string { return (*Size)(b).String() }

// Count is a flag value for a whole number that is not negative.
type Count int

// Set implements pflag.Value.
func (c *Count) Set(text string) error { return store((*int)(c), atLeast(0), text) }

// Type implements pflag.Value.
func (*Count) Type() string { return "N" }

func (c *Count) String() string { return strconv.Itoa(int(*c)) }

func store[T any](dst *T, parse func(string) (T, error), text string) error {
	v, err := parse(text)
	if err == nil {
		*dst = v
	}
	return err
}

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < least {
			return 0, fmt.Errorf("%q is not a whole number of %d or more", text, least)
		}
		return n, nil
	}
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	return n, nil
}

// positive narrows parse to values above zero.
func positive[T float64 | time.Duration](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		v, err := parse(text)
		if err == nil && v <= 0 {
			err = fmt.Errorf("%q is not above 0", text)
		}
		return v, err
	}
}
