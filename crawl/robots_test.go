package crawl_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

const noPrivate = "User-agent: *\nDisallow: /private\n"

func TestRobotsIsObeyedHoweverItArrives(t *testing.T) {
	for name, answers := range map[string][]http.HandlerFunc{
		"plain":             {text(noPrivate)},
		"for us by name":    {text("User-agent: *\nAllow: /\n\nUser-agent: AutoThrottle\nDisallow: /private")},
		"as HTML":           {html(noPrivate)},
		"compressed":        {reply(200, gzipped(noPrivate), "Content-Encoding", "gzip")},
		"huge":              {text(noPrivate + strings.Repeat("# filler\n", 200_000))},
		"huge, compressed":  {reply(200, gzipped(noPrivate+strings.Repeat("# filler\n", 200_000)), "Content-Encoding", "gzip")},
		"redirected":        {redirect("/rules")},
		"on another host":   {redirect("http://b.test/rules")},
		"after a refusal":   {status(503), status(429), text(noPrivate)},
		"after errors":      {status(500), status(501), status(502), text(noPrivate)},
		"after a hang-up":   {hangUp, text(noPrivate)},
		"after a short one": {reply(200, "User-agent: *\n", "Content-Length", "99"), text(noPrivate)},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/robots.txt", answers...)
				w.on("a.test/rules", text(noPrivate))
				w.on("b.test/rules", text(noPrivate))
				w.on("a.test/", page("home", "/private/1", "/%70rivate/2", "/open"))
				w.on("a.test/open", page("open"))
				o := w.crawl(crawl.Config{MaxBodySize: 1 << 20}, "a.test/")
				o.want("a.test/open", crawl.Fetched, 200)
				if r := o.want("a.test/private/1", crawl.Forbidden, 0); !errors.Is(r.Err, crawl.ErrDisallowed) {
					t.Errorf("error %v, want ErrDisallowed", r.Err)
				}
				w.wantAsked("a.test/private*", 0)
			})
		})
	}
}

func TestUnavailableRobotsAllowsAll(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"401": status(401), "403": reply(403, noPrivate), "404": status(404), "empty": status(204), "loop": redirect("/robots.txt"),
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(_ *testing.T, w *web) {
				w.on("a.test/robots.txt", answer)
				w.on("a.test/private", page("open"))
				w.crawl(crawl.Config{}, "a.test/private").want("a.test/private", crawl.Fetched, 200)
			})
		})
	}
}

func TestDeadHostIsNotBlamedOnRobots(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		o := w.try(t.Context(), crawl.Config{Start: []string{"a.invalid/"}})
		if text := fmt.Sprint(o.err); !strings.Contains(text, "no such host") || strings.Contains(text, "robots.txt") {
			t.Errorf("the error is %q", text)
		}
	})
}

func TestUnreachableRobotsForbidsAll(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{"500": status(500), "503": status(503), "429": status(429), "hang-up": hangUp} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/robots.txt", answer)
				o := w.try(t.Context(), crawl.Config{Start: numbered("a.test/%d", 40)})
				mentions(t, o.err, "robots.txt could not be read")
				equal(t, "records", o.Records, 40)
				w.wantAsked("a.test/*", 0)
				between(t, "time", o.Elapsed, time.Second, 24*time.Second)
			})
		})
	}
}

func TestRobotsHoldsOnEveryHopAndPerOrigin(t *testing.T) {
	inWeb(t, func(_ *testing.T, w *web) {
		w.on("a.test/robots.txt", text(noPrivate))
		w.on("b.test/robots.txt", text("User-agent: *\nDisallow: /closed"))
		w.on("a.test/", page("home", "/here", "/there", "http://a.test:8080/private"))
		w.on("a.test/here", redirect("/private"))
		w.on("a.test/there", redirect("http://b.test/closed"))
		w.on("a.test:8080/private", page("another origin"))
		o := w.crawl(crawl.Config{}, "a.test/", "b.test/")
		o.want("a.test/here", crawl.Forbidden, 302)
		o.want("a.test/there", crawl.Forbidden, 302)
		o.want("a.test:8080/private", crawl.Fetched, 200)
		w.wantAsked("a.test/private", 0)
		w.wantAsked("b.test/closed", 0)
		w.wantAsked("a.test/robots.txt", 1)
	})
}

func TestCrawlDelayPacesEveryRequest(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/robots.txt", text("User-agent: *\nCrawl-delay: 1.5"))
		w.on("a.test/", redirect("/home"))
		w.on("a.test/home", status(500), status(429), page("home", "/1", "/2", "/3"))
		w.crawl(crawl.Config{Throttle: fixed(0, 8)}, "a.test/")
		equal(t, "requests", len(w.visits), 9)
		equal(t, "gap", shortestGap(w.visits), 1500*time.Millisecond)
	})
}

func TestCrawlDelayPastMaxWaitDefers(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/robots.txt", text("User-agent: *\nCrawl-delay: 86400"))
		o := w.try(t.Context(), crawl.Config{Start: []string{"a.test/"}})
		mentions(t, o.want("a.test/", crawl.Deferred, 0).Err, "Crawl-delay")
	})
}

func TestNoFollowAndNoIndex(t *testing.T) {
	serve := func(w *web) {
		w.on("a.test/robots.txt", text(noPrivate))
		w.on("a.test/", html(`<a href=/meta></a><a href=/header></a><a rel="ugc NoFollow" href=/private></a>`))
		w.on("a.test/meta", html(`<meta name=robots content=none><a href=/behind1>`))
		w.on("a.test/header", html(`<a href=/behind2>`, "X-Robots-Tag", "nofollow"))
	}
	inWeb(t, func(t *testing.T, w *web) {
		serve(w)
		o := w.crawl(crawl.Config{}, "a.test/")
		o.wantURLs("a.test/", "a.test/meta", "a.test/header")
		equal(t, "NoIndex", o.records["a.test/meta"].NoIndex, true)
		equal(t, "NoIndex", o.records["a.test/header"].NoIndex, false)
	})
	inWeb(t, func(_ *testing.T, w *web) {
		serve(w)
		w.crawl(crawl.Config{IgnoreRobots: true}, "a.test/")
		w.wantAsked("a.test/*", 6)
		w.wantAsked("a.test/robots.txt", 0)
	})
}
