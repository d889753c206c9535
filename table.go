package autothrottle

import (
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/health"
)

const (
	// idleLife is how long an unused slot is kept.
	idleLife = time.Minute
	// penaltyLife is how long a slot that was slowed down, or has learned a
	// limit, is kept once its last wait is over.
	penaltyLife = time.Hour
)

// A table holds the slots in order of use, so that idle ones are found and
// dropped at constant cost per request, with no timer.
type table struct {
	byKey          map[string]*slot
	oldest, newest *slot
}

func (t *table) find(key string) *slot {
	if s := t.newest; s != nil && s.key == key { // most clients call one host
		return s
	}
	return t.byKey[key]
}

func (t *table) add(key string, settings *Settings) *slot {
	if t.byKey == nil {
		t.byKey = make(map[string]*slot)
	}
	s := newSlot(strings.Clone(key), settings) // the key may be a piece of something much larger
	t.byKey[s.key] = s
	t.link(s)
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
		t.unlink(s)
		if s.worthKeeping(now) {
			t.link(s)
		} else {
			delete(t.byKey, s.key)
		}
	}
}

func (s *slot) worthKeeping(now time.Time) bool {
	if s.inFlight > 0 || s.waiting > 0 || s.orders.crawlDelay > 0 {
		return true
	}
	due, _ := s.due()
	if due.After(now) || s.orders.quotas.Holds(now) {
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
