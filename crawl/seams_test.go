package crawl_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOwnTransportIsPacedAndGuarded(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("real.test/", page("real"))
		w.addresses["in.own.test"] = "10.0.0.1"
		var sent []visit
		network := w.network()
		network.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			if r.URL.Host == "real.test" {
				return nil, http.ErrSkipAltProtocol
			}
			w.change(func() { sent = append(sent, visit{url: r.URL.String(), at: time.Since(w.began)}) })
			body := `<title>own</title><a href="/a">a</a><a href="http://in.own.test/">in</a>`
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/html"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		o := w.crawl(crawl.Config{Network: network, Subdomains: true, Throttle: fixed(time.Second, 8)}, "own.test/", "real.test/")
		equal(t, "title", o.want("own.test/a", crawl.Fetched, 200).Title, "own")
		equal(t, "title", o.want("real.test/", crawl.Fetched, 200).Title, "real")
		if r := o.want("in.own.test/", crawl.Forbidden, 0); !errors.Is(r.Err, crawl.ErrPrivateAddress) {
			t.Errorf("error %v, want a private address", r.Err)
		}
		equal(t, "requests", len(sent), 3)
		equal(t, "gap", shortestGap(sent), time.Second)
	})
}

func TestOwnJar(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html("", "Set-Cookie", "seen=yes"))
		site := &url.URL{Scheme: "http", Host: "a.test"}
		jar, _ := cookiejar.New(nil)
		jar.SetCookies(site, []*http.Cookie{{Name: "session", Value: "1"}})
		w.crawl(crawl.Config{Jar: jar}, "a.test/")
		equal(t, "Cookie", w.asked("a.test/")[0].header.Get("Cookie"), "session=1")
		equal(t, "jar", fmt.Sprint(jar.Cookies(site)), "[session=1 seen=yes]")
	})
}

func get(ctx context.Context, via http.RoundTripper, u string) (string, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+u, nil)
	req.Header.Set("User-Agent", "a browser")
	resp, err := via.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// errandRunner makes requests for each page, and leaves it as it is.
type errandRunner func(http.RoundTripper)

func (run errandRunner) Render(_ context.Context, doc *crawl.Document) (crawl.Rendering, error) {
	run(doc.Transport)
	return crawl.Rendering{URL: doc.URL, HTML: doc.Body}, nil
}

func TestErrandsPassTheDoorWithOneWorker(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.tree("a.test", 4, 0)
		w.on("a.test/api", status(429, "Retry-After", "5"), text("data"))
		w.on("cdn.test/robots.txt", redirect("http://a.test/rules"))
		w.on("a.test/rules", text("User-agent: *\nDisallow: /secret"))
		w.on("cdn.test/app.js", text("script"))
		o := w.crawl(crawl.Config{Concurrency: 1, MaxPages: 4, Throttle: fixed(time.Second, 1), RenderAll: true, Renderer: errandRunner(func(via http.RoundTripper) {
			for u, want := range map[string]string{"a.test/api": "data", "cdn.test/app.js": "script"} {
				if body, err := get(t.Context(), via, u); body != want {
					t.Errorf("%s gave %q (%v), want %q", u, body, err, want)
				}
			}
			if _, err := get(t.Context(), via, "cdn.test/secret"); !errors.Is(err, crawl.ErrDisallowed) {
				t.Errorf("a forbidden errand gave %v", err)
			}
		})}, "a.test/0")
		o.wantURLs("a.test/0", "a.test/1", "a.test/2", "a.test/3")
		w.wantAsked("cdn.test/secret", 0)
		equal(t, "gap", shortestGap(w.asked("a.test/*")), time.Second)
		equal(t, "User-Agent", w.asked("cdn.test/app.js")[0].header.Get("User-Agent"), crawl.DefaultUserAgent)
	})
}

func TestAbandonedErrandDoesNotHoldTheCrawl(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("a"))
		w.on("cdn.test/x", status(429, "Retry-After", "500"))
		o := w.crawl(crawl.Config{RenderAll: true, Renderer: errandRunner(func(via http.RoundTripper) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			if _, err := get(ctx, via, "cdn.test/x"); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("error %v, want the deadline", err)
			}
		})}, "a.test/")
		between(t, "the crawl", o.Elapsed, 10*time.Second, 15*time.Second)
	})
}
