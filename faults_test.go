package autothrottle_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

var faultSeeds = flag.Uint64("faults", 40, "how many mixes of faults to try")

var errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}

// A faultyAPI mixes faults, and checks from the server's side that its orders are obeyed.
type faultyAPI struct {
	t        *testing.T
	start    time.Time
	settings autothrottle.Settings

	strayShare           float64
	strayWait, badWait   time.Duration // their Retry-After, or zero for none
	strayStatus          int
	badStatus            int // of /export/N, or zero if that is healthy
	outageStatus         int // zero refuses connections
	outageFrom, outageTo time.Duration
	hangsFrom            []time.Duration // the first request after each of these times meets a dead connection

	mu                           sync.Mutex
	random                       *rand.Rand
	inside, requests             int
	last, pausedAt, paused, held time.Time
	heldAt                       time.Time
	back                         bool            // a request has been served since the outage
	overrun                      time.Duration   // how long after it probes went on meeting other faults
	acted                        map[string]bool // the POSTs that may have had an effect
	hung                         map[string]bool
	ordered                      map[string]int // waits, by path
	healthy, lost                int            // calls that a plain client would have had served, and those of them that were not in 5 s
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newFaultyAPI(t *testing.T, r *rand.Rand) *faultyAPI {
	a := &faultyAPI{
		t: t, start: time.Now(), random: rand.New(rand.NewPCG(r.Uint64(), 0)), acted: map[string]bool{}, hung: map[string]bool{}, ordered: map[string]int{},
		settings:   pick(r, autothrottle.Settings{MaxConcurrency: 8}, autothrottle.APIDefaults()),
		strayShare: pick(r, 0, 0.01, 0.03), strayStatus: pick(r, 429, 503, 502), strayWait: pick(r, 0, time.Second),
		badStatus: pick(r, 0, 429, 503, 502), badWait: pick(r, 0, 2*time.Second),
		outageStatus: pick(r, 0, 502, 503, 429), outageFrom: pick(r, 40*time.Second, 200*time.Second),
	}
	a.settings.MaxRate, a.outageTo = pick(r, 0.0, 40), a.outageFrom+pick(r, 0, 3*time.Second, 30*time.Second, 100*time.Second)
	a.hangsFrom = pick(r, nil, []time.Duration{ms}, []time.Duration{a.outageTo}, []time.Duration{a.outageFrom + 15*time.Second, a.outageFrom + 16*time.Second})
	return a
}

func (a *faultyAPI) RoundTrip(req *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, bad := time.Now(), strings.HasPrefix(req.URL.Path, "/export/")
	a.check(req, now, bad)
	status, wait, latency := 200, time.Duration(0), 20*ms
	switch at := now.Sub(a.start); {
	case len(a.hangsFrom) > 0 && at >= a.hangsFrom[0] && a.requests > 1:
		a.hangsFrom, a.hung[req.URL.Path] = a.hangsFrom[1:], true
		status, latency = 504, time.Minute
	case at >= a.outageFrom && at < a.outageTo:
		if status = a.outageStatus; status == 0 {
			return nil, errRefused
		}
	case bad && a.badStatus != 0:
		status, wait = a.badStatus, a.badWait
	case a.random.Float64() < a.strayShare:
		status, wait = a.strayStatus, a.strayWait
	default:
		latency = 60*ms + time.Duration(a.random.Int64N(int64(40*ms)))
	}
	if past := now.Sub(a.start) - a.outageTo; past >= 0 && !a.back {
		if a.back = status == 200; !a.back {
			a.overrun = past
		}
	}
	a.acted[req.URL.Path] = req.Method == http.MethodPost && status != 429
	a.inside++
	a.mu.Unlock()
	select {
	case <-time.After(latency):
	case <-req.Context().Done():
	}
	a.mu.Lock()
	if a.inside--; req.Context().Err() != nil {
		return nil, req.Context().Err()
	}
	if wait == 0 {
		return replying(status)(req)
	}
	a.ordered[req.URL.Path]++
	if now = time.Now(); bad && a.badStatus != 0 {
		a.heldAt, a.held = now, now.Add(wait)
	} else if a.ordered[req.URL.Path] < 3 { // or it is that path's matter
		a.pausedAt, a.paused = now, now.Add(wait)
	}
	return replying(status, "Retry-After", fmt.Sprint(wait.Seconds()))(req)
}

func (a *faultyAPI) check(req *http.Request, now time.Time, bad bool) {
	at := now.Sub(a.start)
	switch {
	case now.After(a.pausedAt) && now.Before(a.paused), bad && now.After(a.heldAt) && now.Before(a.held):
		a.t.Errorf("at %v, %s came before its Retry-After had passed", at, req.URL.Path)
	case a.inside >= a.settings.MaxConcurrency:
		a.t.Errorf("at %v, %d were in flight", at, a.inside+1)
	case a.settings.MaxRate > 0 && now.Sub(a.last).Seconds() < 0.999/a.settings.MaxRate:
		a.t.Errorf("at %v, two came %v apart", at, now.Sub(a.last))
	case a.acted[req.URL.Path]:
		a.t.Errorf("at %v, POST %s was repeated", at, req.URL.Path)
	}
	a.last = now
	a.requests++
}

// knownAfter is how far into the outage a caller must be told at once: the documented time, and the pause before a probe.
func (a *faultyAPI) knownAfter() time.Duration {
	if a.outageStatus == 0 || a.outageStatus == 502 {
		return 20 * time.Second
	}
	return 90 * time.Second
}

// serve makes five calls a second until well after the outage.
func (a *faultyAPI) serve(random *rand.Rand) {
	const deadline, aftermath = 5 * time.Second, 150 * time.Second
	via := &autothrottle.RetryTransport{RepeatAnyMethod: true}
	via.Base, via.Throttle = a, mustNew(a.t, autothrottle.Config{Settings: a.settings})
	var callers sync.WaitGroup
	calls := 0
	for ; time.Since(a.start) < a.outageTo+aftermath; calls++ {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(200*ms)))
		path, method, limit := fmt.Sprint("/users/", calls), pick(random, "GET", "GET", "POST"), pick(random, 0, deadline, deadline)
		if random.IntN(25) == 0 {
			path = fmt.Sprint("/export/", calls)
		}
		callers.Go(func() { a.call(via, method, path, limit) })
	}
	callers.Wait()
	if a.requests > calls*3/2 {
		a.t.Errorf("%d calls made %d requests", calls, a.requests)
	}
	if a.t.Failed() {
		a.t.Logf("%+v", a)
	}
}

