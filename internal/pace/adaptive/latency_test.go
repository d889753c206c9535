package adaptive_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/sim"
	"github.com/autothrottle/autothrottle/throttletest"
)

const ms, sec = time.Millisecond, time.Second

type behavior = throttletest.Behavior

// A trial crawls one server with several seeds, and judges the figures between two times.
type trial struct {
	behavior
	then     []throttletest.Phase
	settings autothrottle.Settings
	site     *throttletest.Site // with paths that reveal nothing, unless set
	from, to time.Duration      // 15 s to 45 s, unless to is set

	// In three runs of four, the rate is at least this, and so is the harm at most.
	rate, harm float64
}

func (c trial) run(t *testing.T) (rate, harm float64) {
	t.Helper()
	const seeds = 16
	rates, harms := c.sorted(t, seeds)
	return rates[seeds/4], harms[seeds-1-seeds/4]
}

func (c trial) sorted(t *testing.T, seeds uint64) (rates, harms []float64) {
	t.Helper()
	if c.to == 0 {
		c.from, c.to = 15*sec, 45*sec
	}
	for seed := range seeds {
		server := throttletest.Config{Behavior: c.behavior, Phases: c.then, Seed: seed, Site: *cmp.Or(c.site, &throttletest.Site{Flat: true})}
		result, err := sim.Run(t.Context(), sim.Config{
			Throttle: autothrottle.Config{Settings: c.settings}, Hosts: []sim.Host{{Server: server}},
			Duration: c.to, Timeout: time.Hour, Retries: 2,
		})
		if err != nil {
			t.Fatal(err)
		}
		f := result.Since(c.from)
		rates, harms = append(rates, f.Rate()), append(harms, f.Harm())
	}
	slices.Sort(rates)
	slices.Sort(harms)
	return rates, harms
}

func holds(t *testing.T, trials map[string]trial) {
	t.Helper()
	for name, c := range trials {
		t.Run(name, func(t *testing.T) {
			rate, harm := c.run(t)
			if t.Logf("%.2f/s at a harm of %.3f", rate, harm); rate < c.rate || harm > cmp.Or(c.harm, 1.35) {
				t.Errorf("want %v/s at %v", c.rate, cmp.Or(c.harm, 1.35))
			}
		})
	}
}

func at(when time.Duration, b behavior) []throttletest.Phase {
	return []throttletest.Phase{{At: when, Behavior: b}}
}

var (
	oneCore  = behavior{Cores: 1, Latency: 25 * ms, Noise: 0.4, Network: 30 * ms, Visitors: 10}
	twoCores = behavior{Cores: 2, Latency: 60 * ms, Noise: 0.6, Network: 30 * ms, Visitors: 10}
	roomy    = behavior{Latency: 100 * ms, Noise: 0.3}
)

func TestItLeavesRoomForAVisitor(t *testing.T) {
	holds(t, map[string]trial{
		"one core":          {behavior: oneCore, rate: 4},
		"its first seconds": {behavior: oneCore, to: 15 * sec, rate: 3.5, harm: 1.3},
		"with nobody there": {behavior: behavior{Cores: 1, Latency: 100 * ms, Noise: 0.2}, to: 2 * time.Minute, rate: 1.4},
		"far away":          {behavior: behavior{Cores: 1, Latency: 40 * ms, Noise: 0.2, Network: 200 * ms}, to: 3 * time.Minute, rate: 3},
		"two cores":         {behavior: twoCores, rate: 4},
		"one worker":        {behavior: behavior{Workers: 1, Latency: 100 * ms, Noise: 0.3}, rate: 3},
		"four workers":      {behavior: behavior{Workers: 4, Latency: 100 * ms, Noise: 0.3, Network: 30 * ms}, rate: 24},
		"half of them busy": {behavior: behavior{Workers: 4, Latency: 100 * ms, Noise: 0.3, Network: 30 * ms, Visitors: 20}, rate: 8},
	})
}

// The median is about 8 a second.
func TestAnUnluckyProbeIsSoonMadeGood(t *testing.T) {
	const seeds = 200
	rates, _ := trial{behavior: twoCores}.sorted(t, seeds)
	if tenth := rates[seeds/10]; tenth < 5.2 {
		t.Errorf("one run in ten is under %.2f/s", tenth)
	}
}

// The cap gives 19 a second. Noise makes a few crawls begin slowly, where their probes are too small to show the error.
func TestLastingDoubtEndsInABoldProbe(t *testing.T) {
	const seeds = 200
	rates, _ := trial{behavior: behavior{Latency: 400 * ms, Noise: 1}, from: 2 * time.Minute, to: 3 * time.Minute}.sorted(t, seeds)
	if tenth := rates[seeds/10]; tenth < 6.5 {
		t.Errorf("one run in ten is under %.2f/s", tenth)
	}
}

