package throttletest_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/throttletest"
)

const ms = time.Millisecond

type (
	config   = throttletest.Config
	behavior = throttletest.Behavior
	limit    = throttletest.Limit
)

func newModel(tb testing.TB, c config) *throttletest.Model {
	tb.Helper()
	m, err := throttletest.NewModel(c)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.4g, want %.4g within %.2g", what, got, want, tolerance)
	}
}

func TestReplies(t *testing.T) {
	type exchange struct{ at, status, latency int } // times in milliseconds
	tests := map[string]struct {
		config config
		want   []exchange
	}{
		"zero value": {config{}, []exchange{{0, 200, 0}}},
		"workers and network": {
			config{Behavior: behavior{Workers: 2, Latency: 100 * ms, Network: 5 * ms}},
			[]exchange{{0, 200, 105}, {10, 200, 105}, {20, 200, 185}, {30, 200, 185}, {40, 200, 265}, {300, 200, 105}},
		},
		"bounded queue": {
			config{Behavior: behavior{Workers: 1, Queue: 1, Overflow: 504, Latency: 100 * ms}},
			[]exchange{{0, 200, 100}, {0, 200, 200}, {50, 504, 0}, {100, 200, 200}},
		},
		"fewer workers finish what they began": {
			config{
				Behavior: behavior{Workers: 2, Latency: 100 * ms},
				Phases:   []throttletest.Phase{{At: 50 * ms, Behavior: behavior{Workers: 1, Latency: 10 * ms}}},
			},
			[]exchange{{0, 200, 100}, {40, 200, 100}, {50, 200, 100}, {200, 200, 10}},
		},
		"script, then behavior": {
			config{
				Behavior: behavior{Latency: 7 * ms},
				Script:   []throttletest.Step{{}, {Count: 2, Latency: 30 * ms, Status: 404}},
			},
			[]exchange{{0, 200, 0}, {0, 404, 30}, {0, 404, 30}, {0, 200, 7}},
		},
		"token bucket": {
			config{Behavior: behavior{Limit: limit{Rate: 10, Burst: 2}}},
			[]exchange{{0, 200, 0}, {0, 200, 0}, {99, 429, 0}, {100, 200, 0}, {200, 200, 0}, {9000, 200, 0}, {9000, 200, 0}, {9000, 429, 0}},
		},
		"fixed window": {
			config{Behavior: behavior{Limit: limit{Quota: 2, Window: time.Second, Status: 503}}},
			[]exchange{{900, 200, 0}, {950, 200, 0}, {999, 503, 0}, {1000, 200, 0}, {1000, 200, 0}, {1999, 503, 0}},
		},
		"connections include the body": {
			config{Behavior: behavior{Latency: 10 * ms, Body: 90 * ms, Limit: limit{Connections: 1, Status: throttletest.Reset}}},
			[]exchange{{0, 200, 10}, {50, throttletest.Reset, 0}, {100, 200, 10}},
		},
		"dead spell": {
			config{Phases: []throttletest.Phase{{At: time.Second, Behavior: behavior{Down: throttletest.Hang}}, {At: 2 * time.Second}}},
			[]exchange{{999, 200, 0}, {1000, throttletest.Hang, 0}, {2000, 200, 0}},
		},
		"broken path":  {config{Behavior: behavior{Broken: "/x"}}, []exchange{{0, 500, 0}}},
		"no such page": {config{Site: throttletest.Site{Pages: 5}}, []exchange{{0, 404, 0}}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			for range 2 { // running a Config must not use it up
				m := newModel(t, test.config)
				for i, want := range test.want {
					reply := m.Serve(time.Duration(want.at)*ms, "/x")
					if got := (exchange{want.at, reply.Status, int(reply.Latency / ms)}); got != want {
						t.Errorf("request %d: got %+v, want %+v", i, got, want)
					}
				}
			}
		})
	}
}

