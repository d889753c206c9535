package autothrottle_test

import (
	"net/http"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/autothrottle/autothrottle"
)

const ms = time.Millisecond

var epoch = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func mustNew(t testing.TB, c autothrottle.Config) *autothrottle.Throttle {
	t.Helper()
	throttle, err := autothrottle.New(c)
	if err != nil {
		t.Fatal(err)
	}
	return throttle
}

func fixed(delay time.Duration) autothrottle.Settings {
	return autothrottle.Settings{Policy: autothrottle.Fixed, MinDelay: delay}
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

// A driver works one slot by hand, on a clock of its own.
type driver struct {
	*autothrottle.Throttle
	t   testing.TB
	now time.Time
}

const key = "example.com"

func drive(t testing.TB, s autothrottle.Settings) *driver {
	return driveConfig(t, autothrottle.Config{Settings: s})
}

func driveConfig(t testing.TB, c autothrottle.Config) *driver {
	return &driver{Throttle: mustNew(t, c), t: t, now: epoch}
}

// send waits for the slot's next turn, and says how long that took.
func (d *driver) send() (*autothrottle.Permit, time.Duration) {
	d.t.Helper()
	for start := d.now; ; {
		permit, turn, err := d.TryAcquire(d.now, key)
		switch {
		case err != nil:
			d.t.Fatal(err)
		case turn.Granted:
			return &permit, d.now.Sub(start)
		case turn.At.IsZero():
			d.t.Fatal("the slot is full")
		}
		d.now = turn.At
	}
}

// exchange sends one request, which is answered after o.Latency.
func (d *driver) exchange(o autothrottle.Outcome) autothrottle.Decision {
	d.t.Helper()
	permit, _ := d.send()
	defer permit.Release()
	d.now = d.now.Add(o.Latency)
	o.Time = d.now
	return permit.Report(o)
}

// wait is how long the next request has to wait. That request is abandoned.
func (d *driver) wait() time.Duration {
	d.t.Helper()
	permit, waited := d.send()
	permit.Release()
	return waited
}

func (d *driver) full() bool {
	permit, turn, _ := d.TryAcquire(d.now, key)
	permit.Release()
	return !turn.Granted && turn.At.IsZero()
}
