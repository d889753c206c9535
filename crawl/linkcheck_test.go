package crawl_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestLinkCheck(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/robots.txt", text(noPrivate))
		w.on("a.test/", html(`<a href=/two></a><a href=/gone></a><a href=/gone#again></a><img src=/lost.png><a href=/private></a>
			<a rel=nofollow href=//b.test/fine></a><a href=//busy.test></a><a href=//no.invalid></a><a href=/huge.iso></a>`))
		w.on("a.test/two", page("two", "/gone", "/moved", "/ping", "/pong", "//b.test/fine", "/away"))
		w.on("a.test/moved", redirect("/gone"))
		w.on("a.test/away", redirect("//b.test/missing"))
		w.on("a.test/ping", redirect("/pong"))
		w.on("a.test/pong", redirect("/ping"))
		w.on("a.test/huge.iso", reply(200, strings.Repeat("x", 2<<20), "Content-Type", "application/octet-stream"))
		w.on("b.test/fine", page("outside", "/further"))
		w.on("busy.test/", status(429))

		var report strings.Builder
		w.crawl(crawl.Config{MaxBodySize: 1 << 20, OnBadLink: func(l crawl.BadLink) error {
			fmt.Fprintln(&report, l.URL, l.Result, l.Status, l.Referrers)
			return nil
		}}, "a.test/")
		equal(t, "report", strings.ReplaceAll(report.String(), "http://", ""), `a.test/away broken 404 [a.test/two]
a.test/gone broken 404 [a.test/ a.test/two]
a.test/lost.png broken 404 [a.test/]
a.test/moved broken 404 [a.test/two]
a.test/ping broken 302 [a.test/two]
a.test/pong broken 302 [a.test/two]
a.test/private forbidden 0 [a.test/]
busy.test/ throttled 429 [a.test/]
no.invalid/ broken 0 [a.test/]
`)
		w.wantAsked("b.test/fine", 1)
		w.wantAsked("b.test/further", 0)

		w.crawl(crawl.Config{SkipOutside: true, OnBadLink: func(crawl.BadLink) error { return nil }}, "a.test/")
		w.wantAsked("a.test/lost.png", 2)
		w.wantAsked("b.test/*", 2)
	})
}