func TestLimitHeaders(t *testing.T) {
	tests := []struct {
		limit limit
		want  map[string]string // on the third request, 1.5 s after the start
	}{
		{
			limit{Quota: 2, Window: time.Minute, RetryAfter: time.Second, Headers: throttletest.RateLimit},
			map[string]string{"Retry-After": "59", "RateLimit": `"default";r=0;t=59`, "RateLimit-Policy": `"default";q=2;w=60`},
		},
		{
			limit{Quota: 10, Window: 10 * time.Second, RetryAfter: time.Second, Headers: throttletest.XRateLimit},
			map[string]string{"X-RateLimit-Limit": "10", "X-RateLimit-Remaining": "7", "X-RateLimit-Reset": "9"},
		},
		{
			limit{Rate: 0.5, Burst: 5, Headers: throttletest.RateLimit},
			map[string]string{"RateLimit": `"default";r=2;t=6`, "RateLimit-Policy": `"default";q=30;w=60`},
		},
		{limit{Rate: 2, RetryAfter: 2500 * ms}, map[string]string{"Retry-After": "3"}},
		{limit{Rate: 2}, nil},
	}
	for _, test := range tests {
		m := newModel(t, config{Behavior: behavior{Limit: test.limit}})
		m.Serve(1500*ms, "/")
		m.Serve(1500*ms, "/")
		got := m.Serve(1500*ms, "/").Header
		if len(got) != len(test.want) {
			t.Errorf("%+v: got %v, want %v", test.limit, got, test.want)
		}
		for name, want := range test.want {
			if got.Get(name) != want {
				t.Errorf("%+v: %s is %q, want %q", test.limit, name, got.Get(name), want)
			}
		}
	}
}

func TestStats(t *testing.T) {
	m := newModel(t, config{Behavior: behavior{
		Workers: 1, Latency: 100 * ms, Limit: limit{Rate: 1, Burst: 2, RetryAfter: 2 * time.Second},
	}})
	for _, at := range []int{0, 10, 30, 100, 1500, 5000} {
		m.Serve(time.Duration(at)*ms, "/")
	}
	all := m.Stats(0, time.Hour)
	got := []int{all.Requests, all.Served, all.Refused, all.Early, all.Peak, int(all.MinGap / ms)}
	if want := []int{6, 4, 2, 1, 3, 10}; !slices.Equal(got, want) {
		t.Errorf("requests, served, refused, early, peak, gap = %v, want %v", got, want)
	}
	near(t, "slowdown", all.Slowdown(), 490.0/400, 1e-9)
	if late := m.Stats(time.Second, 5*time.Second); late.Requests != 1 || late.MinGap != 1400*ms || late.Slowdown() != 1 {
		t.Errorf("from 1 s to 5 s: %+v", late)
	}
}

func TestNoiseKeepsTheMean(t *testing.T) {
	const n, sigma = 50_000, 0.5
	m := newModel(t, config{Behavior: behavior{Latency: time.Second, Noise: sigma}})
	var sum, logs, squares float64
	for range n {
		s := m.Serve(0, "/").Latency.Seconds()
		sum, logs, squares = sum+s, logs+math.Log(s), squares+math.Log(s)*math.Log(s)
	}
	near(t, "mean", sum/n, 1, 0.01)
	near(t, "sigma", math.Sqrt(squares/n-logs*logs/n/n), sigma, 0.01)
}

func TestShares(t *testing.T) {
	const n, share = 20_000, 0.2
	site := throttletest.Site{SectionPages: 10}
	tests := map[string]struct {
		behavior behavior
		status   int
		latency  time.Duration
		run      int // pages in a row that always agree; 0 where the path does not decide
	}{
		"heavy":  {behavior{HeavyPages: share}, 200, 1000 * ms, 1},
		"slow":   {behavior{SlowSections: share, SlowFactor: 3}, 200, 300 * ms, 10},
		"cached": {behavior{CacheHits: share}, 200, 2 * ms, 1},
		"errors": {behavior{Errors: share}, 500, 0, 0},
		"drops":  {behavior{Drops: share}, throttletest.Reset, 0, 0},
	}
	for name, test := range tests {
		test.behavior.Latency = 100 * ms
		m := newModel(t, config{Behavior: test.behavior, Seed: 3})
		has := func(page int) bool {
			reply := m.Serve(0, site.Path(page))
			return reply.Status == test.status && reply.Latency == test.latency
		}
		found := 0
		for page := 10; page < n+10; page++ {
			if !has(page) {
				continue
			}
			found++
			if test.run > 0 && !has(page-page%test.run) {
				t.Fatalf("%s: page %d differs from the first of its run", name, page)
			}
		}
		near(t, name, float64(found)/n, share, 0.025)
	}
}

