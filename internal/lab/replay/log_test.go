package replay

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// logged returns the debug log of decisions, and those that left a line in it.
func logged(decisions []autothrottle.Decision) (log string, shown []autothrottle.Decision) {
	var b strings.Builder
	for _, d := range decisions {
		if line, ok := trace.DebugLine(d); ok {
			b.WriteString("2026-01-02 03:04:05 [scrapy.extensions.throttle] INFO: " + line + "\nDEBUG: Crawled\n")
			shown = append(shown, d)
		}
	}
	return b.String(), shown
}

var logSettings = map[string]autothrottle.Settings{
	"--start-delay 1s":                                       {StartDelay: time.Second},
	"--target-concurrency 0.25":                              {TargetConcurrency: 0.25, StartDelay: 5 * time.Second},
	"--target-concurrency 16 --start-delay 0s":               {TargetConcurrency: 16},
	"--target-concurrency 2.5 --start-delay 250ms":           {TargetConcurrency: 2.5, StartDelay: 250 * ms},
	"--min-delay 150ms":                                      {StartDelay: 5 * time.Second, MinDelay: 150 * ms},
	"--start-delay 200ms --min-delay 90ms --max-delay 400ms": {StartDelay: 200 * ms, MinDelay: 90 * ms, MaxDelay: 400 * ms},
}

func TestLogIsExplainedByItsOwnSettings(t *testing.T) {
	for flags, settings := range logSettings {
		settings.Policy = autothrottle.Scrapy
		for seed := range uint64(5) {
			log, shown := logged(crawl(t, settings, seed, 200))
			opts := tuned(settings)
			c := replayed(t, log, opts)
			if len(c.steps) != len(shown) || strings.Contains(c.notes, "Try:") {
				t.Fatalf("%s: %d steps for %d lines\n%s", flags, len(c.steps), len(shown), c.notes)
			}
			// The latency's lost millisecond is magnified by a concurrency below 1.
			tolerance := 0.001 * max(1, 1/opts.Tuning.Settings.TargetConcurrency)
			for i, step := range c.steps {
				d := shown[i]
				miss := math.Abs(float64(step.New.Delay) - d.New.Delay.Seconds())
				if step.Differs || step.Caveat != "" || step.Host != d.Key || miss > tolerance || step.Verdict == Held && d.Status == 200 {
					t.Fatalf("%s, seed %d: %+v does not explain %+v", flags, seed, step, d)
				}
			}
		}
	}
}

func TestAScrapedItemIsNotTakenForARun(t *testing.T) {
	log, shown := logged(crawl(t, autothrottle.ScrapyDefaults(), 1, 10))
	for _, prefix := range []string{"2026-01-02 03:04:05 [shop] DEBUG: ", "[shop] "} {
		item := prefix + `{"steps": 3, "latency": 2}` + "\n"
		if c := replayed(t, strings.Repeat(item, sniffLength/len(item)+1)+log, defaults); len(c.steps) != len(shown) {
			t.Errorf("after %q: %d steps, want %d", item, len(c.steps), len(shown))
		}
	}
}

func TestWrongFlagsAreCorrected(t *testing.T) {
	for flags, settings := range logSettings {
		settings.Policy = autothrottle.Scrapy
		log, _ := logged(crawl(t, settings, 1, 200))
		replayed(t, log, defaults).wantNote(t, "explain every line. Try: "+flags+"\n")
	}
}

func TestSettingsAreInferredUnlessGiven(t *testing.T) {
	for flags, settings := range logSettings {
		settings.Policy = autothrottle.Scrapy
		log, _ := logged(crawl(t, settings, 1, 200))
		for _, given := range []bool{false, true} {
			c := replayed(t, log, Options{Tuning: defaults.Tuning, Tuned: given, Preview: strings.NewReader(log)})
			if strings.Contains(c.notes, "inferred from the delays: "+flags+"\n") == given || strings.Contains(c.notes, "Try:") != given {
				t.Errorf("%s, flags given %v:\n%s", flags, given, c.notes)
			}
		}
	}
}

func TestNoFlagsAreInventedForAnotherPolicy(t *testing.T) {
	decisions := crawl(t, autothrottle.Settings{Policy: autothrottle.Fixed}, 1, 60)
	for i := range decisions {
		decisions[i].Old.Delay, decisions[i].New.Delay = time.Duration(i/2)*7*ms, time.Duration(i/2+1)*7*ms
	}
	log, shown := logged(decisions)
	replayed(t, log, Options{Tuning: defaults.Tuning, Preview: strings.NewReader(log)}).wantNote(t, "No settings were found")

	c := replayed(t, log, Options{Tuning: trace.Run{Policy: "adaptive"}.Start()})
	if step := c.steps[0]; step.Verdict != AsRecorded || step.New.Delay.Duration() != shown[0].New.Delay {
		t.Errorf("got %+v", step)
	}
}

func TestBreaksInALog(t *testing.T) {
	line := func(delay, change, latency int64) string {
		return trace.Debug{Slot: "a", InFlight: 1, Delay: delay, Change: change, Latency: latency}.String()
	}
	log := line(600, -400, 200) + "\r" + line(600, 0, 1) + "\r\n" +
		strings.Repeat("an item ", maxLogLine/4) + "\n" +
		line(400, -200, 200)[:40] + "\n" +
		line(300, -100, 200) + "\n" +
		line(550, -450, 100)
	c := replayed(t, log, tuned(autothrottle.Settings{StartDelay: time.Second}))
	want := []struct {
		verdict Verdict
		delay   trace.Seconds
		caveat  string
	}{{Halfway, 0.6, ""}, {Held, 0.6, ""}, {Halfway, 0.3, "Lines are missing"}, {Halfway, 0.55, "begins again"}}
	if len(c.steps) != len(want) {
		t.Fatalf("got %d steps", len(c.steps))
	}
	for i, w := range want {
		if s := c.steps[i]; s.Verdict != w.verdict || s.New.Delay != w.delay || s.Differs || !strings.Contains(s.Caveat, w.caveat) {
			t.Errorf("step %d: got %+v, want %+v", i+1, s, w)
		}
	}
	c.wantNote(t, "left out: 1, the first on line 3")
	c.wantNote(t, "(1 of 4 responses), the status is inferred")
}

func TestALineThreeMillisecondsOffDiffers(t *testing.T) {
	log := trace.Debug{Slot: "a", Delay: 603, Change: -397, Latency: 200}.String()
	if c := replayed(t, log, tuned(autothrottle.Settings{StartDelay: time.Second})); !c.steps[0].Differs {
		t.Errorf("got %+v", c.steps[0])
	}
}
