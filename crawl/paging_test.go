package crawl_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

// listed crawls with cfg, and returns the ids of the rows in the order of their records.
func listed(w *web, cfg crawl.Config, start string) (ids string, o *outcome) {
	var all []string
	cfg.OnPage = func(p *crawl.Page) error {
		selector := "$..id"
		if p.IsHTML() {
			selector = "li"
		}
		found, _ := p.Select(selector) // what is neither has none
		for _, id := range found {
			if !p.NoIndex {
				all = append(all, id.Text()) // a list's pages come one at a time
			}
		}
		return nil
	}
	o = w.crawl(cfg, start)
	return strings.Join(all, " "), o
}

func data(body string, header ...string) http.HandlerFunc {
	return reply(200, body, append(header, "Content-Type", "application/json")...)
}

func TestListsEnd(t *testing.T) {
	row := func(id int) http.HandlerFunc {
		return data(fmt.Sprintf(`{"links": ["%d"], "items": [{"id": %d}]}`, id, id))
	}
	type routes = map[string]http.HandlerFunc
	for name, c := range map[string]struct {
		start, next string
		routes      routes
		want        string
		cut         int
	}{
		"400":               {"?p=1", "p=+1", routes{"?p=1": row(1), "?p=2": row(2), "?p=3": status(400)}, "1 2", 0},
		"no rows":           {"?o=0&n=5", "o=+5", routes{"?o=0&n=5": row(1), "?o=5&n=5": data(`{"links": ["next"], "items": []}`)}, "1", 0},
		"last page again":   {"?p=1", "p=+1", routes{"?p=1": row(1), "?p=2": row(2), "?p=3": row(2), "?p=4": row(4)}, "1 2", 0},
		"first page again":  {"?p=1", "p=+1", routes{"?p=1": row(1), "?p=2": row(2), "?p=3": row(1), "?p=4": row(4)}, "1 2", 0},
		"redirect":          {"?p=1", "p=+1", routes{"?p=1": row(1), "?p=2": redirect("/?p=1")}, "1", 0},
		"counted from 0":    {"", "p=+1", routes{"": row(1), "?p=1": row(2), "?p=2": row(3)}, "1 2 3", 0},
		"counted from 1":    {"", "p=+1", routes{"": row(1), "?p=1": row(1), "?p=2": row(2)}, "1 2", 0},
		"1 has no number":   {"", "p=+1", routes{"": row(1), "?p=1": redirect("/"), "?p=2": row(2)}, "1 2", 0},
		"offset not given":  {"", "page[o]=+2", routes{"": row(1), "?page%5Bo%5D=2": row(2)}, "1 2", 0},
		"noindex":           {"", "c=$.c", routes{"": data(`{"id": 1}`, "X-Robots-Tag", "noindex")}, "1", 0},
		"null cursor":       {"", "c=$.c", routes{"": data(`{"id": 1, "c": "a+b="}`), "?c=a%2Bb%3D": data(`{"id": 2, "c": null}`)}, "1 2", 0},
		"cursors in a ring": {"", "c=$.c", routes{"": data(`{"id": 1, "c": 7}`), "?c=7": data(`{"id": 2, "c": 8}`), "?c=8": data(`{"id": 3, "c": 7}`)}, "1 2 3", 0},
		"Link header too":   {"?p=1", "p=+1", routes{"?p=1": data(`[{"id": 1}]`, "Link", "</two>; rel=next"), "?p=2": data(`[{"id": 2}]`), "two": row(2)}, "1 2", 0},
		"HTML with a pager": {"?p=1", "p=+1", routes{
			"?p=1": html(`<li>a<a href=/a></a></li><a href="?p=3">3</a>`), "?p=2": html(`<li>b<a href=/b></a></li><a href="/">1</a>`),
			"?p=3": html(`<li>c<a href=/c></a>`), "?p=4": html("None on page 4"), "?p=5": html("<li>z"), "": html("<li>a"),
		}, "a b c", 0},
		"last row's key": {"", "k=$[-1].id", routes{"": data(`[{"id": 1}]`), "?k=1": data(`[{"id": 2}]`)}, "1 2", 0},
		"larger array beside the rows": {"?p=1", "p=+1", routes{
			"?p=1": data(`{"data": [{"id": 1}], "included": ["the same on every page"]}`),
			"?p=2": data(`{"data": [{"id": 2}], "included": ["the same on every page"]}`),
		}, "1 2", 0},

		"cursor refused": {"", "c=$.c", routes{"": data(`{"id": 1, "c": 7}`), "?c=7": status(400)}, "1", 1},
		"server error":   {"?p=1", "p=+1", routes{"?p=1": row(1), "?p=2": status(500)}, "1", 1},
		"error with 200": {"?p=1", "p=+1", routes{"?p=1": row(1), "?p=2": data(`{"errors": [{"message": "too costly"}]}`)}, "1", 1},
		"no longer JSON": {"?p=1", "p=+1", routes{"?p=1": row(1), "?p=2": html("Maintenance")}, "1", 1},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				for target, handler := range c.routes {
					w.on("a.test/"+target, handler)
				}
				cfg := crawl.Config{Next: []string{c.next}, Rows: []string{"li"}, FollowNext: true, Exclude: []*regexp.Regexp{regexp.MustCompile(`/[abc]$`)}}
				ids, o := listed(w, cfg, "a.test/"+c.start)
				equal(t, "rows", ids, c.want)
				equal(t, "records", o.Records, len(strings.Fields(c.want))+c.cut)
				equal(t, "lists cut short", o.Incomplete[crawl.ShortfallList], c.cut)
			})
		})
	}
}

