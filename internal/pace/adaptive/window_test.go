package adaptive

import (
	"math"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A caller sends one request at a time, as soon as the pace allows.
type caller struct {
	*Policy
	now time.Time
}

func newCaller(s Settings) *caller {
	s.MaxConcurrency, s.MaxDelay = 8, time.Minute
	return &caller{New(s), time.Unix(1e9, 0)}
}

func (c *caller) call(latency time.Duration) Pace {
	o := Outcome{Sent: c.now, Time: c.now.Add(latency), Latency: latency, InFlight: 1}
	o.CountsAs = outcome.Served
	pace := c.Observe(&o)
	c.now = c.now.Add(max(latency, pace.Delay))
	return pace
}

func TestASavedPaceIsKept(t *testing.T) {
	const latency = 100 * time.Millisecond
	for want, saved := range map[float64]Pace{
		0.25: {Concurrency: 1, Delay: 4 * latency},
		5:    {Concurrency: 5, Delay: latency / 10},
		8:    {Concurrency: 8},
	} {
		c := newCaller(Settings{})
		if c.Resume(c.now, saved); c.Pace().Concurrency != saved.Concurrency || c.Pace().Delay != saved.Delay {
			t.Errorf("%+v began as %+v", saved, c.Pace())
		}
		for c.window.gauge.current().step == resuming {
			c.call(latency)
		}
		if math.Abs(c.window.size/want-1) > 0.3 {
			t.Errorf("%+v went on at a load of %.2f", saved, c.window.size)
		}
	}
}

func TestOneStuckAnswerDoesNotSlowTheRest(t *testing.T) {
	c := newCaller(Settings{})
	for range 100 {
		c.call(50 * time.Millisecond)
	}
	for c.window.gauge.current().step != cruising {
		c.call(50 * time.Millisecond)
	}
	if pace := c.call(30 * time.Second); pace.Delay > 200*time.Millisecond {
		t.Errorf("got %+v", pace)
	}
}

func TestTheStartingConcurrencyHoldsBeforeAnyAnswer(t *testing.T) {
	for start, want := range map[int]Pace{0: {Concurrency: 1, Delay: 100 * time.Millisecond}, 5: {Concurrency: 5}, 99: {Concurrency: 8}} {
		if got := newCaller(Settings{StartConcurrency: start}).Pace(); got.Concurrency != want.Concurrency || got.Delay != want.Delay {
			t.Errorf("%d: got %+v, want %+v", start, got, want)
		}
	}
}

// Such a limiter, like nginx's limit_req without nodelay, lets one request through every 100 ms.
func TestALimiterThatDelaysIsUsedInFull(t *testing.T) {
	const interval, length = 100 * time.Millisecond, 90 * time.Second
	for _, latency := range []time.Duration{5 * time.Millisecond, 22 * time.Millisecond, 45 * time.Millisecond} {
		c, served := newCaller(Settings{}), 0
		var flying []Outcome
		var sent, passed time.Time
		for end := c.now.Add(length); c.now.Before(end); c.now = c.now.Add(time.Millisecond) {
			for ; len(flying) > 0 && !flying[0].Time.After(c.now); flying, served = flying[1:], served+1 {
				flying[0].InFlight = len(flying)
				c.Observe(&flying[0])
			}
			for len(flying) < c.Pace().Concurrency && c.now.Sub(sent) >= c.Pace().Delay {
				sent, passed = c.now, c.now.Add(max(passed.Add(interval).Sub(c.now), 0))
				o := Outcome{Sent: sent, Time: passed.Add(latency), Latency: passed.Add(latency).Sub(sent), Ahead: len(flying)}
				o.CountsAs = outcome.Served
				flying = append(flying, o)
			}
		}
		if share := float64(served) / float64(length/interval); share < 0.88 {
			t.Errorf("at a latency of %v: %.0f%% of the limit", latency, 100*share)
		}
	}
}

// cruisingAt returns a window that believes in a room, and has tried loads up to reach.
func cruisingAt(room, reach, spread float64) *window {
	w := newWindow(Settings{MaxConcurrency: 8})
	w.gauge.restart(spell{step: cruising})
	w.gauge.calm, w.gauge.spread, w.gap, w.reach = mean{0.1, 16}, mean{spread, 100}, 0, reach
	for range 3 {
		w.believed().expect(room/roomStep, room*roomStep)
	}
	w.resize(&w.belief)
	return &w
}

func TestUnevenWorkLeavesLessRoom(t *testing.T) {
	if even, uneven := cruisingAt(4, 8, 0).size, cruisingAt(4, 8, 0.5).size; uneven > 0.7*even {
		t.Errorf("a load of %.2f, and %.2f for uneven work", even, uneven)
	}
}

func TestItCruisesNoHigherThanItHasTried(t *testing.T) {
	if size := cruisingAt(6, 2, 0).size; size != 2 {
		t.Errorf("a load of %.2f", size)
	}
}

func TestRequestsDoNotLeaveInBunches(t *testing.T) {
	if concurrency, gap, _ := cruisingAt(4, 8, 0).pace(); gap < 0.1/3/float64(concurrency) || gap > 0.75*0.1/float64(concurrency) {
		t.Errorf("%d in flight, %.3f s apart", concurrency, gap)
	}
}

func TestBurstsShrinkOnceTheRoomIsKnown(t *testing.T) {
	w := cruisingAt(0.6, 8, 0.03)
	_, settled := w.burst()
	w.belief.forget(1)
	if _, early := w.burst(); settled >= early {
		t.Errorf("a burst of %v, and later of %v", early, settled)
	}
}

func TestADipThatIsStillTooHighIsFollowedByALowerOne(t *testing.T) {
	if next, load := cruisingAt(0.3, 8, 0).afterDipping(&spell{step: dipping, load: 2}); next != dipping || load != 1 {
		t.Errorf("step %d at %v", next, load)
	}
}

// With one caller no probe can be made, and nothing speaks for the room that was believed in.
func TestABeliefThatCannotBeTestedFades(t *testing.T) {
	for latency, most := range map[time.Duration]int{100 * time.Millisecond: 200, 10 * time.Second: 15} {
		c, calls := newCaller(Settings{}), 0
		c.Resume(c.now, Pace{Concurrency: 1, Delay: 5 * latency})
		for ; calls < 10 || c.window.size < 0.9 && calls < 5000; calls++ {
			c.call(latency)
		}
		if calls > most {
			t.Errorf("at a latency of %v, it took %d calls to stop idling", latency, calls)
		}
	}
}

func TestALoneCallerHardlyWaits(t *testing.T) {
	for _, latency := range []time.Duration{30 * time.Millisecond, 300 * time.Millisecond, 3 * time.Second, 10 * time.Second} {
		c, working := newCaller(Settings{}), time.Duration(0)
		for end := c.now.Add(20 * time.Minute); c.now.Before(end); working += latency {
			c.call(latency)
		}
		if busy := working.Minutes() / 20; busy < 0.9 {
			t.Errorf("at a latency of %v, it was busy %.0f%% of the time", latency, 100*busy)
		}
	}
}

func TestABurstOfFailuresHalvesTheLoad(t *testing.T) {
	w := cruisingAt(6, 4, 0)
	if w.cut(clockStart); w.size != 2 || w.highest() != 2 {
		t.Errorf("a load of %.2f, and probes of up to %v", w.size, w.highest())
	}
}

func TestShapeOf(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		alike bool
	}{
		{"/blog/hello/", "/blog/other", true}, {"/2024/05/a", "/2019/11/b", true}, {"/w?title=A", "/w?title=B", true},
		{"/blog/a", "/tag/a", false}, {"/blog/a", "/blog/a/feed", false}, {"/a.html", "/a.png", false}, {"/w?title=A", "/w?title=A&diff=1", false},
	} {
		if alike := shapeOf(c.a) == shapeOf(c.b); alike != c.alike {
			t.Errorf("%s and %s: alike is %v", c.a, c.b, alike)
		}
	}
}

