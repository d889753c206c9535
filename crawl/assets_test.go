package crawl_test

import (
	"context"
	"crypto/sha1"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

func css(body string, header ...string) http.HandlerFunc {
	return reply(200, body, append(header, "Content-Type", "text/css; charset=utf-8")...)
}

func TestAssetsPassScopeAndLimits(t *testing.T) {
	for _, cfg := range []crawl.Config{{MaxPages: 1}, {MaxHostPages: 1}, {NoFollow: true}} {
		inWeb(t, func(_ *testing.T, w *web) {
			w.on("a.test/", html(`<a href=/two></a><a href=/a.png><img src=/a.png></a><link rel=stylesheet href=/s.css><link rel=prev href=/no>
				<p style="background:url(//cdn.test/moved)"><img src=//cdn.test/private><img src=//cdn.test/page><img src=//10.test/x>`))
			w.on("a.test/s.css", css(`@import "//cdn.test/t.css"; p{b:url(a.png)}`))
			w.on("a.test/a.png", text("png"))
			w.on("cdn.test/robots.txt", text(noPrivate))
			w.on("cdn.test/t.css", css(`@font-face{src:url(font)}`))
			w.on("cdn.test/moved", redirect("//far.test/b.png"))
			w.on("cdn.test/page", html(`<a href=//a.test/no></a><img src=/no>`))
			w.on("far.test/b.png", text("png"))
			w.addresses["10.test"] = "10.0.0.1"
			cfg.Assets = true
			o := w.crawl(cfg, "a.test/")
			o.wantURLs("a.test/", "a.test/a.png", "a.test/s.css", "cdn.test/t.css", "cdn.test/font", "cdn.test/moved", "cdn.test/private", "cdn.test/page", "10.test/x")
			o.want("cdn.test/moved", crawl.Fetched, 200)
			o.want("cdn.test/private", crawl.Forbidden, 0)
			o.want("10.test/x", crawl.Forbidden, 0)
			w.wantAsked("a.test/a.png", 1)
		})
	}
}

func TestEndlessImportsAreCut(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html(`<style>@import "x";</style>`))
		w.on("a.test", func(rw http.ResponseWriter, r *http.Request) { css(fmt.Sprintf("@import '%sx';", r.URL.Path))(rw, r) })
		o := w.crawl(crawl.Config{Assets: true}, "a.test/")
		equal(t, "records", o.Records, 9)
		equal(t, "cut", o.Cut[crawl.LimitImports], 1)
	})
}

// tagged answers 304 to any conditional request.
func tagged(contentType, body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") != "" {
			status(304)(rw, r)
			return
		}
		reply(200, body, "Content-Type", contentType, "ETag", `"1"`)(rw, r)
	}
}

func TestARevisitNamesAnArchivedResponse(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", tagged("text/html", `<img src=//cdn.test/a.png>`))
		w.on("cdn.test/a.png", tagged("image/png", "png"))
		cfg := crawl.Config{State: t.TempDir(), Assets: true}
		w.crawl(cfg, "a.test/")

		var images []crawl.Exchange
		cfg.Refresh, cfg.OnExchange = true, func(x *crawl.Exchange) error {
			if strings.HasSuffix(x.URL, ".png") {
				images = append(images, *x)
			}
			return nil
		}
		for range 3 {
			time.Sleep(time.Hour)
			equal(t, "unchanged", w.crawl(cfg, "a.test/").Changes[crawl.Unchanged], 2)
		}
		if len(images) != 3 || images[0].Status != 200 || images[0].Original != nil {
			t.Fatalf("what was never archived must be downloaded; got %+v", images)
		}
		for _, x := range images[1:] {
			if x.Status != 304 || !x.Original.Time.Equal(images[0].Time) || [20]byte(x.Original.SHA1) != sha1.Sum([]byte("png")) {
				t.Errorf("status %d stands for %+v", x.Status, x.Original)
			}
		}
	})
}

func TestAHopIsArchivedOnceAcrossAStop(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", redirect("/end"))
		w.on("a.test/end", slow(time.Minute, page("end")))
		var archived []string
		cfg := crawl.Config{Start: []string{"a.test/"}, State: t.TempDir(), IgnoreRobots: true, OnExchange: func(x *crawl.Exchange) error {
			archived = append(archived, fmt.Sprint(x.Status, x.Header["Location"]))
			return nil
		}}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		w.try(ctx, cfg)
		w.crawl(cfg, "a.test/")
		w.wantAsked("a.test/", 2)
		equal(t, "archived", fmt.Sprint(archived), "[302 [/end] 200 []]")
	})
}

func TestTheSitesOwnFramesAreAssets(t *testing.T) {
	for _, cfg := range []crawl.Config{{MaxPages: 1}, {NoParent: true}, {NoFollow: true}} {
		inWeb(t, func(_ *testing.T, w *web) {
			w.on("a.test/docs/", html(`<iframe src=/demo></iframe><iframe src=//ads.test/></iframe>`))
			w.on("a.test/demo", html(`<link rel=stylesheet href=/untyped.css?2><a href=/no></a>`))
			w.on("a.test/untyped.css?2", reply(200, `p{b:url(a.png)}`))
			cfg.Assets = true
			w.crawl(cfg, "a.test/docs/").wantURLs("a.test/docs/", "a.test/demo", "a.test/untyped.css?2", "a.test/a.png")
		})
	}
}

func TestAPageInPlaceOfEveryAssetIsNoTrap(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test", html(`<img src=img/a.png><script src=js/a.js></script>`))
		equal(t, "records", w.crawl(crawl.Config{Assets: true, MaxPages: 1}, "a.test/").Records, 1+2+4)
	})
}

func TestModulesAndOnwardLinksAreFollowed(t *testing.T) {
	inWeb(t, func(_ *testing.T, w *web) {
		w.on("a.test/", html(`<link rel=next href=/2><link rel=alternate hreflang=de href=http://a.test/de><script type=module src=/js/a.js></script>`))
		w.on("a.test/js/a.js", reply(200, `import "./b.js"; import "bare"; import("./no.js")`, "Content-Type", "text/javascript"))
		w.on("a.test/js/b.js", reply(200, `export * from "../c.js"`, "Content-Type", "application/javascript"))
		w.crawl(crawl.Config{Assets: true}, "a.test/").wantURLs("a.test/", "a.test/2", "a.test/de", "a.test/js/a.js", "a.test/js/b.js", "a.test/c.js")
		w.crawl(crawl.Config{}, "a.test/").wantURLs("a.test/", "a.test/2", "a.test/de")
	})
}