func TestAServerThatNeverQueuesGetsTheCap(t *testing.T) {
	holds(t, map[string]trial{
		"steady":        {behavior: roomy, rate: 72},
		"noisy":         {behavior: behavior{Latency: 100 * ms, Noise: 0.9}, rate: 64},
		"heavy pages":   {behavior: behavior{Latency: 100 * ms, Noise: 0.5, HeavyPages: 0.05, Network: 30 * ms}, rate: 34},
		"drift":         {behavior: behavior{Latency: 100 * ms, Noise: 0.3, Drift: 0.4, Network: 30 * ms}, rate: 50},
		"slow sections": {behavior: behavior{Latency: 60 * ms, Noise: 0.3, SlowSections: 0.3, Network: 30 * ms}, rate: 40},
		"cache hits":    {behavior: behavior{Latency: 200 * ms, Noise: 0.2, Network: 20 * ms, CacheHits: 0.6}, rate: 64},
		"uneven hits":   {behavior: behavior{Latency: 400 * ms, Noise: 0.6, Network: 4 * ms, CacheHits: 0.7}, to: 5 * time.Minute, rate: 30},
		"500s":          {behavior: behavior{Latency: 100 * ms, Noise: 0.2, Errors: 0.05}, rate: 68},
		"resets":        {behavior: behavior{Latency: 100 * ms, Noise: 0.2, Drops: 0.02}, rate: 60},
		"slow bodies":   {behavior: behavior{Latency: 100 * ms, Noise: 0.2, Body: sec}, from: time.Minute, to: 5 * time.Minute, rate: 6},
		"slow answers":  {behavior: behavior{Latency: 3 * sec, Noise: 0.8}, from: 20 * sec, to: 45 * sec, rate: 1.6},
		"grown slower":  {behavior: roomy, then: at(10*sec, behavior{Latency: 400 * ms, Noise: 0.3}), rate: 16},
	})
}

func TestItIsNotMisledIntoHarm(t *testing.T) {
	const long = 3 * time.Minute
	holds(t, map[string]trial{
		"by cache hits":     {behavior: behavior{Cores: 1, Latency: 160 * ms, Noise: 0.25, Network: 25 * ms, CacheHits: 0.75}, to: long, rate: 2},
		"by hidden hits":    {behavior: behavior{Cores: 1, Latency: 160 * ms, Noise: 0.25, Network: 25 * ms, CacheHits: 0.75, HiddenCache: true}, to: long, rate: 2, harm: 1.45},
		"by a local cache":  {behavior: behavior{Cores: 1, Latency: 30 * ms, Noise: 0.2, CacheHits: 0.85}, to: 20 * sec, rate: 15},
		"by uneven pages":   {behavior: behavior{Cores: 1, Latency: 100 * ms, Noise: 1.3}, to: long, rate: 1},
		"by heavy pages":    {behavior: behavior{Workers: 6, Latency: 80 * ms, Noise: 0.4, HeavyPages: 0.08, Visitors: 30}, to: long, rate: 5},
		"by drift":          {behavior: behavior{Cores: 2, Latency: 80 * ms, Noise: 0.3, Drift: 0.4}, to: long, rate: 5},
		"by slow answers":   {behavior: behavior{Cores: 1, Latency: 1500 * ms, Noise: 0.3}, from: 20 * sec, to: 45 * sec, rate: 0.04, harm: 1.7},
		"by them, for long": {behavior: behavior{Cores: 2, Latency: 2 * sec, Noise: 0.7, Visitors: 0.3}, to: 20 * time.Minute, rate: 0.05},
		"by its own queue":  {behavior: behavior{Workers: 2, Latency: 3500 * ms, Noise: 0.6, Visitors: 0.15}, from: 3 * time.Minute, to: 10 * time.Minute, rate: 0.04},
		"by busy workers":   {behavior: behavior{Workers: 8, Latency: 100 * ms, Noise: 0.3, Visitors: 50}, to: long, rate: 10},
		"by its own start":  {behavior: behavior{Cores: 1, Latency: 100 * ms, Noise: 0.3, Network: 30 * ms}, to: 20 * sec, rate: 1.3, harm: 1.3},
		"by an hour of it":  {behavior: behavior{Cores: 2, Latency: sec, Noise: 0.3}, from: 50 * time.Minute, to: time.Hour, rate: 0.5},
	})
}

func TestItFollowsAServerThatChanges(t *testing.T) {
	large, small, visited := behavior{Workers: 8, Latency: 100 * ms, Noise: 0.3}, behavior{Workers: 1, Latency: 100 * ms, Noise: 0.3}, roomy
	visited.Workers, visited.Visitors = 8, 50
	holds(t, map[string]trial{
		"it shrinks":           {behavior: large, then: at(20*sec, small), from: 28 * sec, to: 45 * sec, rate: 2.5},
		"it grows":             {behavior: small, then: at(time.Minute, large), from: 170 * sec, to: 3 * time.Minute, rate: 50},
		"visitors come":        {behavior: large, then: at(20*sec, visited), from: 30 * sec, to: time.Minute, rate: 10},
		"visitors leave":       {behavior: visited, then: at(time.Minute, large), from: 150 * sec, to: 160 * sec, rate: 50},
		"it is no more static": {behavior: behavior{Latency: ms, Network: ms}, then: at(sec, oneCore), from: 10 * sec, to: 30 * sec, rate: 3},
	})
}

