package crawl_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

const shell = `<link rel="canonical" href="/"><div id="app"></div><script src="/app.js"></script>`

// apiRenderer stands in for a browser. The page at a.test/x#/y shows what
// a.test/api/x/y answers, or goes where that says after "go ".
type apiRenderer struct{}

var pageAddress = regexp.MustCompile(`^http://([^/]*)/([^#]*)#?`)

func (apiRenderer) Render(ctx context.Context, doc *crawl.Document) (crawl.Rendering, error) {
	api := pageAddress.ReplaceAllString(doc.URL, "$1/api/$2")
	body, err := get(ctx, doc.Transport, api)
	if to, leaves := strings.CutPrefix(body, "go "); leaves {
		return crawl.Rendering{Redirect: to}, nil
	}
	rendering := crawl.Rendering{URL: doc.URL, HTML: append(doc.Body, body...)}
	if err != nil {
		rendering.Missed = []*url.Error{{Op: http.MethodGet, URL: "http://" + api, Err: err}}
	}
	return rendering, nil
}

func TestShellsAreCountedWithoutARenderer(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/app", "/app#/route"))
		w.on("a.test/app", html(shell))
		o := w.crawl(crawl.Config{}, "a.test/")
		o.wantURLs("a.test/", "a.test/app")
		equal(t, "shells", o.Notices[crawl.NoticeShell], 1)
	})
}

func TestRoutesArePages(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(shell))
		w.on("a.test/api/", page("home", "#/", "#top", "#/a#part", "#/b?id=1", "/old#/c", "#/moved"))
		w.on("a.test/old", redirect("/"))
		w.on("a.test/api//a", text(`<title>a</title><b class="docsify"></b><a href="#/a?id=part">part</a>`))
		w.on("a.test/api//b?id=1", page("b"))
		w.on("a.test/api//c", page("c"))
		w.on("a.test/api//moved", text("go http://a.test/plain"))
		w.on("a.test/plain", page("plain"))
		o := w.crawl(crawl.Config{Renderer: apiRenderer{}, Dedupe: true}, "a.test/")
		o.wantURLs("a.test/", "a.test/#/a", "a.test/#/b?id=1", "a.test/old#/c", "a.test/#/moved")
		equal(t, "title", o.want("a.test/old#/c", crawl.Fetched, 200).Title, "c")
		equal(t, "final URL", o.want("a.test/#/moved", crawl.Fetched, 200).FinalURL, "http://a.test/plain")
		equal(t, "rendered", o.Rendered, 4)
		w.wantAsked("a.test/", 1)

		o = w.crawl(crawl.Config{Renderer: apiRenderer{}, NoFollow: true}, "a.test/#/c")
		equal(t, "title", o.want("a.test/#/c", crawl.Fetched, 200).Title, "c")
	})
}

func TestRefreshJudgesTheRenderedPage(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(shell, "Etag", `"1"`))
		w.on("a.test/api/", page("home", "#/a", "#/b"))
		w.on("a.test/api//a", page("old"), page("new"))
		w.on("a.test/api//b", page("b"), hangUp)
		cfg := crawl.Config{Renderer: apiRenderer{}, State: t.TempDir()}
		w.crawl(cfg, "a.test/")
		cfg.Refresh = true
		o := w.crawl(cfg, "a.test/")
		equal(t, "change", o.want("a.test/", crawl.Fetched, 200).Change, crawl.Unchanged)
		equal(t, "change", o.want("a.test/#/a", crawl.Fetched, 200).Change, crawl.Changed)
		equal(t, "change", o.want("a.test/#/b", crawl.Broken, 200).Change, "")
		mentions(t, o.records["a.test/#/b"].Err, "rendered in part")
		equal(t, "unanswered", o.Unanswered, 1)
		equal(t, "condition", w.asked("a.test/")[1].header.Get("If-None-Match"), "")
	})
}

// lackingRenderer shows a text, and says that another site's API has failed if that is "error".
type lackingRenderer string

func (text lackingRenderer) Render(_ context.Context, doc *crawl.Document) (crawl.Rendering, error) {
	rendering := crawl.Rendering{URL: doc.URL, HTML: []byte("<title>" + text + "</title>")}
	if text == "error" {
		rendering.Missed = []*url.Error{{Op: http.MethodPost, URL: "http://api.test/", Err: io.ErrUnexpectedEOF}}
		rendering.HTML = append(rendering.HTML, strings.Repeat("<p>Please try again later.", 50)...)
	}
	return rendering, nil
}

func TestPageThatLacksAPartReplacesNoWholeOne(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(shell))
		w.crawl(crawl.Config{Renderer: lackingRenderer("error")}, "a.test/").want("a.test/", crawl.Fetched, 200)
		cfg := crawl.Config{Renderer: lackingRenderer("whole"), State: t.TempDir(), Start: []string{"a.test/"}}
		w.try(t.Context(), cfg)
		cfg.Renderer, cfg.Refresh = lackingRenderer("error"), true
		mentions(t, w.try(t.Context(), cfg).want("a.test/", crawl.Broken, 200).Err, "rendered in part")
	})
}

func TestPageWaitsForALaterRunWithItsData(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/app"))
		w.on("a.test/app", html(shell))
		w.on("a.test/api/app", status(429, "Retry-After", "86400"), page("whole"))
		cfg := crawl.Config{Renderer: apiRenderer{}, State: t.TempDir()}
		equal(t, "deferred", w.crawl(cfg, "a.test/").Deferred, 1)
		time.Sleep(25 * time.Hour)
		equal(t, "title", w.crawl(cfg, "a.test/").want("a.test/app", crawl.Fetched, 200).Title, "whole")
	})
}

