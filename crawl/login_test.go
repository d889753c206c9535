package crawl_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

const signInForm = `<title>Sign in</title><form method=post action=/session><input type=hidden name=csrf value=C><input name=who><input type=password name=word></form>`

var ann = crawl.Login{URL: "http://a.test/login", User: "ann", Password: "open & sesame"}

// A club is a site whose sessions last for so many requests. Its home page is public, and
// links to a chain of private pages only for a member. A stranger at one of those is turned away.
type club struct {
	mu       sync.Mutex
	lifetime int
	left     map[string]int
}

func newClub(w *web, pages, lifetime int, turnAway http.HandlerFunc) *club {
	c := &club{lifetime: lifetime, left: map[string]int{}}
	w.on("a.test/login", html(signInForm))
	w.on("a.test/door", html(signInForm))
	w.on("a.test/app/signin", html("<div id=app></div><script src=/app.js></script>"))
	w.on("a.test/session", func(rw http.ResponseWriter, _ *http.Request) {
		posts := w.asked("a.test/session")
		if posts[len(posts)-1].body != "csrf=C&who=ann&word=open+%26+sesame" {
			html(signInForm)(rw, nil)
			return
		}
		status(303, "Location", "/", "Set-Cookie", "sid="+c.begin(fmt.Sprint(len(posts))))(rw, nil)
	})
	w.on("a.test", slow(50*time.Millisecond, func(rw http.ResponseWriter, r *http.Request) {
		var n int
		_, err := fmt.Sscanf(r.URL.Path, "/doc/%d", &n)
		switch member := c.admit(r); {
		case r.URL.Path == "/" && member:
			page("home", "/logout", "/door", "/doc/1", "/missing")(rw, r)
		case r.URL.Path == "/":
			page("home", "/login")(rw, r)
		case !member:
			turnAway(rw, r)
		case err != nil:
			status(404)(rw, r)
		default:
			page("doc", "/logout", fmt.Sprint("/doc/", min(2*n, pages)), fmt.Sprint("/doc/", min(2*n+1, pages)))(rw, r)
		}
	}))
	return c
}

func (c *club) begin(id string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left[id] = c.lifetime
	return id
}

func (c *club) admit(r *http.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := strings.TrimPrefix(r.Header.Get("Cookie"), "sid=")
	c.left[id]--
	return c.left[id] >= 0
}

func (o *outcome) titled(title string) (n int) {
	for _, r := range o.records {
		if r.Title == title {
			n++
		}
	}
	return n
}

var waysToTurnAway = map[string]http.HandlerFunc{
	"redirect":              redirect("/login"),
	"redirect with return":  func(rw http.ResponseWriter, r *http.Request) { redirect("/login?next="+r.URL.Path)(rw, r) },
	"redirect to any name":  redirect("/door"),
	"redirect to elsewhere": redirect("//sso.test/authorize?client_id=1&redirect_uri=x"),
	"permanent redirect":    status(301, "Location", "/login"),
	"form by a script":      redirect("/app/signin"),
	"form in place":         html(signInForm),
	"401":                   status(401),
	"403":                   status(403),
	"404":                   status(404),
}

func TestLoginOutlastsItsSessions(t *testing.T) {
	for name, turnAway := range waysToTurnAway {
		for _, workers := range []int{1, 8} {
			t.Run(fmt.Sprint(name, workers), func(t *testing.T) {
				inWeb(t, func(t *testing.T, w *web) {
					newClub(w, 40, 15, turnAway)
					o := w.crawl(crawl.Config{Login: ann, Concurrency: workers, Throttle: fixed(0, workers)}, "a.test/")
					equal(t, "private pages", o.titled("doc"), 40)
					equal(t, "unanswered", o.Unanswered, 0)
					o.want("a.test/missing", crawl.Broken, 404)
					if posts := len(w.asked("a.test/session")); posts < 3 || posts > 5 {
						t.Errorf("%d sign-ins, for 40 pages at 15 requests a session", posts)
					}
					w.wantAsked("a.test/logout", 0)
				})
			})
		}
	}
}

