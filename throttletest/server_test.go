package throttletest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/throttletest"
)

func start(t *testing.T, c config) *throttletest.Server {
	t.Helper()
	s, err := throttletest.Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

type fetched struct {
	status, proto int
	gzipped       bool
	header        http.Header
	body          string
}

func get(ctx context.Context, s *throttletest.Server, path string) (fetched, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+path, nil)
	if err != nil {
		return fetched{}, err
	}
	r, err := s.Client().Do(request)
	if err != nil {
		return fetched{}, err
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	return fetched{r.StatusCode, r.ProtoMajor, r.Uncompressed, r.Header, string(body)}, err
}

func mustGet(t *testing.T, s *throttletest.Server, path string) fetched {
	t.Helper()
	page, err := get(t.Context(), s, path)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func TestRequestsThatHangCountTowardsThePeak(t *testing.T) {
	s := start(t, config{Behavior: behavior{Down: throttletest.Hang}})
	for n := range 3 {
		go func() { _, _ = get(t.Context(), s, "/") }()
		for s.Stats().Requests <= n {
			time.Sleep(ms)
		}
	}
	if peak := s.Stats().Peak; peak != 3 {
		t.Errorf("peak %d, want 3", peak)
	}
}

func TestSiteLinksEveryPageInOrder(t *testing.T) {
	site := throttletest.Site{Pages: 120, PageSize: 3000, Links: 4, SectionPages: 25, Redirects: 0.3, Gzip: true}
	s := start(t, config{Site: site})
	href := regexp.MustCompile(`href="([^"]+)"`)
	queue, seen, moved := []string{"/"}, map[string]bool{"/": true}, 0
	for n := 0; n < len(queue); n++ {
		if queue[n] != site.Path(n) {
			t.Fatalf("page %d is at %s, want %s", n, queue[n], site.Path(n))
		}
		page := mustGet(t, s, queue[n])
		if page.status != http.StatusOK || len(page.body) != site.PageSize || !page.gzipped {
			t.Fatalf("%s: status %d, %d bytes, gzipped %v", queue[n], page.status, len(page.body), page.gzipped)
		}
		for _, match := range href.FindAllStringSubmatch(page.body, -1) {
			if !seen[match[1]] {
				seen[match[1]], queue = true, append(queue, match[1])
			}
		}
	}
	for _, r := range s.Requests() {
		if r.Reply.Status == http.StatusMovedPermanently {
			moved++
		}
	}
	if stats := s.Stats(); len(queue) != site.Pages || stats.Served != site.Pages || moved < 20 || stats.Requests != site.Pages+moved {
		t.Errorf("found %d pages through %d redirects; the server saw %+v", len(queue), moved, stats)
	}
	for _, path := range []string{"/s4/p120", "/s1/p1", "/s0/p01", "/s0/p-1", "/p"} {
		if got := mustGet(t, s, path).status; got != http.StatusNotFound {
			t.Errorf("%s: status %d, want 404", path, got)
		}
	}
}

func TestSocketsAgreeWithTheModel(t *testing.T) {
	c := config{Seed: 7, Behavior: behavior{
		Latency: ms, Noise: 0.5, HeavyPages: 0.1, Errors: 0.2,
		Limit: limit{Quota: 20, Window: time.Hour, RetryAfter: 2 * time.Hour},
	}}
	s, m := start(t, c), newModel(t, c)
	for n := range 25 {
		began := time.Now()
		got := mustGet(t, s, c.Site.Path(n))
		took, record := time.Since(began), s.Requests()[n]
		want := m.Serve(record.At, record.Path)
		if got.status != want.Status || took < want.Latency || record.Reply.Latency != want.Latency ||
			got.header.Get("Retry-After") != want.Header.Get("Retry-After") {
			t.Errorf("request %d: got %+v after %v, want %+v", n, got, took, want)
		}
	}
	if got, want := s.Stats(), m.Stats(0, time.Hour); got != want || got.Refused != 5 {
		t.Errorf("got %+v, want %+v with 5 refused", got, want)
	}
}

func TestFaultsUnderEachProtocol(t *testing.T) {
	for name, socket := range map[string]throttletest.Socket{"plain": {}, "tls": {TLS: true}, "h2": {HTTP2: true}} {
		t.Run(name, func(t *testing.T) {
			s := start(t, config{
				Socket: socket, Behavior: behavior{Body: 40 * ms}, Site: throttletest.Site{PageSize: 999},
				Script: []throttletest.Step{{Status: throttletest.Reset}, {}, {Status: throttletest.Hang}},
			})
			if _, err := get(t.Context(), s, "/"); err == nil {
				t.Error("a reset connection gave a response")
			}
			began := time.Now()
			page := mustGet(t, s, "/")
			if took := time.Since(began); took < 40*ms || len(page.body) != 999 || (page.proto == 2) != socket.HTTP2 {
				t.Errorf("slow body: %d bytes over HTTP/%d in %v", len(page.body), page.proto, took)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 50*ms)
			defer cancel()
			if _, err := get(ctx, s, "/"); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a hung request ended with %v", err)
			}
		})
	}
}

func TestCloseAbandonsHungRequests(t *testing.T) {
	s := start(t, config{Behavior: behavior{Down: throttletest.Hang}})
	failed := make(chan error)
	go func() {
		_, err := get(t.Context(), s, "/")
		failed <- err
	}()
	for s.Stats().Requests == 0 {
		time.Sleep(ms)
	}
	s.Close()
	if <-failed == nil {
		t.Error("the hung request was answered")
	}
}

func TestRobotsAndRecording(t *testing.T) {
	s := start(t, config{CrawlDelay: 500 * ms, Socket: throttletest.Socket{Unrecorded: true}})
	if body := mustGet(t, s, "/robots.txt").body; !strings.Contains(body, "Crawl-delay: 0.5\n") {
		t.Errorf("robots.txt is %q", body)
	}
	mustGet(t, s, "/anything")
	if s.Stats().Requests != 1 || len(s.Requests()) != 0 {
		t.Errorf("counted %d requests and recorded %d, want 1 and 0", s.Stats().Requests, len(s.Requests()))
	}
}
