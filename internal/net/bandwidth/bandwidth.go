// Package bandwidth caps the bytes received a second.
package bandwidth

import (
	"sync"
	"time"
)

// A Limit spreads bytes over time. Bytes are paid for after they arrive, by
// pausing the reading and by holding back the next request. Nil is no limit.
type Limit struct {
	bytesPerSecond float64

	mu   sync.Mutex
	free time.Time // when the bytes so far are paid for
}

// credit is how much idle time may be spent later, so that the wait
// for a response does not come on top of the pause for its bytes.
const credit = 250 * time.Millisecond

// New returns nil for zero.
func New(bytesPerSecond int64) *Limit {
	if bytesPerSecond == 0 {
		return nil
	}
	return &Limit{bytesPerSecond: float64(bytesPerSecond), free: time.Now()}
}

// Charge returns how long to pause after receiving n bytes.
func (b *Limit) Charge(n int) time.Duration {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if earliest := now.Add(-credit); b.free.Before(earliest) {
		b.free = earliest
	}
	b.free = b.free.Add(time.Duration(float64(n) / b.bytesPerSecond * float64(time.Second)))
	return b.free.Sub(now)
}

// FreeAt returns when the next request may leave.
func (b *Limit) FreeAt() time.Time {
	if b == nil {
		return time.Time{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free
}