func TestSignedOutPagesAreFetchedWithNewCookies(t *testing.T) {
	for name, turnAway := range waysToTurnAway {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				c := newClub(w, 20, 10, turnAway)
				cfg := crawl.Config{State: t.TempDir(), Cookies: []*http.Cookie{{Domain: "a.test", Name: "sid", Value: c.begin("old")}}}
				cfg.OnPage = func(p *crawl.Page) error { p.Emit(p.Title); return nil }
				first := w.crawl(cfg, "a.test/")
				for u, r := range first.records {
					if strings.Contains(u, "/doc/") && r.Title != "doc" && (!errors.Is(r.Err, crawl.ErrSignedOut) || r.Result != crawl.SignedOut || r.Items != nil) {
						t.Errorf("%s: %+v", u, r)
					}
				}
				equal(t, "some are unanswered", first.Unanswered > 0, true)
				c.lifetime = 100
				cfg.Cookies[0].Value, cfg.RetryFailed = c.begin("new"), true
				equal(t, "private pages", first.titled("doc")+w.crawl(cfg, "a.test/").titled("doc"), 20)
			})
		})
	}
}

func TestPagesClosedToTheAccountCostFewSignIns(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		newClub(w, 1, 1000, nil)
		w.on("a.test/", page("home", append(numbered("/admin/%d", 30), "/logout")...)) // for anyone, so it proves nothing
		w.on("a.test", redirect("/login"))
		o := w.crawl(crawl.Config{Login: ann}, "a.test/")
		equal(t, "signed out", o.Results[crawl.SignedOut], 30)
		equal(t, "unanswered", o.Unanswered, 30)
		equal(t, "at most four sign-ins", len(w.asked("a.test/session")) <= 4, true)
	})
}

func TestAPageClosedToALiveSessionIsAGap(t *testing.T) {
	for name, cfg := range map[string]crawl.Config{"login": {Login: ann}, "cookies": {Cookies: []*http.Cookie{{Domain: "a.test", Name: "sid", Value: "given"}}}} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				newClub(w, 5, 1000, redirect("/login")).begin("given")
				w.on("a.test/missing", redirect("/login?next=/missing"))
				for cfg.State = t.TempDir(); ; cfg.Refresh = true {
					o := w.crawl(cfg, "a.test/")
					equal(t, "private pages", o.titled("doc"), 5)
					equal(t, "the closed page", o.records["a.test/missing"].Result, crawl.SignedOut)
					if equal(t, "shortfalls", o.Incomplete[crawl.ShortfallSignedOut], 1); cfg.Refresh {
						break
					}
				}
				w.on("a.test/doc/2", redirect("/login"))
				equal(t, "with a page that it once had", w.crawl(cfg, "a.test/").Incomplete[crawl.ShortfallSignedOut], 2)
			})
		})
	}
}

func TestPublicSiteWithABoxForSigningIn(t *testing.T) {
	box := strings.TrimPrefix(signInForm, "<title>Sign in</title>")
	for _, cookies := range [][]*http.Cookie{nil, {{Domain: "a.test", Name: "consent", Value: "1"}}} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/", redirect("/en/"))
			w.on("a.test/en/", html(box+`<a href=/list>x</a><a href=/old>x</a><a href=/missing>x</a>`))
			w.on("a.test/list", html(box+`<a href=/short>x</a>`))
			w.on("a.test/short", html(box+"<h1>Closed on Sunday</h1>"))
			w.on("a.test/old", redirect("/new"))
			w.on("a.test/new", html(box+strings.Repeat("Words of an article. ", 12)))
			w.on("a.test/missing", func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("Content-Type", "text/html")
				rw.WriteHeader(http.StatusNotFound)
				html(box)(rw, r)
			})
			o := w.crawl(crawl.Config{Cookies: cookies}, "a.test/")
			equal(t, "fetched", o.Results[crawl.Fetched], 4)
			equal(t, "shortfalls", len(o.Incomplete), 0)
		})
	}
}

func TestRedirectToSignInAndBack(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Cookie") == "" {
				redirect("/login?next=/")(rw, r)
			} else {
				page("home", "/members")(rw, r)
			}
		})
		w.on("a.test/login?next=/", status(302, "Location", "/", "Set-Cookie", "guest=1"))
		w.on("a.test/members", redirect("/login?next=/members"))
		w.on("a.test/login?next=/members", redirect("/providers"))
		w.on("a.test/providers", page("Choose a provider"))
		o := w.crawl(crawl.Config{}, "a.test/")
		equal(t, "home", o.titled("home"), 1)
		equal(t, "members", o.records["a.test/members"].Result, crawl.SignedOut)
	})
}

