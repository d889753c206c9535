package autothrottle

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/redact"
)

// SlotStatus is one slot at one moment.
type SlotStatus struct {
	Key string
	// Pace is the pace in force: the policy's, slowed to MaxRate and the
	// server's floors, with the reason of whichever is the strictest.
	Pace
	Settings    Settings      // with defaults and overrides filled in
	InFlight    int           // permits not yet released
	Waiting     int           // callers blocked in Acquire
	Sent        uint64        // permits granted since the slot was made
	Latency     time.Duration // of the latest request
	PausedUntil time.Time     // the end of a running pause, or zero
	// Floor is the gap that nothing undercuts: from MaxRate, a Crawl-delay or
	// a rate that the server states, as in RateLimit-Policy.
	Floor time.Duration
	// Allowance is how many more requests the server's rate-limit headers last
	// allowed, or -1 if it states none.
	Allowance int
}

// String describes the slot in one line, for a log.
func (s SlotStatus) String() string {
	return fmt.Sprintf("%s: %d of %d in flight, %d waiting, %v apart (%s)", redact.Key(s.Key), s.InFlight, s.Concurrency, s.Waiting, s.Delay, s.Reason)
}

// Snapshot returns the status of all slots, sorted by key.
func (t *Throttle) Snapshot() []SlotStatus {
	t.mu.Lock()
	now := time.Now()
	t.slots.sweep(now, len(t.slots.byKey))
	all := make([]SlotStatus, 0, len(t.slots.byKey))
	for _, s := range t.slots.byKey {
		all = append(all, s.status(now))
	}
	t.mu.Unlock()
	slices.SortFunc(all, func(a, b SlotStatus) int { return strings.Compare(a.Key, b.Key) })
	return all
}

// Status returns the status of key's slot, if it has one.
func (t *Throttle) Status(key string) (SlotStatus, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slots.find(key)
	if s == nil {
		return SlotStatus{}, false
	}
	return s.status(time.Now()), true
}

func (s *slot) status(now time.Time) SlotStatus {
	st := SlotStatus{Key: s.key, Pace: s.pace, Settings: *s.settings, InFlight: s.inFlight, Sent: s.sent, Latency: s.latency}
	st.Settings.Quotas = slices.Clone(st.Settings.Quotas)
	st.Floor, _ = s.floor()
	st.Delay = max(st.Delay, st.Floor)
	st.Allowance, st.Waiting = s.orders.quotas.Remaining(), s.waiting
	st.PausedUntil, st.Reason = s.explain(now)
	return st
}

// SlotState is what a slot has learned that should outlive its process. Its
// JSON form is stable, and may be stored.
type SlotState struct {
	Delay       time.Duration `json:"delay_ns,omitzero"`
	Concurrency int           `json:"concurrency,omitzero"`
	Limit       float64       `json:"limit,omitzero"`
	LastSent    time.Time     `json:"last_sent,omitzero"`
	PausedUntil time.Time     `json:"paused_until,omitzero"`
}

// Save returns the state of key's slot, if it has one.
func (t *Throttle) Save(key string) (SlotState, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slots.find(key)
	if s == nil {
		return SlotState{}, false
	}
	until, _ := s.orders.silentUntil(true)
	return SlotState{
		Delay: s.pace.Delay, Concurrency: s.pace.Concurrency, Limit: s.pace.Limit,
		LastSent: s.lastSent, PausedUntil: until,
	}, true
}

// Restore gives key's slot a saved state. A running pause is never shortened.
// The pace is taken up if the policy is a [Resumer] and Concurrency is set, as
// it is in every state from [Throttle.Save].
func (t *Throttle) Restore(now time.Time, key string, state SlotState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slot(now, key)
	if state.PausedUntil.After(now) {
		s.orders.pause(state.PausedUntil, "paused: the server's earlier order")
	}
	if state.LastSent.After(now) { // the clock has been set back
		state.LastSent = now
	}
	s.lastSent = later(s.lastSent, state.LastSent)
	if state.Concurrency > 0 {
		if !within(state.Limit, 0, math.MaxFloat64) {
			state.Limit = 0
		}
		s.resume(now, Pace{Delay: max(state.Delay, 0), Concurrency: state.Concurrency, Limit: state.Limit})
		s.following = false
		s.setPace(s.policy.Pace())
	}
	t.serve(s)
}
