package crawl_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

// titled returns a config whose pages each have their title as their values and their file, and the names of the files that it prunes.
func titled(t *testing.T) (cfg crawl.Config, pruned *[]string) {
	pruned = new([]string)
	return crawl.Config{
		State: t.TempDir(), Refresh: true, Retries: -1,
		OnPage: func(p *crawl.Page) error {
			if p.Status == http.StatusOK && !p.NoIndex && !p.IsStub() {
				p.Files = append(p.Files, crawl.File{Name: p.Title})
				p.CompareBy([]byte(p.Title))
			}
			return nil
		},
		OnPrune: func(f crawl.File) (bool, error) {
			*pruned = append(*pruned, f.Name)
			return true, nil
		},
	}, pruned
}

func describe(r crawl.Record) string {
	return fmt.Sprintf("%s %q %q %v", r.Result, r.Change, r.Taken, r.Files)
}

func TestWhatBecomesOfAnEarlierPage(t *testing.T) {
	const failed, file = `"" "old" [{ old 0 0}]`, `"" [{ old 0 0}]`
	for name, c := range map[string]struct {
		now    http.HandlerFunc
		want   string
		target bool // /new is a page of its own
	}{
		"410":              {status(410), `broken "gone" ` + file, false},
		"301":              {status(301, "Location", "/new"), `redirected "gone" ` + file, true},
		"301 to elsewhere": {status(301, "Location", "//b.test/"), `redirected "gone" ` + file, false},
		"302 to a 404":     {redirect("/missing"), `broken "gone" ` + file, false},
		"meta refresh":     {html(`<meta http-equiv="Refresh" content="0;URL=/new">`), `fetched "gone" ` + file, true},
		"Refresh header":   {html("", "Refresh", "0; url=/new"), `fetched "gone" ` + file, true},
		"noindex":          {html("<title>old</title>", "X-Robots-Tag", "noindex"), `fetched "gone" ` + file, false},
		"slow refresh":     {html(`<title>old</title><meta http-equiv="refresh" content="5;url=/new">`), `fetched "unchanged" "old" [{ old 0 0}]`, true},
		"noscript":         {html(`<title>old</title><noscript><meta http-equiv="refresh" content="0;url=/new"></noscript>`), `fetched "unchanged" "old" [{ old 0 0}]`, true},
		"500":              {status(500), "broken " + failed, false},
		"hang-up":          {hangUp, "broken " + failed, false},
		"302":              {redirect("/new"), "broken " + failed, false},
		"302 to elsewhere": {redirect("//b.test/"), "broken " + failed, false},
		"302 to the start": {redirect("/"), "broken " + failed, false},
		"long pause":       {status(429, "Retry-After", "86400"), "deferred " + failed, false},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/", page("home", "/old"))
				w.on("a.test/old", page("old"), c.now)
				w.on("a.test/new", page("new"))
				cfg, pruned := titled(t)
				w.crawl(cfg, "a.test/")
				o := w.crawl(cfg, "a.test/")
				equal(t, "record", describe(o.records["a.test/old"]), c.want)
				equal(t, "/new is new", o.records["a.test/new"].Change == crawl.Added, c.target)
				equal(t, "pruned", slices.Equal(*pruned, []string{"old"}), strings.Contains(c.want, "gone"))
			})
		})
	}
}

func TestATemporaryRedirectNeverCostsTheCopy(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/old"))
		w.on("a.test/old", page("old"), redirect("/new"))
		w.on("a.test/new", page("new"))
		cfg, pruned := titled(t)
		w.crawl(cfg, "a.test/")
		for day := 0; day < 14; day += 2 {
			o := w.crawl(cfg, "a.test/")
			equal(t, "away", errors.Is(o.records["a.test/old"].Err, crawl.ErrAway), true)
			equal(t, "record", describe(o.records["a.test/old"]), `broken "" "old" [{ old 0 0}]`)
			equal(t, "the target is a page", o.titled("new") == 1, day > 7)
			time.Sleep(48 * time.Hour)
		}
		equal(t, "pruned", len(*pruned), 0)
	})
}

