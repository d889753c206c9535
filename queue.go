package autothrottle

import (
	"container/list"
	"context"
	"time"
)

// A queue holds those who wait for one slot, and the one timer that wakes them.
type queue struct {
	waiters list.List
	timer   *time.Timer
	// screenedTo is the end of the last pause against which every deadline was checked.
	screenedTo time.Time
}

// A request that has waited long is sent only with this many usual latencies to spare.
const answerMargin = 2

type waiter struct {
	asked, deadline time.Time
	done            chan struct{} // closed once permit or err is set
	permit          Permit
	err             error
}

// Acquire waits, first come first served, until key's slot lets a request
// leave. The caller must release the permit.
//
// It fails with ctx's error once that is done; with a [*DeadlineError] as soon
// as it is known that the request's turn comes too late for ctx's deadline; and
// with a [*PausedError] if the server has ordered a wait beyond MaxWait.
func (t *Throttle) Acquire(ctx context.Context, key string) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	var p Permit
	if err := t.await(ctx, key, &p); err != nil {
		return Permit{}, err
	}
	p.exempt = ctx.Value(exemptKey{}) != nil
	if err := p.Wait(ctx); err != nil {
		return Permit{}, err
	}
	return p, nil
}

func (t *Throttle) await(ctx context.Context, key string, p *Permit) error {
	t.mu.Lock()
	now := t.clock.now()
	s := t.slot(now, key)
	if at, room := s.due(); room && s.queue == nil && !at.After(now) {
		t.grant(p, s, now, 0)
		t.mu.Unlock()
		return nil
	}
	w := &waiter{asked: now, done: make(chan struct{})}
	w.deadline, _ = ctx.Deadline()
	place, err := t.enqueue(s, w)
	t.mu.Unlock()
	if err != nil {
		return err
	}

	select {
	case <-w.done:
		*p = w.permit
		return w.err
	case <-ctx.Done():
	}
	t.mu.Lock()
	select {
	case <-w.done:
	default:
		s.queue.waiters.Remove(place)
		t.serve(s)
	}
	t.mu.Unlock()
	w.permit.Release() // in case it was granted in the same instant
	return ctx.Err()
}

func (t *Throttle) enqueue(s *slot, w *waiter) (*list.Element, error) {
	if err := s.tooLong(w.asked); err != nil {
		return nil, err
	}
	turn, _ := s.due()
	if s.queue != nil {
		ahead := seconds(float64(s.queue.waiters.Len()) * s.lastingGap().Seconds())
		turn = later(turn, w.asked).Add(ahead)
	}
	if err := w.misses(s, turn); err != nil {
		return nil, err
	}
	if s.queue == nil {
		s.queue = new(queue)
	}
	place := s.queue.waiters.PushBack(w)
	t.serve(s)
	return place, nil
}

// lastingGap is the gap that a whole queue must expect. The policy's delay is
// not: a few answers may take it from seconds to nothing.
func (s *slot) lastingGap() time.Duration {
	gap, _ := s.floor()
	if s.pace.Limit > 0 {
		gap = max(gap, min(seconds(1/s.pace.Limit), s.pace.Delay))
	}
	return max(gap, s.settings.MinDelay)
}

// misses returns an error if the turn is too late. That includes a wait that
// has used most of the time and left too little for an answer: an overfull
// queue would otherwise send nothing but requests that time out.
func (w *waiter) misses(s *slot, turn time.Time) error {
	if w.deadline.IsZero() {
		return nil
	}
	needed := min(seconds(answerMargin*float64(s.usual)), turn.Sub(w.asked))
	if w.deadline.Sub(turn) > max(needed, 0) {
		return nil
	}
	return &DeadlineError{Key: s.key, Deadline: w.deadline, Turn: turn}
}

// serve answers every waiter that can be answered and times the next one. It
// runs, under t.mu, after anything that may change when the slot is due.
func (t *Throttle) serve(s *slot) {
	q := s.queue
	if q == nil {
		return
	}
	now := t.clock.now()
	if s.tooLong(now) == nil {
		q.screen(s)
	}
	for q.waiters.Len() > 0 {
		w := q.waiters.Front().Value.(*waiter)
		at, room := s.due()
		if w.err = s.tooLong(now); w.err == nil {
			w.err = w.misses(s, later(at, now))
		}
		if w.err == nil {
			if !room {
				return // a release or a report will call again
			}
			if at.After(now) {
				t.wakeIn(s, at.Sub(now))
				return
			}
			t.grant(&w.permit, s, now, now.Sub(w.asked))
		}
		q.waiters.Remove(q.waiters.Front())
		close(w.done)
	}
	if q.timer != nil {
		q.timer.Stop()
	}
	s.queue = nil
}

// screen fails, all along the queue, those whose deadline falls within a new pause.
func (q *queue) screen(s *slot) {
	until, _ := s.orders.silentUntil()
	if !until.After(q.screenedTo) {
		return
	}
	q.screenedTo = until
	for e := q.waiters.Front(); e != nil; {
		w, next := e.Value.(*waiter), e.Next()
		if w.err = w.misses(s, until); w.err != nil {
			q.waiters.Remove(e)
			close(w.done)
		}
		e = next
	}
}

func (t *Throttle) wakeIn(s *slot, wait time.Duration) {
	if s.queue.timer != nil {
		s.queue.timer.Reset(wait)
		return
	}
	s.queue.timer = time.AfterFunc(wait, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.serve(s)
	})
}