func TestPagesAreToldApartByTheirRows(t *testing.T) {
	const facets = `{"facets": ["the same on every page"], "boats": [{"id": %d}]}`
	for rows, pageOf := range map[string]func(n int) http.HandlerFunc{
		"li": func(n int) http.HandlerFunc {
			return html(fmt.Sprintf(`<li><img src="?id=%d"><li><img src="?id=%[1]d0">`, n))
		},
		"$.boats[?@.id != 2]": func(n int) http.HandlerFunc { return data(fmt.Sprintf(facets, n)) },
	} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test", func(rw http.ResponseWriter, r *http.Request) {
				n, _ := strconv.Atoi(r.FormValue("p"))
				pageOf(min(n, 3))(rw, r)
			})
			o := w.crawl(crawl.Config{Next: []string{"p=+1"}, Rows: []string{rows}, IgnoreRobots: true}, "a.test/?p=1")
			equal(t, "pages of "+rows, o.Records, 3)
		})
	}
}

func TestListWithoutASelectorForItsRows(t *testing.T) {
	for past, want := range map[string][2]int{
		`No more <a href="?p=%d">back</a>`: {4, 0},
		`No page %d`:                       {24, 1},
	} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test", func(rw http.ResponseWriter, r *http.Request) {
				n, _ := strconv.Atoi(r.FormValue("p"))
				html(fmt.Sprintf(map[bool]string{true: "Tide %d", false: past}[n <= 3], n))(rw, r)
			})
			o := w.crawl(crawl.Config{Next: []string{"p=+1"}, IgnoreRobots: true}, "a.test/?p=1")
			equal(t, "records, and lists cut short", [2]int{o.Records, o.Incomplete[crawl.ShortfallList]}, want)
		})
	}
}

func TestNextChangesTheBody(t *testing.T) {
	for _, c := range [][4]string{
		{`{"variables": {"id": 12345678901234567890}}`, "variables.after=$.c", "application/json", `{"variables":{"after":"a b","id":12345678901234567890}}`},
		{`{"query": "q"}`, "variables.key=$.key", "application/json", `{"query":"q","variables":{"key":{"k":1}}}`},
		{`{"requests": [{"page": "4"}]}`, "requests.0.page=+1", "application/json", `{"requests":[{"page":"5"}]}`},
		{`{"from": 10}`, "from=+10", "application/json", `{"from":20}`},
		{`q=a%20b&c=`, "c=$.c", "application/x-www-form-urlencoded", `q=a%20b&c=a+b`},
		{`v={"n":1}`, "v.n=+1", "application/x-www-form-urlencoded", `v=%7B%22n%22%3A2%7D`},
	} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/", data(`{"items": [{"id": 1}], "c": "a b", "key": {"k":1}}`), status(502), data(`{"items": []}`))
			listed(w, crawl.Config{Data: []byte(c[0]), Next: []string{c[1]}}, "a.test/")
			asked := w.asked("a.test/")
			equal(t, "requests, as one that only reads is repeated", len(asked), 3)
			equal(t, "first body", asked[0].body, c[0])
			equal(t, "type", asked[2].header.Get("Content-Type"), c[2])
			equal(t, "next body", asked[2].body, c[3])
		})
	}
}