func TestAStartPageThatKeepsRedirectingLeadsOn(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home"), redirect("//b.test/"))
		w.on("b.test", page("moved", "/more"))
		cfg, pruned := titled(t)
		w.crawl(cfg, "a.test/")
		w.crawl(cfg, "a.test/").wantURLs("a.test/")
		time.Sleep(8 * 24 * time.Hour)
		w.crawl(cfg, "a.test/").wantURLs("a.test/", "b.test/", "b.test/more")
		equal(t, "pruned", len(*pruned), 0)
	})
}

func TestPagesThatLoseTheirLinks(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/orphan", "/deleted", "/broken"), page("home"))
		w.on("a.test/orphan", page("orphan"))
		w.on("a.test/deleted", page("deleted"), status(404))
		cfg, pruned := titled(t)
		w.crawl(cfg, "a.test/")
		w.crawl(cfg, "a.test/").wantURLs("a.test/", "a.test/orphan", "a.test/deleted")
		w.crawl(cfg, "a.test/").wantURLs("a.test/", "a.test/orphan")
		w.wantAsked("a.test/broken", 1)
		equal(t, "pruned", fmt.Sprint(*pruned), "[deleted]")
	})
}

func TestNothingIsPrunedWhileTheWholeSiteIsMissing(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/a"), status(404), page("home", "/a"))
		w.on("a.test/a", page("a"), status(404), page("a"))
		cfg, pruned := titled(t)
		cfg.Start = []string{"a.test/"}
		w.crawl(cfg, "a.test/")
		equal(t, "no start", errors.Is(w.try(t.Context(), cfg).err, crawl.ErrNoStart), true)
		w.crawl(cfg, "a.test/")
		equal(t, "pruned", len(*pruned), 0)
	})
}

func TestSitemapDatesSpareRequests(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		sitemap := func(edited string) http.HandlerFunc {
			entries := "<url><lastmod>" + edited + "</lastmod><loc>http://a.test/edited</loc></url><url><loc>http://a.test/today</loc><lastmod>2000-01-01</lastmod></url>"
			for _, path := range numbered("/%d", 200) {
				entries += "<url><loc>http://a.test" + path + "</loc><lastmod>1999-01-01T10:00:00Z</lastmod></url>"
			}
			return slow(time.Second, reply(200, "<urlset>"+entries+"</urlset>"))
		}
		w.on("a.test/robots.txt", text("Sitemap: http://a.test/index.xml"))
		w.on("a.test/index.xml", reply(200, "<sitemapindex><sitemap><loc>http://a.test/posts.xml</loc></sitemap></sitemapindex>"))
		w.on("a.test/posts.xml", sitemap("1999-01-01"), sitemap("1999-01-02"))
		w.on("a.test/", page("home", numbered("/%d", 50)...))
		w.on("a.test", page("post", "/undated"))
		cfg, _ := titled(t)
		cfg.Sitemaps, cfg.Throttle = true, fixed(0, 8)
		first := w.crawl(cfg, "a.test/")
		cfg.TrustLastmod = true
		o := w.crawl(cfg, "a.test/")
		equal(t, "records", o.Records, first.Records)
		equal(t, "requests: robots.txt, two sitemaps, the start, /undated and /edited", o.Requests, 6)
		equal(t, "skipped", describe(o.want("a.test/7", crawl.Fetched, 200)), `fetched "unchanged" "post" [{ post 0 0}]`)
		for range 2 { // it may have changed again on the day of its date
			time.Sleep(48 * time.Hour)
			w.crawl(cfg, "a.test/")
			w.wantAsked("a.test/today", 2)
		}
	})
}

