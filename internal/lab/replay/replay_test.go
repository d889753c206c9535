package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

const ms = time.Millisecond

type collected struct {
	runs  []Run
	steps []Step
	notes string
}

func (c *collected) Run(run Run)      { c.runs = append(c.runs, run) }
func (c *collected) Step(step Step)   { c.steps = append(c.steps, step) }
func (c *collected) Note(text string) { c.notes += text + "\n" }

func (c *collected) wantNote(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(c.notes, text) {
		t.Errorf("notes lack %q:\n%s", text, c.notes)
	}
}

func tuned(s autothrottle.Settings) Options {
	return Options{Tuning: trace.Run{Policy: "scrapy", Settings: s}.Start()}
}

var defaults = tuned(autothrottle.ScrapyDefaults())

func replayed(t *testing.T, text string, opts Options) *collected {
	t.Helper()
	var c collected
	if err := Replay(strings.NewReader(text), opts, &c); err != nil {
		t.Fatal(err)
	}
	return &c
}

// crawl returns a real throttle's decisions on seeded responses from two hosts.
func crawl(t *testing.T, settings autothrottle.Settings, seed uint64, n int) (decisions []autothrottle.Decision) {
	t.Helper()
	throttle, err := autothrottle.New(autothrottle.Config{Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	now := time.Unix(1e9, 0)
	for i := range n {
		now = now.Add(10 * time.Second)
		permit, turn, err := throttle.TryAcquire(now, []string{"a.example", "b.example"}[i%2])
		if err != nil || !turn.Granted {
			t.Fatalf("no permit: %v", err)
		}
		latency := time.Duration((1 + 800*random.Float64()*random.Float64()) * float64(ms))
		outcome := autothrottle.Outcome{Time: now.Add(latency), Latency: latency, Status: 200}
		switch random.IntN(12) {
		case 0:
			outcome.Status = 404
		case 1:
			outcome.Exempt = true
		}
		decisions = append(decisions, permit.Report(outcome))
		permit.Release()
	}
	return decisions
}

const oneRun = `{"name": "a {run} \" of mine", "target_concurrency": 2, "start_delay": 1, "min_delay": 0.3, "max_delay": 2, "steps": [` +
	`{"latency": 0.2, "status": 200, "delay": 0.55}, {"latency": 0.01, "status": 404}, {"latency": 9, "status": 200, "exempt": true},` +
	`{"latency": 0.02, "status": 200.0, "delay": null}, {"latency": 1.6, "status": 500}, {"latency": 9, "status": 200, "delay": 4.5}]}`

func TestEachPartOfTheRule(t *testing.T) {
	type result struct {
		Verdict                Verdict
		Target, Halfway, Delay trace.Seconds
		Differs                bool
	}
	c := replayed(t, oneRun, defaults)
	var got []result
	for _, s := range c.steps {
		r := result{Verdict: s.Verdict, Delay: s.New.Delay, Differs: s.Differs}
		if s.Working != nil {
			r.Target, r.Halfway = s.Working.Target, s.Working.Halfway
		}
		got = append(got, r)
	}
	want := []result{
		{Halfway, 0.1, 0.55, 0.55, false},
		{Held, 0.005, 0.2775, 0.55, false},
		{Exempt, 0, 0, 0.55, false},
		{Minimum, 0.01, 0.28, 0.3, false},
		{Target, 0.8, 0.55, 0.8, false},
		{Maximum, 4.5, 2.65, 2, true},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	c.wantNote(t, "explains 1 of 2 recorded delays")
}

func TestRunsAsPeopleSaveThem(t *testing.T) {
	plain := oneRun + "\n" + oneRun + "\n"
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte("["+oneRun+","+oneRun+"]"), "", "\t"); err != nil {
		t.Fatal(err)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	want := replayed(t, plain, defaults)
	for name, text := range map[string]string{
		"list":    indented.String(),
		"UTF-16":  utf16,
		"Windows": "\ufeff" + oneRun + "\r\n\r\n\ufeff" + oneRun,
	} {
		var got collected
		err := Replay(iotest.OneByteReader(strings.NewReader(text)), defaults, &got)
		if diff := cmp.Diff(want.steps, got.steps); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestWhatARunLeavesOutIsSaid(t *testing.T) {
	c := replayed(t, `{"min_delay": 0, "steps": [{"latency": 1}]}`, defaults)
	c.wantNote(t, "no target_concurrency, start_delay, max_delay")
	if s := c.steps[0]; s.New.Delay != 3 || !strings.Contains(s.Caveat, "no status") {
		t.Errorf("got %+v", s)
	}
}

func TestBadInput(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                                           "the input is empty",
		"INFO: Spider opened\n":                         "AUTOTHROTTLE_DEBUG",
		"\nslot: a | conc: 1 | del":                     "line 2: a debug line that is cut short",
		oneRun + "\n" + oneRun[:90]:                     "line 2: the run that begins here is cut short",
		oneRun + "\n\nwords":                            "line 3: expected a run",
		oneRun + "\n{}":                                 `line 2: "run 2": the run has no "steps"`,
		"{\"steps\": [\n{\"latency\": 1},\n]}":          "line 3: invalid character",
		`{"steps": [{"latency": "200ms"}]}`:             "steps.latency cannot be a JSON string",
		`{"steps": [{"latency": 1}, {}]}`:               "step 2: latency must be",
		`{"steps": [{"latency": -1}]}`:                  "step 1: latency must be",
		`{"steps": [{"latency": 1, "delay": 1e300}]}`:   "step 1: delay must be",
		`{"steps": [{"latency": 1, "status": 2}]}`:      "2 is not an HTTP status",
		`{"target_concurrency": 0, "steps": []}`:        "target_concurrency must be above 0",
		`{"max_delay": 0, "steps": [{"latency": 1}]}`:   "max_delay must be above 0",
		`{"trace_version": 7, "event": {"shape": "?"}}`: "format version 7",
	} {
		if err := Replay(strings.NewReader(text), defaults, new(collected)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

type closingBuffer struct{ bytes.Buffer }

func (*closingBuffer) Close() error { return nil }

func traced(t *testing.T, run trace.Run, decisions []autothrottle.Decision) string {
	t.Helper()
	var text closingBuffer
	w := trace.NewWriter(&text, run)
	for _, d := range decisions {
		w.Record(d)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestTraceOfScrapyIsWorkedOut(t *testing.T) {
	settings := autothrottle.Settings{Policy: autothrottle.Scrapy, TargetConcurrency: 1.5, MinDelay: 60 * ms, MaxDelay: 300 * ms}
	decisions := crawl(t, settings, 1, 200)
	c := replayed(t, traced(t, trace.Run{Policy: "scrapy", Settings: settings}, decisions), defaults)
	c.wantNote(t, "explains 200 of 200")

	decisions[7].New.Delay += 2 * time.Microsecond
	c = replayed(t, traced(t, trace.Run{Policy: "scrapy", Settings: settings}, decisions), defaults)
	c.wantNote(t, "explains 199 of 200")
}

func TestTraceOfAnotherPolicyIsShownAsRecorded(t *testing.T) {
	decisions := crawl(t, autothrottle.Settings{Policy: autothrottle.Fixed, MinDelay: 20 * ms}, 1, 10)
	text := traced(t, trace.Run{Policy: "fixed"}, decisions)
	_, headless, _ := strings.Cut(text, "\n")
	c := replayed(t, headless+text[:len(text)-9]+"\n"+text+`{"trace_version":1,"event":"novel"}`, defaults)
	c.wantNote(t, "does not know, and left out: 1, the first on line")
	c.wantNote(t, "lacks its start line")
	c.wantNote(t, "Line 21 was cut short")
	if len(c.runs) != 3 || len(c.steps) != 29 {
		t.Fatalf("got %d runs and %d steps", len(c.runs), len(c.steps))
	}
	for i, d := range decisions {
		want := Step{Event: trace.EventOf(d), N: i + 1, Verdict: AsRecorded}
		if diff := cmp.Diff(want, c.steps[19+i], cmpopts.IgnoreFields(Step{}, "Recorded")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestStepsComeBeforeTheInputEnds(t *testing.T) {
	stalled := errors.New("stalled")
	for _, text := range []string{
		oneRun,
		trace.Debug{Slot: "a"}.String() + "\n",
		traced(t, trace.Run{}, crawl(t, autothrottle.Settings{}, 1, 1)),
	} {
		var c collected
		var early int
		rest := readerFunc(func([]byte) (int, error) {
			early = len(c.steps)
			return 0, stalled
		})
		if err := Replay(io.MultiReader(strings.NewReader(text), rest), defaults, &c); !errors.Is(err, stalled) || early == 0 {
			t.Errorf("%q: %d steps before the stall, then %v", text, early, err)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func FuzzReplay(f *testing.F) {
	f.Add(oneRun)
	f.Add(`{"target_concurrency": 1e-320, "steps": [{"latency": 1e9}]}`)
	f.Add("2026-01-02 03:04:05 " + trace.Debug{Slot: "a", Delay: 5, Change: -9, Latency: 3}.String())
	f.Add(`{"trace_version":1,"event":"decision","observation":{"latency":1},"old_pace":{"delay":1},"pace":{"delay":1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var c collected
		_ = Replay(strings.NewReader(text), defaults, &c) // most input is rightly refused
		var out bytes.Buffer
		lines := Lines{Out: &out}
		for _, step := range c.steps {
			if lines.Step(step); !step.New.Delay.Valid() {
				t.Errorf("delay %v", step.New.Delay)
			}
		}
		if got := bytes.Count(out.Bytes(), []byte("\n")); got != len(c.steps) {
			t.Errorf("%d JSON lines for %d steps", got, len(c.steps))
		}
	})
}

func TestADelayThatDoesNotVisiblyMoveIsAtItsTarget(t *testing.T) {
	start := trace.Run{Policy: "scrapy"}.Start()
	for _, c := range []struct {
		latency        trace.Seconds
		recorded, want string
	}{
		{0.1, "raised to the target", "already at the target"},
		{0.10001, "raised to the target", "already at the target"},
		{0.09999, "halfway to the target", "already at the target"},
		{0.101, "raised to the target", "raised to the target"},
		{0.1, "held by Crawl-delay", "held by Crawl-delay"},
	} {
		event := trace.Event{Observation: trace.Observation{Latency: c.latency, Status: 200}, Old: trace.Pace{Delay: 0.1}, Reason: c.recorded}
		if got := Explain(start, event).Reason; got != c.want {
			t.Errorf("latency %v: %q, want %q", c.latency, got, c.want)
		}
	}
}
