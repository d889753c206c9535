package autothrottle

import (
	"container/list"
	"sync"
	"time"
)

// A watchlist checks each open body after bodyCheck. Nearly all are closed
// before then, and one timer for them all costs far less than one each.
type watchlist struct {
	mu      sync.Mutex
	waiting list.List // of *exchange, by checkAt
	timed   bool
}

func (w *watchlist) add(x *exchange) {
	now := time.Now()
	// A testing/synctest clock has no monotonic reading. Its timers die with
	// its bubble, which a Transport may outlive, so none can be shared.
	if now == now.Round(0) { //nolint:staticcheck // Equal would ignore that reading
		time.AfterFunc(bodyCheck, x.checkBody)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	x.checkAt, x.place = now.Add(bodyCheck), w.waiting.PushBack(x)
	if !w.timed {
		w.timed = true
		time.AfterFunc(bodyCheck, w.checkDue)
	}
}

func (w *watchlist) remove(x *exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if x.place != nil {
		w.waiting.Remove(x.place) // does nothing the second time
	}
}

func (w *watchlist) checkDue() {
	for x := w.nextDue(); x != nil; x = w.nextDue() {
		x.checkBody()
	}
}

// nextDue takes out a body whose check is due, or sets the timer for the first that is not.
func (w *watchlist) nextDue() *exchange {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := w.waiting.Front()
	if first == nil {
		w.timed = false
		return nil
	}
	x := first.Value.(*exchange)
	if wait := time.Until(x.checkAt); wait > 0 {
		time.AfterFunc(wait, w.checkDue)
		return nil
	}
	w.waiting.Remove(first)
	return x
}
