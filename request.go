package autothrottle

import (
	"math/rand/v2"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/quota"
)

// A target says where a request goes. Only its key is always known.
type target struct{ key, host, path string }

// A request is one call for a permit, with the one or two slots that it must pass.
type request struct {
	slot *slot
	// ceiling holds a host's own settings over all of its keys. It is nil for a host without any.
	ceiling *slot
	quota.Request
}

// resolve brings r up to date with which of its slot's separate quotas covers it.
func (r *request) resolve() { r.Resource = r.slot.orders.quotas.Resource(r.Path) }

// turn is when r may leave, if nobody is ahead of it.
func (r *request) turn() quota.Turn {
	turn := both(r.slot.turn(r.Request))
	if r.ceiling != nil {
		turn = both(turn, both(r.ceiling.turn(r.Request)))
	}
	return turn
}

func (r *request) turnAway(now time.Time) error {
	if err := r.slot.turnAway(r.Request, now); err != nil || r.ceiling == nil {
		return err
	}
	return r.ceiling.turnAway(r.Request, now)
}

// queue is where r waits: with all who share the outermost of its slots.
func (r *request) queue() *queue {
	if r.ceiling != nil {
		return &r.ceiling.queue
	}
	return &r.slot.queue
}

func (r *request) hasRivals() bool {
	return r.slot.waiting > 0 || r.ceiling != nil && r.ceiling.waiting > 0
}

func (r *request) countWaiting(change int) {
	r.slot.waiting += change
	if r.ceiling != nil {
		r.ceiling.waiting += change
	}
}

func (t *Throttle) grant(r request, now time.Time, waited time.Duration) Permit {
	jitter := 1.0
	if spread := r.slot.settings.Jitter; spread > 0 {
		draw := rand.Float64
		if t.random != nil {
			draw = t.random.Float64
		}
		jitter += spread * (2*draw() - 1)
	}
	r.slot.send(r.Request, now, jitter)
	if r.ceiling != nil {
		r.ceiling.send(r.Request, now, 1)
		r.ceiling.orders.quotas.Settle(r.Request) // it is shown no answers
	}
	return Permit{throttle: t, slot: r.slot, ceiling: r.ceiling, request: r.Request, sent: now, waited: waited, ahead: r.slot.active() - 1}
}
