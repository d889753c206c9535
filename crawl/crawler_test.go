package crawl_test

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
)

func TestEachPageOnceBreadthFirst(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.tree("a.test", 300, 20*time.Millisecond)
		o := w.crawl(crawl.Config{Throttle: fixed(0, 1)}, "a.test/0")
		if !slices.Equal(o.order, numbered("a.test/%d", 300)) {
			t.Errorf("order %v", o.order)
		}
		w.wantAsked("a.test/*", 300)
		equal(t, "connections", len(w.dialled), 1)
		equal(t, "requests", o.Requests, 301)
		equal(t, "User-Agent", w.visits[0].header.Get("User-Agent"), crawl.DefaultUserAgent)

		r := o.want("a.test/299", crawl.Fetched, 200)
		equal(t, "title", r.Title, "/299")
		equal(t, "depth", r.Depth, 3)
		equal(t, "latency", r.Latency, 20*time.Millisecond)
		equal(t, "type", r.ContentType, "text/html")
		equal(t, "bytes", r.Bytes, int64(len(`<title>/299</title><a href="/0">link</a>`)))
	})
}

func TestCapsOnRequestsInFlight(t *testing.T) {
	for _, c := range []struct{ all, host, want int }{{256, 3, 12}, {5, 3, 5}} {
		inWeb(t, func(t *testing.T, w *web) {
			var now, peak int
			w.on("h0.test/", page("home", slices.Concat(numbered("//h0.test/%d", 20), numbered("//h1.test/%d", 20),
				numbered("//h2.test/%d", 20), numbered("//h3.test/%d", 20))...))
			for _, host := range numbered("h%d.test", 4) {
				w.on(host, func(http.ResponseWriter, *http.Request) {
					w.change(func() { now++; peak = max(peak, now) })
					time.Sleep(time.Second)
					w.change(func() { now-- })
				})
			}
			w.crawl(crawl.Config{Concurrency: c.all, Throttle: fixed(0, c.host)}, numbered("h%d.test/", 4)...)
			equal(t, "peak", peak, c.want)
		})
	}
}

func TestSlowHostHoldsUpNoOther(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.tree("slow.test", 30, time.Minute)
		w.tree("fast.test", 200, time.Millisecond)
		w.crawl(crawl.Config{}, "slow.test/0", "fast.test/0")
		between(t, "last page of the fast host", w.asked("fast.test/*")[199].at, 0, 30*time.Second)
	})
}

func TestGrouping(t *testing.T) {
	hosts := []string{"a.one.co.uk/", "b.one.co.uk/", "two.co.uk/", "three.test/"}
	for grouping, slots := range map[crawl.Grouping]int{crawl.ByHost: 4, crawl.ByDomain: 3, crawl.ByIP: 2} {
		inWeb(t, func(t *testing.T, w *web) {
			w.addresses = map[string]string{"a.one.co.uk": "203.0.113.1", "b.one.co.uk": "203.0.113.1", "two.co.uk": "203.0.113.1"}
			w.on("three.test/", page("home"))
			throttle := fixed(time.Second, 8)
			o := w.crawl(crawl.Config{GroupBy: grouping, Throttle: throttle}, hosts...)
			equal(t, "slots", len(throttle.Snapshot()), slots)
			equal(t, "time", o.Elapsed, time.Duration(2*(5-slots)-1)*time.Second)
		})
	}
}

func TestBandwidth(t *testing.T) {
	for name, c := range map[string]struct {
		cfg  crawl.Config
		want time.Duration
	}{
		"overall":  {crawl.Config{MaxBandwidth: 10_000}, 200 * time.Second},
		"per host": {crawl.Config{MaxHostBandwidth: 10_000}, 100 * time.Second},
		"one host": {crawl.Config{Hosts: map[string]crawl.HostConfig{"A.test": {MaxBandwidth: 20_000}}}, 50 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test", text(strings.Repeat("x", 100_000)))
				w.on("b.test", text(strings.Repeat("x", 100_000)))
				c.cfg.Timeout = 5 * time.Second // our own pauses must not count
				o := w.crawl(c.cfg, slices.Concat(numbered("a.test/%d", 10), numbered("b.test/%d", 10))...)
				equal(t, "fetched", o.Results[crawl.Fetched], 20)
				between(t, "time", o.Elapsed, c.want*9/10, c.want*11/10)
			})
		})
	}
}

func TestWhatTheThrottleIsTold(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", slow(time.Second, page("home", "/static.css", "/late")))
		w.on("a.test/late", slow(time.Hour, page("late")))
		told := map[string]autothrottle.Decision{}
		throttle, _ := autothrottle.New(autothrottle.Config{OnDecision: func(d autothrottle.Decision) { told[d.Path] = d }})
		w.crawl(crawl.Config{Throttle: throttle, Retries: -1, NoAdjust: regexp.MustCompile(`\.css$`)}, "a.test/")
		equal(t, "latency", told["/"].Latency, time.Second)
		equal(t, "local delay", told["/"].LocalDelay, 0)
		equal(t, "a page is exempt", told["/"].Exempt, false)
		equal(t, "NoAdjust is exempt", told["/static.css"].Exempt, true)
		equal(t, "robots.txt is exempt", told["/robots.txt"].Exempt, true)
		equal(t, "a time-out is reported", errors.Is(told["/late"].Err, context.DeadlineExceeded), true)
	})
}

