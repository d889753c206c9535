package crawl_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestRedirects(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/dir", "/known", "/away", "/mail", "/nowhere", "/latin", "/loop"))
		w.on("a.test/dir", status(301, "Location", "dir/#top"))
		w.on("a.test/dir/", page("dir", "child", "/dir/"))
		w.on("a.test/known", status(308, "Location", "/"))
		w.on("a.test/away", redirect("//b.test/"))
		w.on("a.test/mail", redirect("mailto:someone@a.test"))
		w.on("a.test/nowhere", status(302))
		w.on("a.test/latin", redirect("/caf\xe9 x"))
		w.on("a.test/caf%E9%20x", page("latin"))
		w.on("a.test/loop", redirect("/pool"))
		w.on("a.test/pool", redirect("/loop"))
		o := w.crawl(crawl.Config{}, "a.test/")

		equal(t, "final URL", o.want("a.test/dir", crawl.Fetched, 200).FinalURL, "http://a.test/dir/")
		w.wantAsked("a.test/dir/", 1)
		w.wantAsked("a.test/dir/child", 1)
		o.want("a.test/known", crawl.Redirected, 308)
		w.wantAsked("a.test/", 1)
		equal(t, "final URL", o.want("a.test/away", crawl.Redirected, 302).FinalURL, "http://b.test/")
		w.wantAsked("b.test/*", 0)
		o.want("a.test/mail", crawl.Redirected, 302)
		mentions(t, o.want("a.test/nowhere", crawl.Broken, 302).Err, "Location")
		o.want("a.test/latin", crawl.Fetched, 200)
		mentions(t, o.want("a.test/loop", crawl.Broken, 302).Err, "redirects")
	})
}

func TestTwentyRedirectsAcrossHosts(t *testing.T) {
	for hops, result := range map[int]crawl.Result{crawl.MaxRedirects: crawl.Fetched, crawl.MaxRedirects + 1: crawl.Broken} {
		inWeb(t, func(t *testing.T, w *web) {
			for i := range hops {
				w.on(fmt.Sprintf("h%d.test/%d", i%3, i), redirect(fmt.Sprintf("http://h%d.test/%d", (i+1)%3, i+1)))
			}
			w.on(fmt.Sprintf("h%d.test/%d", hops%3, hops), page("end"))
			o := w.try(t.Context(), crawl.Config{Start: []string{"h0.test/0"}})
			o.wantURLs("h0.test/0")
			equal(t, "result", o.records["h0.test/0"].Result, result)
		})
	}
}

func TestWhereAStartURLLeadsIsInScope(t *testing.T) {
	inWeb(t, func(_ *testing.T, w *web) {
		w.on("a.test/", redirect("http://via.test/"))
		w.on("via.test/", redirect("http://b.test/"))
		w.on("b.test/", page("home", "/next", "http://via.test/other"))
		w.crawl(crawl.Config{}, "a.test/")
		w.wantAsked("b.test/next", 1)
		w.wantAsked("via.test/other", 0)
	})
}

// Pages that are asked for together all meet the gate before its cookie is set.
func TestCookieGate(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/in%d", 4)...))
		w.on("a.test", slow(time.Millisecond, func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Cookie") == `ok={"a": 1}` {
				page("inside")(rw, r)
			} else {
				status(302, "Location", r.URL.Path, "Set-Cookie", `ok={"a": 1}`)(rw, r)
			}
		}))
		o := w.crawl(crawl.Config{Throttle: fixed(0, 8)}, "a.test/")
		equal(t, "fetched", o.Results[crawl.Fetched], 5)
	})
}

func TestLoopBetweenLinkedURLs(t *testing.T) {
	t.Run("is an error", func(t *testing.T) {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/", page("home", "/a", "/b"))
			w.on("a.test/a", redirect("/between"))
			w.on("a.test/between", redirect("/b"))
			w.on("a.test/b", slow(time.Second, redirect("/a")))
			o := w.crawl(crawl.Config{}, "a.test/")
			equal(t, "redirected", o.Results[crawl.Redirected], 1)
			mentions(t, o.want(o.order[2], crawl.Broken, 302).Err, "redirects")
		})
	})
	t.Run("may set a cookie", func(t *testing.T) {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/", page("home", "/a", "/consent"))
			w.on("a.test/a", redirect("/consent"), page("inside"))
			w.on("a.test/consent", slow(time.Second, status(302, "Location", "/a", "Set-Cookie", "ok=1")))
			o := w.crawl(crawl.Config{}, "a.test/")
			equal(t, "title", o.want("a.test/consent", crawl.Fetched, 200).Title, "inside")
		})
	})
}
