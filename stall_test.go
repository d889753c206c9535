package autothrottle_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

// hang is a dead connection.
func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

// withQuota is a server that states a quota of 20 requests in each ten seconds.
func withQuota(t *testing.T, then answerer) answerer {
	var mu sync.Mutex
	used := map[int64]int{}
	return func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		now := time.Now().Unix()
		used[now/10]++
		left := 20 - used[now/10]
		if mu.Unlock(); left < 0 {
			t.Errorf("%s overdrew the quota", req.URL.Path)
		}
		resp, err := then(req)
		if err == nil {
			resp.Header = header("RateLimit-Limit", "20", "RateLimit-Remaining", strconv.Itoa(left), "RateLimit-Reset", fmt.Sprint(10-now%10))
		}
		return resp, err
	}
}

func TestARequestThatHangsHoldsUpOthersOnlyBriefly(t *testing.T) {
	times := func(n int, answer answerer) []answerer { return slices.Repeat([]answerer{answer}, n) }
	served := times(12, replying(200))
	for name, c := range map[string]struct {
		before []answerer // the answers that lead up to it
		hung   int
		quota  bool
		within time.Duration // another request follows each that hangs
	}{
		"the first request":         {nil, 1, false, 10 * time.Second},
		"the second":                {served[:1], 1, false, 2 * time.Second},
		"after refusals":            {slices.Concat(served, times(10, replying(429))), 1, false, 2 * time.Second},
		"after a ban":               {slices.Concat(served, times(8, replying(403))), 1, false, 2 * time.Second},
		"after an outage":           {slices.Concat(served, times(14, failWith(errRefused))), 1, false, 3 * time.Second},
		"several spare connections": {slices.Concat(served, times(8, replying(403))), 3, false, 8 * time.Second},
		"a quota's last request":    {times(19, replying(200)), 1, true, 11 * time.Second},
		"the first after its reset": {times(20, replying(200)), 1, true, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var asked atomic.Int64
				server := late(20*ms, inTurn(&asked, slices.Concat(c.before, times(c.hung, hang))...))
				if c.quota {
					server = withQuota(t, server)
				}
				var mu sync.Mutex
				var arrivals []time.Time
				client := retrying(answerer(func(req *http.Request) (*http.Response, error) {
					mu.Lock()
					arrivals = append(arrivals, time.Now())
					mu.Unlock()
					return server(req)
				}))
				got, _ := keepAsking(client, 20, 2*time.Minute)
				if got < 100 {
					t.Fatalf("%d were served", got)
				}
				for i := len(c.before); i < len(c.before)+c.hung; i++ {
					if gap := arrivals[i+1].Sub(arrivals[i]); gap > c.within {
						t.Errorf("nothing followed request %d for %v", i, gap)
					}
				}
			})
		})
	}
}

