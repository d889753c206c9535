package crawl_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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
			var pages []string
			for _, place := range l.Places {
				pages = append(pages, place.Page)
			}
			fmt.Fprintln(&report, l.URL, l.Result, l.Status, slices.Compact(pages))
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

// check returns a line for each bad link, with its places.
func (w *web) check(cfg crawl.Config, start ...string) (string, *outcome) {
	var report strings.Builder
	cfg.Start, cfg.OnBadLink = start, func(l crawl.BadLink) error {
		fmt.Fprintln(&report, l.URL, l.Result, l.Status, l.Places)
		return nil
	}
	o := w.try(w.t.Context(), cfg)
	if o.err != nil {
		w.t.Fatal(o.err)
	}
	return strings.ReplaceAll(report.String(), "http://", ""), o
}

func TestPlacesOfEveryKindOfLink(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(`<link rel=stylesheet href=s.css><a href=/first>chain</a><a href=/members></a><a href=/busy></a>
			<a href="http://u:secret@a.test:PORT/">port</a><a href=mailto:x></a><a href=/cdn-cgi/l/email-protection#5a></a><img data-src={width}>
			<a href=/two></a>`))
		w.on("a.test/s.css", css("p{}\np{b:url(lost.png)}"))
		w.on("a.test/first", redirect("/middle"))
		w.on("a.test/middle", redirect("/gone"))
		w.on("a.test/two", slow(time.Minute, html("<a href=/middle>one</a>\n<a href=/middle>two</a>")))
		w.on("a.test/members", status(401))
		w.on("a.test/busy", status(429))
		report, _ := w.check(crawl.Config{AcceptStatuses: []int{401, 429}}, "a.test/")
		equal(t, "report", report, `a.test/first broken 404 [{a.test/ 1 chain}]
a.test/lost.png broken 404 [{a.test/s.css 2 }]
a.test/middle broken 404 [{a.test/two 1 one} {a.test/two 2 two}]
u:xxxxx@a.test:PORT/ broken 0 [{a.test/ 2 port}]
`)
		w.wantAsked("a.test/busy", 1)
	})
}

func TestFragments(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/old#here", "/old#lost", "/own#any", "/alias#here", "/alias#lost", "/file#page=2", "/gone#a", "//b.test/#far", "//b.test/#lost"))
		w.on("a.test/old", redirect("/new"))
		w.on("a.test/own", redirect("/new#here"))
		w.on("a.test/alias", html(`<meta http-equiv=refresh content="0;url=/old">`))
		w.on("a.test/new", html(`<h1 id=here>`))
		w.on("a.test/file", text("plain"))
		w.on("b.test/", html(strings.Repeat(" ", 100<<10)+`<a name=far href=/further>`))
		report, _ := w.check(crawl.Config{Fragments: true}, "a.test/")
		equal(t, "report", strings.ReplaceAll(report, " [{a.test/ 1 link}]", ""), `a.test/alias#lost broken 200
a.test/gone broken 404
a.test/old#lost broken 200
b.test/#lost broken 200
`)
		w.wantAsked("a.test/new", 1)
		w.wantAsked("b.test/*", 1)
	})
}

func TestNoFollowChecksTheLinksOfListedPages(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/one.txt", text("http://a.test/a\n"))
		w.on("a.test/late.txt", slow(time.Minute, text("http://a.test/b\nhttp://a.test/moved\n")))
		w.on("a.test/a", page("a", "/b", "/c", "/unlisted", "/gone-a"))
		w.on("a.test/b", page("b", "/gone-b"))
		w.on("a.test/moved", redirect("/c"))
		w.on("a.test/c", page("c", "/gone-c"))
		w.on("a.test/unlisted", page("unlisted", "/unchecked"))
		report, _ := w.check(crawl.Config{NoFollow: true, Throttle: fixed(0, 4)}, "a.test/one.txt", "a.test/late.txt")
		equal(t, "report", report, `a.test/gone-a broken 404 [{a.test/a 1 link}]
a.test/gone-b broken 404 [{a.test/b 1 link}]
a.test/gone-c broken 404 [{a.test/c 1 link}]
`)
	})
}

func TestACheckCountsWhatTheDepthLimitLeavesOut(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/1"))
		w.on("a.test/1", page("1", "/2"))
		w.on("a.test/2", page("2", "/", "/3"))
		_, o := w.check(crawl.Config{MaxDepth: 1}, "a.test/")
		equal(t, "cut", o.Cut[crawl.LimitDepth], 1)
	})
}

func TestMalformedLinksOfSitemapsAndHeaders(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/map.xml", text(`<urlset><url><loc>http://a.test:PORT/</loc></url><url><loc>http://a.test/a</loc></url></urlset>`))
		w.on("a.test/a", reply(200, "<p>", "Content-Type", "text/html", "Refresh", "0; url=http://[x/"))
		report, _ := w.check(crawl.Config{NoFollow: true}, "a.test/map.xml")
		equal(t, "report", report, "[x/ broken 0 [{a.test/a 0 }]\na.test:PORT/ broken 0 [{a.test/map.xml 0 }]\n")
	})
}

func TestFeedsAndCanonicalLinksAreCheckedIfRelative(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(`<link rel=alternate href=feed.xml><link rel=canonical href=http://b.test/unpublished>`))
		report, _ := w.check(crawl.Config{}, "a.test/")
		equal(t, "report", report, "a.test/feed.xml broken 404 [{a.test/ 1 }]\n")
	})
}
