package redisjob

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/net/redistest"
	"github.com/autothrottle/autothrottle/throttletest"
)

// startCrawler runs a real crawler as a worker of j, until stop returns its error.
func startCrawler(t *testing.T, j *Job, start string) (throttle *autothrottle.Throttle, stop func() error) {
	throttle, err := autothrottle.New(autothrottle.Config{})
	check(t, err)
	crawler, err := crawl.New(crawl.Config{Start: []string{start}, Job: j, Throttle: throttle})
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := crawler.Run(ctx)
		ended <- err
	}()
	return throttle, func() error {
		cancel()
		return <-ended
	}
}

// manyHosts returns the settings to crawl one site under so many host names.
func manyHosts(t testing.TB, hosts int, site throttletest.Config) crawl.Config {
	server, err := throttletest.Start(site)
	check(t, err)
	t.Cleanup(server.Close)
	address := netip.MustParseAddrPort(strings.TrimPrefix(server.URL, "http://"))
	config := crawl.Config{Network: crawl.Network{
		Resolve: func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{address.Addr()}, nil },
		Proxy:   func(*url.URL) (*url.URL, error) { return nil, nil },
	}}
	for n := range hosts {
		config.Start = append(config.Start, fmt.Sprintf("http://h%d.test:%d/", n, address.Port()))
	}
	return config
}

// runCrawlers runs so many real crawlers to their end, and adds up their results.
func runCrawlers(t testing.TB, crawlers int, config crawl.Config) map[crawl.Result]int {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	summaries := make([]crawl.Summary, crawlers)
	var group errgroup.Group
	for i := range crawlers {
		crawler, err := crawl.New(config)
		check(t, err)
		group.Go(func() (err error) {
			summaries[i], err = crawler.Run(ctx)
			return err
		})
	}
	check(t, group.Wait())
	results := map[crawl.Result]int{}
	for _, s := range summaries {
		for result, n := range s.Results {
			results[result] += n
		}
	}
	return results
}

func TestRetryAfterFollowsAHostToTheNextCrawler(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	var refused, early atomic.Bool
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refused.Load() {
			early.Store(true)
		}
		switch r.URL.Path {
		case "/":
			w.Header().Set("Content-Type", "text/html")
			_, _ = fmt.Fprint(w, `<a href="/busy">next</a>`)
		case "/busy":
			refused.Store(true)
			w.Header().Set("Retry-After", "300")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			http.NotFound(w, r)
		}
	}))
	defer site.Close()

	j := newJob(t, client)
	first, stopFirst := startCrawler(t, j, site.URL)
	eventually(t, "the pause is in Redis", func() bool { return refused.Load() && len(status(t, client).Paused) == 1 })
	second, stopSecond := startCrawler(t, j, site.URL)
	if err := stopFirst(); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	key := status(t, client).Paused[0].Host
	want, _ := first.Save(key)
	eventually(t, "the second crawler has the pause", func() bool {
		got, _ := second.Save(key)
		return got.PausedUntil.Sub(want.PausedUntil).Abs() < time.Second
	})
	time.Sleep(2 * tick) // room for a request that should not come
	if err := stopSecond(); !errors.Is(err, context.Canceled) || early.Load() {
		t.Errorf("error %v; a request came during the pause: %v", err, early.Load())
	}
	if s := status(t, client); s.Finished != 1 || s.Pending != 1 {
		t.Errorf("status %+v, want the refused page still pending", s)
	}
}