func TestLikePagesAreComparedWithLike(t *testing.T) {
	runs := trial{
		behavior: behavior{Latency: 100 * ms, Noise: 0.4, Network: 30 * ms, SlowSections: 0.4},
		site:     &throttletest.Site{Sections: 12, SectionPages: 20}, from: 30 * sec, to: 2 * time.Minute,
	}
	rates, _ := runs.sorted(t, 20)
	runs.settings.IgnoreLatency = true
	if atCap, _ := runs.sorted(t, 20); rates[2] < 0.85*atCap[2] {
		t.Errorf("one run in ten is under %.1f/s, and at the cap under %.1f/s", rates[2], atCap[2])
	}
}

func TestASiteThatIsAllCachedGetsTheCap(t *testing.T) {
	holds(t, map[string]trial{
		"in seconds": {behavior: behavior{Cores: 1, Latency: 100 * ms, Network: 50 * ms, CacheHits: 1}, from: 3 * sec, to: 10 * sec, rate: 145},
	})
}

func TestALinkGetsTheFewestRequestsThatFillIt(t *testing.T) {
	for name, c := range map[string]struct {
		behavior
		rate, download float64
	}{
		"slow":             {behavior{Latency: 15 * ms, Noise: 0.4, Network: 30 * ms, Link: 4e6}, 9, 2.8},
		"far away":         {behavior{Latency: 15 * ms, Noise: 0.4, Network: 300 * ms, Link: 4e6}, 9, 3.5},
		"not full":         {behavior{Latency: 100 * ms, Noise: 0.3, Link: 100e6}, 70, 1.5},
		"each body slowly": {behavior{Latency: 50 * ms, Noise: 0.3, Body: 150 * ms}, 36, 1},
	} {
		server := throttletest.Config{Behavior: c.behavior, Site: throttletest.Site{PageSize: 400_000}}
		result, err := sim.Run(t.Context(), sim.Config{Hosts: []sim.Host{{Server: server}}, Duration: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		if f := result.Since(15 * sec); f.Rate() < c.rate || f.LinkSlowdown() > c.download {
			t.Errorf("%s: %.1f/s, and a download takes %.2f times as long", name, f.Rate(), f.LinkSlowdown())
		}
	}
}

func TestAQuickServerGetsTheCapAtOnce(t *testing.T) {
	holds(t, map[string]trial{
		"though it has one core": {behavior: behavior{Cores: 1, Latency: 2 * ms, Noise: 0.3}, to: 2 * sec, rate: 350, harm: 9},
	})
}

// Fifty callers who never wait would make 11.6 calls a second, or 5 of ten seconds.
func TestSlowCalls(t *testing.T) {
	model := behavior{Latency: 4300 * ms, Noise: 1}
	holds(t, map[string]trial{
		"with nothing set": {behavior: model, settings: autothrottle.Settings{MaxConcurrency: 50}, to: 2 * time.Minute, rate: 5.8},
		"of ten seconds":   {behavior: behavior{Latency: 10 * sec, Noise: 0.6}, settings: autothrottle.Settings{MaxConcurrency: 50}, to: 2 * time.Minute, rate: 2.4},
		"told what they are": {
			behavior: model, settings: autothrottle.Settings{MaxConcurrency: 50, StartConcurrency: 50, IgnoreLatency: true},
			from: 10 * sec, to: 2 * time.Minute, rate: 11,
		},
		"even if they queue": {behavior: oneCore, settings: autothrottle.Settings{IgnoreLatency: true}, rate: 25, harm: 99},
	})
}

func TestPoliteness(t *testing.T) {
	level := func(p autothrottle.Politeness, b behavior) (rate, harm float64) {
		return trial{behavior: b, settings: autothrottle.Settings{Politeness: p}, from: 30 * sec, to: 2 * time.Minute}.run(t)
	}
	_, gentle := level(autothrottle.Gentle, oneCore)
	if _, normal := level(autothrottle.Normal, oneCore); gentle-1 > 0.6*(normal-1) {
		t.Errorf("a harm of %.3f when gentle, and %.3f when normal", gentle, normal)
	}
	if rate, _ := level(autothrottle.Brisk, behavior{Workers: 3, Latency: 100 * ms, Noise: 0.3}); rate < 27 {
		t.Errorf("%.1f/s of 30 when brisk", rate)
	}
	if rate, _ := level(autothrottle.Gentle, roomy); rate < 70 {
		t.Errorf("%.1f/s of 80 when gentle, where nothing queues", rate)
	}
}
