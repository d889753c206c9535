package autothrottle_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

func TestTheCapHoldsUntilRelease(t *testing.T) {
	d := drive(t, fixed(0))
	var permits []*autothrottle.Permit
	for range 8 {
		p, _ := d.send()
		permits = append(permits, p)
	}
	permits[0].Report(autothrottle.Outcome{Time: d.now})
	if !d.full() {
		t.Fatal("a ninth request was let go")
	}
	permits[0].Release()
	permits[0].Release()
	d.send()
	if !d.full() {
		t.Error("releasing twice freed two places")
	}
}

func TestSlotsAreIndependentAndTakeOverrides(t *testing.T) {
	throttle := mustNew(t, autothrottle.Config{
		Settings: fixed(time.Second),
		Hosts:    map[string]func(*autothrottle.Settings){"Slow.Example": func(s *autothrottle.Settings) { s.MinDelay = time.Minute }},
	})
	for host, want := range map[string]time.Duration{"slow.example": time.Minute, "a.example": time.Second, "b.example": time.Second} {
		if _, turn, _ := throttle.TryAcquire(epoch, host); !turn.Granted {
			t.Errorf("%s: the first request waited", host)
		}
		if _, turn, _ := throttle.TryAcquire(epoch, host); turn.At.Sub(epoch) != want {
			t.Errorf("%s: next turn after %v, want %v", host, turn.At.Sub(epoch), want)
		}
	}
}

func gaps(d *driver, n int) []time.Duration {
	d.wait()
	all := make([]time.Duration, n)
	for i := range all {
		all[i] = d.wait()
	}
	return all
}

func TestJitter(t *testing.T) {
	s := fixed(time.Second)
	s.Jitter = 0.5
	seeded := func() *driver { return driveConfig(t, autothrottle.Config{Settings: s, Rand: rand.NewPCG(1, 2)}) }

	got := gaps(seeded(), 1000)
	var sum time.Duration
	for _, gap := range got {
		sum += gap
	}
	low, high := slices.Min(got), slices.Max(got)
	if low < 500*ms || low > 520*ms || high > 1500*ms || high < 1480*ms || (sum/1000-time.Second).Abs() > 30*ms {
		t.Errorf("gaps from %v to %v, mean %v", low, high, sum/1000)
	}
	if !slices.Equal(got, gaps(seeded(), 1000)) {
		t.Error("the same seed gave other gaps")
	}

	d := seeded()
	d.wait()
	_, first, _ := d.TryAcquire(d.now, key)
	if _, again, _ := d.TryAcquire(d.now.Add(ms), key); again != first {
		t.Errorf("asking again drew again: %v, then %v", first, again)
	}
}

func TestJitterNeverUndercutsAFloor(t *testing.T) {
	for name, c := range map[string]struct {
		settings          autothrottle.Settings
		crawlDelay, floor time.Duration
	}{
		"Crawl-delay":            {autothrottle.Settings{MinDelay: 400 * ms}, 500 * ms, 500 * ms},
		"the minimum, if larger": {autothrottle.Settings{MinDelay: time.Second}, 500 * ms, time.Second},
		"MaxRate":                {autothrottle.Settings{MinDelay: 200 * ms, MaxRate: 4}, 0, 250 * ms},
	} {
		c.settings.Policy, c.settings.Jitter = autothrottle.Fixed, 1
		d := drive(t, c.settings)
		d.SetCrawlDelay(key, c.crawlDelay)
		if got := slices.Min(gaps(d, 200)); got != c.floor {
			t.Errorf("%s: least gap %v, want %v", name, got, c.floor)
		}
	}
}

func TestDecisionsAreObserved(t *testing.T) {
	var seen []autothrottle.Decision
	var d *driver
	d = driveConfig(t, autothrottle.Config{
		Settings: autothrottle.Settings{Policy: autothrottle.Scrapy, StartDelay: time.Second},
		OnDecision: func(decision autothrottle.Decision) {
			seen = append(seen, decision)
			d.Status(key) // must not deadlock
		},
	})
	first, _ := d.send()
	second, _ := d.send()
	second.Report(autothrottle.Outcome{Time: d.now.Add(200 * ms)})
	second.Done(autothrottle.Outcome{Status: 500})
	first.Done(autothrottle.Outcome{Err: context.Canceled})

	if len(seen) != 1 {
		t.Fatalf("%d decisions, want 1: a second report and a cancellation do not count", len(seen))
	}
	got := seen[0]
	if got.Key != key || got.Status != 200 || got.Latency != 200*ms || got.Waited != time.Second || got.Ahead != 1 || got.InFlight != 2 ||
		got.Old.Delay != time.Second || got.New.Delay != 600*ms || got.Reason != "halfway to the target" {
		t.Errorf("got %+v", got)
	}
	if status, _ := d.Status(key); status.InFlight != 0 || status.Sent != 2 {
		t.Errorf("status %+v", status)
	}
}

type wild struct{ pace autothrottle.Pace }

func (w wild) Pace() autothrottle.Pace                            { return w.pace }
func (w wild) Observe(autothrottle.Observation) autothrottle.Pace { return w.pace }

func TestAUsersPolicyIsHeldWithinTheSettings(t *testing.T) {
	d := drive(t, autothrottle.Settings{
		Policy: func(autothrottle.Settings) autothrottle.Policy {
			return wild{autothrottle.Pace{Delay: -time.Hour, Concurrency: 99}}
		},
		MinDelay: 50 * ms, MaxConcurrency: 3,
	})
	if got := d.exchange(autothrottle.Outcome{Latency: ms}).New; got.Delay != 50*ms || got.Concurrency != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestIdleSlotsAreDroppedUnlessPenalised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := mustNew(t, autothrottle.Config{Settings: autothrottle.Settings{Policy: autothrottle.Scrapy, StartDelay: time.Second}})
		for host, o := range map[string]autothrottle.Outcome{
			"idle":   {Latency: 10 * ms},
			"slowed": {Latency: 20 * time.Second},
			"paused": {Latency: 10 * ms, RetryAfter: 5 * time.Hour},
		} {
			permit, _ := throttle.Acquire(t.Context(), host)
			permit.Done(o)
		}
		busy, _ := throttle.Acquire(t.Context(), "busy")
		defer busy.Release()
		throttle.SetCrawlDelay("delayed", time.Second)

		for _, c := range []struct {
			after time.Duration
			want  []string
		}{
			{time.Second, []string{"busy", "delayed", "idle", "paused", "slowed"}},
			{2 * time.Minute, []string{"busy", "delayed", "paused", "slowed"}},
			{2 * time.Hour, []string{"busy", "delayed", "paused"}},
			{5 * time.Hour, []string{"busy", "delayed"}},
		} {
			time.Sleep(c.after)
			var got []string
			for _, s := range throttle.Snapshot() {
				got = append(got, s.Key)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("after %v more: %v, want %v", c.after, got, c.want)
			}
		}
	})
}

func TestAcquireAndReportDoNotAllocate(t *testing.T) {
	throttle := mustNew(t, autothrottle.Config{Settings: fixed(0)})
	if n := testing.AllocsPerRun(100, func() {
		permit, _ := throttle.Acquire(t.Context(), key)
		permit.Done(autothrottle.Outcome{})
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