// Three answers in four are hits, so requests a latency apart are a load of a quarter.
func TestASavedPaceAllowsForItsHits(t *testing.T) {
	const latency = 100 * time.Millisecond
	for hits, want := range map[int]float64{3: 0.25, 1000: 1} {
		c := newCaller(Settings{})
		c.Resume(c.now, Pace{Concurrency: 1, Delay: latency})
		for n := 1; c.window.gauge.current().step == resuming; n++ {
			o := Outcome{Sent: c.now, Time: c.now.Add(latency), Latency: latency, InFlight: 1, Cached: n%(hits+1) > 0}
			o.CountsAs, c.now = outcome.Served, o.Time
			c.Observe(&o)
		}
		if math.Abs(c.window.size/want-1) > 0.3 {
			t.Errorf("after runs of %d hits, a load of %.2f", hits, c.window.size)
		}
	}
}

// One core works for 20 ms before the header. The body then takes 20 ms, of more work or of distance.
func TestWorkInTheBodyCountsAsLoad(t *testing.T) {
	const work, network, length = 20 * time.Millisecond, 30 * time.Millisecond, 2 * time.Minute
	for _, streamed := range []bool{true, false} {
		c, inServer := newCaller(Settings{}), time.Duration(0)
		for end := c.now.Add(length); c.now.Before(end); {
			n := c.Pace().Concurrency
			shared := time.Duration(n) * work
			o := Outcome{Sent: c.now, Time: c.now.Add(network + shared), Latency: network + shared, Transfer: work}
			if o.CountsAs = outcome.Served; streamed {
				o.Transfer, shared = shared, 2*shared
			}
			for o.Ahead = range n {
				o.InFlight, inServer = n-o.Ahead, inServer+shared
				c.Observe(&o)
			}
			c.now = c.now.Add(max(o.Latency+o.Transfer, c.Pace().Delay))
		}
		if share := inServer.Seconds() / length.Seconds(); share < 0.13 || share > 0.25 {
			t.Errorf("streamed is %v: %.2f of our requests are in the server", streamed, share)
		}
	}
}

