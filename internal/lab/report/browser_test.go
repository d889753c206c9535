package report

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/replay"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

const markup = `</script><img src=x onerror="document.title='run'"><!--`

// exampleReport has, in order: Scrapy's rule, the sum of two hosts, each of
// them, a lone failure whose every text is markup, and a comparison with its two runs.
func exampleReport(t *testing.T) *Report {
	t.Helper()
	r := New("Example " + markup)
	settings := autothrottle.Settings{Policy: autothrottle.Scrapy, TargetConcurrency: 2, StartDelay: time.Second}
	rule := r.AddRun("rule", trace.Run{Policy: "scrapy", Settings: settings})
	throttle, err := autothrottle.New(autothrottle.Config{Settings: settings, OnDecision: rule.Record})
	if err != nil {
		t.Fatal(err)
	}
	for i, o := range []autothrottle.Outcome{{Latency: 200 * ms}, {Latency: 10 * ms, Status: 404}, {Latency: 1600 * ms}} {
		now := epoch.Add(time.Duration(i) * 2 * time.Second)
		permit, _, _ := throttle.TryAcquire(now, "example.com")
		o.Time = now.Add(o.Latency)
		permit.Done(o)
	}

	crawl := r.AddRun("crawl", adaptive)
	for i := range 3000 {
		d := response([]string{"a.example", "a.example", "b.example"}[i%3], time.Duration(i)*50*ms, time.Duration(40+i%17)*ms, 200)
		if i%300 == 0 {
			d.Status, d.PausedUntil = 429, d.Time.Add(time.Second)
		}
		crawl.Record(d)
	}

	site := r.AddRun("", adaptive)
	d := response(markup, 0, 0, 0)
	d.Path, d.Reason, d.Err = markup, markup, errors.New(markup)
	site.Record(d)
	site.Note(markup)

	var rivals []*Run
	for i, name := range []string{"rivals: patient", "rivals: " + markup} {
		run := r.AddRun(name, adaptive)
		for n := range 100 {
			run.Record(response("example.com", time.Duration(n*(i+1))*time.Second, 50*ms, 200+229*(n%2*i)))
		}
		rivals = append(rivals, run)
	}
	r.Compare(Comparison{Name: "rivals", Notes: []string{"On one server."}, Runs: rivals, Moments: []Moment{{time.Minute, "workers=2"}}})
	return r
}

func TestPageInBrowser(t *testing.T) {
	page := Open(t, exampleReport(t))

	page.Shows("#charts", "Delay between requests (ms)", "target: latency ÷ 2", "Latency (ms)", "Rate (responses a second)", "In flight (requests)")
	page.Shows("#step", "Response 1 of 3", "200.0 ÷ 2 = 100.0 ms", "1000.0 ms → 550.0 ms")
	page.Shows(".decided", "(1000.0 + 100.0) ÷ 2 = 550.0 ms")
	page.Click("#next")
	page.Shows(".decided", "404: the delay stays")
	page.Press(kb.ArrowRight + kb.ArrowRight)
	page.Shows("#step", "Response 3 of 3")
	page.Shows(".decided", "1600.0 ÷ 2 = 800.0 ms")
	page.Press(kb.ArrowLeft)
	page.Shows("#step", "Response 2 of 3")
	page.Click("#first")
	page.Shows("#step", "Response 1 of 3")
	page.Click("figure > svg")
	page.Shows("#step", "Response 2 of 3")

	page.Click("tbody a[href='#1']")
	page.await("series === allSeries[1]")
	page.Shows("#charts", "refused", "fastest to slowest")
	if hidden := page.Eval(`document.querySelector("#stepper").hidden`); hidden != "true" {
		t.Error("the sum of hosts has a step view")
	}

	page.Choose("2")
	page.Shows("#charts", "paused", "allowed")
	page.Shows("#step", "429", "for 1s", "4 → 5", "100.0 ms → 80.0 ms", "speeding up")
	page.Click("#last")
	page.Shows("#step", "Response 2,000 of 2,000")
	page.Click("#logarithmic")
	page.Shows("#charts", "Latency (ms, log scale)")
	page.drawsNumbers()
	page.Reload()
	page.Shows("#charts", "Latency (ms, log scale)")

	page.Choose("4")
	for _, selector := range []string{"h1", "#notes", "#step dl", ".reason", "tbody"} {
		page.Shows(selector, markup)
	}

	page.Choose("5")
	page.Shows("#charts", "Rate (pages a second)", "Mean latency of pages (ms)", "patient", markup, "workers=2")
	if got := page.Eval(`document.querySelectorAll("figure > svg > .line").length`); got != "6" {
		t.Errorf("the comparison has %s lines, want two in each of three charts", got)
	}
	if got := page.Eval(`[document.images.length, document.scripts.length, performance.getEntriesByType("resource").length]`); got != "0,2,0" {
		t.Errorf("images, scripts and loaded resources: %s", got)
	}
}

