package crawl

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLagMeterBlamesUsForAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A sample is due, but the sampler never gets a CPU.
		m := newLagMeter()
		m.due.Store(int64(lagInterval))
		m.begin()
		m.begin()
		time.Sleep(lagInterval + timerCoarseness + 300*time.Millisecond)
		if got := m.end(time.Now(), time.Second); got != 300*time.Millisecond {
			t.Errorf("local delay %v, want 300ms", got)
		}
		if got := m.end(time.Now(), time.Millisecond); got != time.Millisecond {
			t.Errorf("local delay %v, want no more than the latency", got)
		}
	})
}

func TestLagMeterForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, done := newLagMeter(), make(chan struct{})
		defer close(done)
		m.recent.Store(int64(time.Second))
		m.begin()
		go m.measure(done)
		time.Sleep(2 * time.Second)
		if got := m.end(time.Now(), 2*time.Second); got > time.Millisecond {
			t.Errorf("local delay %v, long after the stall", got)
		}
	})
}
