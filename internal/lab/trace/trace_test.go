package trace

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/autothrottle/autothrottle"
)

const ms = time.Millisecond

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

var fixtureRun = Run{
	Policy:   "scrapy",
	Settings: autothrottle.Settings{TargetConcurrency: 2, StartDelay: time.Second, Jitter: 0.5},
	Hosts: map[string]func(*autothrottle.Settings){
		"Slow.Example": func(s *autothrottle.Settings) { s.MinDelay, s.MaxConcurrency, s.MaxRate = 2*time.Second, 1, 5 },
	},
}

var fixtureDecisions = []autothrottle.Decision{{
	Key: "example.com",
	Observation: autothrottle.Observation{InFlight: 1, Waited: 50 * ms, Outcome: autothrottle.Outcome{
		Time: epoch.Add(200 * ms), Latency: 200 * ms, Status: 200, Path: "/a?b=<c>", Size: 512,
	}},
	Old:    autothrottle.Pace{Delay: time.Second, Concurrency: 8},
	New:    autothrottle.Pace{Delay: 550 * ms, Concurrency: 8},
	Reason: "halfway to the target",
}, {
	Key: "example.com",
	Observation: autothrottle.Observation{InFlight: 2, Outcome: autothrottle.Outcome{
		Time: epoch.Add(time.Second), Latency: ms, Status: 429, Exempt: true,
	}},
	Old:         autothrottle.Pace{Delay: 550 * ms, Concurrency: 8},
	New:         autothrottle.Pace{Delay: 550 * ms, Concurrency: 8, Limit: 10},
	PausedUntil: epoch.Add(31 * time.Second),
	Reason:      "paused: Retry-After",
}, {
	Key: "slow.example",
	Observation: autothrottle.Observation{InFlight: 1, Outcome: autothrottle.Outcome{
		Time: epoch.Add(30 * time.Second), Latency: 30 * time.Second, Err: errors.New("timed out"),
	}},
	Old:    autothrottle.Pace{Delay: 2 * time.Second, Concurrency: 1},
	New:    autothrottle.Pace{Delay: 15 * time.Second, Concurrency: 1},
	Reason: "raised to the target",
}}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is a trace as the first release wrote it. It must never be regenerated.
func fixture() string {
	return strings.ReplaceAll(string(must(os.ReadFile("testdata/version1.trace"))), "\r\n", "\n")
}