func TestChangedSettings(t *testing.T) {
	tags := []*regexp.Regexp{regexp.MustCompile("/tag")}
	for name, c := range map[string]struct {
		before, after crawl.Config
		want          int // records in the second run; 0 if it is refused
	}{
		"new exclude":     {crawl.Config{}, crawl.Config{Exclude: tags}, 5},
		"exclude dropped": {crawl.Config{Exclude: tags}, crawl.Config{}, 0},
		"new selector":    {crawl.Config{}, crawl.Config{Takes: map[string]string{"field": "h1"}}, 11},
		"other selector":  {crawl.Config{Takes: map[string]string{"field": "h1"}}, crawl.Config{Takes: map[string]string{"field": "h2"}}, 0},
		"refreshed":       {crawl.Config{Exclude: tags}, crawl.Config{Refresh: true}, 11},
		"greater depth":   {crawl.Config{MaxDepth: 1}, crawl.Config{MaxDepth: 2}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/", page("home", append(numbered("/%d", 5), numbered("/tag%d", 5)...)...))
				w.on("a.test", slow(time.Minute, page("page")))
				c.before.State, c.before.MaxTime = t.TempDir(), 30*time.Second
				first := w.crawl(c.before, "a.test/")
				equal(t, "left at the time limit", first.Incomplete[crawl.ShortfallTime] >= 5, true)

				c.after.State, c.after.Start = c.before.State, []string{"a.test/"}
				o := w.try(t.Context(), c.after)
				_, refused := errors.AsType[*crawl.ChangedError](o.err)
				equal(t, "refused", refused, c.want == 0)
				equal(t, "records", o.Records, c.want)
			})
		})
	}
}

func TestACopyTakesOverFromAPageThatHasGone(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/a?id=1", "/a?id=2"))
		w.on("a.test/a?id=1", page("a"), page("a"), status(404))
		w.on("a.test/a?id=2", page("a"))
		cfg := crawl.Config{State: t.TempDir(), Refresh: true, Dedupe: true, Throttle: fixed(time.Second, 1)}
		for range 2 {
			w.crawl(cfg, "a.test/").wantURLs("a.test/", "a.test/a?id=1")
		}
		equal(t, "change", w.crawl(cfg, "a.test/").records["a.test/a?id=2"].Change, crawl.Added)
	})
}

func TestAnUnchangedPageRepeatsItsOwnRequests(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home"))
		w.on("a.test/stock", page("3 left"), page("sold out"))
		cfg := crawl.Config{State: t.TempDir(), Refresh: true, OnPage: func(p *crawl.Page) error {
			if p.Title != "home" {
				return nil
			}
			return p.Follow(crawl.Request{Method: http.MethodPost, URL: "/stock", Body: []byte("id=1")})
		}}
		w.crawl(cfg, "a.test/")
		equal(t, "change", w.crawl(cfg, "a.test/").records["a.test/stock"].Change, crawl.Changed)
	})
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	for name, failure := range map[string]http.HandlerFunc{"hang-up": hangUp, "502": status(502), "503": status(503)} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				serve := func(rw http.ResponseWriter, r *http.Request) {
					if at := time.Since(w.began); at > 10*time.Second && at < 7*time.Minute {
						failure(rw, r)
					} else {
						page("page", numbered("/%d", 40)...)(rw, r)
					}
				}
				w.on("a.test/", serve)
				w.on("a.test", serve)
				o := w.crawl(crawl.Config{Throttle: fixed(time.Second, 1)}, "a.test/")
				equal(t, "fetched", o.Results[crawl.Fetched], 41)
				if o.Requests > 41+40 {
					t.Errorf("%d requests, want few probes", o.Requests)
				}
			})
		})
	}
}

func TestAnOutageThatARunBeginsInIsWaitedOut(t *testing.T) {
	for name, failure := range map[string]http.HandlerFunc{"hang-up": hangUp, "502": status(502), "503": status(503)} {
		for _, robotsFails := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", robotsFails), func(t *testing.T) {
				inWeb(t, func(t *testing.T, w *web) {
					var back time.Time
					unlessDown := func(then http.HandlerFunc) http.HandlerFunc {
						return func(rw http.ResponseWriter, r *http.Request) {
							if time.Now().Before(back) {
								failure(rw, r)
							} else {
								then(rw, r)
							}
						}
					}
					if robotsFails {
						w.on("a.test/robots.txt", unlessDown(status(404)))
					}
					w.on("a.test/", unlessDown(page("home", numbered("/%d", 5)...)))
					w.on("a.test", unlessDown(page("page")))
					cfg := crawl.Config{State: t.TempDir(), Refresh: true}
					w.crawl(cfg, "a.test/")

					back = time.Now().Add(5 * time.Minute)
					o := w.crawl(cfg, "a.test/")
					equal(t, "fetched", o.Results[crawl.Fetched], 6)
					if o.Requests > 50 {
						t.Errorf("%d requests, want few probes", o.Requests)
					}

					back = time.Now().Add(time.Hour)
					cfg.Start = []string{"a.test/"}
					o = w.try(t.Context(), cfg)
					equal(t, "unanswered", o.Results[crawl.Deferred]+o.Results[crawl.Throttled], 6)
					between(t, "time", o.Elapsed, 10*time.Minute, 12*time.Minute)
				})
			})
		}
	}
}

