package autothrottle

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

const (
	defaultMaxConcurrency = 8
	defaultMaxDelay       = time.Minute
	defaultMaxWait        = 10 * time.Minute

	// forever bounds every duration, so that sums and jitter cannot overflow.
	forever = 100 * 365 * 24 * time.Hour
)

// Settings say how one slot is paced. The zero value needs no tuning.
type Settings struct {
	// Policy makes the policy of a new slot: [Adaptive] (the default),
	// [Scrapy], [Fixed] or your own. It is given these settings with their
	// defaults filled in.
	Policy func(Settings) Policy `json:"-"`

	// Politeness is how considerate [Adaptive] is.
	Politeness Politeness

	// TargetConcurrency is the mean number of requests in flight that [Scrapy]
	// aims for. Zero means 1.
	TargetConcurrency float64

	// StartDelay is the delay that [Scrapy] and [Adaptive] begin with.
	StartDelay time.Duration

	// StartConcurrency is how many requests [Adaptive] lets fly at once before
	// it has seen an answer. Zero means 1. Above 1, the first requests are not
	// spaced out unless StartDelay is set.
	StartConcurrency int

	// IgnoreLatency makes [Adaptive] steer by refusals, failures and the
	// server's orders alone. It is for an API whose time to answer says nothing
	// of its load, such as a language model's. A server that states a quota on
	// tokens is treated so in any case.
	IgnoreLatency bool

	// MinDelay is the least delay under any policy, and the delay of [Fixed].
	MinDelay time.Duration

	// MaxDelay is the greatest delay that a built-in policy chooses. Zero means
	// a minute, or MinDelay if that is longer. A server may order more.
	MaxDelay time.Duration

	// Jitter, from 0 to 1, spreads each gap evenly within that share of the
	// delay: 0.5 gives 0.5 to 1.5 times the delay, also when the delay is
	// MinDelay. It never undercuts MaxRate or a Crawl-delay. Zero is off.
	Jitter float64

	// MaxConcurrency is a hard cap on requests in flight. Zero means 8.
	MaxConcurrency int

	// MaxRate is a hard cap on requests a second. Zero means none.
	MaxRate float64

	// Quotas are limits that you know of and the server does not state in its
	// headers. All of them hold at once.
	Quotas []Quota

	// SpendAtOnce lets requests use up a quota that the server states, however
	// far off its reset. Otherwise, if that is over a minute away, the second
	// half is spread evenly until then.
	SpendAtOnce bool

	// MaxWait is the longest wait for a server's order or a quota that is sat
	// out. During a longer one, requests fail with a [*PausedError]. Zero means
	// 10 minutes.
	MaxWait time.Duration

	// MaxWaiting bounds the queue. When it is full, whoever would be served
	// last fails with a [*QueueFullError]. Zero means no bound.
	MaxWaiting int

	// made is where [Adaptive] leaves itself, so that a slot finds it inside a wrapper.
	made **adaptivePolicy
}

// A Quota allows at most Limit in any stretch of time as long as Per.
type Quota struct {
	Limit int
	Per   time.Duration
	// Cost makes it count the costs given by [WithCost], and not requests.
	Cost bool
}

// ScrapyDefaults returns the settings of Scrapy with AutoThrottle enabled and
// nothing else changed.
func ScrapyDefaults() Settings {
	return Settings{Policy: Scrapy, TargetConcurrency: 1, StartDelay: 5 * time.Second, Jitter: 0.5}
}

// APIDefaults returns settings for an API that is built for many callers and says
// when it has had enough. Up to 64 calls leave at once from the start, and only
// refusals, failures and the server's orders slow them, not its time to answer.
func APIDefaults() Settings {
	return Settings{MaxConcurrency: 64, StartConcurrency: 64, IgnoreLatency: true}
}

// Validate returns a [*SettingError] for the first invalid setting, or nil.
func (s Settings) Validate() error {
	if err := s.check(); err != nil {
		return err
	}
	return nil
}

