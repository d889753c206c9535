package autothrottle

import (
	"math/rand/v2"
	"strings"
	"sync"
	"time"
)

// Config configures a [Throttle].
type Config struct {
	// Settings hold for every slot.
	Settings

	// Hosts overrides settings for single hosts or keys, whatever their case.
	// Each function is called once, by [New], to change a copy of Settings.
	// A name with a scheme or a port stands for its whole host, as slots do.
	//
	// If a [Transport] sends a host's requests through several keys, each key
	// without an entry of its own takes the host's settings. The host's MaxRate,
	// MinDelay, MaxConcurrency, Quotas and MaxWaiting also hold for all together.
	Hosts map[string]func(*Settings)

	// Rand is the source of jitter; seed one for a repeatable run. Nil means a
	// random source.
	Rand rand.Source

	// OnDecision is called after each report, in order and never twice at once.
	// It holds up other reports while it runs. It may read the Throttle, but
	// must not report to it.
	OnDecision func(Decision)

	// Judge is your own rule for what is a refusal and what an ordinary answer. It
	// sees each reported outcome that has no Meaning yet, with the start of the body
	// if a [Transport] got an error status. It may be called from several goroutines at once.
	Judge func(Outcome) Meaning

	// Gate, if set, joins the slots to those of other processes.
	Gate Gate
}

// A Throttle keeps one slot per key. The zero value uses the default
// [Settings]. It is safe for concurrent use, starts no goroutine, and needs no
// closing.
//
// A slot that has been idle for a minute is dropped, unless it holds a pause, a
// Crawl-delay, a quota or, for an hour more, a slowed pace or a learned limit.
// What the latest 1,000 dropped slots had learned is remembered for an hour.
type Throttle struct {
	onDecision func(Decision)
	judge      func(Outcome) Meaning
	gate       Gate

	// deciding keeps decisions in order. It is taken before mu, so that
	// onDecision may call back.
	deciding sync.Mutex
	// planning keeps changes of settings in order. It too is taken before mu.
	planning sync.Mutex

	mu       sync.Mutex
	plan     plan
	random   *rand.Rand
	slots    table
	ceilings map[string]*slot // by host
	arrivals uint64
}

// New returns a Throttle, or a [*SettingError].
func New(c Config) (*Throttle, error) {
	p, err := newPlan(c.Settings, c.Hosts)
	if err != nil {
		return nil, err
	}
	p.findAliases()
	t := &Throttle{onDecision: c.OnDecision, judge: c.Judge, gate: c.Gate, plan: p}
	if c.Rand != nil {
		t.random = rand.New(c.Rand)
	}
	return t, nil
}

// SetCrawlDelay gives key's slot the Crawl-delay of a robots.txt: a floor on
// the gap between requests, raised to MinDelay, that jitter never undercuts.
// The slot is kept until the delay is set to zero.
func (t *Throttle) SetCrawlDelay(key string, delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slots.find(key)
	if s == nil {
		if delay <= 0 {
			return
		}
		s = t.addSlot(key)
	}
	s.orders.crawlDelay = min(max(delay, 0), forever)
	t.serve(s)
}

// slot finds or makes key's slot. Each call may add one, so it sweeps two.
func (t *Throttle) slot(now time.Time, key string) *slot {
	t.slots.sweep(now, 2)
	s := t.slots.find(key)
	if s == nil {
		s = t.addSlot(key)
	}
	t.slots.touch(s, now)
	return s
}

func (t *Throttle) addSlot(key string) *slot {
	s := t.slots.wake(key)
	if s == nil {
		s = newSlot(strings.Clone(key), t.plan.settingsFor(key, "")) // the key may be a piece of something much larger
		s.gated = t.gate != nil
	} else {
		t.refresh(s)
	}
	t.slots.add(s)
	return s
}
