package crawl

import (
	"sync"
	"time"
)

// bandwidth spreads bytes over time. Bytes are paid for after they arrive, by
// pausing the reading and by holding back the next request. Nil is no limit.
type bandwidth struct {
	bytesPerSecond float64

	mu   sync.Mutex
	free time.Time // when the bytes so far are paid for
}

// bandwidthCredit is how much idle time may be spent later, so that the wait
// for a response does not come on top of the pause for its bytes.
const bandwidthCredit = 250 * time.Millisecond

func newBandwidth(bytesPerSecond int64) *bandwidth {
	if bytesPerSecond == 0 {
		return nil
	}
	return &bandwidth{bytesPerSecond: float64(bytesPerSecond), free: time.Now()}
}

// charge returns how long to pause after receiving n bytes.
func (b *bandwidth) charge(n int) time.Duration {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if earliest := now.Add(-bandwidthCredit); b.free.Before(earliest) {
		b.free = earliest
	}
	b.free = b.free.Add(time.Duration(float64(n) / b.bytesPerSecond * float64(time.Second)))
	return b.free.Sub(now)
}

func (b *bandwidth) freeAt() time.Time {
	if b == nil {
		return time.Time{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free
}