// Each refusal raises the delay for one response alone, in a run too long to keep whole.
func TestBriefPeaksAreDrawnAndCanBeClicked(t *testing.T) {
	const responses, gap = 28_000, 10 * ms
	refusals := []int{7_003, 13_337, 13_611, 25_999}
	r := New("")
	run := r.AddRun("", adaptive)
	delay := 100 * ms
	for n := 1; n <= responses; n++ {
		d := response("example.com", time.Duration(n)*gap, gap, 200)
		if d.Old.Delay, delay = delay, time.Duration(100+n%7)*ms; slices.Contains(refusals, n) {
			d.Status, delay = 429, 290*ms
		}
		d.New.Delay = delay
		run.Record(d)
	}
	page := Open(t, r)
	peaks := slices.DeleteFunc(page.Line("Delay", 0), func(p Point) bool { return p.Y < 280 })
	if len(peaks) < len(refusals) {
		t.Fatalf("the line has %d peaks", len(peaks))
	}
	page.Near("the peak", peaks[0].Y, 290, peaks[0].PixelY)
	for i, n := range refusals {
		want, x := "Response "+count(n)+" of", (time.Duration(n) * gap).Seconds()
		for title, y := range map[string]float64{"Delay": 200, "Refusals": float64(i) + 0.5} {
			page.Click("#first")
			page.ClickOn(title, Point{X: x + 0.5, Y: y})
			page.Shows("#step", want, "429")
		}
	}
	for _, n := range refusals {
		page.Click("#next-refusal")
		page.Shows("#step", "Response "+count(n)+" of")
	}
}

type sink struct {
	*Report
	run *Run
}

func (s *sink) Run(run replay.Run)    { s.run = s.AddReplay(run) }
func (s *sink) Step(step replay.Step) { s.run.Step(step) }
func (s *sink) Note(text string)      { s.run.Note(text) }

func TestASpikeInALongLogCanBeClicked(t *testing.T) {
	spikes := []int{11_111, 23_457}
	var log strings.Builder
	delay := int64(100)
	for n := 1; n <= 30_000; n++ {
		latency := int64(95 + n%11)
		if slices.Contains(spikes, n) {
			latency = 1500
		}
		next := max(latency, (delay+latency)/2)
		fmt.Fprintln(&log, trace.Debug{Slot: "example.com", InFlight: 1, Delay: next, Change: next - delay, Latency: latency})
		delay = next
	}
	s := &sink{Report: New("")}
	rule := trace.Run{Policy: "scrapy", Settings: autothrottle.Settings{StartDelay: 100 * ms}}
	if err := replay.Replay(strings.NewReader(log.String()), replay.Options{Tuning: rule.Start(), Tuned: true}, s); err != nil {
		t.Fatal(err)
	}
	page := Open(t, s.Report)
	for _, n := range spikes {
		for _, title := range []string{"Delay", "Latency"} {
			for _, y := range []float64{1500, 600} {
				page.Click("#first")
				page.ClickOn(title, Point{X: float64(n + 60), Y: y})
				page.Shows("#step", "Response "+count(n)+" of")
			}
		}
	}
	page.Click("#first")
	page.Click("#next-change")
	page.Shows("#step", "Response 11,111 of")
}