// The site never shows who is signed in, and sets no cookie when it accepts a password.
func TestLoginOutlastsASessionThatLeavesNoSign(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		c := newClub(w, 0, 6, nil)
		w.on("a.test/session", func(rw http.ResponseWriter, r *http.Request) { c.begin(""); redirect("/")(rw, r) })
		w.on("a.test/", page("home", append(numbered("/doc/%d", 10), "/login")...))
		w.on("a.test", func(rw http.ResponseWriter, r *http.Request) {
			if c.admit(r) {
				page("doc", "/login")(rw, r)
			} else {
				redirect("/login")(rw, r)
			}
		})
		equal(t, "private pages", w.crawl(crawl.Config{Login: ann, Concurrency: 1}, "a.test/").titled("doc"), 10)
	})
}

// As WordPress does, the site gives a stranger a shorter page, with no link to sign in.
func TestPageThatLacksTheLinkToSignOut(t *testing.T) {
	for _, workers := range []int{1, 8} {
		inWeb(t, func(t *testing.T, w *web) {
			newClub(w, 40, 15, page("public part"))
			o := w.crawl(crawl.Config{Login: ann, Concurrency: workers, Throttle: fixed(0, workers)}, "a.test/")
			equal(t, "private pages", o.titled("doc"), 40)
		})
	}
	t.Run("with a cookie that has expired since", func(t *testing.T) {
		inWeb(t, func(t *testing.T, w *web) {
			cfg := crawl.Config{State: t.TempDir(), Refresh: true, Cookies: []*http.Cookie{{Domain: "a.test", Name: "sid", Value: "1"}}}
			w.on("a.test/", page("all", "/logout"), page("public part"))
			w.crawl(cfg, "a.test/")
			o := w.crawl(cfg, "a.test/")
			equal(t, "result", o.records["a.test/"].Result, crawl.SignedOut)
		})
	})
	t.Run("by the site's habit", func(t *testing.T) {
		inWeb(t, func(t *testing.T, w *web) {
			newClub(w, 0, 1000, nil)
			w.on("a.test/", page("home", append(numbered("/plain/%d", 30), "/logout")...))
			w.on("a.test", page("plain"))
			equal(t, "pages", w.crawl(crawl.Config{Login: ann, Concurrency: 1}, "a.test/").titled("plain"), 30)
			w.wantAsked("a.test/", 3) // after signing in, as a page, and once as the witness
			w.wantAsked("a.test/session", 1)
		})
	})
}

func TestQuietEndsOfASession(t *testing.T) {
	signOut := `<a href=/exit>Sign out</a>`
	for name, c := range map[string]struct {
		member   string
		stranger http.HandlerFunc
	}{
		"401":          {"", status(401)},
		"404":          {signOut, status(404)},
		"meta refresh": {signOut, html(`<meta http-equiv=refresh content="0; url=/login">`)},
		"a box":        {signOut, html(`<aside><form><input name=who><input type=password name=word></form></aside>`)},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				cfg := crawl.Config{State: t.TempDir(), Header: http.Header{"Authorization": {"Bearer T"}}}
				w.on("a.test/", html(c.member+"<a href=/doc>doc</a>"))
				w.on("a.test/doc", page("doc"))
				w.crawl(cfg, "a.test/")
				w.on("a.test/", html("<a href=/doc>doc</a>"))
				w.on("a.test/doc", c.stranger)
				cfg.Refresh = true
				o := w.crawl(cfg, "a.test/")
				equal(t, "result", o.records["a.test/doc"].Result, crawl.SignedOut)
				equal(t, "shortfalls", o.Incomplete[crawl.ShortfallSignedOut] > 0, true)
			})
		})
	}
}

func TestPostedPasswordIsNotRedirectedToAnotherSite(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/login", html(signInForm))
		w.on("a.test/session", status(307, "Location", "//b.test/session"))
		o := w.crawl(crawl.Config{OnPage: func(p *crawl.Page) error {
			r, err := p.Form("form", url.Values{"word": {ann.Password}})
			if err != nil {
				return nil
			}
			return p.Follow(r)
		}}, "a.test/login")
		mentions(t, o.records["a.test/session"].Err, "another site")
		w.wantAsked("b.test/session", 0)
	})
}

