package report

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/replay"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

const ms = time.Millisecond

var (
	epoch    = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	adaptive = trace.Run{Policy: "adaptive"}
)

func response(host string, at, latency time.Duration, status int) autothrottle.Decision {
	outcome := autothrottle.Outcome{Time: epoch.Add(at), Latency: latency, Status: status, Path: "/page"}
	return autothrottle.Decision{
		Key: host, Observation: autothrottle.Observation{Outcome: outcome, InFlight: 2},
		Old: autothrottle.Pace{Delay: 100 * ms, Concurrency: 4}, New: autothrottle.Pace{Delay: 80 * ms, Concurrency: 5},
		Reason: "speeding up",
	}
}

func written(t *testing.T, r *Report) string {
	t.Helper()
	var page bytes.Buffer
	if err := r.Write(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func wantNote(t *testing.T, notes []string, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(notes, "\n"), text) {
		t.Errorf("notes lack %q: %q", text, notes)
	}
}

func TestAMillionPages(t *testing.T) {
	const pages, spike = 1_000_000, 777_777
	r := New("large")
	run := r.AddRun("", adaptive)
	for i := range pages {
		d := response("example.com", time.Duration(i)*10*ms, 50*ms, 200)
		if i == spike {
			d.Status, d.Latency = 429, 9*time.Second
		}
		run.Record(d)
	}
	if size := len(written(t, r)); size > 3<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	view := r.view().Series[0]
	var served, refused int
	var slowest number
	for i, kinds := range view.Points.Kinds {
		served, refused, slowest = served+kinds[trace.Page], refused+kinds[trace.Refusal], max(slowest, view.Points.Others[i].high)
	}
	if len(view.Points.X) > maxRows || served != pages-1 || refused != 1 || slowest != 9000 {
		t.Errorf("%d rows hold %d pages, %d refusals and a slowest of %v", len(view.Points.X), served, refused, slowest)
	}
	for _, n := range []int{1, maxSteps / 4, spike + 1, pages} {
		if !slices.ContainsFunc(view.Steps, func(s stepView) bool { return s.N == n }) {
			t.Errorf("step %d is not in the step view", n)
		}
	}
	wantNote(t, view.Notes, "of 1,000,000 responses")
}

func TestAHundredThousandHosts(t *testing.T) {
	const hosts = 100_000
	r := New("wide")
	run := r.AddRun("", adaptive)
	for i := range hosts {
		at := time.Duration(i) * ms
		run.Record(response(fmt.Sprintf("host%d.example", i), at, 50*ms, 200))
		if i >= hosts-1000 {
			run.Record(response("busy.example", at, 50*ms, 200))
		}
		if i >= hosts-5 {
			run.Record(response("refusing.example", at, ms, 429))
		}
	}
	if size := len(written(t, r)); size > 1<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	views := r.view().Series
	if len(views) != maxExtraHosts+2 || len(run.hosts) != maxExtraHosts+1 || views[0].Total != hosts+1005 {
		t.Fatalf("%d series, the first with %d responses", len(views), views[0].Total)
	}
	if views[1].Name != "busy.example" || views[2].Name != "refusing.example" {
		t.Errorf("the leading hosts are %q and %q", views[1].Name, views[2].Name)
	}
	charted := 0
	for _, view := range views[1:] {
		charted += view.Total
	}
	wantNote(t, views[0].Notes, "only in this sum: "+count(views[0].Total-charted))
	wantNote(t, views[1].Notes, "earlier responses")
}

func TestRunsNotesAndTextsAreBounded(t *testing.T) {
	long := strings.Repeat("é", 50_000)
	r := New(long)
	for range maxRuns + 6 {
		run := r.AddRun(long, adaptive)
		for i := range 200 {
			d := response("example.com", time.Duration(i)*time.Second, ms, 0)
			d.Path, d.Reason, d.Err = long, long, errors.New(long)
			run.Record(d)
			run.Note(long)
		}
	}
	if size := len(written(t, r)); size > 10<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	page := r.view()
	steps := 0
	for _, view := range page.Series {
		steps += len(view.Steps)
	}
	if len(page.Series) != maxRuns || steps > maxSteps+maxRuns {
		t.Errorf("%d series with %d steps", len(page.Series), steps)
	}
	wantNote(t, page.Notes, "Left out: 6.")
}

func TestEveryStepIsKeptWhileThereIsRoom(t *testing.T) {
	r := New("")
	run := r.AddRun("", adaptive)
	for i := range maxSteps * 3 / 4 {
		run.Record(response("example.com", time.Duration(i)*ms, ms, 200))
	}
	if view := r.view().Series[0]; len(view.Steps) != view.Total {
		t.Errorf("%d of %d steps", len(view.Steps), view.Total)
	}
}

func TestACrawlsSummaryCountsEachKind(t *testing.T) {
	r := New("")
	run := r.AddRun("", adaptive)
	for i, status := range []int{200, 304, 301, 404, 404, 500, 502, 500, 429, 503, 429, 429, 0} {
		d := response("example.com", time.Duration(i)*time.Second, ms, status)
		if i < 2 {
			d.Latency = 100 * ms
		} else if status == 0 {
			d.Err = errors.New("no route")
		}
		run.Record(d)
	}
	challenge := response("example.com", 12*time.Second, ms, 200)
	challenge.Header = http.Header{"Cf-Mitigated": {"challenge"}}
	run.Record(challenge)
	challenge.Header, challenge.Meaning = nil, autothrottle.Challenge // known by its markup
	run.Record(challenge)
	for _, meaning := range []autothrottle.Meaning{autothrottle.ByDefault, autothrottle.Refusal} {
		forbidden := response("example.com", 12*time.Second, ms, 403)
		forbidden.Meaning = meaning
		run.Record(forbidden)
	}
	want := []string{"adaptive", "17", "2", "1", "3", "3", "7", "1", "12.1s", "100.0 ms", "2", "80.0 ms"}
	if got := r.view().Tables[0].Rows[0].Cells; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChoiceOfAxis(t *testing.T) {
	for name, c := range map[string]struct {
		first, second time.Time
		rough, timed  bool
		end           number
	}{
		"no times":         {end: 2},
		"a short log":      {first: epoch, second: epoch.Add(9 * time.Second), rough: true, end: 2},
		"a long log":       {first: epoch, second: epoch.Add(time.Hour), rough: true, timed: true, end: 3600},
		"a trace":          {first: epoch, second: epoch.Add(1500 * ms), timed: true, end: 1.5},
		"a clock set back": {first: epoch, second: epoch.Add(-time.Hour), timed: true, end: 0},
	} {
		r := New("")
		run := r.AddReplay(replay.Run{})
		run.Step(replay.Step{Event: trace.Event{Time: c.first}, RoughTime: c.rough})
		run.Step(replay.Step{Event: trace.Event{Time: c.second}, RoughTime: c.rough})
		view := r.view().Series[0]
		if end := slices.Max(view.Points.X); view.Timed != c.timed || end != c.end {
			t.Errorf("%s: timed %v, ending at %v", name, view.Timed, end)
		}
	}
}

func TestEmptyReportSaysSo(t *testing.T) {
	r := New("nothing")
	r.AddRun("", adaptive)
	if page := written(t, r); !strings.Contains(page, "No responses were recorded") || strings.Contains(page, "<script") {
		t.Error(page)
	}
}

func BenchmarkRecord(b *testing.B) {
	run := New("").AddRun("", trace.Run{Policy: "scrapy"})
	var at time.Duration
	for b.Loop() {
		at += ms
		run.Record(response("example.com", at, 50*ms, 200))
	}
}