func TestTheSpreadOfLatencyHintsAtTheKindOfServer(t *testing.T) {
	shares := func(spreads ...float64) (busy, far, noQueue float64) {
		b := newBelief(8)
		for _, spread := range spreads {
			b.weigh(&reading{load: 1, variance: 1, usualSpread: spread})
		}
		for i, s := range b.queueing() {
			if s.busyRoom > 0 {
				busy += float64(b.guesses[i].weight)
			} else if s.work < 0.3 {
				far += float64(b.guesses[i].weight)
			}
		}
		return busy, far, float64(b.noQueue().weight)
	}
	steadyBusy, steadyFar, steadyNoQueue := shares(0.01)
	noisyBusy, noisyFar, noisyNoQueue := shares(0.6)
	if steadyBusy > noisyBusy/3 || noisyFar > steadyFar/3 {
		t.Errorf("busy: %.3f if steady, %.3f if noisy; far away: %.3f and %.3f", steadyBusy, noisyBusy, steadyFar, noisyFar)
	}
	if math.Abs(steadyNoQueue-noisyNoQueue) > 0.01 {
		t.Errorf("no queue: %.3f if steady, %.3f if noisy", steadyNoQueue, noisyNoQueue)
	}
	if again, _, _ := shares(0.01, 0.6, 0.6, 0.6); math.Abs(again/noisyBusy-1) > 0.1 {
		t.Errorf("busy: %.3f after one reading of a spread, and %.3f after three", noisyBusy, again)
	}
}
