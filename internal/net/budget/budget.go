// Package budget bounds the memory that a crawl's bodies and trees take together.
//
// Bytes that are still arriving, for as long as a host pleases, get at most half
// of the budget and never wait for it. Work on a whole body waits for room. So
// that those who hold some cannot wait on each other for ever, and so that a page
// larger than the budget can be read, one lease at a time may overdraw it.
package budget

import (
	"context"
	"sync"
)

// A Budget is safe for concurrent use.
type Budget struct {
	size int64

	mu             sync.Mutex
	used, arriving int64
	overdrawn      bool
	freed          chan struct{} // closed at the next release; nil while nobody waits
}

// New returns a budget of size bytes.
func New(size int64) *Budget { return &Budget{size: size} }

// A Lease is the part of a budget that one page holds, on one goroutine at a time.
type Lease struct {
	budget         *Budget
	used, arriving int64
	overdraws      bool
}

// Lease returns a lease that holds nothing yet.
func (b *Budget) Lease() Lease { return Lease{budget: b} }

// Arrive takes room for n bytes that are yet to come, and reports whether there was any.
func (l *Lease) Arrive(n int64) bool {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.arriving+n > b.size/2 || b.used+n > b.size {
		return false
	}
	b.used, b.arriving, l.used, l.arriving = b.used+n, b.arriving+n, l.used+n, l.arriving+n
	return true
}

// Indulge takes room for n bytes that would only save time, if most of the budget is free.
func (l *Lease) Indulge(n int64) bool {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used+n > b.size/4 {
		return false
	}
	b.used, l.used = b.used+n, l.used+n
	return true
}

// Take waits for room for n bytes. Until it is released, the lease must not wait for a host.
func (l *Lease) Take(ctx context.Context, n int64) error {
	b := l.budget
	b.mu.Lock()
	for b.used+n > b.size && !l.overdraws {
		if !b.overdrawn {
			b.overdrawn, l.overdraws = true, true
			break
		}
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
		b.mu.Lock()
	}
	b.used, l.used = b.used+n, l.used+n
	b.mu.Unlock()
	return nil
}

// Return gives back n bytes that Take has taken.
func (l *Lease) Return(n int64) {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used, l.used = b.used-n, l.used-n
	b.wake()
}

// Release gives back all that the lease holds. It can then be used again.
func (l *Lease) Release() {
	if l.used == 0 && !l.overdraws {
		return
	}
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used, b.arriving, b.overdrawn = b.used-l.used, b.arriving-l.arriving, b.overdrawn && !l.overdraws
	*l = b.Lease()
	b.wake()
}

func (b *Budget) wake() {
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
