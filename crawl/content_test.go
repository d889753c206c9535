package crawl_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

func gzipped(text string) string {
	var packed strings.Builder
	z := gzip.NewWriter(&packed)
	_, _ = io.WriteString(z, text)
	_ = z.Close()
	return packed.String()
}

func urlset(urls ...string) string {
	return `<?xml version="1.0"?><urlset><url><loc>` + strings.Join(urls, "</loc></url><url><loc>") + "</loc></url></urlset>"
}

func sitemapIndex(u string) string {
	return "<sitemapindex><sitemap><loc>" + u + "</loc></sitemap></sitemapindex>"
}

func TestLinksAreReadAsABrowserReadsThem(t *testing.T) {
	inWeb(t, func(_ *testing.T, w *web) {
		w.on("a.test/", html(`<base href="/d/"><A HREF=plain></a><a href=" pla&#10;in#x"></a><a href="HTTP://A.TEST:80/d/x/../plain"></a>
			<area href='area'><iframe src=frame></iframe><meta http-equiv=Refresh content="5;URL='refresh'">
			<a href="q?a=1&amp;b=2&copy=3"></a><a href="\back\slash"></a><a href="sp ace"></a>
			<!-- <a href=comment> --><script>"<a href=script>"</script><textarea><a href=textarea></textarea>
			<a href="javascript:go()"></a><a href="mailto:a@a.test"></a><a href="http://[bad"></a><img src=image>`))
		w.crawl(crawl.Config{}, "a.test/").wantURLs("a.test/", "a.test/d/plain", "a.test/d/area", "a.test/d/frame",
			"a.test/d/refresh", "a.test/d/q?a=1&b=2&copy=3", "a.test/back/slash", "a.test/d/sp%20ace")
	})
}

func TestTitles(t *testing.T) {
	const plain = "<title>caf\u00e9</title>"
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		title  string
	}{
		"charset in the header": {reply(200, "<title>caf\xe9</title>", "Content-Type", "TEXT/HTML;charset=ISO-8859-1"), "café"},
		"charset in meta":       {html("<meta charset=koi8-r><title>\xc4\xc1</title>"), "да"},
		"byte order mark wins":  {reply(200, "\ufeff"+plain, "Content-Type", "text/html; charset=latin1"), "café"},
		"no Content-Type":       {reply(200, "<!doctype html>"+plain), "café"},
		"XHTML":                 {reply(200, plain, "Content-Type", "application/xhtml+xml"), "café"},
		"XML declaration":       {reply(200, "<?xml version='1.0' encoding='koi8-r'?><title>\xc4\xc1</title>", "Content-Type", "application/xhtml+xml"), "да"},
		"gzip":                  {html(gzipped(plain), "Content-Encoding", "gzip"), "café"},
		"gzip, undeclared":      {html(gzipped(plain)), "café"},
		"gzip in name only":     {html(plain, "Content-Encoding", "gzip"), "café"},
		"not HTML":              {text(plain), ""},
		"empty":                 {html(""), ""},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/", c.answer)
				equal(t, "title", w.crawl(crawl.Config{}, "a.test/").want("a.test/", crawl.Fetched, 200).Title, c.title)
			})
		})
	}
}

func TestSitemapAsStartURL(t *testing.T) {
	listed := urlset("http://a.test/1", "http://b.test/outside", " http://a.test/2?x=1&amp;y=2 ")
	for name, answer := range map[string]http.HandlerFunc{
		"XML":              reply(200, listed, "Content-Type", "application/xml"),
		"called HTML":      html(listed),
		"compressed":       reply(200, gzipped(listed), "Content-Type", "application/gzip"),
		"compressed twice": reply(200, gzipped(gzipped(listed)), "Content-Encoding", "gzip"),
		"text":             text("http://a.test/1\r\nhttp://a.test/2?x=1&y=2\r\n"),
		"index":            reply(200, sitemapIndex("http://a.test/inner")),
		"redirected":       redirect("/inner"),
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(_ *testing.T, w *web) {
				w.on("a.test/map", answer)
				w.on("a.test/inner", reply(200, gzipped(listed)))
				w.on("a.test/1", page("one", "/linked"))
				w.crawl(crawl.Config{NoFollow: true}, "a.test/map")
				w.wantAsked("a.test/1", 1)
				w.wantAsked("a.test/2?x=1&y=2", 1)
				w.wantAsked("a.test/linked", 0)
				w.wantAsked("b.test/*", 0)
			})
		})
	}
}

func TestSitemapsNamedInRobots(t *testing.T) {
	for read, times := range map[bool]int{false: 0, true: 1} {
		inWeb(t, func(_ *testing.T, w *web) {
			w.on("a.test/robots.txt", text("Sitemap: http://cdn.test/map\nSitemap: /loop"))
			w.on("a.test/", page("home"))
			w.on("a.test/loop", reply(200, sitemapIndex("http://a.test/loop")))
			w.on("cdn.test/map", reply(200, urlset("http://a.test/orphan")))
			w.crawl(crawl.Config{Sitemaps: read}, "a.test/")
			w.wantAsked("a.test/orphan", times)
			w.wantAsked("a.test/loop", times)
		})
	}
}

