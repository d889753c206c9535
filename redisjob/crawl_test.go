package redisjob

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/redistest"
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
