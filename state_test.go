package autothrottle_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
)

func TestAStoredStateStillOpens(t *testing.T) {
	const stored = `{"delay_ns":2000000000,"concurrency":4,"limit":0.5,` +
		`"last_sent":"2030-03-04T11:59:59Z","paused_until":"2030-03-04T12:00:30Z"}`
	var state autothrottle.SlotState
	if err := json.Unmarshal([]byte(stored), &state); err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(state); string(again) != stored {
		t.Errorf("written back as %s", again)
	}
	for _, name := range []string{"scrapy", "adaptive"} {
		d := drive(t, autothrottle.Settings{Policy: policies[name]})
		d.Restore(d.now, key, state)
		if pause, gap := d.wait(), d.wait(); pause != 30*time.Second || gap < 2*time.Second || gap > 2200*ms {
			t.Errorf("%s: paused %v, then a gap of %v", name, pause, gap)
		}
	}
}

func TestSaveKeepsALearnedLimitAndAPause(t *testing.T) {
	d := drive(t, autothrottle.Settings{})
	for range 10 {
		d.exchange(autothrottle.Outcome{Latency: 10 * ms})
	}
	learned := d.exchange(autothrottle.Outcome{Latency: ms, Status: 429, RetryAfter: time.Minute}).New.Limit
	state, _ := d.Save(key)

	next := drive(t, autothrottle.Settings{})
	next.now = d.now
	next.Restore(next.now, key, state)
	if status, _ := next.Status(key); learned == 0 || status.Limit != learned || next.wait() != time.Minute {
		t.Errorf("learned %v, restored %+v", learned, status)
	}
}

func TestAFollowerKeepsAnothersPaceUntilRestored(t *testing.T) {
	d := drive(t, autothrottle.Settings{Policy: autothrottle.Scrapy})
	d.Follow(d.now, key, autothrottle.Pace{Delay: time.Second, Reason: "theirs"})
	if got := d.exchange(autothrottle.Outcome{Latency: 5 * time.Second}); got.New.Delay != time.Second || got.Reason != "theirs" {
		t.Errorf("following: %+v", got.New)
	}
	d.Restore(d.now, key, autothrottle.SlotState{Delay: time.Second, Concurrency: 8})
	d.Observe(key, autothrottle.Observation{Outcome: autothrottle.Outcome{Time: d.now, Latency: 3 * time.Second}})
	if status, _ := d.Status(key); status.Delay != 3*time.Second {
		t.Errorf("leading: %+v", status.Pace)
	}
}

type gate struct {
	err                error
	reported, released int
}

func (g *gate) Enter(context.Context, *autothrottle.Throttle, string) (autothrottle.Pass, error) {
	return g, g.err
}
func (g *gate) InFlight() int                { return 5 }
func (g *gate) Report(autothrottle.Decision) { g.reported++ }
func (g *gate) Release()                     { g.released++ }

func TestGate(t *testing.T) {
	g := &gate{}
	throttle := mustNew(t, autothrottle.Config{Settings: fixed(0), Gate: g})
	permit, _ := throttle.Acquire(t.Context(), key)
	decision := permit.Report(autothrottle.Outcome{})
	permit.Done(autothrottle.Outcome{})
	permit.Release()
	if g.reported != 1 || g.released != 1 || decision.InFlight != 5 || decision.Ahead != 4 {
		t.Errorf("gate %+v, observation %+v", g, decision.Observation)
	}

	g.err = errors.New("shut")
	_, err := throttle.Acquire(t.Context(), key)
	if status, _ := throttle.Status(key); !errors.Is(err, g.err) || status.InFlight != 0 {
		t.Errorf("error %v, %d in flight", err, status.InFlight)
	}
}