func TestLoginFailures(t *testing.T) {
	code := html(`<form method=post><input name=c autocomplete=one-time-code></form>`)
	for name, c := range map[string]struct {
		form, answer http.HandlerFunc
		posts        int
		want         string
	}{
		"form again":       {answer: html(signInForm), posts: 1, want: "refused"},
		"a fixed menu":     {form: html(signInForm + "<a href=/logout>x</a>"), answer: html(signInForm + "<a href=/logout>x</a>"), posts: 1, want: "refused"},
		"in words":         {answer: html("<p>Invalid user name or password. Try again.</p><a href=/login>x</a>"), posts: 1, want: "refused"},
		"back to the form": {answer: redirect("/login"), posts: 1, want: "refused"},
		"status":           {answer: status(401), posts: 1, want: "refused (status 401"},
		"in silence":       {answer: redirect("/"), posts: 1, want: "refused"},
		"server error":     {answer: status(503), posts: 1, want: "503"},
		"second factor":    {answer: code, posts: 1, want: "second factor: only a person"},
		"posted on":        {answer: status(307, "Location", "//b.test/"), posts: 1, want: "another site, b.test"},
		"other site":       {form: html(strings.Replace(signInForm, "/session", "//b.test/", 1)), want: "another site, b.test"},
		"form elsewhere":   {form: redirect("//b.test/"), want: "another site, b.test"},
		"captcha":          {form: html(strings.Replace(signInForm, "</form>", "<p class=h-captcha>", 1)), want: "captcha: only a person"},
		"script":           {form: html(`<div id=app></div>`), want: "script: only a person"},
		"no such page":     {form: status(404), want: "404"},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				if w.on("a.test/login", html(signInForm)); c.form != nil {
					w.on("a.test/login", c.form)
				}
				w.on("a.test/session", c.answer)
				w.on("a.test/", page("home", "/a", "/b"))
				w.on("a.test", redirect("/login"))
				w.on("b.test/", html(signInForm))
				o := w.try(t.Context(), crawl.Config{Start: []string{"a.test/"}, Login: ann})
				mentions(t, o.err, c.want)
				equal(t, "is ErrLogin", errors.Is(o.err, crawl.ErrLogin), true)
				w.wantAsked("a.test/session", c.posts)
				for _, v := range w.asked("b.test/*") {
					equal(t, "method at another site", v.method, http.MethodGet)
				}
			})
		})
	}
}

func TestPagesThatMerelyHoldAPasswordField(t *testing.T) {
	prose := "<p>" + strings.Repeat("Words of an article. ", 40)
	box := strings.TrimPrefix(signInForm, "<title>Sign in</title>")
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/box", "/moved", "/locked", "/old", "/login", "/gallery"))
		w.on("a.test/box", html(prose+box))
		w.on("a.test/moved", redirect("/article"))
		w.on("a.test/article", html("<title>How to log in</title>"+prose+box))
		w.on("a.test/locked", html(`<form method=post><input type=password name=post_password></form>`))
		w.on("a.test/old", redirect("/help/login"))
		w.on("a.test/help/login", html(prose))
		w.on("a.test/login", html(signInForm))
		w.on("a.test/gallery", html("<header>"+box+"</header><img src=a.png>"))
		o := w.crawl(crawl.Config{Cookies: []*http.Cookie{{Domain: "a.test", Name: "sid", Value: "1"}}}, "a.test/")
		equal(t, "fetched", o.Results[crawl.Fetched], 7)
	})
}

func TestSpiderThatSignsInLeavesActionsAlone(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		newClub(w, 3, 100, redirect("/login"))
		w.on("a.test/login", html(signInForm+`<a href=/posts/7/delete>7</a><a href=/x>Delete</a><a href=/y data-method=put>y</a>`))
		var archived strings.Builder
		cfg := crawl.Config{Concurrency: 1, OnExchange: func(e *crawl.Exchange) error { _, err := archived.Write(e.RequestBody); return err }}
		cfg.OnPage = func(p *crawl.Page) error {
			if p.Depth > 0 {
				return p.Follow(crawl.Request{URL: "/signout"})
			}
			r, err := p.Form("form", url.Values{"who": {ann.User}, "word": {ann.Password}})
			if r.Priority = 1; err != nil {
				return err
			}
			return p.Follow(r)
		}
		equal(t, "private pages", w.crawl(cfg, "a.test/login").titled("doc"), 3)
		for _, path := range []string{"posts/7/delete", "x", "y", "logout", "signout"} {
			w.wantAsked("a.test/"+path, 0)
		}
		equal(t, "archived request bodies", archived.String(), "")

		cfg.Start, cfg.State = []string{"a.test/login"}, t.TempDir()
		mentions(t, w.try(t.Context(), cfg).err, "use Config.Login")
	})
}