func TestCheckFollowsRoutes(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(shell))
		w.on("a.test/app.js", text(""))
		w.on("a.test/api/", page("home", "#/a"))
		w.on("a.test/api//a", page("a", "/gone"))
		var bad []string
		w.crawl(crawl.Config{Renderer: apiRenderer{}, OnBadLink: func(link crawl.BadLink) error {
			bad = append(bad, link.URL, link.Places[0].Page)
			return nil
		}}, "a.test/")
		equal(t, "bad links", strings.Join(bad, " "), "http://a.test/gone http://a.test/#/a")
	})
}

// loadingRenderer asks for each src of a page, as a browser without a cache would.
type loadingRenderer struct{}

var source = regexp.MustCompile(`src="([^"]*)"( crossorigin)?`)

func (loadingRenderer) Render(ctx context.Context, doc *crawl.Document) (crawl.Rendering, error) {
	rendering := crawl.Rendering{URL: doc.URL, HTML: slices.Clone(doc.Body)}
	for _, match := range source.FindAllStringSubmatch(string(doc.Body), -1) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, match[1], nil)
		if match[2] != "" {
			req.Header.Set("Origin", "http://a.test")
		}
		resp, err := doc.Transport.RoundTrip(req)
		if err != nil {
			return rendering, err
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		rendering.HTML = append(rendering.HTML, body...)
	}
	return rendering, nil
}

func TestAssetsAndTheBrowserShareOneRequest(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		const (
			early   = `<img src="http://a.test/early">`
			foreign = `<img src="http://cdn.test/cors" crossorigin>`
			script  = `<script src="http://a.test/late"></script>`
		)
		w.on("a.test/", html(early+foreign+`<a href="/app">app</a>`))
		w.on("a.test/app", html(early+foreign+script+`<img src="http://a.test/s.css"><img src="http://a.test/each"><a href="/more">more</a>`))
		w.on("a.test/more", html(`<script src="http://a.test/each"></script>`))
		w.on("a.test/early", text("<title>from the asset</title>"))
		w.on("a.test/late", text("late"))
		w.on("a.test/each", text("each"))
		w.on("a.test/s.css", css(`p{b:url(unused)}`))
		w.on("a.test/unused", text("png"))
		w.on("cdn.test/cors", text("png"))
		archived := map[string]int{}
		o := w.crawl(crawl.Config{Renderer: loadingRenderer{}, Assets: true, Throttle: fixed(time.Second, 1), OnExchange: func(x *crawl.Exchange) error {
			archived[strings.TrimPrefix(x.URL, "http://")]++
			return nil
		}}, "a.test/")
		for u, times := range map[string]int{"a.test/early": 1, "a.test/late": 1, "a.test/s.css": 1, "a.test/unused": 1, "a.test/each": 2, "cdn.test/cors": 2} {
			o.want(u, crawl.Fetched, 200)
			w.wantAsked(u, times)
			equal(t, u+" archived", archived[u], times)
		}
		equal(t, "bytes", o.records["a.test/late"].Bytes, 4)
		equal(t, "title", o.records["a.test/app"].Title, "from the asset")
	})
}

// slowRenderer takes a minute for each page.
type slowRenderer struct{}

func (slowRenderer) Render(_ context.Context, doc *crawl.Document) (crawl.Rendering, error) {
	time.Sleep(time.Minute)
	return crawl.Rendering{URL: doc.URL, HTML: doc.Body}, nil
}

func TestPagesAreNotFetchedFarAheadOfTheBrowser(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 20)...))
		w.on("a.test", slow(time.Second, page("item")))
		o := w.crawl(crawl.Config{Renderer: slowRenderer{}, RenderAll: true, IgnoreTraps: true, Throttle: fixed(0, 32)}, "a.test/")
		equal(t, "rendered", o.Rendered, 21)
		between(t, "time at four or five pages a minute", o.Elapsed, 5*time.Minute, 6*time.Minute+10*time.Second)
	})
}

func TestProgressCountsPagesWithTheRenderer(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(shell))
		crawler, _ := crawl.New(crawl.Config{Start: []string{"http://a.test/"}, Network: w.network(), Renderer: slowRenderer{}})
		during := make(chan int)
		time.AfterFunc(30*time.Second, func() { during <- crawler.Progress().Rendering })
		_, _ = crawler.Run(t.Context())
		equal(t, "during", <-during, 1)
		equal(t, "after", crawler.Progress().Rendering, 0)
	})
}

type failingRenderer struct{ error }

func (r failingRenderer) Render(context.Context, *crawl.Document) (crawl.Rendering, error) {
	return crawl.Rendering{}, r.error
}

func TestRendererThatFailsStopsTheCrawl(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(shell))
		cause := errors.New("no browser")
		o := w.try(t.Context(), crawl.Config{Start: []string{"a.test/"}, Renderer: failingRenderer{cause}})
		mentions(t, o.err, "no browser")
		o.wantURLs()
	})
}

func TestFolderAnswersItsPagesRequests(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		files := fstest.MapFS{"app.js": {}, "a.html": {Data: []byte(shell)}, "api/a.html": {Data: []byte(`<a href="/gone">gone</a>`)}, "index.html": {}}
		var referrers []string
		w.crawl(crawl.Config{Renderer: apiRenderer{}, Folder: &crawl.Folder{Files: files}, OnBadLink: func(link crawl.BadLink) error {
			for _, place := range link.Places {
				referrers = append(referrers, place.Page)
			}
			return nil
		}})
		equal(t, "referrers", strings.Join(referrers, " "), "http://folder.invalid/a.html http://folder.invalid/api/a.html")
	})
}
