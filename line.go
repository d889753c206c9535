package autothrottle

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

// A waiter is a caller blocked in Acquire.
type waiter struct {
	request
	host            string
	priority        int
	number          uint64 // in order of arrival
	asked, deadline time.Time
	limit           time.Time // on the wait alone; zero if there is none

	line  *line // nil once it has left
	place int

	done   chan struct{} // closed once permit or err is set
	permit Permit
	err    error
}

// compare puts first who is to be served first.
func (w *waiter) compare(other *waiter) int {
	return cmp.Or(cmp.Compare(other.priority, w.priority), cmp.Compare(w.number, other.number))
}

// join puts w in the line of those who need what it needs.
func (w *waiter) join() {
	q := w.queue()
	i := slices.IndexFunc(q.lines, w.belongsIn)
	if i < 0 {
		i, q.lines = len(q.lines), append(q.lines, &line{slot: w.slot, resource: w.Resource, held: w.held})
	}
	w.line = q.lines[i]
	if w.line.Len() == 0 || w.priority < w.line.lowest {
		w.line.lowest = w.priority
	}
	heap.Push(w.line, w)
	w.countWaiting(1)
}

func (w *waiter) belongsIn(l *line) bool {
	return l.slot == w.slot && l.resource == w.Resource && l.held == w.held
}

func (w *waiter) leave() {
	heap.Remove(w.line, w.place)
	w.line = nil
	w.countWaiting(-1)
}

// answer ends the wait: with an error, or else with the permit that w now holds.
func (w *waiter) answer(err error) {
	w.leave()
	w.err = err
	close(w.done)
}

// A line is a heap of the waiters for one slot and one resource or held path.
// Nobody passes its head, so cheap requests cannot starve a costly one.
type line struct {
	slot     *slot
	resource string
	held     uint64
	waiters  []*waiter
	lowest   int // no waiter has a lower priority
	// screenedTo is the end of the last pause against which every deadline was checked.
	screenedTo time.Time
}

// probe returns who has the most time to spare among the first in rank. A probe
// that timed out for want of it would prolong an outage.
func (l *line) probe() *waiter {
	head := l.waiters[0]
	best := head
	for _, w := range l.waiters {
		if best.deadline.IsZero() {
			break
		}
		if w.priority == head.priority && w.Cost <= head.Cost && (w.deadline.IsZero() || w.deadline.After(best.deadline)) {
			if _, held := l.slot.health.Held(w.Path); held.IsZero() {
				best = w
			}
		}
	}
	return best
}

func (l *line) Len() int           { return len(l.waiters) }
func (l *line) Less(i, j int) bool { return l.waiters[i].compare(l.waiters[j]) < 0 }

func (l *line) Swap(i, j int) {
	l.waiters[i], l.waiters[j] = l.waiters[j], l.waiters[i]
	l.waiters[i].place, l.waiters[j].place = i, j
}

func (l *line) Push(x any) {
	w := x.(*waiter)
	w.place, l.waiters = len(l.waiters), append(l.waiters, w)
}

func (l *line) Pop() any {
	last := len(l.waiters) - 1
	w := l.waiters[last]
	l.waiters = slices.Delete(l.waiters, last, last+1)
	return w
}
