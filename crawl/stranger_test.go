package crawl_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

// newQuietClub serves pages that never show who is signed in. Those at private are a 404 to a stranger, who is also given a cookie.
func newQuietClub(w *web, public, private []string) *club {
	c := newClub(w, 0, 1000, nil)
	w.on("a.test/", page("/", slices.Concat(public, private)...))
	w.on("a.test", func(rw http.ResponseWriter, r *http.Request) { page(r.URL.Path)(rw, r) })
	for _, path := range private {
		w.on("a.test"+path, func(rw http.ResponseWriter, r *http.Request) {
			if c.admit(r) {
				page(path, private...)(rw, r)
			} else {
				status(404, "Set-Cookie", "sid=stranger; Path=/")(rw, r)
			}
		})
	}
	return c
}

func TestASiteThatOnlyHidesItsPagesLosesNone(t *testing.T) {
	docs := numbered("/doc/%d", 6)
	for name, site := range map[string]struct{ public, private []string }{
		"all private":      {nil, append([]string{"/"}, docs...)},
		"a public home":    {nil, docs},
		"mostly public":    {numbered("/news/%d", 100), docs},
		"one folder mixed": {numbered("/doc/public%d", 10), docs},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				c := newQuietClub(w, site.public, site.private)
				cfg, pruned := titled(t)
				cfg.Start, cfg.Cookies = []string{"a.test/"}, []*http.Cookie{{Domain: "a.test", Name: "sid", Value: c.begin("1")}}
				cfg.Throttle = fixed(0, 1)
				first := w.crawl(cfg, "a.test/")
				equal(t, "broken", first.Results[crawl.Broken], 0)
				if extra := first.Requests - first.Records; extra > 20 {
					t.Errorf("%d requests beyond the pages", extra)
				}

				for _, c.lifetime = range []int{0, 0, 3} { // the last ends midway
					c.begin("1")
					o := w.try(t.Context(), cfg)
					_, signedOut := o.Incomplete[crawl.ShortfallSignedOut]
					equal(t, "signed out", signedOut, true)
					equal(t, "gone", o.Changes[crawl.Gone], 0)
					equal(t, "pruned", len(*pruned), 0)
				}

				c.lifetime, cfg.Cookies[0].Value = 1000, "2"
				c.begin("2")
				for _, path := range docs[:4] { // among them the page by which the session was tested
					w.on("a.test"+path, status(404))
				}
				equal(t, "shortfalls", len(w.crawl(cfg, "a.test/").Incomplete), 0)
				equal(t, "pruned in a live session", fmt.Sprint(*pruned), fmt.Sprint(docs[:4]))
			})
		})
	}
}

func TestLoginOutlastsASessionThatOnlyHidesPages(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		c := newQuietClub(w, nil, numbered("/doc/%d", 20))
		cfg, pruned := titled(t)
		cfg.Login, cfg.Throttle = ann, fixed(0, 1)
		w.crawl(cfg, "a.test/")
		c.lifetime = 8
		equal(t, "unchanged", w.crawl(cfg, "a.test/").Changes[crawl.Unchanged], 21)

		// The password has been changed, and the saved session lasts for a few more pages.
		last := fmt.Sprint(len(w.asked("a.test/session")))
		c.begin(last)
		w.on("a.test/session", redirect("/"))
		before := len(w.asked("a.test/session"))
		o := w.crawl(cfg, "a.test/")
		equal(t, "signed out", o.Incomplete[crawl.ShortfallSignedOut] > 0, true)
		equal(t, "at most five sign-ins", len(w.asked("a.test/session")) <= before+5, true)
		equal(t, "gone", o.Changes[crawl.Gone], 0)

		before, cfg.Start = len(w.asked("a.test/session")), []string{"a.test/"}
		o = w.try(t.Context(), cfg)
		mentions(t, o.err, "refused")
		w.wantAsked("a.test/session", before+1)
		equal(t, "gone", o.Changes[crawl.Gone]+len(*pruned), 0)
	})
}

func TestAPasswordThatIsRefusedInSilence(t *testing.T) {
	box := strings.TrimPrefix(signInForm, "<title>Sign in</title>") + strings.Repeat("Words of an article. ", 20)
	homes := map[string]http.HandlerFunc{"link": page("home", "/login", "/news"), "box": html(box), "hidden pages": page("home", "/doc")}
	for name, answer := range map[string]http.HandlerFunc{
		"sent home":        redirect("/"),
		"another language": html("<p>Falsches Kennwort</p>"),
		"with a cookie":    html("<p>Nope</p>", "Set-Cookie", "attempts=1"),
		"JSON":             reply(200, `{"ok":false}`, "Content-Type", "application/json"),
	} {
		for has, home := range homes {
			t.Run(name+", "+has, func(t *testing.T) {
				inWeb(t, func(t *testing.T, w *web) {
					w.on("a.test/login", html(signInForm))
					w.on("a.test/session", answer)
					w.on("a.test/", home)
					w.on("a.test/news", page("news"))
					o := w.try(t.Context(), crawl.Config{Start: []string{"a.test/"}, Login: ann})
					equal(t, "is ErrLogin", errors.Is(o.err, crawl.ErrLogin), true)
					w.wantAsked("a.test/session", 1)
				})
			})
		}
	}
}

