package crawl_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

func warningsOf(cfg *crawl.Config) *strings.Builder {
	var all strings.Builder
	cfg.OnWarning = func(message string) { all.WriteString(message + "\n") }
	return &all
}

func jsonReply(body string, header ...string) http.HandlerFunc {
	return reply(200, body, append(header, "Content-Type", "application/json")...)
}

func TestFollow(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(`<a href=/about>a</a><table><tr><td><a href=api/1>b</a><a href=/ad rel=nofollow>c</a><a href=//b.test/>d</a></table>`))
		w.on("a.test/api/1", jsonReply(`{"items": [{"url": "x"}]}`, "Link", `<0>; title="a, rel=next"; rel=prev, <2>; rel="last next"`))
		w.on("a.test/api/2", jsonReply(`{"items": [{"url": null}]}`))
		cfg := crawl.Config{Follow: []string{"td", "$.items[*].url", "table > tr"}, FollowNext: true}
		warnings := warningsOf(&cfg)
		w.crawl(cfg, "a.test/").wantURLs("a.test/", "a.test/api/1", "a.test/api/2", "a.test/api/x")
		if got := warnings.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "table > tbody > tr") {
			t.Errorf("warnings: %s", got)
		}
	})
}

func TestDedupe(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		const canonical = `<link rel=canonical href=/list><title>List</title>`
		home := page("home", "/index.html", "/list", "/list?page=2", "/all/list", "/list?ref=home", "/moved?utm_source=x;jsessionid=1", "/s;jsessionid=1")
		w.on("a.test/", home)
		w.on("a.test/index.html", home)
		w.on("a.test/list", html(canonical+"one", "Etag", `"1"`), status(304))
		w.on("a.test/all/list", html(canonical+"one"))
		w.on("a.test/list?ref=home", html(canonical+"one 12:00"))
		w.on("a.test/list?page=2", html(canonical+"two"))
		w.on("a.test/moved", page("moved", "/s;jsessionid=2"))
		w.on("a.test/s;jsessionid=1", redirect("/s"))
		w.on("a.test/s", page("s"))
		cfg := crawl.Config{Dedupe: true, State: t.TempDir(), Throttle: fixed(time.Second, 1)}
		for _, cfg.Refresh = range []bool{false, true} {
			w.crawl(cfg, "a.test/").wantURLs("a.test/", "a.test/list", "a.test/list?page=2", "a.test/moved", "a.test/s;jsessionid=1")
		}
		w.wantAsked("a.test/s", 2)
		equal(t, "copies without Dedupe", w.crawl(crawl.Config{}, "a.test/").Notices[crawl.NoticeCopy] > 0, true)
	})
}

func TestACopyIsNotNewInARefresh(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/p?x=1", "/p?x=2"))
		w.on("a.test/p?x=1", page("p"))
		w.on("a.test/p?x=2", page("p"))
		cfg := crawl.Config{Dedupe: true, State: t.TempDir(), Throttle: fixed(time.Second, 1)}
		w.crawl(cfg, "a.test/").wantURLs("a.test/", "a.test/p?x=1")
		cfg.Refresh = true // and the copy comes first
		w.crawl(cfg, "a.test/p?x=2", "a.test/").wantURLs("a.test/", "a.test/p?x=1")
	})
}

func TestNoParent(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/docs/v2", redirect("/docs/v2/"))
		w.on("a.test/docs/latest/", redirect("/docs/v2/"))
		w.on("a.test/docs/v2/", page("v2", "a", "../v1/", "../v2x"))
		w.on("a.test/docs/v2/a", page("a", "b/c", "../v1/"))
		w.on("a.test/docs/v1/", page("v1"))
		for _, start := range []string{"a.test/docs/v2", "a.test/docs/latest/", "a.test/docs/v2/"} {
			o := w.crawl(crawl.Config{NoParent: true}, start)
			o.wantURLs(start, "a.test/docs/v2/a", "a.test/docs/v2/b/c")
			equal(t, "links cut", o.Cut[crawl.LimitParent], 2)
		}
		w.crawl(crawl.Config{NoParent: true}, "a.test/docs/v2/a").wantURLs("a.test/docs/v2/a", "a.test/docs/v2/b/c")
		equal(t, "pages outside", w.crawl(crawl.Config{}, "a.test/docs/v2/").Notices[crawl.NoticeParent], 1)
	})
}

