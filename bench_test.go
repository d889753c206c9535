package autothrottle_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/autothrottle/autothrottle"
)

// BenchmarkAcquire alternates with x/time/rate, so that noise hits both alike.
func BenchmarkAcquire(b *testing.B) {
	const run = 1000 // calls between two looks at the clock
	ctx := context.Background()
	for _, name := range []string{"fixed", "scrapy", "adaptive"} {
		b.Run(name, func(b *testing.B) {
			limiter := rate.NewLimiter(1e12, 1e9) // never waits, yet does its sums, which rate.Inf skips
			throttle := mustNew(b, autothrottle.Config{Settings: autothrottle.Settings{Policy: policies[name], TargetConcurrency: 1e6}})
			wait := func() { _ = limiter.Wait(ctx) }
			acquire := func() {
				permit, _ := throttle.Acquire(ctx, key)
				permit.Done(autothrottle.Outcome{Path: "/docs/page"})
			}
			timed := func(call func()) time.Duration {
				start := time.Now()
				for range run {
					call()
				}
				return time.Since(start)
			}
			timed(acquire) // past the gentle start
			var theirs, ours time.Duration
			for b.Loop() {
				theirs += timed(wait)
				ours += timed(acquire)
			}
			b.ReportMetric(float64(ours)/float64(b.N*run), "ns/op")
			b.ReportMetric(ours.Seconds()/theirs.Seconds(), "x-rate.Wait")
			b.ReportMetric(testing.AllocsPerRun(run, acquire), "allocs")
		})
	}
}

// traced is the least that any wrapper must do to know the latency.
type traced struct{ base http.RoundTripper }

func (t traced) RoundTrip(req *http.Request) (*http.Response, error) {
	var written atomic.Int64
	start := time.Now()
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { written.Store(int64(time.Since(start))) }}
	return t.base.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
}

// BenchmarkTransport alternates the two transports, so that noise hits both alike.
func BenchmarkTransport(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer server.Close()
	base := server.Client().Transport
	bare, paced := &http.Client{Transport: traced{base}}, &http.Client{Transport: &autothrottle.Transport{Base: base}}
	get := func(client *http.Client) time.Duration {
		start := time.Now()
		resp, err := client.Get(server.URL)
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		return time.Since(start)
	}
	for range 1000 {
		get(paced)
	}
	var bareTime, pacedTime time.Duration
	for b.Loop() {
		bareTime += get(bare)
		pacedTime += get(paced)
	}
	b.ReportMetric(100*(pacedTime.Seconds()/bareTime.Seconds()-1), "%added")
}

// BenchmarkHosts gives each host enough answers for its policy to hold all that it ever will.
func BenchmarkHosts(b *testing.B) {
	const answers = 20
	for _, hosts := range []int{1000, 1_000_000} {
		b.Run(strconv.Itoa(hosts), func(b *testing.B) {
			var bytes, goroutines float64
			for b.Loop() {
				heap, running := heapInUse(), runtime.NumGoroutine()
				throttle := new(autothrottle.Throttle)
				for i := range hosts {
					host := "host-" + strconv.Itoa(i) + ".example.com"
					for n := range answers {
						now := epoch.Add(time.Duration(n) * 200 * ms)
						permit, _, _ := throttle.TryAcquire(now, host)
						permit.Done(autothrottle.Outcome{Time: now.Add(150 * ms)})
					}
				}
				b.StopTimer()
				bytes, goroutines = heapInUse()-heap, float64(runtime.NumGoroutine()-running)
				runtime.KeepAlive(throttle)
				b.StartTimer()
			}
			b.ReportMetric(bytes/float64(hosts), "B/slot")
			b.ReportMetric(goroutines, "goroutines")
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*hosts*answers), "ns/request")
		})
	}
}

func heapInUse() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