// The site keeps the cookie that it gave with its form, and offers everybody to sign in.
func TestAPasswordThatIsAcceptedInSilence(t *testing.T) {
	for name, turnAway := range waysToTurnAway {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/login", html(signInForm, "Set-Cookie", "sid=1"))
				w.on("a.test/session", redirect("/"))
				w.on("a.test/", page("home", "/login", "/doc", "/missing"))
				w.on("a.test/doc", func(rw http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Cookie") == "" {
						turnAway(rw, r)
					} else {
						page("doc", "/login")(rw, r)
					}
				})
				equal(t, "private pages", w.crawl(crawl.Config{Login: ann}, "a.test/").titled("doc"), 1)
			})
		})
	}
}

func TestAPasswordInARequestIsNotStored(t *testing.T) {
	for body, holdsOne := range map[string]bool{
		"user=ann&password=S": true, "user%5Bpasswd%5D=S": true, `{"userPassword": "S"}`: true, "who=ann&word=S": true,
		"--b\r\nContent-Disposition: form-data; name=\"pwd\"\r\n\r\nS\r\n--b--": true,
		"q=password": false, "password=&q=1": false, `{"grade":"pass"}`: false, "keyword=S&bypass=1": false,
	} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/login", html(signInForm))
			cfg := crawl.Config{OnPage: func(p *crawl.Page) error {
				return p.Follow(crawl.Request{Method: http.MethodPost, URL: "/session", Body: []byte(body)})
			}}
			w.crawl(cfg, "a.test/login").want("a.test/session", crawl.Broken, 404)
			cfg.Start, cfg.State = []string{"a.test/login"}, t.TempDir()
			err := w.try(t.Context(), cfg).err
			equal(t, body+" is refused", err != nil && strings.Contains(err.Error(), "use Config.Login"), holdsOne)
		})
	}
}

func TestWhatAStrangerIsToldSlowsNothing(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{"challenge": status(403, "Cf-Mitigated", "challenge"), "401": status(401), "429": status(429), "500": status(500), "503": status(503)} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/robots.txt", status(404))
				w.on("a.test", func(rw http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Cookie") == "" {
						answer(rw, r)
					} else {
						page("doc", numbered("/doc/%d", 30)...)(rw, r)
					}
				})
				cfg := crawl.Config{State: t.TempDir(), Cookies: []*http.Cookie{{Domain: "a.test", Name: "sid", Value: "1"}}, Throttle: fixed(0, 4)}
				o := w.crawl(cfg, "a.test/")
				equal(t, "pages", o.titled("doc"), 31)
				equal(t, "refusals and retries", o.Refusals+o.Retries, 0)
				if extra := o.Requests - o.Records; extra > 4 || o.Elapsed > time.Second {
					t.Errorf("%d requests beyond the pages, in %v", extra, o.Elapsed)
				}
			})
		})
	}
}

// No page offers to sign out or is hidden, so only the text or the cookie shows that the password was accepted.
func TestADeadLinkIsNoRefusedPassword(t *testing.T) {
	for name, cookie := range map[string]string{"a new cookie": "Set-Cookie", "the form's cookie": "X-None"} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/login", html(signInForm, "Set-Cookie", "sid=1"))
				w.on("a.test/session", status(303, "Location", "/", cookie, "sid=2"))
				w.on("a.test/", func(rw http.ResponseWriter, r *http.Request) {
					switch text := "<title>News</title><a href=/missing>It begins</a>"; {
					case r.Header.Get("Cookie") == "":
						html(text, "ETag", `"0"`)(rw, r)
					case r.Header.Get("If-None-Match") != "":
						status(304, "ETag", `"1"`)(rw, r)
					default:
						html(text+strings.Repeat(" and goes on", 20), "ETag", `"1"`)(rw, r)
					}
				})
				cfg := crawl.Config{Login: ann, State: t.TempDir()}
				w.crawl(cfg, "a.test/").want("a.test/missing", crawl.Broken, 404)
				cfg.RetryFailed = true
				w.crawl(cfg, "a.test/").want("a.test/missing", crawl.Broken, 404)
				cfg.RetryFailed, cfg.Refresh = false, true
				w.crawl(cfg, "a.test/").want("a.test/missing", crawl.Broken, 404)
			})
		})
	}
}

func TestTheLossOfTheLastPrivatePageIsExplained(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		c := newQuietClub(w, nil, []string{"/doc"})
		cfg, pruned := titled(t)
		var warnings []string
		cfg.Cookies, cfg.OnWarning = []*http.Cookie{{Domain: "a.test", Name: "sid", Value: c.begin("1")}}, func(s string) { warnings = append(warnings, s) }
		w.crawl(cfg, "a.test/")
		w.on("a.test/doc", status(404))
		w.crawl(cfg, "a.test/")
		if len(*pruned) > 0 || len(warnings) != 1 || !strings.Contains(warnings[0], "a.test/doc") || !strings.Contains(warnings[0], "new state") {
			t.Errorf("pruned %v, with the warnings %q", *pruned, warnings)
		}
	})
}