func readAll(text string) (entries []Entry, err error) {
	for reader := NewReader(strings.NewReader(text)); ; {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
}

// shape spells entries as S for a start, e for an event, ~ for a torn line and ? for the unknown.
func shape(entries []Entry) (s string) {
	for _, e := range entries {
		switch {
		case e.Start != nil:
			s += "S"
		case e.Event != nil:
			s += "e"
		case e.Torn:
			s += "~"
		case e.Unknown:
			s += "?"
		}
	}
	return s
}

func record(t *testing.T, w *Writer) {
	t.Helper()
	for _, d := range fixtureDecisions {
		w.Record(d)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestVersion1IsWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	record(t, must(Create(path, fixtureRun)))
	record(t, must(Create(path, fixtureRun)))
	if diff := cmp.Diff(strings.Replace(fixture(), "?b=<c>", "?b=…", 1), string(must(os.ReadFile(path)))); diff != "" {
		t.Error(diff)
	}
}

func TestVersion1IsRead(t *testing.T) {
	start := fixtureRun.Start()
	want := []Entry{{Line: 1, Start: &start}}
	for i, d := range fixtureDecisions {
		want = append(want, Entry{Line: i + 2, Event: new(EventOf(d))})
	}
	want[1].Event.Observation.Path = "/a?b=<c>" // as a release wrote it, with its query's values
	if diff := cmp.Diff(want, must(readAll(fixture()))); diff != "" {
		t.Error(diff)
	}
}

func TestTraceCutAnywhere(t *testing.T) {
	whole := fixture()
	for cut := range len(whole) {
		head := whole[:cut]
		complete := strings.Count(whole[:cut+1], "\n")
		want := "Seee"[:complete]
		if cut > 0 && whole[cut] != '\n' && whole[cut-1] != '\n' {
			want += "~"
		}
		for text, want := range map[string]string{head: want, head + "\x00\x00": want, head + whole: want + "Seee"} {
			if entries, err := readAll(text); err != nil || shape(entries) != want {
				t.Fatalf("cut at %d: got %q, %v; want %q", cut, shape(entries), err, want)
			}
		}
	}
}

func TestAFailedReadIsNotATornLine(t *testing.T) {
	r := NewReader(io.MultiReader(strings.NewReader(`{"trace_version":1,"ev`), iotest.ErrReader(io.ErrClosedPipe)))
	if entry, err := r.Next(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %+v, %v", entry, err)
	}
}

func TestAppendAfterTornLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	record(t, must(Append(path, fixtureRun)))
	record(t, must(Append(path, fixtureRun)))
	if err := os.Truncate(path, int64(2*len(fixture())-20)); err != nil {
		t.Fatal(err)
	}
	record(t, must(Append(path, fixtureRun)))
	entries := must(readAll(string(must(os.ReadFile(path)))))
	if got := shape(entries); got != "SeeeSee~Seee" || entries[len(entries)-1].Line != 12 {
		t.Errorf("got %q, ending on line %d", got, entries[len(entries)-1].Line)
	}
}

func TestAdditionsOfLaterReleasesAreNoError(t *testing.T) {
	text := `{"trace_version":1,"event":"novel"}` + "\r\n\n" + strings.ReplaceAll(fixture(), `"reason"`, `"novel":[1],"reason"`)
	if got := shape(must(readAll(text))); got != "?Seee" {
		t.Errorf("got %q", got)
	}
}

func TestBadTraces(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"trace_version":1`, `"trace_version":2`, "line 1: the trace has format version 2"},
		{`"trace_version":1,"event":"decision"`, `"event":"decision"`, `line 2: not a line of a trace: it has no "trace_version"`},
		{`"latency":0.2,`, `"latency":0.2,,`, "line 2: not a line of a trace"},
		{`"latency":0.2,`, ``, "line 2: observation.latency must be"},
		{`"status":200`, `"status":"200"`, "line 2: observation.status cannot be a JSON string"},
		{`01T00:00:00.2Z`, `01 00:00:00.2`, `line 2: "2026-01-01 00:00:00.2" is not an RFC 3339 time`},
		{`"delay":15`, `"delay":-15`, "line 4: pace.delay must be"},
		{`"target_concurrency":2`, `"target_concurrency":0`, "line 1: target_concurrency must be above 0"},
		{`"min_delay":2`, `"min_delay":200`, `line 1: host "slow.example": max_delay must be`},
	} {
		if _, err := readAll(strings.Replace(fixture(), c.from, c.to, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.to, err, c.want)
		}
	}
}

type sink struct {
	mu   sync.Mutex
	text bytes.Buffer
	err  error
}

func (s *sink) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return 0, s.err
	}
	return s.text.Write(p)
}

func (s *sink) Close() error { return nil }

func (s *sink) shape() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return shape(must(readAll(s.text.String())))
}

func TestWriterFlushesByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out sink
		w := NewWriter(&out, fixtureRun)
		defer w.Close()
		for _, want := range []string{"Se", "See"} {
			w.Record(fixtureDecisions[0])
			time.Sleep(flushAfter)
			synctest.Wait()
			if got := out.shape(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestConcurrentRecords(t *testing.T) {
	var out sink
	w := NewWriter(&out, fixtureRun)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 100 {
				w.Record(fixtureDecisions[0])
			}
		})
	}
	group.Wait()
	if err := w.Close(); err != nil || out.shape() != "S"+strings.Repeat("e", 800) {
		t.Errorf("got %d entries, %v", len(out.shape()), err)
	}
}

func TestCloseReportsAFailedWrite(t *testing.T) {
	full := errors.New("disk full")
	if err := NewWriter(&sink{err: full}, fixtureRun).Close(); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}
