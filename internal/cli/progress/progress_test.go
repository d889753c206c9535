package progress

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/termtext"
)

// steady is a crawl in which host n finishes n pages a second.
func steady(hosts int, reason string) Source {
	began := time.Now()
	return Source{
		Progress: func() crawl.Progress {
			p := crawl.Progress{Summary: crawl.Summary{Elapsed: time.Since(began), Queued: 1234567, Bytes: 2e6}, InFlight: hosts}
			for n := 1; n <= hosts; n++ {
				done := int(float64(n) * p.Elapsed.Seconds())
				p.Hosts = append(p.Hosts, crawl.HostProgress{Key: fmt.Sprintf("h%d.test", n), Records: done, Queued: 1234567, InFlight: 1})
				p.Records += done
			}
			return p
		},
		Status: func(string) (autothrottle.SlotStatus, bool) {
			return autothrottle.SlotStatus{Pace: autothrottle.Pace{Delay: 1500 * time.Millisecond, Reason: reason}, Latency: 42 * time.Millisecond}, true
		},
	}
}

func TestTableShowsTheBusiestHostsThatFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := meter{source: steady(20, "holding\x1b[2J at 9.2/s: refused above 10/s")}
		time.Sleep(time.Second)
		m.read()
		time.Sleep(time.Second)
		v := m.read()
		want := `2s  420 done, 0 broken, 1,234,567 queued, 20 in flight, 210/s, 2.0 MB
HOST        RATE  DELAY IN FLIGHT LATENCY  QUEUE  REASON
h20.test  20.0/s   1.5s         1    42ms  1.23M  holding\x1b[2J at 9.2/s: ref…
h19.test  19.0/s   1.5s         1    42ms  1.23M  holding\x1b[2J at 9.2/s: ref…
and 18 more hosts`
		if got := strings.Join(v.table(80, 6), "\n"); got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
		for columns := 1; columns < 100; columns++ {
			lines := v.table(columns, columns)
			if columns > 1 && len(lines) >= columns {
				t.Errorf("%d lines scroll a screen of %d", len(lines), columns)
			}
			for _, line := range lines {
				if termtext.Width(line) >= columns {
					t.Errorf("%q wraps at %d columns", line, columns)
				}
			}
		}
	})
}

func TestANarrowTableKeepsTheReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := meter{source: steady(1, "holding at 9.2/s: refused above 10/s")}
		time.Sleep(time.Second)
		want := `HOST       RATE  DELAY IN FLIGHT LATENCY
h1.test   1.0/s   1.5s         1    42ms
  holding at 9.2/s: refused above 10/s`
		if got := strings.Join(m.read().table(44, 24)[1:], "\n"); got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	})
}

func TestPlainLinesComeNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		stop := New(&log).Watch(steady(1, "starting\a"))
		time.Sleep(25 * time.Second)
		stop()
		want := `2000-01-01T00:00:10Z  10s  10 done, 0 broken, 1,234,567 queued, 1 in flight, 1.0/s, 2.0 MB; about 343h for the queue; h1.test: starting\a
2000-01-01T00:00:20Z  20s  20 done, 0 broken, 1,234,567 queued, 1 in flight, 1.0/s, 2.0 MB; about 343h for the queue; h1.test: starting\a
`
		if log.String() != want {
			t.Errorf("got:\n%swant:\n%s", &log, want)
		}
	})
}

func TestLinesGoAboveTheTable(t *testing.T) {
	var screen bytes.Buffer
	d := New(&screen)
	d.draw([]string{"one", "two"})
	d.Println("warning")
	d.draw(nil)
	d.Println("summary")
	const table = "\none\ntwo\r\x1b[2A"
	if want := eraseBelow + table + eraseBelow + "warning\n" + table + eraseBelow + "summary\n"; screen.String() != want {
		t.Errorf("got %q, want %q", &screen, want)
	}
}

func TestSummarySaysWhatWasCutOff(t *testing.T) {
	got := strings.Join(Summary("Finished", crawl.Summary{
		Elapsed: 2 * time.Second, Records: 1001, Requests: 1010, Refusals: 7, Retries: 1, Bytes: 5e6, Deferred: 2,
		Results: map[crawl.Result]int{crawl.Broken: 1, crawl.Fetched: 1000},
		Cut:     map[crawl.Limit]int{crawl.LimitRepeats: 1},
	}), "\n")
	want := `Finished after 2.0s: 1,001 URLs (500/s)
  results   1,000 fetched, 1 broken
  requests  1,010 sent, 7 refused, 1 retried, 5.0 MB received
  deferred  2 URLs kept for a later run
  cut off   1 link: repeating path (--ignore-traps follows it)`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTotalsCountPagesInTheBrowser(t *testing.T) {
	var v view
	v.Rendering = 2
	if got := v.totals(); !strings.Contains(got, "0 in flight, 2 in the browser") {
		t.Error(got)
	}
}