// A single worker with fixed work w and Poisson arrivals at load ρ makes them
// wait ρw/2(1-ρ) on average (Pollaczek–Khinchine).
func TestVisitorsQueueAsTheoryPredicts(t *testing.T) {
	const span = 3 * time.Hour
	c := config{Behavior: behavior{Workers: 1, Latency: 100 * ms, Visitors: 5}, Seed: 1}
	alone := newModel(t, c)
	alone.Advance(span)
	near(t, "visits a second", float64(alone.Stats(0, span).Visits)/span.Seconds(), 5, 0.1)
	near(t, "slowdown with no client", alone.Stats(0, span).VisitorSlowdown(), 1, 0)

	// A second Poisson stream raises the load from 0.5 to 0.7.
	m, random := newModel(t, c), rand.New(rand.NewPCG(1, 1))
	for now := time.Duration(0); now < span; now += time.Duration(random.ExpFloat64() * float64(500*ms)) {
		m.Serve(now, "/")
	}
	m.Advance(span)
	stats := m.Stats(0, span)
	near(t, "client's slowdown", stats.Slowdown(), 1+0.7/0.6, 0.1)
	near(t, "visitors' slowdown", stats.VisitorSlowdown(), (1+0.7/0.6)/1.5, 0.06)
	if want := alone.Stats(0, span).Visits; stats.Visits != want {
		t.Errorf("%d visits beside a client, but %d without", stats.Visits, want)
	}
}

func TestSeedFixesTheResult(t *testing.T) {
	run := func(seed uint64) throttletest.Stats {
		m := newModel(t, config{Seed: seed, Behavior: behavior{
			Workers: 2, Latency: 50 * ms, Noise: 0.4, Visitors: 10, HeavyPages: 0.1, Errors: 0.1,
		}})
		for i := range 500 {
			m.Serve(time.Duration(i)*100*ms, throttletest.Site{}.Path(i))
		}
		return m.Stats(0, time.Hour)
	}
	first := run(1)
	if again := run(1); again != first {
		t.Errorf("the same seed gave %+v, then %+v", first, again)
	}
	if run(2) == first {
		t.Error("two seeds gave the same figures")
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for field, c := range map[string]config{
		"Noise":             {Behavior: behavior{Noise: math.NaN()}},
		"Errors":            {Behavior: behavior{Errors: 1.5}},
		"Limit.Status":      {Behavior: behavior{Limit: limit{Status: 42}}},
		"Limit.Headers":     {Behavior: behavior{Limit: limit{Headers: "github"}}},
		"Phases[1].At":      {Phases: []throttletest.Phase{{At: 2}, {At: 1}}},
		"Phases[0].Workers": {Phases: []throttletest.Phase{{At: 1, Behavior: behavior{Workers: -1}}}},
		"Script[0].Latency": {Script: []throttletest.Step{{Latency: -1}}},
		"Site.PageSize":     {Site: throttletest.Site{PageSize: -1}},
	} {
		if _, err := throttletest.NewModel(c); err == nil || !strings.Contains(err.Error(), ": "+field+" must") {
			t.Errorf("bad %s: got error %v", field, err)
		}
	}
}

func BenchmarkModel(b *testing.B) {
	m := newModel(b, config{Behavior: behavior{Workers: 8, Latency: 100 * ms, Noise: 0.3, HeavyPages: 0.02, Visitors: 10}})
	for n := 0; b.Loop(); n++ {
		m.Serve(time.Duration(n)*25*ms, throttletest.Site{}.Path(n))
	}
}
