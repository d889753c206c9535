package crawl_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

// limitedTo gives refusal to requests beyond so many a second, and to all that
// follow one within ban.
func limitedTo(rate int, ban time.Duration, refusal, then http.HandlerFunc) http.HandlerFunc {
	var mu sync.Mutex
	var served []time.Time
	var bannedUntil time.Time
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		now, handler := time.Now(), slow(5*time.Millisecond, then)
		if now.Before(bannedUntil) || len(served) >= rate && now.Sub(served[len(served)-rate]) < time.Second {
			bannedUntil, handler = now.Add(ban), slow(time.Millisecond, refusal)
		} else {
			served = append(served, now)
		}
		mu.Unlock()
		handler(w, r)
	}
}

var (
	cloudflare = html("<title>Just a moment...</title>", "Cf-Mitigated", "challenge")
	anubis     = html(`<script id="anubis_challenge" type="application/json">{}</script><a href="/pass">`, "Refresh", "1; url=/pass")
)

func TestNoPageIsLostToALimit(t *testing.T) {
	for name, refusal := range map[string]http.HandlerFunc{
		"403": status(403), "430": status(430), "hang-up": hangUp, "tarpit": slow(5*time.Second, status(500)),
		"header": cloudflare, "markup": anubis, "the user's text": html("Easy there"), "the user's status": status(418),
		"redirect to 429": redirect("/429"), "redirect to 403": redirect("/403"),
	} {
		for _, c := range []struct {
			rate, pages int
			ban         time.Duration
		}{{4, 30, 0}, {1, 20, 0}, {20, 300, 10 * time.Second}} {
			t.Run(fmt.Sprintf("%s, %d a second", name, c.rate), func(t *testing.T) {
				inWeb(t, func(t *testing.T, w *web) {
					w.on("a.test/", page("home", numbered("/item/%d", c.pages)...))
					w.on("a.test/429", status(429))
					w.on("a.test/403", status(403))
					w.on("a.test", limitedTo(c.rate, c.ban, refusal, page("item")))
					o := w.crawl(crawl.Config{RefusalText: regexp.MustCompile("Easy there"), RefusalStatuses: []int{418}}, "a.test/")
					for _, u := range numbered("a.test/item/%d", c.pages) {
						equal(t, u, o.want(u, crawl.Fetched, 200).Title, "item")
					}
					t.Logf("%d requests, %v", o.Requests, o.Elapsed)
					equal(t, "records", o.Records, c.pages+1)
					if o.Requests > c.pages+100 || o.Elapsed > 4*time.Minute {
						t.Errorf("%d requests in %v", o.Requests, o.Elapsed)
					}
				})
			})
		}
	}
}

func TestForbiddenPagesCostLittle(t *testing.T) {
	for name, forbidden := range map[string]func(n int) bool{
		"one":         func(n int) bool { return n == 40 },
		"scattered":   func(n int) bool { return n%10 == 3 },
		"every other": func(n int) bool { return n%2 == 0 },
		"a run":       func(n int) bool { return n >= 20 && n < 220 },
		"first":       func(n int) bool { return n < 60 },
		"last":        func(n int) bool { return n >= 240 },
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				paths := numbered("/%d", 300)
				w.on("a.test/", page("home", paths...))
				w.on("a.test", slow(2*time.Millisecond, page("open")))
				var closed []string
				for n, path := range paths {
					if forbidden(n) {
						closed = append(closed, "a.test"+path)
						w.on("a.test"+path, slow(2*time.Millisecond, reply(403, "<title>No entry</title>", "Content-Type", "text/html")))
					}
				}
				o := w.crawl(crawl.Config{}, "a.test/")
				for _, u := range closed {
					if r := o.want(u, crawl.Broken, 403); r.Title != "No entry" || r.Err != nil {
						t.Errorf("%+v", r)
					}
				}
				t.Logf("%d extra requests, %v", o.Requests-302, o.Elapsed)
				equal(t, "fetched", o.Results[crawl.Fetched], 301-len(closed))
				if extra := o.Requests - 302; extra > 20+len(closed)/3 || o.Elapsed > 8*time.Second {
					t.Errorf("%d extra requests for %d pages, and %v", extra, len(closed), o.Elapsed)
				}
			})
		})
	}
}

func TestALimitBehindForbiddenPagesLosesNone(t *testing.T) {
	for _, ban := range []time.Duration{0, 10 * time.Second} {
		inWeb(t, func(t *testing.T, w *web) {
			members, items := numbered("/members/%d", 40), numbered("/item/%d", 150)
			w.on("a.test/", page("home", slices.Concat(members[:30], items[:100], members[30:], items[100:])...))
			for _, path := range members {
				w.on("a.test"+path, slow(time.Millisecond, status(403)))
			}
			w.on("a.test", limitedTo(15, ban, status(403), page("item")))
			o := w.crawl(crawl.Config{}, "a.test/")
			t.Logf("%d requests, %v", o.Requests, o.Elapsed)
			equal(t, "fetched", o.Results[crawl.Fetched], 151)
			equal(t, "broken", o.Results[crawl.Broken], 40)
			between(t, "time", o.Elapsed, 0, 2*time.Minute)
		})
	}
}