func TestDeadEndsSayWhy(t *testing.T) {
	patterns := []*regexp.Regexp{regexp.MustCompile("/x")}
	for _, c := range []struct {
		markup, warning string
		cfg             crawl.Config
		notice          crawl.Notice
	}{
		{`<a href=/>a</a><a href=//b.test/>b</a><a href=//www.a.test/c>c</a>`, "http://www.a.test/", crawl.Config{}, crawl.NoticeSubdomain},
		{`<meta http-equiv=refresh content="0; url=//b.test/new"><a href=//c.test>c</a>`, "http://b.test/new", crawl.Config{}, crawl.NoticeOtherHosts},
		{`<a href=/a>a</a>`, "", crawl.Config{Include: patterns}, crawl.NoticeNotIncluded},
		{`<a href=/x>a</a>`, "", crawl.Config{Exclude: patterns}, crawl.NoticeExcluded},
		{`<a href=#top>a</a>`, "", crawl.Config{}, crawl.NoticeNoLinks},
	} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/", html(c.markup))
			warnings := warningsOf(&c.cfg)
			if o := w.crawl(c.cfg, "a.test/"); o.Notices[c.notice] != 1 || !strings.Contains(warnings.String(), c.warning) {
				t.Errorf("%s: notices %v, warnings %q", c.markup, o.Notices, warnings)
			}
		})
	}
}

func TestRobotsTagsApartFromRobotsTxt(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/robots.txt", text("User-agent: TideBot\nDisallow: /b"))
		w.on("a.test/", html(`<meta name=robots content=none><a href=/a>a</a><a href=/a>a</a><a href=/b>b</a>`))
		equal(t, "links cut", w.crawl(crawl.Config{}, "a.test/").Cut[crawl.LimitNoFollow], 2)
		o := w.crawl(crawl.Config{IgnoreRobotsTags: true, UserAgent: "TideBot/1.0"}, "a.test/")
		equal(t, "noindex", o.records["a.test/"].NoIndex, false)
		o.want("a.test/a", crawl.Broken, 404)
		o.want("a.test/b", crawl.Forbidden, 0)
	})
}

func TestFeedsAndSitemapsListedAsPages(t *testing.T) {
	inWeb(t, func(_ *testing.T, w *web) {
		urlset := func(u string) http.HandlerFunc { return text("<urlset><url><loc>" + u + "</loc></url></urlset>") }
		w.on("a.test/feed", text("<rss><channel><item><link>/post</link></item></channel></rss>"))
		w.on("a.test/all", urlset("/part?n=1"))
		w.on("a.test/part?n=1", urlset("/page"))
		w.crawl(crawl.Config{NoFollow: true}, "a.test/feed", "a.test/all").wantURLs("a.test/feed", "a.test/post", "a.test/all", "a.test/part?n=1", "a.test/page")

		w.on("a.test/part?n=1", reply(200, "<urlset><url><loc>/checked</loc></url></urlset>", "Content-Type", "application/xml"))
		w.crawl(crawl.Config{OnBadLink: func(crawl.BadLink) error { return nil }}, "a.test/all")
		w.wantAsked("a.test/checked", 1)
	})
}

func TestSignedInCrawlLeavesActionsAlone(t *testing.T) {
	cookies := []*http.Cookie{{Domain: "a.test", Name: "id", Value: "7"}, {Domain: ".b.test", Name: "id", Value: "8"}}
	for name, c := range map[string]struct {
		cfg        crawl.Config
		asked, cut int
	}{
		"signed out":    {crawl.Config{}, 8, 0},
		"cookies":       {crawl.Config{Cookies: cookies}, 3, 5},
		"header":        {crawl.Config{Header: http.Header{"X-Api-Key": {"k"}}}, 3, 5},
		"check":         {crawl.Config{Cookies: cookies, OnBadLink: func(crawl.BadLink) error { return nil }}, 3, 6},
		"told to do so": {crawl.Config{Cookies: cookies, FollowActions: true}, 9, 0},
	} {
		inWeb(t, func(t *testing.T, w *web) {
			links := html(`<a href=/a>a</a><a href=/?do=logout>x</a><a href=/b>Sign out</a><a href=/c data-method=delete>x</a><a href=/d rel=nofollow>x</a>` +
				`<a href=/go>x</a><a href=/c onclick="return confirm(1)">x</a><iframe src=/7/delete></iframe><a href=//www.b.test/logout>x</a>`)
			w.on("a.test/", links)
			w.on("a.test/a", links)
			w.on("a.test/go", redirect("/signout"))
			o := w.crawl(c.cfg, "a.test/")
			equal(t, name+": requests", len(w.asked("*"))-len(w.asked("a.test/"))+1, c.asked) // a 404 has the session tested there
			equal(t, name+": links cut", o.Cut[crawl.LimitActions], c.cut)
		})
	}
}

