package crawl_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestSelectAndEmit(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", html("<meta charset=latin1><main><h1>Books</h1><p class=book><a href=x>Caf\xe9</a><p class=book><a href=y>Tea</a></main>"))
		o := w.crawl(crawl.Config{NoFollow: true, OnPage: func(p *crawl.Page) error {
			books, err := p.Select(".book")
			for _, book := range books {
				links, _ := book.Select("./a")
				p.Emit(links[0].Text() + "=" + links[0].Attr("href"))
			}
			if _, err := p.Select("p["); err == nil {
				t.Error("a bad selector was accepted")
			}
			if text, _ := p.Markdown(); !strings.Contains(text, "[Tea](http://a.test/y)") {
				t.Errorf("Markdown %q", text)
			}
			return err
		}}, "a.test/")
		equal(t, "items", fmt.Sprint(o.records["a.test/"].Items), "[Café=x Tea=y]")
	})
}

// following makes the requests from the start page, and emits each page's tag.
func following(requests ...crawl.Request) crawl.Config {
	return crawl.Config{Throttle: fixed(0, 1), OnPage: func(p *crawl.Page) error {
		p.Emit(p.Request.Tag)
		for _, r := range requests {
			if p.Depth > 0 {
				break
			}
			if err := p.Follow(r); err != nil {
				return err
			}
		}
		return nil
	}}
}

func TestOwnRequests(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", "/link1", "/link2"))
		w.on("a.test/robots.txt", text(noPrivate))
		cfg := following(
			crawl.Request{URL: "last", Priority: -1},
			crawl.Request{URL: "api", Method: "post", Body: []byte("1"), Header: http.Header{"x-key": {"k"}}, Priority: 2},
			crawl.Request{URL: "api", Method: "POST", Body: []byte("2"), Priority: 1, Tag: "second"},
			crawl.Request{URL: "api", Method: "POST", Body: []byte("2")},
			crawl.Request{URL: "private"},
			crawl.Request{URL: "//b.test/outside"},
		)
		var tags []any
		cfg.OnRecord = func(r crawl.Record) error {
			if r.URL == "http://a.test/api" {
				tags = append(tags, r.Items...)
			}
			return nil
		}
		w.crawl(cfg, "a.test/")
		var sent []string
		for _, v := range w.asked("a.test/*")[1:] {
			sent = append(sent, v.method+" "+v.url+v.body+v.header.Get("X-Key"))
		}
		if want := []string{"POST a.test/api1k", "POST a.test/api2", "GET a.test/link1", "GET a.test/link2", "GET a.test/last"}; !slices.Equal(sent, want) {
			t.Errorf("sent %q, want %q", sent, want)
		}
		if len(tags) != 2 || !slices.Contains(tags, "second") || !slices.Contains(tags, "") { // records come in any order
			t.Errorf("tags %q, want an empty one and \"second\"", tags)
		}
		w.wantAsked("b.test/outside", 1)
	})
}

func TestPostAcrossRedirectsAndFailures(t *testing.T) {
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		then   string // the last request
		count  int
	}{
		"303":            {status(303, "Location", "/next"), "GET a.test/next key", 2},
		"307":            {status(307, "Location", "/next"), "POST a.test/next bodykey", 2},
		"another server": {status(308, "Location", "//b.test/next"), "POST b.test/next body", 2},
		"no retry":       {status(500), "POST a.test/form bodykey", 1},
		"bare 503":       {status(503), "POST a.test/form bodykey", 1},
		"refusal":        {status(429), "POST a.test/form bodykey", 2},
	} {
		t.Run(name, func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				w.on("a.test/", page("home"))
				w.on("a.test/form", c.answer, page("done"))
				w.crawl(following(crawl.Request{URL: "/form", Method: "POST", Body: []byte("body"), Header: http.Header{"Key": {"key"}}}), "a.test/")
				w.wantAsked("*", 1+c.count)
				last := w.visits[len(w.visits)-1]
				equal(t, "last request", last.method+" "+last.url+" "+last.body+last.header.Get("Key"), c.then)
			})
		})
	}
}

func TestFollowRefusesWhatCannotBeSent(t *testing.T) {
	for _, r := range []crawl.Request{{URL: "mailto:a@a.test"}, {Method: "GET /"}, {Header: http.Header{"A": {"b\r\nC: d"}}}} {
		inWeb(t, func(t *testing.T, w *web) {
			cfg := following(r)
			cfg.Start = []string{"a.test/"}
			mentions(t, w.try(t.Context(), cfg).err, "cannot follow")
		})
	}
}

func TestEveryExchangeIsArchivedAsSent(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", status(503), redirect("/home"))
		w.on("a.test/home", html(gzipped("text"), "Content-Encoding", "gzip"))
		var seen []string
		w.crawl(crawl.Config{OnExchange: func(e *crawl.Exchange) error {
			seen = append(seen, fmt.Sprint(e.Status, " ", e.URL, string(e.Body)))
			equal(t, "Host", e.RequestHeader.Get("Host"), "a.test")
			return nil
		}}, "a.test/")
		want := []string{"404 http://a.test/robots.txt", "503 http://a.test/", "302 http://a.test/", "200 http://a.test/home" + gzipped("text")}
		if !slices.Equal(seen, want) {
			t.Errorf("exchanges %q, want %q", seen, want)
		}
	})
}
