package render

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
)

// shared is the one browser of these tests, since a start costs more than most of them.
var shared, noBrowser = New(Config{})

func TestMain(m *testing.M) {
	m.Run()
	if noBrowser == nil {
		shared.Close()
	}
}

func browserWith(t *testing.T, cfg Config) *Browser {
	t.Helper()
	if noBrowser != nil && os.Getenv("AUTOTHROTTLE_REQUIRE_TOOLS") == "1" {
		t.Fatal(noBrowser)
	} else if noBrowser != nil {
		t.Skip(noBrowser)
	}
	cfg.Path = shared.cfg.Path
	shared.cfg, shared.patience, shared.tabMemory = cfg, time.Minute, 256<<20
	return shared
}

// A site serves what it is given, and keeps its requests.
type site struct {
	*httptest.Server
	*http.ServeMux
	t *testing.T

	mu    sync.Mutex
	asked map[string][]http.Header
}

func newSite(t *testing.T) *site {
	s := &site{t: t, ServeMux: http.NewServeMux(), asked: map[string][]http.Header{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.asked[r.URL.Path] = append(s.asked[r.URL.Path], r.Header)
		s.mu.Unlock()
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) serve(path, contentType, body string, header ...string) {
	s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		fmt.Fprint(w, body)
	})
}

// app serves a shell whose script can await get(url), and show(markup).
func (s *site) app(path, script string, header ...string) {
	s.serve(path, "text/html", `<!doctype html><noscript>Turn on scripts</noscript><div id="root"></div><script>
		const get = async (...request) => (await fetch(...request)).text(), show = markup => root.insertAdjacentHTML('beforeend', markup);
		(async () => {`+script+`})().catch(show)</script>`, header...)
}

func (s *site) requests(path string) []http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[path]
}

func (s *site) wantAsked(times int, paths ...string) {
	s.t.Helper()
	for _, path := range paths {
		if got := len(s.requests(path)); got != times {
			s.t.Errorf("%s was asked for %d times, want %d", path, got, times)
		}
	}
}

// An outcome is a finished crawl. Its pages are by path, and without their scripts.
type outcome struct {
	crawl.Summary
	t        *testing.T
	records  map[string]crawl.Record
	pages    map[string]string
	markdown map[string]string // of their bodies
}

// crawl runs with one request in flight.
func (s *site) crawl(b *Browser, cfg crawl.Config, paths ...string) *outcome {
	s.t.Helper()
	r := &outcome{t: s.t, records: map[string]crawl.Record{}, pages: map[string]string{}, markdown: map[string]string{}}
	for _, path := range paths {
		cfg.Start = append(cfg.Start, s.URL+path)
	}
	cfg.Renderer = b
	cfg.Throttle, _ = autothrottle.New(autothrottle.Config{Settings: autothrottle.Settings{Policy: autothrottle.Fixed, MaxConcurrency: 1}})
	cfg.OnPage = func(p *crawl.Page) error {
		page, _, _ := strings.Cut(string(p.Body), "<script>")
		p.Emit(page)
		if body, _ := p.Select("body::html"); len(body) > 0 && strings.Contains(body[0].Text(), "data-") {
			s.t.Errorf("%s shows a mark of ours: %.500s", p.URL, body[0].Text())
		}
		if body, _ := p.Select("body::markdown"); len(body) > 0 {
			p.Emit(body[0].Text())
		}
		return nil
	}
	cfg.OnRecord = func(record crawl.Record) error {
		path := strings.TrimPrefix(record.URL, s.URL)
		r.records[path] = record
		items := slices.Concat(record.Items, []any{"", ""})
		r.pages[path], r.markdown[path] = fmt.Sprint(items[0]), fmt.Sprint(items[1])
		return nil
	}
	crawler, err := crawl.New(cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Minute)
	defer cancel()
	if r.Summary, err = crawler.Run(ctx); err != nil {
		s.t.Fatal(err)
	}
	return r
}

func (r *outcome) shows(path string, texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.pages[path], text) || r.records[path].Err != nil {
			r.t.Errorf("%s lacks %q: %s (%v)", path, text, r.pages[path], r.records[path].Err)
		}
	}
}

func (r *outcome) fails(path, text string) {
	r.t.Helper()
	if record := r.records[path]; record.Result != crawl.Broken || !strings.Contains(fmt.Sprint(record.Err), text) {
		r.t.Errorf("%s is %s (%v), want it broken by %q", path, record.Result, record.Err, text)
	}
}

func (r *outcome) noticed(n crawl.Notice, pages int) {
	r.t.Helper()
	if r.Notices[n] != pages {
		r.t.Errorf("%d pages were %s, want %d", r.Notices[n], n, pages)
	}
}