func TestAnOutageBehindACachedPageIsWaitedOut(t *testing.T) {
	for _, code := range []int{502, 503, 504} {
		for _, pages := range []int{20, 100} {
			t.Run(fmt.Sprint(code, " ", pages), func(t *testing.T) {
				inWeb(t, func(t *testing.T, w *web) {
					var back time.Time
					w.on("a.test/", page("home", numbered("/%d", pages)...))
					w.on("a.test", func(rw http.ResponseWriter, r *http.Request) {
						if time.Now().Before(back) {
							status(code)(rw, r)
						} else {
							page("page")(rw, r)
						}
					})
					cfg := crawl.Config{State: t.TempDir(), Refresh: true}
					for range 2 { // the first crawl, and a refresh
						back = time.Now().Add(5 * time.Minute)
						o := w.crawl(cfg, "a.test/")
						equal(t, "fetched", o.Results[crawl.Fetched], 1+pages)
						if o.Requests > pages+40 {
							t.Errorf("%d requests, want few probes", o.Requests)
						}
					}
					back = time.Now().Add(time.Hour)
					o := w.crawl(cfg, "a.test/")
					equal(t, "unanswered", o.Unanswered, pages)
					between(t, "time", o.Elapsed, 10*time.Minute, 12*time.Minute)
				})
			})
		}
	}
}

func TestABrokenStartPageIsNoOutage(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/a"), status(502))
		w.on("a.test/a", page("a"))
		cfg := crawl.Config{State: t.TempDir(), Refresh: true}
		w.crawl(cfg, "a.test/")
		cfg.Start = []string{"a.test/"}
		o := w.try(t.Context(), cfg)
		o.want("a.test/a", crawl.Fetched, 200)
		between(t, "time", o.Elapsed, 0, 10*time.Second)
	})
}

func TestEarlierGapsCountUntilTheyAreRetried(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/walled"))
		w.on("a.test/walled", cloudflare)
		cfg := crawl.Config{State: t.TempDir()}
		for range 2 {
			equal(t, "blocked", w.crawl(cfg, "a.test/").Incomplete[crawl.ShortfallBlocked], 1)
		}
		w.on("a.test/walled", page("open"))
		cfg.RetryFailed = true
		equal(t, "shortfalls", len(w.crawl(cfg, "a.test/").Incomplete), 0)
	})
}

// adRenderer shows what a.test/api says, and lacks a part if that is "lacking".
type adRenderer struct{}

func (adRenderer) Render(ctx context.Context, doc *crawl.Document) (crawl.Rendering, error) {
	title, err := get(ctx, doc.Transport, "a.test/api")
	rendering := crawl.Rendering{URL: doc.URL, HTML: []byte("<title>" + title + "</title>")}
	if title == "lacking" {
		rendering.Lack = errors.New("no comments")
	}
	return rendering, err
}

func TestARenderingThatLacksAPartReplacesNoWholeOne(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(shell))
		w.on("a.test/api", text("whole"), text("lacking"))
		cfg, _ := titled(t)
		cfg.Renderer = adRenderer{}
		w.crawl(cfg, "a.test/")
		equal(t, "record", describe(w.crawl(cfg, "a.test/").records["a.test/"]), `broken "" "whole" [{ whole 0 0}]`)
	})
}

func TestARunWithoutItsCredentialsReplacesNothing(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/private", "/hidden"))
		w.on("a.test/private", page("private"), page("public"), page("private"))
		w.on("a.test/hidden", page("hidden"), status(404), page("hidden"))
		anonymous, pruned := titled(t)
		member := anonymous
		member.Header = http.Header{"Authorization": {"Bearer token"}}
		w.crawl(member, "a.test/")
		o := w.crawl(anonymous, "a.test/")
		equal(t, "signed out", o.Incomplete[crawl.ShortfallSignedOut], 2)
		equal(t, "pruned", len(*pruned), 0)
		equal(t, "unchanged", w.crawl(member, "a.test/").Changes[crawl.Unchanged], 3)
	})
}