// turnstile is a gate that takes a second to pass, and turns one host away.
type turnstile struct{ entered, reported, released atomic.Int32 }

func (g *turnstile) Enter(_ context.Context, _ *autothrottle.Throttle, key string) (autothrottle.Pass, error) {
	if key == "paused.test" {
		return nil, &autothrottle.PausedError{Key: key, Until: time.Now().Add(time.Hour)}
	}
	time.Sleep(time.Second)
	g.entered.Add(1)
	return g, nil
}
func (g *turnstile) InFlight() int                { return 1 }
func (g *turnstile) Report(autothrottle.Decision) { g.reported.Add(1) }
func (g *turnstile) Release()                     { g.released.Add(1) }

func TestEveryRequestPassesTheGate(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", status(500), redirect("/home"))
		w.on("a.test/home", page("home"))
		gate := new(turnstile)
		throttle, _ := autothrottle.New(autothrottle.Config{Gate: gate})
		o := w.crawl(crawl.Config{Throttle: throttle, Timeout: time.Second / 2}, "a.test/", "paused.test/")
		equal(t, "latency", o.want("a.test/", crawl.Fetched, 200).Latency, 0)
		o.want("paused.test/", crawl.Deferred, 0)
		equal(t, "requests", len(w.visits), 4)
		equal(t, "entered, reported and released", [3]int32{gate.entered.Load(), gate.reported.Load(), gate.released.Load()}, [3]int32{4, 4, 4})
	})
}

func TestCancellingEndsTheCrawlAtOnce(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 20)...))
		w.on("a.test", slow(time.Hour, page("late")))
		w.on("b.test/", status(429, "Retry-After", "500"))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		o := w.try(ctx, crawl.Config{Start: []string{"a.test/", "b.test/"}})
		equal(t, "error", o.err, context.DeadlineExceeded)
		equal(t, "time", o.Elapsed, 10*time.Second)
		equal(t, "queued", o.Queued, 21)
		o.wantURLs("a.test/")
	})
}

func TestACallbacksErrorStopsTheCrawl(t *testing.T) {
	full := errors.New("disk full")
	for name, cfg := range map[string]crawl.Config{
		"OnPage":     {OnPage: func(*crawl.Page) error { return full }},
		"OnRecord":   {OnRecord: func(crawl.Record) error { return full }},
		"OnExchange": {OnExchange: func(*crawl.Exchange) error { return full }},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.tree("a.test", 100, 0)
				cfg.Start = []string{"a.test/0"}
				equal(t, "error", w.try(t.Context(), cfg).err, full)
				w.wantAsked("a.test/1", 0)
			})
		})
	}
}

// It runs in real time, because virtual time stands still while anyone waits for a lock.
func TestBlockedOutputStopsTheRequests(t *testing.T) {
	w := newWeb(t)
	w.on("a.test", slow(time.Millisecond, page("page")))
	var during int
	o := w.crawl(crawl.Config{Throttle: fixed(0, 4), OnRecord: func(crawl.Record) error {
		if during == 0 {
			time.Sleep(300 * time.Millisecond)
			during = len(w.asked("a.test/*"))
		}
		return nil
	}}, numbered("a.test/%d", 200)...)
	equal(t, "records", o.Records, 200)
	if during > 100 {
		t.Errorf("%d requests while the output was blocked, want about 32", during)
	}
}

func TestProgress(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.tree("a.test", 11, time.Second)
		crawler, _ := crawl.New(crawl.Config{Start: []string{"http://a.test/0"}, Network: w.network(), Throttle: fixed(0, 3)})
		done := make(chan struct{})
		go func() { _, _ = crawler.Run(t.Context()); close(done) }()
		time.Sleep(1500 * time.Millisecond)
		synctest.Wait()
		want := []crawl.HostProgress{{Key: "a.test", Records: 1, Queued: 7, InFlight: 3}}
		if p := crawler.Progress(); !slices.Equal(p.Hosts, want) || p.Queued != 7 || p.InFlight != 3 {
			t.Errorf("progress %+v", p)
		}
		<-done
		equal(t, "records", crawler.Progress().Records, 11)
		_, err := crawler.Run(t.Context())
		mentions(t, err, "only once")
	})
}

func TestInvalidConfig(t *testing.T) {
	start := []string{"a.test"}
	for field, cfg := range map[string]crawl.Config{
		"Start":     {Start: []string{"ftp://name:secret@a.test"}},
		"MaxPages":  {Start: start, MaxPages: -1},
		"GroupBy":   {Start: start, GroupBy: 9},
		"Include":   {Start: start, Include: []*regexp.Regexp{nil}},
		"UserAgent": {Start: start, UserAgent: "a\r\nb: c"},
		"Header":    {Start: start, Header: http.Header{"Token": {"secret\n"}}},
		"Hosts":     {Start: start, Hosts: map[string]crawl.HostConfig{"a.test": {Header: http.Header{"a b": {"secret"}}}}},
		"Refresh":   {Start: start, Refresh: true},
		"OnBadLink": {Start: start, State: "state", OnBadLink: func(crawl.BadLink) error { return nil }},
	} {
		_, err := crawl.New(cfg)
		if bad, ok := errors.AsType[*crawl.ConfigError](err); !ok || bad.Field != field || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: error %v", field, err)
		}
	}
}
