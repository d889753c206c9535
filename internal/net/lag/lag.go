// Package lag tells how much of a latency is this process's own doing.
package lag

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	lagInterval = 20 * time.Millisecond
	// An idle runtime's timers are late by up to a millisecond, which
	// responses are not.
	timerCoarseness = time.Millisecond
	// A peak fades by this share at each sample, so by half in about 100 ms.
	lagFade = 8
)

// A Meter measures how long a goroutine that is ready has to wait for a CPU.
// A response waits as long before its worker sees it, which is no fault of the
// server's.
type Meter struct {
	epoch    time.Time
	recent   atomic.Int64 // a fading peak
	due      atomic.Int64 // of the next sample, after epoch; 0 while asleep
	requests atomic.Int64
	wake     chan struct{}
}

// NewMeter returns a meter that reads zero until Measure runs.
func NewMeter() *Meter { return &Meter{epoch: time.Now(), wake: make(chan struct{}, 1)} }

// Measure samples while there are requests in flight, until done is closed.
func (m *Meter) Measure(done <-chan struct{}) {
	timer := time.NewTimer(lagInterval)
	defer timer.Stop()
	for {
		due := time.Since(m.epoch) + lagInterval
		m.due.Store(int64(due))
		timer.Reset(lagInterval)
		select {
		case <-done:
			return
		case <-timer.C:
		}
		runtime.Gosched() // a timer jumps the run queue; a response does not
		late, last := time.Since(m.epoch)-due-timerCoarseness, m.recent.Load()
		m.recent.Store(max(int64(late), last-last/lagFade-1, 0))

		m.due.Store(0)
		if m.requests.Load() == 0 {
			select {
			case <-done:
				return
			case <-m.wake:
				m.recent.Store(0)
			}
		}
	}
}

// Begin says that a request is leaving.
func (m *Meter) Begin() {
	if m.requests.Add(1) == 1 && m.due.Load() == 0 {
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}

// End returns how much of a response's latency may be ours.
func (m *Meter) End(now time.Time, latency time.Duration) time.Duration {
	m.requests.Add(-1)
	lag := time.Duration(m.recent.Load())
	if due := time.Duration(m.due.Load()); due > 0 {
		lag = max(lag, now.Sub(m.epoch)-due-timerCoarseness) // a stall that the sampler is still stuck in
	}
	return min(lag, latency)
}