func TestSigningInLaterLeavesKnownActionsAlone(t *testing.T) {
	for name, c := range map[string]struct{ first, then crawl.Config }{
		"resumed":   {first: crawl.Config{MaxPages: 1}},
		"refreshed": {then: crawl.Config{Refresh: true}},
		"retried":   {then: crawl.Config{RetryFailed: true}},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/", html(`<a href=/a>a</a><a href=/logout>x</a><a href=/b>Sign out</a><a href=/c data-confirm=Sure?>x</a><a href=/d>Delete</a>`))
				w.on("a.test/d", page("d"))
				c.first.State = t.TempDir()
				w.crawl(c.first, "a.test/")
				c.then.State, c.then.Header = c.first.State, http.Header{"Authorization": {"Bearer T"}}
				w.crawl(c.then, "a.test/")
				asked := map[string]bool{}
				for _, v := range w.asked("*") {
					asked[v.url] = asked[v.url] || v.header.Get("Authorization") != ""
				}
				for _, path := range []string{"a", "logout", "b", "c", "d"} {
					equal(t, "signed in at /"+path, asked["a.test/"+path], path == "a")
				}
			})
		})
	}
}

// A site that hides its pages behind a 404 shows only by its links that the session is over.
func TestRefreshWithAnEndedSessionCallsNothingGone(t *testing.T) {
	for name, cookies := range map[string][]*http.Cookie{"ended": {{Domain: "a.test", Name: "sid", Value: "1"}}, "missing": nil} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				c := newClub(w, 5, 100, status(404))
				cfg := crawl.Config{State: t.TempDir(), Cookies: []*http.Cookie{{Domain: "a.test", Name: "sid", Value: c.begin("1")}}}
				equal(t, "shortfalls of the first run", len(w.crawl(cfg, "a.test/").Incomplete), 0)
				c.lifetime, cfg.Cookies, cfg.Refresh = 0, cookies, true
				c.begin("1")
				for range 2 {
					o := w.crawl(cfg, "a.test/")
					_, signedOut := o.Incomplete[crawl.ShortfallSignedOut]
					equal(t, "signed out", signedOut, true)
					equal(t, "gone", o.Changes[crawl.Gone], 0)
				}
			})
		})
	}
}

func TestPageIsNotGoneUntilTheSessionHasLasted(t *testing.T) {
	for name, links := range map[string][]string{"linked": {"/secret", "/inbox"}, "orphans": nil} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				cfg := crawl.Config{State: t.TempDir(), Cookies: []*http.Cookie{{Domain: "a.test", Name: "sid", Value: "1"}}}
				w.on("a.test/", page("home", "/secret", "/inbox"))
				w.on("a.test", page("private"))
				w.crawl(cfg, "a.test/")
				w.on("a.test/", page("home", links...))
				w.on("a.test/secret", status(404))
				w.on("a.test/inbox", slow(time.Second, redirect("/login")))
				w.on("a.test/login", html(signInForm))
				for _, retry := range []bool{false, true} {
					cfg.Refresh, cfg.RetryFailed = !retry, retry
					equal(t, "hidden", w.crawl(cfg, "a.test/").records["a.test/secret"].Result, crawl.SignedOut)
				}
				w.on("a.test/inbox", page("private"))
				cfg.Refresh, cfg.RetryFailed = true, false
				o := w.crawl(cfg, "a.test/")
				equal(t, "deleted", o.records["a.test/secret"].Change, crawl.Gone)
				equal(t, "shortfalls", len(o.Incomplete), 0)
			})
		})
	}
}

func TestCookieFromARefusedPasswordIsNoSession(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/login", html(signInForm))
		w.on("a.test/session", status(200, "Set-Cookie", "attempts=1"))
		w.on("a.test/", redirect("/login"))
		mentions(t, w.try(t.Context(), crawl.Config{Start: []string{"a.test/"}, Login: ann}).err, "refused")
		w.wantAsked("a.test/session", 1)
	})
}

// A router is an application that shows a sign-in form, at an address of its choosing.
type router struct{ at string }

func (r router) Render(context.Context, *crawl.Document) (crawl.Rendering, error) {
	return crawl.Rendering{HTML: []byte(signInForm), URL: r.at}, nil
}

func TestScriptLeadsToASignInForm(t *testing.T) {
	for at, want := range map[string]crawl.Result{
		"http://a.test/login": crawl.SignedOut, "http://a.test/app#/login": crawl.SignedOut, "http://a.test/app": crawl.Fetched,
	} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/app", html("<div id=app></div><script></script>"))
			o := w.try(t.Context(), crawl.Config{Start: []string{"a.test/app"}, Renderer: router{at}, RenderAll: true})
			equal(t, at, o.records["a.test/app"].Result, want)
		})
	}
}
