package crawl_test

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestScope(t *testing.T) {
	patterns := func(p string) []*regexp.Regexp { return []*regexp.Regexp{regexp.MustCompile(p)} }
	for name, c := range map[string]struct {
		cfg  crawl.Config
		want string
	}{
		"default":    {crawl.Config{}, "www.a.test/docs www.a.test/docs/deep www.a.test/shop"},
		"subdomains": {crawl.Config{Subdomains: true, MaxDepth: 1}, "www.a.test/docs www.a.test/shop a.test/ blog.a.test/"},
		"include":    {crawl.Config{Include: patterns("/docs")}, "www.a.test/docs www.a.test/docs/deep"},
		"exclude":    {crawl.Config{Include: patterns("/docs"), Exclude: patterns("deep")}, "www.a.test/docs"},
		"depth":      {crawl.Config{MaxDepth: 1}, "www.a.test/docs www.a.test/shop"},
		"no-follow":  {crawl.Config{NoFollow: true}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(_ *testing.T, w *web) {
				w.on("www.a.test/", page("home", "/docs", "/shop", "//a.test", "//blog.a.test", "//nota.test", "//a.test.b.test"))
				w.on("www.a.test/docs", page("docs", "/docs/deep"))
				w.crawl(c.cfg, "www.a.test/").wantURLs(append(strings.Fields(c.want), "www.a.test/")...)
			})
		})
	}
}

func TestPageBudgets(t *testing.T) {
	serve := func(w *web) {
		w.on("a.test/robots.txt", text("User-agent: *\nDisallow: /2$"))
		w.tree("a.test", 200, 0)
		w.tree("b.test", 200, 0)
	}
	inWeb(t, func(t *testing.T, w *web) {
		serve(w)
		o := w.crawl(crawl.Config{MaxPages: 25, Throttle: fixed(0, 8)}, "a.test/0", "b.test/0")
		w.wantAsked("*", 25)
		equal(t, "the cut is counted", o.Cut[crawl.LimitPages] > 0, true)
	})
	inWeb(t, func(t *testing.T, w *web) {
		serve(w)
		o := w.crawl(crawl.Config{MaxHostPages: 7, Hosts: map[string]crawl.HostConfig{"b.test": {MaxPages: 30}}}, "a.test/0", "b.test/0")
		w.wantAsked("a.test/*", 7)
		w.wantAsked("b.test/*", 30)
		equal(t, "the cut is counted", o.Cut[crawl.LimitHostPages] > 0, true)
	})
}

func TestSecretsGoOnlyToStartServers(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(`<a href=/own></a><a href=//sub.a.test></a><a href=//a.test:81></a><a href=/out></a>`, "Set-Cookie", "session=new"))
		w.on("a.test/out", redirect("//sub.a.test/hop"))
		w.on("a.test/moved", redirect("//b.test/"))
		o := w.crawl(crawl.Config{Subdomains: true, Header: http.Header{"x-token": {"secret"}, "Cookie": {"session=old; theme=dark"}}},
			"name:p%40ss@a.test/", "a.test/moved")
		o.want("a.test/", crawl.Fetched, 200)
		for _, v := range w.visits {
			want := [2]string{}
			if strings.HasPrefix(v.url, "a.test/") {
				want = [2]string{"secret", "Basic bmFtZTpwQHNz"}
			}
			equal(t, v.url, [2]string{v.header.Get("X-Token"), v.header.Get("Authorization")}, want)
		}
		equal(t, "cookies", w.asked("a.test/own")[0].header.Get("Cookie"), "theme=dark; session=new")
		equal(t, "cookies elsewhere", w.asked("b.test/")[0].header.Get("Cookie"), "")
		w.wantAsked("sub.a.test/*", 2)
	})
}

// The addresses are only ever given to the fake dialer.
func TestPublicCrawlStaysOffPrivateAddresses(t *testing.T) {
	for _, target := range []string{
		"inner.a.test", "127.0.0.1", "0x7f.1", "10.0.0.1:8080", "169.254.1.1", "100.64.0.1", "0.0.0.0",
		"[::1]", "[fd00::1]", "[::ffff:192.168.0.1]", "[64:ff9b::10.0.0.1]",
	} {
		t.Run(target, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.addresses = map[string]string{"a.test": "203.0.113.1", "b.test": "203.0.113.1", "inner.a.test": "192.168.1.1"}
				w.on("a.test/", page("home", "http://"+target+"/link"))
				w.on("a.test/moved", redirect("http://"+target+"/hop"))
				w.on("b.test/robots.txt", redirect("http://"+target+"/rules"))
				cfg := crawl.Config{OnBadLink: func(crawl.BadLink) error { return nil }}
				o := w.crawl(cfg, "a.test/", "a.test/moved", "b.test/")
				equal(t, "forbidden", o.Results[crawl.Forbidden], 3)
				equal(t, "cause", errors.Is(o.records["a.test/moved"].Err, crawl.ErrPrivateAddress), true)
				elsewhere := func(a netip.AddrPort) bool { return a.Addr().String() != "203.0.113.1" }
				equal(t, "dialled", slices.ContainsFunc(w.dialled, elsewhere), false)

				cfg.AllowPrivate = true
				equal(t, "forbidden when allowed", w.crawl(cfg, "a.test/", "a.test/moved").Results[crawl.Forbidden], 0)
			})
		})
	}
}

func TestPrivateStartMayGoOnToPrivateAddresses(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.addresses = map[string]string{"a.test": "10.0.0.1", "b.test": "10.0.0.2"}
		w.on("a.test/", redirect("//b.test/"))
		w.on("b.test/", page("home"))
		w.on("public.test/", page("home"))
		w.crawl(crawl.Config{}, "a.test/").want("a.test/", crawl.Fetched, 200)

		// One public start URL is enough to close all but the servers that were named.
		w.crawl(crawl.Config{}, "a.test/", "public.test/").want("a.test/", crawl.Forbidden, 302)
		equal(t, "requests", len(w.asked("b.test/")), 1)
	})
}

func TestNameThatTurnsPrivateIsRefused(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/later"))
		w.on("a.test/later", status(429, "Retry-After", "400"), page("inside"))
		network, answers := w.network(), []string{"203.0.113.1", "10.0.0.1"}
		network.Resolve = func(context.Context, string) ([]netip.Addr, error) {
			address := netip.MustParseAddr(answers[0])
			answers = answers[len(answers)-1:]
			return []netip.Addr{address}, nil
		}
		w.crawl(crawl.Config{Network: network}, "a.test/").want("a.test/later", crawl.Forbidden, 0)
		equal(t, "connections", len(w.dialled), 1)
	})
}