func (s Settings) check() *SettingError {
	invalid := func(name, want string, got any) *SettingError {
		return &SettingError{Name: name, Problem: fmt.Sprintf("must be %s, not %v", want, got)}
	}
	for _, d := range []struct {
		name  string
		value time.Duration
	}{{"StartDelay", s.StartDelay}, {"MinDelay", s.MinDelay}, {"MaxDelay", s.MaxDelay}, {"MaxWait", s.MaxWait}} {
		if d.value < 0 {
			return invalid(d.name, "0 or more", d.value)
		}
	}
	for _, q := range s.Quotas {
		if q.Limit < 1 || q.Per <= 0 || q.Per > forever {
			return invalid("Quotas", "a limit of 1 or more in a time above 0", fmt.Sprintf("%d in %v", q.Limit, q.Per))
		}
	}
	switch {
	case s.MaxDelay > 0 && s.MaxDelay < s.MinDelay:
		return invalid("MaxDelay", fmt.Sprintf("at least the minimum delay (%v)", s.MinDelay), s.MaxDelay)
	case s.Politeness < Gentle || s.Politeness > Brisk:
		return invalid("Politeness", "gentle, normal or brisk", int(s.Politeness))
	case !within(s.TargetConcurrency, 0, math.MaxFloat64):
		return invalid("TargetConcurrency", "a finite number above 0", s.TargetConcurrency)
	case !within(s.Jitter, 0, 1):
		return invalid("Jitter", "from 0 to 1", s.Jitter)
	case s.MaxConcurrency < 0:
		return invalid("MaxConcurrency", "1 or more", s.MaxConcurrency)
	case s.MaxWaiting < 0:
		return invalid("MaxWaiting", "0 or more", s.MaxWaiting)
	case s.StartConcurrency < 0:
		return invalid("StartConcurrency", "1 or more", s.StartConcurrency)
	case !within(s.MaxRate, 0, math.MaxFloat64):
		return invalid("MaxRate", "a finite number above 0", s.MaxRate)
	}
	return nil
}

// within is false for NaN.
func within(x, low, high float64) bool { return x >= low && x <= high }

func (s Settings) withDefaults() Settings {
	if s.Policy == nil {
		s.Policy = Adaptive
	}
	s.TargetConcurrency = cmp.Or(s.TargetConcurrency, 1)
	s.MinDelay = min(s.MinDelay, forever)
	s.MaxDelay = min(cmp.Or(s.MaxDelay, max(defaultMaxDelay, s.MinDelay)), forever)
	s.MaxConcurrency = cmp.Or(s.MaxConcurrency, defaultMaxConcurrency)
	s.MaxWait = cmp.Or(s.MaxWait, defaultMaxWait)
	return s
}

// seconds converts to a duration between zero and forever.
func seconds(s float64) time.Duration { return ratelimit.Seconds(s) }

// Politeness is how much room [Adaptive] leaves a server.
type Politeness int

// The levels of politeness. The zero value is Normal.
const (
	Gentle Politeness = iota - 1 // half the load of Normal, on a server that can queue
	Normal                       // a visitor waits at most about 1.25 times as long
	Brisk                        // fills the server, up to where it queues: for servers that are yours
)

// String returns "gentle", "normal" or "brisk".
func (p Politeness) String() string {
	switch p {
	case Gentle:
		return "gentle"
	case Normal:
		return "normal"
	case Brisk:
		return "brisk"
	}
	return fmt.Sprintf("Politeness(%d)", int(p))
}

// MarshalText returns the level's name.
func (p Politeness) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a level's name.
func (p *Politeness) UnmarshalText(text []byte) error {
	for level := Gentle; level <= Brisk; level++ {
		if string(text) == level.String() {
			*p = level
			return nil
		}
	}
	return &SettingError{Name: "Politeness", Problem: fmt.Sprintf("must be gentle, normal or brisk, not %q", text)}
}
