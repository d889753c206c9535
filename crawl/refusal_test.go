package crawl_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
)

func TestRefusalsUseNoRetries(t *testing.T) {
	for name, c := range map[string]struct {
		refusal http.HandlerFunc
		gap     time.Duration
	}{
		"bare 429":             {status(429), 250 * time.Millisecond},
		"bare 503":             {status(503), 250 * time.Millisecond},
		"Retry-After":          {status(503, "Retry-After", "2"), 2 * time.Second},
		"negative Retry-After": {status(429, "Retry-After", "-5"), 250 * time.Millisecond},
		"403 with Retry-After": {status(403, "Retry-After", "1"), time.Second},
		"skewed date": {
			status(429, "Date", "Mon, 01 Jan 1990 00:00:00 GMT", "Retry-After", "Mon, 01 Jan 1990 00:00:30 GMT"), 30 * time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/", c.refusal, c.refusal, c.refusal, c.refusal, page("home"))
				o := w.crawl(crawl.Config{Retries: -1}, "a.test/")
				o.want("a.test/", crawl.Fetched, 200)
				equal(t, "refusals", o.Refusals, 4)
				equal(t, "retries", o.Retries, 0)
				between(t, "gap", shortestGap(w.asked("a.test/")), c.gap, 2*c.gap+time.Second)
			})
		})
	}
}

func TestTheBodyOfAnAPIsRefusalIsRead(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", reply(429, `{"error":{"details":[{"retryDelay":"20s"}]}}`, "Content-Type", "application/json"), page("home"))
		w.on("b.test/", reply(429, `{"error":{"code":"insufficient_quota"}}`, "Content-Type", "application/json"))
		w.crawl(crawl.Config{}, "a.test/", "b.test/").want("a.test/", crawl.Fetched, 200)
		between(t, "gap", shortestGap(w.asked("a.test/")), 20*time.Second, 25*time.Second)
		w.wantAsked("b.test/", 1)
	})
}

func TestPagesThatAreAlwaysRefusedEndSoon(t *testing.T) {
	for name, refusal := range map[string]http.HandlerFunc{
		"429": status(429), "503": status(503), "Retry-After": status(429, "Retry-After", "1"),
	} {
		for _, c := range []struct{ bad, good int }{{1, 0}, {1, 3}, {1, 100}, {2, 0}, {3, 5}} {
			t.Run(fmt.Sprintf("%s, %d of %d", name, c.bad, c.bad+c.good), func(t *testing.T) {
				inWeb(t, func(t *testing.T, w *web) {
					bad := numbered("/bad%d", c.bad)
					w.on("a.test", slow(2*time.Millisecond, page("good")))
					w.on("a.test/", slow(2*time.Millisecond, page("home", slices.Concat(bad, numbered("/good%d", c.good))...)))
					for _, path := range bad {
						w.on("a.test"+path, slow(2*time.Millisecond, refusal))
					}
					var cfg crawl.Config
					if c.bad > 2 { // to the default policy, that many different pages look like a rate limit
						cfg.Throttle = fixed(0, 1)
					}
					o := w.crawl(cfg, "a.test/")
					equal(t, "fetched", o.Results[crawl.Fetched], 1+c.good)
					equal(t, "throttled", o.Results[crawl.Throttled], c.bad)
					mentions(t, o.records["a.test/bad0"].Err, "refused")
					between(t, "time", o.Elapsed, 5*time.Second, 24*time.Second+time.Duration(c.good)*200*time.Millisecond)
				})
			})
		}
	}
}

func TestOutageLosesNoPage(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 100)...))
		w.on("a.test", slow(50*time.Millisecond, func(rw http.ResponseWriter, r *http.Request) {
			if since := time.Since(w.began); since > time.Second && since < 40*time.Second {
				rw.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			page("fine")(rw, r)
		}))
		o := w.crawl(crawl.Config{Throttle: fixed(0, 2)}, "a.test/")
		equal(t, "fetched", o.Results[crawl.Fetched], 101)
		if o.Refusals == 0 || o.Refusals > 20 {
			t.Errorf("%d refusals, want a few", o.Refusals)
		}
	})
}

func TestServerThatRefusesEverythingIsGivenUp(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 500)...))
		w.on("a.test", status(429))
		o := w.crawl(crawl.Config{}, "a.test/")
		equal(t, "throttled", o.Results[crawl.Throttled], 500)
		between(t, "time", o.Elapsed, time.Minute, 3*time.Minute)
		if o.Requests > 25 {
			t.Errorf("%d requests, want a few", o.Requests)
		}
	})
}

func TestWaitPastMaxWaitDefersOnlyThatHost(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 50)...))
		w.on("a.test", status(429, "Retry-After", "86400"))
		w.tree("b.test", 20, time.Millisecond)
		o := w.crawl(crawl.Config{Throttle: fixed(0, 1)}, "a.test/", "b.test/0")
		if r := o.want("a.test/0", crawl.Deferred, 429); !errors.As(r.Err, new(*autothrottle.PausedError)) {
			t.Errorf("error %v is no PausedError", r.Err)
		}
		equal(t, "deferred", o.Results[crawl.Deferred], 50)
		equal(t, "fetched", o.Results[crawl.Fetched], 21)
		w.wantAsked("a.test/*", 2)
		between(t, "time", o.Elapsed, 0, time.Second)
	})
}

func TestPausedHostHoldsNoWorker(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", status(429, "Retry-After", "300"), page("home"))
		w.tree("b.test", 30, 10*time.Millisecond)
		o := w.crawl(crawl.Config{Concurrency: 1, Throttle: fixed(0, 8)}, "a.test/", "b.test/0")
		equal(t, "fetched", o.Results[crawl.Fetched], 31)
		between(t, "last page of the other host", w.asked("b.test/*")[29].at, 0, time.Second)
	})
}

func TestScatteredRefusedPagesAreNoRateLimit(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		var links []string
		for i, good := range numbered("/good%d", 300) {
			if i%30 == 0 {
				links = append(links, fmt.Sprint("/bad", i))
				w.on(fmt.Sprint("a.test/bad", i), slow(2*time.Millisecond, status(429)))
			}
			links = append(links, good)
		}
		w.on("a.test", slow(2*time.Millisecond, page("good")))
		w.on("a.test/", page("home", links...))
		o := w.crawl(crawl.Config{}, "a.test/")
		equal(t, "fetched", o.Results[crawl.Fetched], 301)
		equal(t, "throttled", o.Results[crawl.Throttled], 10)
		between(t, "last good page", w.asked("a.test/good*")[299].at, 0, 15*time.Second)
		between(t, "time", o.Elapsed, 0, 45*time.Second)
	})
}