// asSlowAsAsked answers after the time that the request's query names.
func asSlowAsAsked(then answerer) answerer {
	return func(req *http.Request) (*http.Response, error) {
		latency, _ := time.ParseDuration(req.URL.RawQuery)
		select {
		case <-time.After(latency):
			return then(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

func TestSlowCallsDoNotOverdrawAQuota(t *testing.T) {
	for _, latency := range []string{"3s", "5s", "25s"} {
		synctest.Test(t, func(t *testing.T) {
			via := apiClient(t, withQuota(t, asSlowAsAsked(replying(200))))
			_, _, _ = askVia(t.Context(), via, "GET", "/?50ms")
			together(60, func(i int) {
				time.Sleep(time.Duration(i) * 10 * ms)
				_, _, _ = askVia(t.Context(), via, "GET", "/?"+latency)
			})
		})
	}
}

func TestAStallEndsWhenItsRequestsAreServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := autothrottle.APIDefaults()
		settings.StartConcurrency = 8
		via := &autothrottle.Transport{Throttle: mustNew(t, autothrottle.Config{Settings: settings}), Base: asSlowAsAsked(replying(200))}
		together(11, func(i int) {
			switch {
			case i < 8:
				_, _, _ = askVia(t.Context(), via, "GET", "/?35s")
			case i < 10:
				time.Sleep(time.Second)
				_, _, _ = askVia(t.Context(), via, "GET", "/poll?10m")
			default:
				time.Sleep(40 * time.Second)
				if took := together(1, func(int) { _, _, _ = askVia(t.Context(), via, "GET", "/?50ms") }); took > time.Second {
					t.Errorf("a quick call took %v", took)
				}
			}
		})
	})
}

func TestAHangOnASeparateQuotaIsPassedWhileOtherCallsFlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		via := apiClient(t, asSlowAsAsked(func(req *http.Request) (*http.Response, error) {
			resource, left := "core", "4000"
			if req.URL.Path == "/search/code" {
				resource, left = "search", "0"
			}
			return replying(200, "X-RateLimit-Limit", "5000", "X-RateLimit-Remaining", left, "X-RateLimit-Reset", "10", "X-RateLimit-Resource", resource)(req)
		}))
		_, _, _ = askVia(t.Context(), via, "GET", "/search/code?50ms")
		together(60, func(i int) {
			switch time.Sleep(time.Duration(i) * time.Second); i {
			case 0:
				_, _, _ = askVia(t.Context(), via, "GET", "/search/code?20m")
			case 15:
				if took := together(1, func(int) { _, _, _ = askVia(t.Context(), via, "GET", "/search/code?50ms") }); took > time.Second {
					t.Errorf("the next search took %v", took)
				}
			default:
				_, _, _ = askVia(t.Context(), via, "GET", "/repos/a?50ms")
			}
		})
	})
}

// arrivalsInAStall has 20 callers use a server that serves one request, and then answers nothing for a
// minute. It returns when each of the others came in that time, counted from the first of them.
func arrivalsInAStall(t *testing.T, c autothrottle.Config, pairs ...string) (arrivals []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var began time.Time
		var asked atomic.Int64
		via := &autothrottle.Transport{Throttle: mustNew(t, c), Base: answerer(func(req *http.Request) (*http.Response, error) {
			if asked.Add(1) == 1 {
				return late(20*ms, replying(200, pairs...))(req)
			}
			if mu.Lock(); began.IsZero() {
				began = time.Now()
			}
			arrivals = append(arrivals, time.Since(began))
			mu.Unlock()
			return hang(req)
		})}
		_, _, _ = askVia(t.Context(), via, "GET", "/")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		together(20, func(i int) { _, _, _ = askVia(ctx, via, "GET", fmt.Sprint("/", i)) })
		if status, _ := via.Throttle.Status(key); status.InFlight != 0 {
			t.Errorf("%d are left in flight", status.InFlight)
		}
	})
	return arrivals
}

type oneAtATime struct{}

func (oneAtATime) Pace() autothrottle.Pace { return autothrottle.Pace{Concurrency: 1} }

func (p oneAtATime) Observe(autothrottle.Observation) autothrottle.Pace { return p.Pace() }

func TestAStalledServerGetsFewMoreRequestsAndNoneBeyondACap(t *testing.T) {
	const s = time.Second
	crossref := []string{"X-Rate-Limit-Limit", "50", "X-Rate-Limit-Interval", "1s", "X-Concurrency-Limit", "2"}
	for name, c := range map[string]struct {
		settings autothrottle.Settings
		header   []string
		want     []time.Duration
	}{
		"by default":          {want: []time.Duration{0, 2 * s, 6 * s, 14 * s, 30 * s}},
		"MaxConcurrency":      {settings: autothrottle.Settings{MaxConcurrency: 2}, want: []time.Duration{0, 2 * s}},
		"the server's cap":    {header: crossref, want: []time.Duration{0, 2 * s}},
		"a policy of our own": {settings: autothrottle.Settings{Policy: func(autothrottle.Settings) autothrottle.Policy { return oneAtATime{} }}, want: []time.Duration{0}},
	} {
		if got := arrivalsInAStall(t, autothrottle.Config{Settings: c.settings}, c.header...); !slices.Equal(got, c.want) {
			t.Errorf("%s: requests came at %v, want %v", name, got, c.want)
		}
	}
}
