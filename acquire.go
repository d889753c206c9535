package autothrottle

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/quota"
)

// Acquire waits until key's slot lets a request leave. Callers are served by
// priority (see [WithPriority]), and then in the order that they came. The
// caller must release the permit.
//
// It fails with ctx's error once that is done; with a [*DeadlineError] as soon
// as it is known that the request's turn comes too late for ctx's deadline; with
// a [*PausedError] if the wait would be longer than MaxWait; with an
// [*UnavailableError] during a long outage; and with a [*CostError] or a [*QueueFullError].
func (t *Throttle) Acquire(ctx context.Context, key string) (Permit, error) {
	return t.acquire(ctx, target{key: key})
}

func (t *Throttle) acquire(ctx context.Context, to target) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	estimate, _ := ctx.Value(costKey{}).(*estimate)
	p, err := t.await(ctx, to, estimate.cost())
	if err != nil {
		return Permit{}, err
	}
	p.ctx, p.exempt, p.charge = ctx, ctx.Value(exemptKey{}) != nil, estimate.charged(&p)
	if err := p.Wait(ctx); err != nil {
		return Permit{}, err
	}
	return p, nil
}

func (t *Throttle) await(ctx context.Context, to target, cost float64) (Permit, error) {
	t.mu.Lock()
	now := time.Now()
	r := t.request(now, to)
	r.Cost = cost
	r.slot.passStuck(now)
	if err := cmp.Or(t.plan.ambiguity(to), r.turnAway(now), r.slot.failFast(r.Path, now)); err != nil {
		t.mu.Unlock()
		return Permit{}, err
	}
	if turn := r.turn(); !turn.Full && !turn.At.After(now) && !r.hasRivals() {
		defer t.mu.Unlock()
		return t.grant(r, now, 0), nil
	}
	w := &waiter{request: r, host: to.host, asked: now, done: make(chan struct{})}
	w.deadline, _ = ctx.Deadline()
	w.priority, _ = ctx.Value(priorityKey{}).(int)
	var tooLong <-chan time.Time
	if longest := r.slot.settings.MaxWait; to.limitWait {
		w.limit, tooLong = now.Add(longest), time.After(longest)
	}
	t.enqueue(w)
	t.mu.Unlock()

	select {
	case <-w.done:
		return w.permit, w.err
	case <-ctx.Done():
	case <-tooLong:
	}
	t.mu.Lock()
	err := w.gaveUp(ctx)
	if w.line != nil {
		w.leave()
		t.serve(w.slot)
	}
	t.mu.Unlock()
	w.permit.Release() // in case it was granted in the same instant
	return Permit{}, err
}

// gaveUp explains a wait that ctx or the limit on waiting has ended.
func (w *waiter) gaveUp(ctx context.Context) error {
	switch err := ctx.Err(); {
	case err == nil:
		return w.beyondLimit(w.soonest(time.Now()))
	case errors.Is(err, context.DeadlineExceeded):
		for _, s := range [...]*slot{w.slot, w.ceiling} {
			if s != nil && s.inFlight >= s.pace.Concurrency && w.slot.open > 0 {
				return &DeadlineError{Key: s.key, Deadline: w.deadline, Turn: w.deadline, OpenBodies: w.slot.open}
			}
		}
	}
	return ctx.Err()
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
	r := t.request(now, target{key: key})
	if err := r.turnAway(now); err != nil {
		return Permit{}, Turn{}, err
	}
	s := r.slot
	if s.askedAt.IsZero() {
		s.askedAt = now
	}
	switch turn := r.turn(); {
	case turn.Full || r.hasRivals():
		return Permit{}, Turn{}, nil
	case turn.At.After(now):
		return Permit{}, Turn{At: turn.At}, nil
	}
	asked := s.askedAt
	s.askedAt = time.Time{}
	return t.grant(r, now, now.Sub(asked)), Turn{Granted: true}, nil
}

// A target says where a request goes. Only its key is always known.
type target struct {
	key, host, path string
	limitWait       bool // see [Transport.LimitWait]
}

// A request is one call for a permit, with the one or two slots that it must pass.
type request struct {
	slot *slot
	// ceiling holds a host's own settings over all of its keys. It is nil for a host without any.
	ceiling *slot
	quota.Request
	held uint64 // not zero if its path has been given a wait of its own
}

// resolve brings r up to date with which of its slot's separate quotas and waits cover it.
func (r *request) resolve() {
	r.Resource = r.slot.orders.quotas.Resource(r.Path)
	r.held, _ = r.slot.health.Held(r.Path)
}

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
	inBurst := r.slot.joinBurst()
	return Permit{
		throttle: t, slot: r.slot, ceiling: r.ceiling, request: r.Request, number: r.slot.sent, sent: now, waited: waited,
		ahead: r.slot.active() - 1, inBurst: inBurst, connecting: inBurst,
	}
}
