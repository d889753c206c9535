package crawl_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestFailuresAreRetriedTwiceWithBackoff(t *testing.T) {
	for name, failure := range map[string]http.HandlerFunc{
		"500": status(500), "502": status(502), "504": status(504), "520": status(520), "521": status(521), "522": status(522), "523": status(523), "524": status(524),
		"408":         status(408, "Connection", "close"),
		"hang-up":     hangUp,
		"time-out":    slow(time.Hour, page("late")),
		"short body":  html("<title>half", "Content-Length", "100"),
		"broken gzip": html(gzipped(strings.Repeat("<p>text", 1000))[:30], "Content-Encoding", "gzip"),
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/robots.txt", status(404, "Connection", "close"))
				w.on("b.test/robots.txt", status(404, "Connection", "close"))
				w.on("a.test/", failure, failure, page("whole"))
				w.on("b.test/", failure)
				o := w.crawl(crawl.Config{Timeout: 5 * time.Second}, "a.test/", "b.test/")
				equal(t, "title", o.want("a.test/", crawl.Fetched, 200).Title, "whole")
				equal(t, "result", o.records["b.test/"].Result, crawl.Broken)
				equal(t, "title of a failure", o.records["b.test/"].Title, "")
				w.wantAsked("b.test/", 3)
				between(t, "gap", shortestGap(w.asked("b.test/")), 500*time.Millisecond, 10*time.Second)
			})
		})
	}
}

func TestFinalStatusesAreNotRetried(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/404", "/403", "/501"))
		w.on("a.test/403", reply(403, `<a href="/behind">`, "Content-Type", "text/html"))
		w.on("a.test/501", status(501))
		o := w.crawl(crawl.Config{}, "a.test/")
		equal(t, "error", o.want("a.test/404", crawl.Broken, 404).Err, nil)
		w.wantAsked("a.test/404", 1)
		w.wantAsked("a.test/501", 1)
		w.wantAsked("a.test/403", 2) // to see whether it is a limit
		w.wantAsked("a.test/behind", 0)
	})
}

func TestNoStartURL(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.addresses["down.test"], w.down["203.0.113.9"] = "203.0.113.9", true
		w.on("shut.test/robots.txt", text("User-agent: *\nDisallow: /"))
		for start, cause := range map[string]string{
			"no.invalid/": "no such host", "down.test/": "connection refused", "a.test/": "404", "shut.test/": "robots.txt",
		} {
			o := w.try(t.Context(), crawl.Config{Start: []string{start}})
			if !errors.Is(o.err, crawl.ErrNoStart) {
				t.Errorf("%s: error %v, want ErrNoStart", start, o.err)
			}
			mentions(t, o.err, cause)
			o.wantURLs(start)
			between(t, "time", o.Elapsed, 0, 10*time.Second)
		}
	})
}

func TestServerThatDiesIsGivenUp(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 1000)...))
		w.on("a.test", hangUp)
		o := w.crawl(crawl.Config{}, "a.test/")
		equal(t, "broken", o.Results[crawl.Broken], 1000)
		mentions(t, o.records["a.test/999"].Err, "given up")
		between(t, "time", o.Elapsed, time.Minute, 3*time.Minute)
		between(t, "incomplete", time.Duration(o.Incomplete[crawl.ShortfallDown]), 950, 1000)
		if o.Requests > 50 {
			t.Errorf("%d requests, want a few", o.Requests)
		}
	})
}

func TestAnOutageIsGivenUpAfterMaxWait(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 1000)...), hangUp)
		w.on("a.test", hangUp)
		o := w.crawl(crawl.Config{}, "a.test/")
		equal(t, "broken", o.Results[crawl.Broken], 1000)
		mentions(t, o.records["a.test/999"].Err, "given up")
		between(t, "time", o.Elapsed, 10*time.Minute, 11*time.Minute)
		between(t, "incomplete", time.Duration(o.Incomplete[crawl.ShortfallDown]), 990, 1000)
		if o.Requests > 60 {
			t.Errorf("%d requests, want a few", o.Requests)
		}
	})
}

func TestFewBrokenPagesAreNoDeadServer(t *testing.T) {
	for name, failure := range map[string]http.HandlerFunc{"502": status(502), "hang-up": hangUp} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/", page("home", numbered("/%d", 5)...))
				w.on("a.test", slow(2*time.Millisecond, failure))
				o := w.crawl(crawl.Config{}, "a.test/")
				equal(t, "retries", o.Retries, 10)
				between(t, "time", o.Elapsed, time.Second, 10*time.Second)
			})
		})
	}
}
