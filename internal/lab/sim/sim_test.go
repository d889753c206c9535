package sim

import (
	"context"
	"errors"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/throttletest"
)

const ms = time.Millisecond

type (
	server   = throttletest.Config
	behavior = throttletest.Behavior
)

func fixed(delay time.Duration, concurrency int) autothrottle.Config {
	return autothrottle.Config{Settings: autothrottle.Settings{Policy: autothrottle.Fixed, MinDelay: delay, MaxConcurrency: concurrency}}
}

func mustRun(tb testing.TB, c Config) *Result {
	tb.Helper()
	r, err := Run(tb.Context(), c)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func TestSteadyFigures(t *testing.T) {
	tests := map[string]struct {
		throttle       autothrottle.Config
		server         server
		rate, slowdown float64
		peak           int
	}{
		"paced":       {fixed(50*ms, 8), server{Behavior: behavior{Latency: 120 * ms}}, 20, 1, 3},
		"past a knee": {fixed(0, 8), server{Behavior: behavior{Latency: 100 * ms, Workers: 4}}, 40, 2, 8},
		"slow body":   {fixed(0, 2), server{Behavior: behavior{Latency: 20 * ms, Body: 80 * ms}}, 20, 1, 2},
		"crawl delay": {fixed(0, 8), server{CrawlDelay: 500 * ms}, 2, 1, 1},
		"no latency":  {fixed(0, 1), server{}, 1 / MinLatency.Seconds(), 1, 1},
	}
	for name, test := range tests {
		got := mustRun(t, Config{Throttle: test.throttle, Hosts: []Host{{Server: test.server}}, Duration: 5 * time.Second}).Since(2 * time.Second)
		if math.Abs(got.Rate()-test.rate) > 1e-6 || got.Slowdown() != test.slowdown || got.Peak != test.peak {
			t.Errorf("%s: rate %v, slowdown %v, peak %d; want %v, %v, %d",
				name, got.Rate(), got.Slowdown(), got.Peak, test.rate, test.slowdown, test.peak)
		}
	}
}

func TestThePolicySeesEachKindOfEnding(t *testing.T) {
	type seen struct {
		path    string
		status  int
		err     error
		latency time.Duration
	}
	var got []seen
	c := Config{Throttle: fixed(0, 1), Timeout: time.Second, Retries: 1, Hosts: []Host{{Server: server{
		Site: throttletest.Site{Pages: 4},
		Script: []throttletest.Step{
			{Status: throttletest.Reset, Latency: 5 * ms}, {Status: 429}, {Latency: 10 * ms},
			{Status: throttletest.Hang}, {Status: 404}, {Latency: time.Minute},
		},
		Behavior: behavior{Broken: "/s0/p3"},
	}}}}
	c.Throttle.OnDecision = func(d autothrottle.Decision) { got = append(got, seen{d.Path, d.Status, d.Err, d.Latency}) }
	total := mustRun(t, c).Total()
	want := []seen{
		{"/", 0, syscall.ECONNRESET, 5 * ms}, {"/", 429, nil, MinLatency}, {"/", 200, nil, 10 * ms},
		{"/s0/p1", 0, context.DeadlineExceeded, time.Second}, {"/s0/p2", 404, nil, MinLatency},
		{"/s0/p3", 0, context.DeadlineExceeded, time.Second}, {"/s0/p1", 200, nil, MinLatency}, {"/s0/p3", 500, nil, MinLatency},
	}
	if !slices.Equal(got, want) || total.Pages != 2 || total.Failed != 2 {
		t.Errorf("%d pages and %d failed, want 2 and 2\n got %v\nwant %v", total.Pages, total.Failed, got, want)
	}
}

func TestEveryPageArrivesThroughRefusalsAndRedirects(t *testing.T) {
	got := mustRun(t, Config{Throttle: fixed(0, 4), Hosts: []Host{{Server: server{
		Site:     throttletest.Site{Pages: 300, Redirects: 0.5},
		Behavior: behavior{Latency: 10 * ms, Limit: throttletest.Limit{Rate: 20, RetryAfter: time.Second}},
	}}}}).Total()
	if got.Pages != 300 || got.Refused == 0 || got.Early != 0 || got.Requests-got.Refused < 400 {
		t.Errorf("got %+v", got)
	}
}

func TestHostsDoNotHoldEachOtherUp(t *testing.T) {
	r := mustRun(t, Config{Throttle: fixed(100*ms, 1), Duration: time.Minute, Hosts: []Host{
		{Server: server{Behavior: behavior{Latency: 10 * ms}}},
		{Server: server{Behavior: behavior{Down: throttletest.Hang}}},
		{Server: server{Behavior: behavior{Limit: throttletest.Limit{Quota: 5, Window: time.Hour, RetryAfter: time.Hour}}}},
	}})
	for i, want := range []int{600, 0, 5} {
		h := r.Hosts[i]
		if got := h.Between(0, time.Minute).Pages; got != want || h.Deferred != (i == 2) {
			t.Errorf("%s: %d pages, deferred %v; want %d", h.Name, got, h.Deferred, want)
		}
	}
}

func busy(seed uint64, policy func(autothrottle.Settings) autothrottle.Policy) Config {
	return Config{
		Throttle: autothrottle.Config{Settings: autothrottle.Settings{Policy: policy, TargetConcurrency: 4, Jitter: 0.5}},
		Hosts:    []Host{{Server: server{Seed: 1, Behavior: behavior{Workers: 8, Latency: 100 * ms, Noise: 0.3, Visitors: 5}}}},
		Duration: 10 * time.Minute, Seed: seed,
	}
}

func TestSeedFixesTheResult(t *testing.T) {
	first := mustRun(t, busy(1, autothrottle.Scrapy)).Total()
	if again := mustRun(t, busy(1, autothrottle.Scrapy)).Total(); again != first {
		t.Errorf("the same seed gave %+v, then %+v", first, again)
	}
	if mustRun(t, busy(2, autothrottle.Scrapy)).Total() == first {
		t.Error("two seeds gave the same figures")
	}
}

func TestRunsAreBounded(t *testing.T) {
	c := busy(1, autothrottle.Fixed)
	c.MaxRequests = 100
	if _, err := Run(t.Context(), c); !errors.Is(err, ErrTooManyRequests) {
		t.Errorf("past MaxRequests: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, c); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	if _, err := Run(t.Context(), Config{Hosts: []Host{{}}}); err == nil {
		t.Error("an endless run was accepted")
	}
}

func BenchmarkHour(b *testing.B) {
	for name, policy := range map[string]func(autothrottle.Settings) autothrottle.Policy{
		"adaptive": autothrottle.Adaptive, "scrapy": autothrottle.Scrapy, "fixed": autothrottle.Fixed,
	} {
		b.Run(name, func(b *testing.B) {
			c, requests := busy(1, policy), 0
			c.Duration = time.Hour
			for b.Loop() {
				requests += mustRun(b, c).Total().Requests
			}
			b.ReportMetric(float64(b.Elapsed())/float64(requests), "ns/request")
		})
	}
}
