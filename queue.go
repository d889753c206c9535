package autothrottle

import (
	"cmp"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/quota"
)

// A queue holds those who wait for one slot or one host's ceiling, and the one
// timer that wakes them. It has a line for each slot and separate quota, so
// that what holds up one line does not hold up the others.
type queue struct {
	lines []*line
	timer *time.Timer
}

// A request that has waited long is sent only with this many usual latencies to spare.
const answerMargin = 2

func (t *Throttle) enqueue(w *waiter) {
	t.arrivals++
	w.number = t.arrivals
	w.join()
	turn := w.soonest(w.asked)
	if ahead := w.line.Len() - 1; ahead > 0 && w.priority == w.line.lowest {
		turn = turn.Add(seconds(float64(ahead) * w.slot.lastingGap().Seconds()))
	}
	if err := w.misses(turn); err != nil {
		w.answer(err)
	}
	t.serve(w.slot)
	for _, s := range [...]*slot{w.slot, w.ceiling} {
		if w.line != nil && s != nil && s.settings.MaxWaiting > 0 && s.waiting > s.settings.MaxWaiting {
			last := w.queue().last(s, w)
			last.answer(&QueueFullError{Key: s.key, MaxWaiting: s.settings.MaxWaiting})
			t.serve(last.slot)
		}
	}
}

// last returns who would be served last of those who need s, as newest does.
func (q *queue) last(s *slot, newest *waiter) *waiter {
	last := newest
	for _, l := range q.lines {
		if l.lowest >= newest.priority || l.slot != s && newest.ceiling != s {
			continue
		}
		for _, w := range l.waiters {
			if w.compare(last) > 0 {
				last = w
			}
		}
	}
	return last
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

// soonest is the time before which w cannot leave.
func (w *waiter) soonest(now time.Time) time.Time {
	if turn := w.turn(); !turn.Unsure {
		return later(turn.At, now)
	}
	due, _ := w.slot.due()
	return later(due, now)
}

// misses returns an error if the turn is too late. That includes a wait that
// has used most of the time and left too little for an answer: an overfull
// queue would otherwise send nothing but requests that time out.
func (w *waiter) misses(turn time.Time) error {
	if !w.limit.IsZero() && turn.After(w.limit) {
		return w.beyondLimit(turn)
	}
	if w.deadline.IsZero() {
		return nil
	}
	needed := min(answerMargin*w.slot.usual, turn.Sub(w.asked))
	if w.deadline.Sub(turn) > max(needed, 0) {
		return nil
	}
	return &DeadlineError{Key: w.slot.key, Deadline: w.deadline, Turn: turn}
}

func (w *waiter) beyondLimit(turn time.Time) error {
	return &PausedError{Key: w.slot.key, Until: turn, Reason: "others are ahead in the queue"}
}

// serve answers every waiter that can be answered and times the next one. It
// runs, under t.mu, after anything that may change when s is due.
func (t *Throttle) serve(s *slot) {
	t.serveQueue(&s.queue)
	for _, ceiling := range s.ceilings {
		t.serveQueue(&ceiling.queue)
	}
}

func (t *Throttle) serveQueue(q *queue) {
	if len(q.lines) == 0 {
		return
	}
	now := time.Now()
	for {
		q.tidy(now)
		w, wake := q.next(now)
		if w == nil {
			t.wakeAt(q, wake)
			return
		}
		w.permit = t.grant(w.request, now, now.Sub(w.asked))
		w.answer(nil)
	}
}

// tidy leaves only lines whose heads can still be served, in the order of those heads.
func (q *queue) tidy(now time.Time) {
	for moved := true; moved; {
		moved = false
		for _, l := range q.lines {
			moved = l.tidy(now) || moved
		}
	}
	q.lines = slices.DeleteFunc(q.lines, func(l *line) bool { return l.Len() == 0 })
	slices.SortFunc(q.lines, func(a, b *line) int { return a.waiters[0].compare(b.waiters[0]) })
}

// tidy reports whether it has moved anyone to another line, having learned their resource.
func (l *line) tidy(now time.Time) (moved bool) {
	l.screen(now)
	for l.Len() > 0 {
		w := l.waiters[0]
		if w.resolve(); !w.belongsIn(l) {
			w.leave()
			w.join()
			moved = true
			continue
		}
		w.slot.passStuck(now)
		err := cmp.Or(w.turnAway(now), w.slot.failFast(w.Path, now))
		if err == nil && (!w.deadline.IsZero() || !w.limit.IsZero()) {
			err = w.misses(w.soonest(now))
		}
		if err == nil {
			break
		}
		w.answer(err)
	}
	return moved
}

// screen fails, all along the line, those whose deadline falls within a new pause.
func (l *line) screen(now time.Time) {
	cheapest := quota.Request{Cost: 1, Resource: l.resource}
	until, _ := l.slot.orders.silentFor(cheapest)
	if !until.After(later(l.screenedTo, now)) || l.slot.turnAway(cheapest, now) != nil {
		return
	}
	l.screenedTo = until
	for _, w := range slices.Clone(l.waiters) {
		if err := w.misses(until); err != nil {
			w.answer(err)
		}
	}
}

// next returns who may leave now or, failing that, when to look again. That
// time is zero if only a report or a release can help. A head holds up the
// later ones only with what they share: the slot, or the ceiling.
func (q *queue) next(now time.Time) (_ *waiter, wake time.Time) {
	ready := func(turn quota.Turn) bool {
		if !turn.Full && turn.At.After(now) && (wake.IsZero() || turn.At.Before(wake)) {
			wake = turn.At
		}
		return !turn.Full && !turn.At.After(now)
	}
	held := map[*slot]bool{}
	for _, l := range q.lines {
		w := l.waiters[0]
		shared, own := w.slot.turn(w.Request)
		if _, known := w.slot.health.Outage(w.Path, now); known && w.slot.active() > 0 {
			ready(quota.Turn{At: w.slot.probeOverdue()})
		}
		if shared.Full {
			ready(quota.Turn{At: w.slot.stuckAt()})
		}
		switch {
		case held[w.slot], !ready(own):
		case !ready(shared):
			held[w.slot] = true
		case w.ceiling == nil || ready(both(w.ceiling.turn(w.Request))):
			if w.slot.health.Closed() {
				w = l.probe()
			}
			return w, time.Time{}
		default:
			return nil, wake
		}
	}
	return nil, wake
}

func (t *Throttle) wakeAt(q *queue, at time.Time) {
	switch {
	case q.timer == nil && at.IsZero():
	case at.IsZero():
		q.timer.Stop()
		q.timer = nil
	case q.timer != nil:
		q.timer.Reset(time.Until(at))
	default:
		q.timer = time.AfterFunc(time.Until(at), func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.serveQueue(q)
		})
	}
}