func TestPastALimitOnlyThatURLFails(t *testing.T) {
	stream := func(part string, every time.Duration) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, part)
				_ = http.NewResponseController(w).Flush()
				slow(every, func(http.ResponseWriter, *http.Request) {})(w, r)
			}
		}
	}
	const limit = 4 << 20
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		cause  string
	}{
		"declared body": {html("x", "Content-Length", "99999999999"), "body too large"},
		"endless body":  {stream(strings.Repeat("x", 1<<16), time.Millisecond), "body too large"},
		"bomb":          {html(gzipped(strings.Repeat("x", limit+1)), "Content-Encoding", "gzip"), "body too large"},
		"drip":          {stream("x", time.Second), "too slow"},
		"header":        {html("", "X-Filler", strings.Repeat("x", 300<<10)), "header larger"},
		"links":         {html(strings.Repeat("<a href=/>", 100_001)), "more than 100000 links"},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/", page("home", "/bad", "/good"))
				w.on("a.test/bad", c.answer)
				w.on("a.test/good", html(strings.Repeat("x", limit)))
				o := w.crawl(crawl.Config{MaxBodySize: limit}, "a.test/")
				mentions(t, o.records["a.test/bad"].Err, c.cause)
				equal(t, "result", o.records["a.test/bad"].Result, crawl.Broken)
				equal(t, "bytes", o.want("a.test/good", crawl.Fetched, 200).Bytes, limit)
				w.wantAsked("a.test/bad", 1)
				between(t, "time", o.Elapsed, 0, 22*time.Second)
			})
		})
	}
}

func TestOverlongURLGetsARecordAndNoRequest(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/"+strings.Repeat("x", 20_000)))
		o := w.crawl(crawl.Config{}, "a.test/")
		mentions(t, o.records[o.order[len(o.order)-1]].Err, "longer than")
		w.wantAsked("a.test/*", 1)
	})
}

func TestTrapsAreCutOff(t *testing.T) {
	var minted atomic.Uint64
	token := func() string { return fmt.Sprintf("%016x", minted.Add(0x9e3779b97f4a7c15)) }
	month := func(n int) string { return fmt.Sprintf("/cal/%d-%02d", n/12, n%12+1) }
	for name, c := range map[string]struct {
		start string
		links func(target string) []string
		limit crawl.Limit
		most  int
	}{
		"deepening path": {"/", func(string) []string { return []string{"more/"} }, crawl.LimitRepeats, 10},
		"forking path":   {"/", func(string) []string { return []string{"a/", "b/"} }, crawl.LimitRepeats, 300},
		"growing query":  {"/?a", func(u string) []string { return []string{u + "&a"} }, crawl.LimitRepeats, 10},
		"calendar": {month(2000 * 12), func(u string) []string {
			var year, m int
			_, _ = fmt.Sscanf(u, "/cal/%d-%d", &year, &m)
			return []string{month(12*year + m), month(12*year + m - 2)}
		}, crawl.LimitEndless, 400},
		"counter": {"/?page=1", func(u string) []string {
			var n int
			_, _ = fmt.Sscanf(u, "/?page=%d", &n)
			return []string{fmt.Sprint("?page=", n+1)}
		}, crawl.LimitEndless, 1030},
		"chain of tokens": {"/t/" + token(), func(string) []string { return []string{"/t/" + token()} }, crawl.LimitEndless, 1030},
		"relative menu":   {"/", func(string) []string { return numbered("section%d/", 12) }, crawl.LimitRepeats, 13},
		"session in the query": {"/", func(string) []string {
			return []string{"/a?s=" + token(), "/b?s=" + token()}
		}, crawl.LimitCopies, 410},
		"session in the path": {"/", func(string) []string {
			return []string{"/a;jsessionid=" + token(), "/b;jsessionid=" + token()}
		}, crawl.LimitCopies, 410},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test", func(rw http.ResponseWriter, r *http.Request) { page("trap", c.links(r.RequestURI)...)(rw, r) })
				o := w.crawl(crawl.Config{MaxPages: 3000}, "a.test"+c.start)
				if o.Records > c.most || o.Cut[c.limit] == 0 {
					t.Errorf("%d records, cut %v; want at most %d, cut by %q", o.Records, o.Cut, c.most, c.limit)
				}
			})
		})
	}
}

func TestLargeSitesAreNoTraps(t *testing.T) {
	word := func(n int) string {
		return strings.Map(func(digit rune) rune { return digit - '0' + 'g' }, fmt.Sprint(n))
	}
	for name, c := range map[string]struct {
		pages int
		page  func(n int) (title string, next []int)
	}{
		"chapters":          {2500, func(n int) (string, []int) { return word(n), []int{n + 1} }},
		"pages in a query":  {1000, func(n int) (string, []int) { return fmt.Sprint(n), []int{2*n + 1, 2*n + 2} }},
		"pictures in a row": {500, func(n int) (string, []int) { return "gallery", []int{n + 1} }},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test", func(rw http.ResponseWriter, r *http.Request) {
					var n int
					_, _ = fmt.Sscanf(r.RequestURI, "/?id=%d", &n)
					title, next := c.page(n)
					var links []string
					for _, id := range next {
						links = append(links, fmt.Sprint("?id=", id%c.pages))
					}
					page(title, links...)(rw, r)
				})
				equal(t, "pages", w.crawl(crawl.Config{}, "a.test/?id=0").Records, c.pages)
			})
		})
	}
}

func TestSamePageInSiblingFoldersIsNoTrap(t *testing.T) {
	inWeb(t, func(_ *testing.T, w *web) {
		w.on("a.test/", page("home", "v1/", "v2/"))
		w.on("a.test/v1/", page("manual", "api/"))
		w.on("a.test/v2/", page("manual", "api/"))
		w.crawl(crawl.Config{}, "a.test/").wantURLs("a.test/", "a.test/v1/", "a.test/v2/", "a.test/v1/api/", "a.test/v2/api/")
	})
}