func TestListIsResumedRetriedAndRefreshed(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		first := func(cursor string) http.HandlerFunc {
			return func(rw http.ResponseWriter, r *http.Request) {
				if r.Header.Get("If-None-Match") != "" {
					t.Error("a 304 would hold no cursor")
				}
				data(`{"items": [{"id": 1}], "c": "`+cursor+`"}`, "Etag", `"1"`)(rw, r)
			}
		}
		w.on("a.test/", first("a"), first("new"))
		w.on("a.test/?c=a", data(`{"items": [{"id": 2}], "c": "b"}`))
		w.on("a.test/?c=b", status(500), data(`{"items": [{"id": 3}], "c": "c"}`))
		w.on("a.test/?c=c", data(`{"items": [{"id": 4}]}`))
		w.on("a.test/?c=new", data(`{"items": [{"id": 5}]}`))
		run := func(cfg crawl.Config, state, want string) {
			t.Helper()
			cfg.State, cfg.Next, cfg.Retries = state, []string{"c=$.c"}, -1
			ids, _ := listed(w, cfg, "a.test/")
			equal(t, "rows", ids, want)
		}
		state := t.TempDir()
		run(crawl.Config{MaxPages: 1}, state, "1")
		run(crawl.Config{}, state, "2")
		run(crawl.Config{RetryFailed: true}, state, "3 4")
		run(crawl.Config{Refresh: true}, state, "1 5")
		w.wantAsked("a.test/?c=a", 1)
	})
}

func TestRefererAndReferrer(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/list?q=1", html(`<a href=/moved>a</a><img src="http://b.test/img"><iframe src=/frame></iframe>`))
		w.on("a.test/moved", redirect("/item"))
		w.on("a.test/item", page("item"))
		w.on("a.test/frame", page("frame"))
		cfg := crawl.Config{Assets: true, State: t.TempDir()}
		for range 2 {
			o := w.crawl(cfg, "a.test/list?q=1")
			for u, want := range map[string]string{"a.test/list?q=1": "", "a.test/item": "http://a.test/list?q=1", "b.test/img": "http://a.test/", "a.test/robots.txt": ""} {
				asked := w.asked(u)
				equal(t, "Referer of "+u, asked[len(asked)-1].header.Get("Referer"), want)
			}
			image, frame := o.records["b.test/img"], o.records["a.test/frame"]
			equal(t, "referrer", image.Referrer, "http://a.test/list?q=1")
			equal(t, "only the image is an asset", image.Asset && !frame.Asset, true)
			equal(t, "has a time", image.FetchedAt.IsZero(), false)
			cfg.Refresh = true
		}
	})
}

func TestOnlyFinalAnswersAreForReplay(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/cured", "/failed", "/sent", "/never"))
		w.on("a.test/cured", status(429), page("cured"))
		w.on("a.test/failed", status(502), page("failed"))
		w.on("a.test/sent", redirect("/slow-down"), page("sent"))
		w.on("a.test/slow-down", status(429))
		w.on("a.test/never", status(429))
		var replayed []string
		w.crawl(crawl.Config{IgnoreRobots: true, OnExchange: func(e *crawl.Exchange) error {
			if !e.SetAside {
				replayed = append(replayed, fmt.Sprint(strings.TrimPrefix(e.URL, "http://a.test"), " ", e.Status))
			}
			return nil
		}}, "a.test/")
		slices.Sort(replayed)
		equal(t, "replayed", strings.Join(replayed, ", "), "/ 200, /cured 200, /failed 200, /sent 200")
	})
}
