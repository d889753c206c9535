package redisgate

import (
	"container/list"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle"
)

// A queue is the part of a member that requests touch: who waits, how many are
// in flight, and what Redis has yet to hear.
type queue struct {
	mu        sync.Mutex
	waiters   list.List
	inFlight  int
	elsewhere int // in flight in other processes, when Redis last said
	usedAt    time.Time
	unsent    []sighting
	ordered   time.Time // the end of a pause that Redis may not know of
}

type waiter struct {
	deadline time.Time
	place    *list.Element
	answer   chan error // nil admits the request
}

func (m *member) enqueue(w *waiter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w.place, m.usedAt = m.waiters.PushBack(w), time.Now()
	if m.waiters.Len() == 1 || !w.deadline.IsZero() {
		m.wake()
	}
}

func (m *member) withdraw(w *waiter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case err := <-w.answer:
		if err == nil { // admitted in the same instant
			m.inFlight--
		}
	default:
		m.waiters.Remove(w.place)
	}
	m.wake()
}

func (q *queue) answer(w *waiter, err error) {
	if err == nil {
		q.inFlight++
	}
	q.waiters.Remove(w.place)
	q.usedAt = time.Now()
	w.answer <- err
}

// admit lets up to n requests go, and returns how many went and still wait.
func (q *queue) admit(n int) (admitted, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; admitted < n && q.waiters.Len() > 0; admitted++ {
		q.answer(q.waiters.Front().Value.(*waiter), nil)
	}
	return admitted, q.waiters.Len()
}

func (q *queue) admitIfNoneInFlight() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.inFlight > 0 || q.waiters.Len() == 0 {
		return false
	}
	q.answer(q.waiters.Front().Value.(*waiter), nil)
	return true
}

// fail answers, in order, each waiter for which reason has an error, and
// reports whether there was one.
func (q *queue) fail(reason func(*waiter) error) (failed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for e := q.waiters.Front(); e != nil; {
		w := e.Value.(*waiter)
		e = e.Next()
		if err := reason(w); err != nil {
			q.answer(w, err)
			failed = true
		}
	}
	return failed
}

// screen fails the waiters that cannot be served, if the first one's turn is
// as given and the others follow at gap.
func (m *member) screen(now, turn time.Time, gap time.Duration, status autothrottle.SlotStatus) (failed bool) {
	paused := latest(m.pausedUntil, status.PausedUntil)
	turn = latest(turn, paused)
	return m.fail(func(w *waiter) error {
		if paused.Sub(now) > status.Settings.MaxWait {
			return &autothrottle.PausedError{Key: m.key, Until: paused, Reason: strings.TrimPrefix(status.Reason, "paused: ")}
		}
		if !w.deadline.IsZero() && !w.deadline.After(turn) {
			return &autothrottle.DeadlineError{Key: m.key, Deadline: w.deadline, Turn: turn}
		}
		turn = turn.Add(gap)
		return nil
	})
}

func (q *queue) busy() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiters.Len() > 0 || q.inFlight > 0
}

func (q *queue) lastUsed() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.usedAt
}

// A pass is one request in flight. Its methods never wait for Redis.
type pass struct{ m *member }

func (p pass) Report(d autothrottle.Decision) {
	m, s := p.m, newSighting(d.Observation)
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.unsent) == logLength {
		m.unsent = m.unsent[1:]
	}
	m.unsent = append(m.unsent, s)
	m.ordered = latest(m.ordered, d.PausedUntil)
	// Good news travels with the release, which saves a call.
	if !d.PausedUntil.IsZero() || d.Err != nil || d.Status >= http.StatusBadRequest {
		m.wake()
	}
}

func (p pass) Release() {
	m := p.m
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inFlight--
	m.usedAt = time.Now()
	m.wake()
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if t.After(first) {
			first = t
		}
	}
	return first
}

func (p pass) InFlight() int {
	p.m.mu.Lock()
	defer p.m.mu.Unlock()
	return p.m.inFlight + p.m.elsewhere
}
