package autothrottle

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// Config configures a [Throttle].
type Config struct {
	// Settings hold for every slot.
	Settings

	// Hosts overrides settings for single keys, whatever their case. Each
	// function is called once, by [New], to change a copy of Settings.
	Hosts map[string]func(*Settings)

	// Rand is the source of jitter; seed one for a repeatable run. Nil means a
	// random source.
	Rand rand.Source

	// OnDecision is called after each report, in order and never twice at once.
	// It holds up other reports while it runs. It may read the Throttle, but
	// must not report to it.
	OnDecision func(Decision)

	// Gate, if set, joins the slots to those of other processes.
	Gate Gate
}

// A Throttle keeps one slot per key. The zero value uses the default
// [Settings]. It is safe for concurrent use, starts no goroutine, and needs no
// closing.
//
// A slot that has been idle for a minute is dropped, unless it holds a pause, a
// Crawl-delay or, for an hour more, a slowed pace or a learned limit.
type Throttle struct {
	onDecision func(Decision)
	gate       Gate
	hosts      map[string]*Settings

	// deciding keeps decisions in order. It is taken before mu, so that
	// onDecision may call back.
	deciding sync.Mutex

	mu       sync.Mutex
	clock    clock
	settings *Settings
	random   *rand.Rand
	slots    table
}

// New returns a Throttle, or a [*SettingError].
func New(c Config) (*Throttle, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	t := &Throttle{
		onDecision: c.OnDecision, gate: c.Gate,
		settings: new(c.withDefaults()), hosts: make(map[string]*Settings, len(c.Hosts)),
	}
	if c.Rand != nil {
		t.random = rand.New(c.Rand)
	}
	for _, host := range slices.Sorted(maps.Keys(c.Hosts)) {
		s := c.Settings
		if override := c.Hosts[host]; override != nil {
			override(&s)
		}
		if err := s.check(); err != nil {
			err.Host = host
			return nil, err
		}
		t.hosts[strings.ToLower(host)] = new(s.withDefaults())
	}
	return t, nil
}

// A Turn is the answer of [Throttle.TryAcquire].
type Turn struct {
	// Granted says that the permit is good, and must be released.
	Granted bool
	// At is otherwise when to ask again. It is zero while the slot is full. In
	// both cases, a report or a release on the key may change the answer.
	At time.Time
}

// TryAcquire grants a permit if key's slot lets a request leave at now. It
// never blocks and reads no clock, so it serves schedulers and simulations;
// times given to one Throttle must all come from one clock. It does not pass
// those who wait in [Throttle.Acquire]. The error is a [*PausedError].
//
// If there is a [Gate], call [Permit.Wait] before sending the request.
func (t *Throttle) TryAcquire(now time.Time, key string) (Permit, Turn, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slot(now, key)
	if err := s.tooLong(now); err != nil {
		return Permit{}, Turn{}, err
	}
	if s.askedAt.IsZero() {
		s.askedAt = now
	}
	switch at, room := s.due(); {
	case !room || s.queue != nil:
		return Permit{}, Turn{}, nil
	case at.After(now):
		return Permit{}, Turn{At: at}, nil
	}
	asked := s.askedAt
	s.askedAt = time.Time{}
	var p Permit
	t.grant(&p, s, now, now.Sub(asked))
	return p, Turn{Granted: true}, nil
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
		s = t.slots.add(key, t.settingsFor(key))
	}
	if delay = min(max(delay, 0), forever); delay != s.orders.crawlDelay {
		s.ownOrders().crawlDelay = delay
	}
	t.serve(s)
}

// slot finds or makes key's slot. Each call may add one, so it sweeps two.
func (t *Throttle) slot(now time.Time, key string) *slot {
	t.slots.sweep(now, 2)
	s := t.slots.find(key)
	if s == nil {
		s = t.slots.add(key, t.settingsFor(key))
	}
	t.slots.touch(s, now)
	return s
}

func (t *Throttle) settingsFor(key string) *Settings {
	if s := t.hosts[strings.ToLower(key)]; s != nil {
		return s
	}
	if t.settings == nil {
		t.settings = new(Settings{}.withDefaults())
	}
	return t.settings
}

func (t *Throttle) grant(p *Permit, s *slot, now time.Time, waited time.Duration) {
	jitter := 1.0
	if spread := s.settings.Jitter; spread > 0 {
		draw := rand.Float64
		if t.random != nil {
			draw = t.random.Float64
		}
		jitter += spread * (2*draw() - 1)
	}
	s.send(now, jitter)
	p.throttle, p.slot, p.sent, p.waited, p.ahead = t, s, now, waited, int32(s.active()-1)
}