// loseAtMost serves a mix of faults for each seed, as adjusted, and bounds the mean percentage of healthy calls that are lost.
func loseAtMost(t *testing.T, most float64, seeds uint64, adjust func(*faultyAPI)) {
	t.Helper()
	percents, mean := make([]float64, seeds), 0.0
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 23))
				api := newFaultyAPI(t, random)
				adjust(api)
				api.serve(random)
				percents[seed] = 100 * float64(api.lost) / float64(api.healthy)
				mean += percents[seed] / float64(seeds)
			})
		})
	}
	slices.Sort(percents)
	t.Logf("lost: mean %.1f%%, median %.1f%%, 90th percentile %.1f%%, worst %.1f%%", mean, percents[seeds/2], percents[seeds*9/10], percents[seeds-1])
	if mean > most {
		t.Errorf("want a mean of at most %v%%", most)
	}
}

func TestAMixOfFaults(t *testing.T) { loseAtMost(t, 15, *faultSeeds, func(*faultyAPI) {}) }

func TestStraysAreStillKnownAfterAnOutage(t *testing.T) {
	for _, status := range []int{429, 503} {
		loseAtMost(t, 12, 10, func(a *faultyAPI) {
			a.strayShare, a.strayStatus, a.badStatus, a.hangsFrom = 0.03, status, 0, nil
			a.outageStatus, a.outageFrom, a.outageTo = 503, 200*time.Second, 230*time.Second
		})
	}
}

// call checks, from the caller's side, how long it waits and what it is told. A limit of zero is no deadline.
func (a *faultyAPI) call(via http.RoundTripper, method, path string, limit time.Duration) {
	ctx, began := context.Background(), time.Since(a.start)
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	req, _ := http.NewRequestWithContext(ctx, method, "http://api.test"+path, strings.NewReader("{}"))
	resp, err := via.RoundTrip(req)
	if err == nil {
		resp.Body.Close()
	}
	ended := time.Since(a.start)
	_, unavailable := errors.AsType[*autothrottle.UnavailableError](err)
	known := a.outageFrom + a.knownAfter()
	a.mu.Lock()
	defer a.mu.Unlock()
	if strings.HasPrefix(path, "/users/") && (began < a.outageFrom-5*time.Second || began > a.outageTo+20*time.Second) {
		if a.healthy++; err != nil || ended-began > 5*time.Second {
			a.lost++
		}
	}
	switch {
	case limit > 0 && ended-began > limit+100*ms:
		a.t.Errorf("%s waited %v with a deadline of %v", path, ended-began, limit)
	case a.hung[path]:
	case strings.HasPrefix(path, "/users/") && min(ended, a.outageTo)-max(began, known) > 3*time.Second:
		a.t.Errorf("%s waited from %v to %v, though the outage was known", path, began, ended)
	case unavailable && (ended < a.outageFrom+8*time.Second || began > a.outageTo+a.overrun+20*time.Second):
		a.t.Errorf("%s was turned away at %v: %v", path, ended, err)
	}
}
