package lab

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/report"
	"github.com/autothrottle/autothrottle/throttletest"
)

func named(t *testing.T, names ...string) []Experiment {
	t.Helper()
	experiments, err := Select(names)
	if err != nil {
		t.Fatal(err)
	}
	return experiments
}

func run(t *testing.T, o Options, experiments ...Experiment) []Result {
	t.Helper()
	results, err := Run(t.Context(), experiments, o)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestPublishedFiguresHoldForAnySeed(t *testing.T) {
	experiments := named(t)
	if len(experiments) != 12 {
		t.Fatalf("%d published experiments, want 12", len(experiments))
	}
	for _, e := range experiments {
		for seed := range uint64(100) {
			a := attempt{trial: e.trials[0], seed: seed}
			if err := a.run(t.Context()); err != nil {
				t.Fatal(err)
			}
			for _, c := range e.published.check(a.measured[0]) {
				if !c.OK {
					t.Errorf("%s, seed %d: %+v", e.Name, seed, c)
				}
			}
		}
	}
}

// fallsAtOnce is Scrapy's rule without its halving, and deaf to the status.
type fallsAtOnce struct{ pace autothrottle.Pace }

func (p *fallsAtOnce) Pace() autothrottle.Pace { return p.pace }

func (p *fallsAtOnce) Observe(o autothrottle.Observation) autothrottle.Pace {
	p.pace.Delay = o.Latency
	return p.pace
}

func TestAnotherRuleIsAMismatch(t *testing.T) {
	experiments := named(t, "converge-1", "slow-then-fast", "fast-404")
	for _, e := range experiments {
		e.trials[0].settings.Policy = func(autothrottle.Settings) autothrottle.Policy { return &fallsAtOnce{} }
	}
	results := run(t, Options{}, experiments...)
	var text strings.Builder
	if err := WriteText(&text, results); err != nil || !strings.Contains(text.String(), "MISMATCH") {
		t.Errorf("error %v, text:\n%s", err, &text)
	}
	for _, r := range results {
		if !r.Mismatched() {
			t.Errorf("%s passed: %+v", r.Name, r.Checks)
		}
	}
}

// The debug lines end before the exempt responses do, so they cannot show this.
func TestADelayMovedByExemptResponsesIsAMismatch(t *testing.T) {
	e := named(t, "exempt")[0]
	a := attempt{trial: e.trials[0]}
	if err := a.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	moved := autothrottle.Decision{New: autothrottle.Pace{Delay: time.Second}}
	moved.Exempt = true
	m := a.meters[siteName]
	m.record(&moved, true)
	if missed := failed(e.published.check(m.measurement("", 0, time.Second))); len(missed) != 1 || missed[0].Name != "final delay" {
		t.Errorf("missed %+v, want the final delay", missed)
	}
}

// stalls is Scrapy's rule on a machine that loses 300 ms in every response.
type stalls struct{ autothrottle.Policy }

func (s stalls) Observe(o autothrottle.Observation) autothrottle.Pace {
	o.Latency += 300 * ms
	return s.Policy.Observe(o)
}

func TestAMissOnSocketsIsRunAgain(t *testing.T) {
	for _, disturbed := range []int{1, maxRuns} {
		// The maximum hides real stalls, and the bad runs have a higher one.
		settings := rule(1, 0)
		settings.MaxDelay = 5 * ms
		e := scripted("brief", "", published{final: 5}, settings, step(1, 5*ms))
		e.trials[0].settings.MaxDelay = time.Second
		runs := 0
		e.trials[0].settings.Policy = func(s autothrottle.Settings) autothrottle.Policy {
			if runs++; runs <= disturbed {
				return stalls{autothrottle.Scrapy(s)}
			}
			return autothrottle.Scrapy(settings)
		}
		page := report.New("")
		results := run(t, Options{Real: true, Report: page}, e)
		r, wantOK := results[0], disturbed < maxRuns
		if r.OK != wantOK || r.Runs != min(disturbed+1, maxRuns) || (Mismatches(results) == nil) != wantOK {
			t.Errorf("%d disturbed runs: got %+v", disturbed, r.Reproduction)
		}
		var text, lines, html strings.Builder
		if err := errors.Join(WriteText(&text, results), WriteJSON(&lines, results), page.Write(&html)); err != nil {
			t.Fatal(err)
		}
		miss := fmt.Sprintf("Run %d of %d missed: The delay ends at ", r.Runs-1, r.Runs)
		for output, wants := range map[*strings.Builder][]string{
			&text:  {fmt.Sprintf("%s on run %d", verdict(wantOK), r.Runs), "brief: " + miss},
			&lines: {`"misses":[[{"name":"final delay",`},
			&html:  {"Result: " + verdict(wantOK), miss, `"total":2,`},
		} {
			for _, want := range wants {
				if !strings.Contains(output.String(), want) {
					t.Errorf("%d disturbed runs: the output lacks %s", disturbed, want)
				}
			}
		}
	}
}

func TestAnInterruptedRealRunIsCharted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	e := named(t, "converge-1")[0]
	e.trials[0].hosts[0].Exempt = func(n int) bool {
		if n > 0 { // the first response has arrived
			cancel()
		}
		return false
	}
	page := report.New("")
	if _, err := Run(ctx, []Experiment{e}, Options{Real: true, Report: page}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	var html strings.Builder
	if err := page.Write(&html); err != nil || !strings.Contains(html.String(), `"total":1,`) {
		t.Errorf("the page lacks the response; error %v", err)
	}
}

func TestTolerance(t *testing.T) {
	for measured, want := range map[float64]bool{189.9: false, 190.1: true, 209.9: true, 210.1: false} {
		if withinTolerance(measured, 200) != want {
			t.Errorf("%v against 200: want %v", measured, want)
		}
	}
}

func TestPeakSpreadComesFromTheJitter(t *testing.T) {
	experiments := slices.Concat(named(t, "peak-2"), named(t, "peak-2"))
	experiments[1].trials[0].settings.Jitter = 0
	results := run(t, Options{}, experiments...)
	if with, without := results[0].PeakSpread, results[1].PeakSpread; with.Min >= with.Max || without.Min != without.Max {
		t.Errorf("with jitter %+v, without %+v", with, without)
	}
}

// The conclusions that docs/design/experiments.md draws.
func TestAnswers(t *testing.T) {
	results := run(t, Options{Seed: 1}, named(t, "independent-hosts", "concurrency-cap", "no-jitter", "noisy-latency")...)
	hosts, caps, calm, noisy := results[0].Cases, results[1].Cases, results[2].Cases, results[3].Cases
	for i, want := range []float64{100, 800, 2000} {
		if !slices.Equal(hosts[i].Delays, hosts[i+3].Delays) || math.Abs(hosts[i].Delay-want) > 1 {
			t.Errorf("%s: delays %v, but %v alone; want them to settle at %v", hosts[i].Name, hosts[i].Delays, hosts[i+3].Delays, want)
		}
	}
	for i, limit := range []int{1, 2, 4} {
		if m := caps[i]; m.Peak != limit || math.Abs(m.Delay-100) > 1 || m.Rate > float64(limit)/0.4+0.01 {
			t.Errorf("%s: peak %d, delay %v, rate %v", m.Name, m.Peak, m.Delay, m.Rate)
		}
	}
	for i, target := range []float64{1, 2, 2.5, 4} {
		if m := calm[i]; math.Abs(m.InFlight-target) > 0.01 || m.Peak != int(math.Ceil(target)) {
			t.Errorf("%s: %v in flight, peak %d", m.Name, m.InFlight, m.Peak)
		}
	}
	if jump := calm[5]; jump.Peak != 8 {
		t.Errorf("%s: peak %d, want the cap", jump.Name, jump.Peak)
	}
	for i, m := range noisy {
		if i%4 > 0 && (m.DelaySD <= noisy[i-1].DelaySD || m.Peak <= noisy[i-i%4].Peak) {
			t.Errorf("%s: deviation %v and peak %d did not grow", m.Name, m.DelaySD, m.Peak)
		}
	}
}

// A busy machine lengthens real latencies, so these tests hold only lower bounds.
func TestSocketsFollowTheScript(t *testing.T) {
	e := scripted("", "", published{}, rule(1, 20*ms), step(3, 60*ms), step(2, 0))
	e.trials[0].hosts[0].Exempt = func(n int) bool { return n > 3 }
	r := run(t, Options{Real: true}, e)[0]
	if !r.Real || len(r.Delays) != 4 || slices.Max(r.Delays) < 60 || r.Wall < 0.06 || r.Peak == 0 {
		t.Errorf("got %+v", r.Course)
	}
}

func TestLatencyLeavesOutHandshakeAndBody(t *testing.T) {
	e := named(t, "latency-meaning")[0]
	for i := range e.trials {
		e.trials[i].skip, e.trials[i].realDuration = 0, 0
		e.trials[i].duration, e.trials[i].hosts[0].Server.Site.Pages = 0, 3
	}
	// Headers that are read late take their time from the body, so its bound is loose.
	for i, outside := range []float64{0, 0, 200, 100} {
		e := e
		e.trials, e.finding = e.trials[i:i+1], nil
		if m := run(t, Options{}, e)[0].Cases[0]; m.Pages != 3 || m.Latency < 50 || m.Exchange-m.Latency < outside-1 {
			t.Errorf("%s: %d pages, latency %v ms of an exchange of %v ms", m.Name, m.Pages, m.Latency, m.Exchange)
		}
	}
}

func TestALongPauseEndsTheCrawl(t *testing.T) {
	limited := settled("limited", 1, 0, throttletest.Behavior{Limit: throttletest.Limit{Quota: 1, Window: time.Hour, RetryAfter: time.Hour}})
	limited.settings.StartDelay, limited.settings.MaxConcurrency, limited.skip = 0, 1, 0
	for _, onSockets := range []bool{false, true} {
		r := run(t, Options{Real: onSockets}, Experiment{trials: []trial{limited}, finding: deferrals})[0]
		if m := r.Cases[0]; !m.Deferred || m.Pages != 1 || m.Refused != 1 || m.Errors != 0 || !strings.Contains(r.Finding, "limited") {
			t.Errorf("sockets %v: got %+v, %q", onSockets, m, r.Finding)
		}
	}
}

func TestCancellationEndsARealRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*ms, cancel).Stop()
	if _, err := Run(ctx, All(), Options{Real: true}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTableAlignsWideAndCombiningText(t *testing.T) {
	got := table([][]string{{"商店", "1"}, {"cafe\u0301", "2"}, {"a", "3"}})
	if want := "商店  1\ncafe\u0301  2\na     3\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSelect(t *testing.T) {
	if got := len(named(t, "PEAK-4", "questions", "peak-4", "no-jitter")); got != 6 {
		t.Errorf("selected %d experiments, want 6", got)
	}
	if _, err := Select([]string{"converge1"}); err == nil || !strings.Contains(err.Error(), "did you mean converge-1?") {
		t.Errorf("got %v", err)
	}
}
