package throttletest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

// Bounds far above any real server, which keep sums of times from overflowing
// and a second of visitors from taking minutes to compute.
const (
	maxDuration = 24 * time.Hour
	maxNoise    = 5
	maxFactor   = 1000
	maxRate     = 1e6
	maxPageSize = 1 << 30
	maxLink     = 1e12
	maxLinks    = 100_000
)

// Validate returns an error that names the first field out of range.
func (c Config) Validate() error {
	if err := c.check(); err != nil {
		return fmt.Errorf("throttletest: %w", err)
	}
	return nil
}

func (c Config) check() error {
	var previous time.Duration
	for i, p := range c.Phases {
		if p.At <= previous {
			return fmt.Errorf("Phases[%d].At must be later than %v, not %v", i, previous, p.At)
		}
		if err := p.check(); err != nil {
			return fmt.Errorf("Phases[%d].%w", i, err)
		}
		previous = p.At
	}
	for i, s := range c.Script {
		if err := cmp.Or(count("Count", s.Count), duration("Latency", s.Latency), status("Status", s.Status)); err != nil {
			return fmt.Errorf("Script[%d].%w", i, err)
		}
	}
	return cmp.Or(
		c.Behavior.check(),
		duration("CrawlDelay", c.CrawlDelay),
		duration("Socket.Handshake", c.Socket.Handshake),
		count("Site.Pages", c.Site.Pages),
		count("Site.SectionPages", c.Site.SectionPages),
		count("Site.Sections", c.Site.Sections),
		within("Site.PageSize", c.Site.PageSize, maxPageSize),
		within("Site.Links", c.Site.Links, maxLinks),
		within("Site.Redirects", c.Site.Redirects, 1),
	)
}

func (b Behavior) check() error {
	if b.Cores > 0 && b.Workers > 0 {
		return errors.New("Cores must be 0 where Workers is set") //nolint:staticcheck // it begins with a field's name
	}
	if b.Cores > 0 && b.Second.Share > 0 {
		return errors.New("Cores must be 0 where Second is set") //nolint:staticcheck // likewise
	}
	return cmp.Or(
		within("Link", b.Link, maxLink), within("Second.Share", b.Second.Share, 1), count("Second.Workers", b.Second.Workers),
		duration("Latency", b.Latency), duration("Network", b.Network), duration("Body", b.Body),
		within("Noise", b.Noise, maxNoise), within("Visitors", b.Visitors, maxRate),
		count("Workers", b.Workers), count("Queue", b.Queue), count("Cores", b.Cores), within("Drift", b.Drift, maxNoise),
		status("Overflow", b.Overflow), status("Down", b.Down),
		within("HeavyPages", b.HeavyPages, 1), within("HeavyFactor", b.HeavyFactor, maxFactor),
		within("SlowSections", b.SlowSections, 1), within("SlowFactor", b.SlowFactor, maxFactor),
		within("CacheHits", b.CacheHits, 1), within("Errors", b.Errors, 1), within("Drops", b.Drops, 1),
		b.Limit.check(),
	)
}

func (l Limit) check() error {
	if l.Headers != "" && l.Headers != RateLimit && l.Headers != XRateLimit {
		return fmt.Errorf("Limit.Headers must be %q or %q, not %q", RateLimit, XRateLimit, l.Headers)
	}
	return cmp.Or(
		within("Limit.Rate", l.Rate, maxRate), count("Limit.Burst", l.Burst),
		count("Limit.Quota", l.Quota), duration("Limit.Window", l.Window),
		count("Limit.Connections", l.Connections),
		status("Limit.Status", l.Status), duration("Limit.RetryAfter", l.RetryAfter),
	)
}

func within[T int | float64 | time.Duration](field string, value, most T) error {
	if value >= 0 && value <= most { // false for NaN
		return nil
	}
	return fmt.Errorf("%s must be from 0 to %v, not %v", field, most, value)
}

func duration(field string, d time.Duration) error { return within(field, d, maxDuration) }

func count(field string, n int) error { return within(field, n, math.MaxInt32) }

func status(field string, s int) error {
	if s == 0 || s == Reset || s == Hang || s >= 200 && s <= 599 {
		return nil
	}
	return fmt.Errorf("%s must be a status from 200 to 599, Reset or Hang, not %d", field, s)
}