func TestRedirectsToSignInAreCounted(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/a", "/b", "/login", "/c"))
		w.on("a.test/a", redirect("/login"))
		w.on("a.test/b", redirect("//sso.test/users/sign_in?to=b"))
		w.on("a.test/c", redirect("/blog/login-tips"))
		w.on("a.test/login", redirect("/login/"))
		w.on("a.test/login/", html("<form method=post><input type=password name=pw></form>"))
		o := w.crawl(crawl.Config{}, "a.test/")
		equal(t, "signed out", o.Results[crawl.SignedOut], 2)
		equal(t, "unanswered", o.Unanswered, 0)
	})
}

func TestCookiesOutliveARun(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html("<a href=/1>1</a><a href=/2>2</a>", "Set-Cookie", `id={"renewed"}`))
		cfg := crawl.Config{State: t.TempDir()}
		for i, given := range []string{"old", "old", "new"} {
			cfg.MaxPages, cfg.Cookies = i+1, []*http.Cookie{{Domain: "a.test", Name: "id", Value: given}}
			w.crawl(cfg, "a.test/")
		}
		var sent []string
		for _, v := range w.asked("a.test/*") {
			sent = append(sent, v.header.Get("Cookie"))
		}
		// The second request is to learn whether the page is private.
		equal(t, "cookies", strings.Join(sent, ","), `id=old,,id={"renewed"},id=new`)

		cfg.MaxPages, cfg.Cookies, cfg.Refresh = 0, nil, true
		warnings := warningsOf(&cfg)
		w.crawl(cfg, "a.test/")
		equal(t, "warnings of being signed out", strings.Count(warnings.String(), "signed out"), 1)
	})
}

func TestRetryFailed(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/robots.txt", text("User-agent: *\nDisallow: /private"))
		w.on("a.test/", page("home", "/a", "/b", "/moved", "/private"))
		w.on("a.test/a", page("a"))
		w.on("a.test/b", status(500), page("b", "/a", "/c"))
		w.on("a.test/c", page("c"))
		w.on("a.test/moved", redirect("/d"))
		w.on("a.test/d", status(404), page("d"))
		cfg := crawl.Config{State: t.TempDir(), Retries: -1, MaxPages: 5, MaxHostPages: 5}
		w.crawl(cfg, "a.test/")
		cfg.RetryFailed = true
		o := w.crawl(cfg, "a.test/")
		o.wantURLs("a.test/b", "a.test/c", "a.test/moved")
		o.want("a.test/moved", crawl.Fetched, 200)
		equal(t, "unanswered", o.Unanswered, 0)
		w.crawl(cfg, "a.test/").wantURLs()
	})
}

func TestCompareBy(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		cfg := crawl.Config{State: t.TempDir(), OnPage: func(p *crawl.Page) error {
			prices, err := p.Select("$.price")
			p.CompareBy([]byte(prices[0].Text()))
			return err
		}}
		for i, c := range []struct {
			price, time int
			want        crawl.Change
		}{{1, 1, ""}, {1, 1, crawl.Unchanged}, {1, 2, crawl.Unchanged}, {2, 2, crawl.Changed}} {
			w.on("a.test/", jsonReply(fmt.Sprintf(`{"price": %d, "time": %d}`, c.price, c.time)))
			cfg.Refresh = i > 0
			equal(t, fmt.Sprint("run ", i), w.crawl(cfg, "a.test/").records["a.test/"].Change, c.want)
		}
	})
}
