// Package schedule chooses which host is due next. It has no clock, lock or
// goroutine, so the crawler and the simulator run the same code.
package schedule

import (
	"container/heap"
	"time"

	"github.com/autothrottle/autothrottle"
)

// A full slot is asked again after this long, in case its permits are held by
// another user of the Throttle, who will not call Wake.
const fullRecheck = time.Second

// A Queue holds the keys that have work, in the order in which they are due.
// Keys that are due together take turns. Each operation is logarithmic.
type Queue struct {
	throttle *autothrottle.Throttle
	byKey    map[string]*entry
	byDue    entries
	tickets  uint64
}

// New returns an empty queue over the slots of t.
func New(t *autothrottle.Throttle) *Queue {
	return &Queue{throttle: t, byKey: make(map[string]*entry)}
}

// A Grant lets one request for Key leave, unless Err is set.
type Grant struct {
	Key    string
	Permit autothrottle.Permit
	Err    error // a *autothrottle.PausedError; the key has left the queue
}

// Add says that key has work. It stays in the queue until Remove. Adding a key
// that is already there does nothing.
func (q *Queue) Add(now time.Time, key string) {
	if q.byKey[key] == nil {
		e := &entry{key: key, due: now, ticket: q.ticket()}
		q.byKey[key] = e
		heap.Push(&q.byDue, e)
	}
}

// Remove says that key has no more work for now.
func (q *Queue) Remove(key string) {
	if e := q.byKey[key]; e != nil {
		delete(q.byKey, key)
		heap.Remove(&q.byDue, e.index)
	}
}

// Wake re-times key, if it is in the queue. Call it after each report and
// release of one of its permits.
func (q *Queue) Wake(now time.Time, key string) {
	if e := q.byKey[key]; e != nil && e.due.After(now) {
		q.move(e, now)
	}
}

// Next returns a grant for the key that has been due the longest, if any is.
func (q *Queue) Next(now time.Time) (Grant, bool) {
	for len(q.byDue) > 0 && !q.byDue[0].due.After(now) {
		e := q.byDue[0]
		permit, turn, err := q.throttle.TryAcquire(now, e.key)
		switch {
		case err != nil:
			q.Remove(e.key)
			return Grant{Key: e.key, Err: err}, true
		case turn.Granted:
			q.move(e, now)
			return Grant{Key: e.key, Permit: permit}, true
		case turn.At.IsZero():
			q.move(e, now.Add(fullRecheck))
		default:
			q.move(e, turn.At)
		}
	}
	return Grant{}, false
}

// Due returns when to call Next again, or false if the queue is empty.
func (q *Queue) Due() (time.Time, bool) {
	if len(q.byDue) == 0 {
		return time.Time{}, false
	}
	return q.byDue[0].due, true
}

func (q *Queue) move(e *entry, due time.Time) {
	e.due, e.ticket = due, q.ticket()
	heap.Fix(&q.byDue, e.index)
}

func (q *Queue) ticket() uint64 {
	q.tickets++
	return q.tickets
}

type entry struct {
	key    string
	due    time.Time
	ticket uint64
	index  int
}

type entries []*entry

func (h entries) Len() int { return len(h) }

func (h entries) Less(i, j int) bool {
	if order := h[i].due.Compare(h[j].due); order != 0 {
		return order < 0
	}
	return h[i].ticket < h[j].ticket
}

func (h entries) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *entries) Push(x any) {
	e := x.(*entry)
	e.index = len(*h)
	*h = append(*h, e)
}

func (h *entries) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