func TestALastingBanLeavesTheRestBlocked(t *testing.T) {
	for text, refusal := range map[string]http.HandlerFunc{"403": status(403), "Cloudflare": cloudflare} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/", page("home", numbered("/%d", 500)...))
			w.on("a.test", func(rw http.ResponseWriter, r *http.Request) {
				if len(w.asked("a.test/*")) > 21 {
					refusal(rw, r)
				}
			})
			o := w.crawl(crawl.Config{Throttle: fixed(10*time.Millisecond, 2)}, "a.test/")
			equal(t, "blocked", o.Results[crawl.Blocked], 480)
			equal(t, "unanswered", o.Unanswered, 480)
			mentions(t, o.records["a.test/499"].Err, text)
			if o.Requests > 40 || o.Elapsed > 3*time.Minute {
				t.Errorf("%d requests in %v", o.Requests, o.Elapsed)
			}
		})
	}
}

func TestAChallengeIsNeverThePage(t *testing.T) {
	for vendor, challenge := range map[string]http.HandlerFunc{
		"Cloudflare": cloudflare, "Anubis": anubis, "AWS WAF": status(202, "X-Amzn-Waf-Action", "challenge"),
	} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/", page("home", "/walled", "/open"))
			w.on("a.test/open", page("open"))
			w.on("a.test/walled", page("walled"), challenge)
			cfg := crawl.Config{State: t.TempDir()}
			w.crawl(cfg, "a.test/")
			cfg.Refresh, cfg.OnPage = true, func(p *crawl.Page) error { return fmt.Errorf("OnPage got %s", p.URL) }
			o := w.crawl(cfg, "a.test/")
			o.wantURLs("a.test/", "a.test/walled", "a.test/open")
			r := o.records["a.test/walled"]
			if mentions(t, r.Err, vendor); r.Result != crawl.Blocked || r.Change != "" || r.Title != "walled" {
				t.Errorf("%+v", r)
			}
			between(t, "time", o.Elapsed, time.Second, 10*time.Second)

			w.on("a.test/walled", page("walled"))
			equal(t, "change afterwards", w.crawl(cfg, "a.test/").records["a.test/walled"].Change, crawl.Unchanged)
		})
	}
}

func TestASiteThatOnlyChallengesIsSoonLeftAlone(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test", cloudflare)
		o := w.try(t.Context(), crawl.Config{Start: numbered("a.test/%d", 200)})
		equal(t, "blocked", o.Results[crawl.Blocked], 200)
		if mentions(t, o.err, "Cloudflare"); o.Requests > 15 || o.Elapsed > 20*time.Second {
			t.Errorf("%d requests in %v", o.Requests, o.Elapsed)
		}
	})
}

func TestACheckDoesNotWaitForAChallenge(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "http://b.test/1", "http://b.test/2", "http://c.test/"))
		w.on("b.test", cloudflare)
		w.on("c.test/robots.txt", status(999))
		o := w.crawl(crawl.Config{OnBadLink: func(crawl.BadLink) error { return nil }}, "a.test/")
		equal(t, "blocked", o.Results[crawl.Blocked], 3)
		between(t, "time", o.Elapsed, 0, time.Second)
	})
}

func TestARedirectToASharedPageIsFetchedOnce(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 20)...))
		w.on("a.test", redirect("/login"))
		w.on("a.test/login", slow(time.Second, page("login")))
		o := w.crawl(crawl.Config{Throttle: fixed(0, 8)}, "a.test/")
		equal(t, "redirected", o.Results[crawl.Redirected], 19)
		w.wantAsked("a.test/*", 22)
	})
}

func TestRetryAfterOnAnOrdinaryErrorOrdersNothing(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/robots.txt", status(404, "Retry-After", "0"))
		w.on("a.test/", page("home", "/404", "/410", "/400"))
		w.on("a.test/404", status(404, "Retry-After", "600"))
		w.on("a.test/410", status(410, "Retry-After", "600"))
		w.on("a.test/400", status(400, "Retry-After", "0"))
		o := w.crawl(crawl.Config{}, "a.test/")
		if o.Requests != 5 || o.Elapsed > time.Second || !strings.Contains(fmt.Sprint(o.Results), "broken:3") {
			t.Errorf("%d requests in %v: %v", o.Requests, o.Elapsed, o.Results)
		}
	})
}
