package lag

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLagMeterBlamesUsForAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A sample is due, but the sampler never gets a CPU.
		m := NewMeter()
		m.due.Store(int64(lagInterval))
		m.Begin()
		m.Begin()
		time.Sleep(lagInterval + timerCoarseness + 300*time.Millisecond)
		if got := m.End(time.Now(), time.Second); got != 300*time.Millisecond {
			t.Errorf("local delay %v, want 300ms", got)
		}
		if got := m.End(time.Now(), time.Millisecond); got != time.Millisecond {
			t.Errorf("local delay %v, want no more than the latency", got)
		}
	})
}

func TestLagMeterForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, done := NewMeter(), make(chan struct{})
		defer close(done)
		m.recent.Store(int64(time.Second))
		m.Begin()
		go m.Measure(done)
		time.Sleep(2 * time.Second)
		if got := m.End(time.Now(), 2*time.Second); got > time.Millisecond {
			t.Errorf("local delay %v, long after the stall", got)
		}
	})
}
