package autothrottle

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/health"
)

const (
	// idleLife is how long an unused slot is kept.
	idleLife = time.Minute
	// penaltyLife is how long a slot that was slowed down, or has learned a
	// limit, is kept once its last wait is over.
	penaltyLife = time.Hour
	// So many dropped slots are remembered, for so long after their last use.
	maxResting, restingLife = 1000, time.Hour
)

// A table holds the slots in order of use, so that idle ones are found and
// dropped at constant cost per request, with no timer.
type table struct {
	byKey          map[string]*slot
	oldest, newest *slot
	resting        *table // slots that were dropped; nil until one is
}

func (t *table) find(key string) *slot {
	if s := t.newest; s != nil && s.key == key { // most clients call one host
		return s
	}
	return t.byKey[key]
}

func (t *table) add(s *slot) {
	if t.byKey == nil {
		t.byKey = make(map[string]*slot)
	}
	t.byKey[s.key] = s
	t.link(s)
}

func (t *table) remove(s *slot) {
	t.unlink(s)
	delete(t.byKey, s.key)
}

// rest keeps a dropped slot aside, so that its host need not be learned from scratch.
func (t *table) rest(s *slot) {
	if t.resting == nil {
		t.resting = new(table)
	}
	s.ceilings = nil
	if t.resting.add(s); len(t.resting.byKey) > maxResting {
		t.resting.remove(t.resting.oldest)
	}
}

// wake takes key's slot from those that rest, or returns nil.
func (t *table) wake(key string) *slot {
	if t.resting == nil {
		return nil
	}
	s := t.resting.find(key)
	if s != nil {
		t.resting.remove(s)
	}
	return s
}

func (t *table) touch(s *slot, now time.Time) {
	s.usedAt = now
	if t.newest != s {
		t.unlink(s)
		t.link(s)
	}
}

// sweep looks at up to n of the least recently used slots.
func (t *table) sweep(now time.Time, n int) {
	for ; n > 0 && t.oldest != nil && now.Sub(t.oldest.usedAt) >= idleLife; n-- {
		s := t.oldest
		switch t.remove(s); {
		case s.worthKeeping(now):
			t.add(s)
		case !s.following && now.Sub(s.usedAt) < restingLife:
			t.rest(s)
		}
	}
	for r := t.resting; r != nil && r.oldest != nil && now.Sub(r.oldest.usedAt) >= restingLife; {
		r.remove(r.oldest)
	}
}

func (s *slot) worthKeeping(now time.Time) bool {
	if s.inFlight > 0 || s.waiting > 0 || s.orders.crawlDelay > 0 {
		return true
	}
	due, _ := s.due()
	if due.After(now) || s.orders.quotas.Holds(now) || s.health.HeldUntil().After(now) {
		return true
	}
	penalised := s.pace.Delay > max(s.start.Delay, s.settings.MinDelay) || s.pace.Limit > 0 || s.health.State() != health.Healthy
	return penalised && now.Sub(later(due, s.usedAt)) < penaltyLife
}

func (t *table) link(s *slot) {
	s.older, s.newer = t.newest, nil
	if t.newest != nil {
		t.newest.newer = s
	} else {
		t.oldest = s
	}
	t.newest = s
}

func (t *table) unlink(s *slot) {
	if s.older != nil {
		s.older.newer = s.newer
	} else {
		t.oldest = s.newer
	}
	if s.newer != nil {
		s.newer.older = s.older
	} else {
		t.newest = s.older
	}
}
