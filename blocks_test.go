package autothrottle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

// An admission says whether a request may enter at so many seconds, beside those that are inside.
type admission func(now float64, inside int) bool

// bucket is nginx's limit_req with nodelay.
func bucket(rate, burst float64) admission {
	var level, last float64
	return func(now float64, _ int) bool {
		if level, last = max(level-rate*(now-last), 0), now; level > burst {
			return false
		}
		level++
		return true
	}
}

// sessionWindow is express-rate-limit, whose window begins with a request.
func sessionWindow(quota int, length float64) admission {
	var used int
	var end float64
	return func(now float64, _ int) bool {
		if now >= end {
			used, end = 0, now+length
		}
		used++
		return used <= quota
	}
}

func fixedWindow(quota int, length float64) admission {
	var used, window int
	return func(now float64, _ int) bool {
		if w := int(now / length); w != window {
			used, window = 0, w
		}
		used++
		return used <= quota
	}
}

// slidingWindow is HAProxy's http_req_rate, which counts what it denies too.
func slidingWindow(quota, length float64) admission {
	counts := map[int]float64{}
	return func(now float64, _ int) bool {
		window, into := math.Modf(now / length)
		counts[int(window)]++
		return counts[int(window)]+math.Floor(counts[int(window)-1]*(1-into)) <= quota
	}
}

// banning is mod_evasive: whoever passes the limit is banned, and each request renews the ban.
func banning(within admission, ban float64) admission {
	var until float64
	return func(now float64, inside int) bool {
		if now < until || !within(now, inside) {
			until = now + ban
			return false
		}
		return true
	}
}

// from has the client arrive so many seconds into a limiter's time.
func from(offset float64, then admission) admission {
	return func(now float64, inside int) bool { return then(now+offset, inside) }
}

func connections(n int) admission { return func(_ float64, inside int) bool { return inside < n } }

type answerer func(*http.Request) (*http.Response, error)

func (f answerer) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func replying(status int, pairs ...string) answerer {
	return func(req *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: header(pairs...), Body: http.NoBody, Request: req}, nil
	}
}

func failWith(err error) answerer {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

func late(latency time.Duration, then answerer) answerer {
	return func(req *http.Request) (*http.Response, error) {
		time.Sleep(latency)
		return then(req)
	}
}

// A guardedSite is a site behind a limiter.
type guardedSite struct {
	admits  admission
	refusal answerer
	latency time.Duration

	mu              sync.Mutex
	began           time.Time
	random          *rand.Rand
	inside, refused int
}

func (g *guardedSite) RoundTrip(req *http.Request) (*http.Response, error) {
	g.mu.Lock()
	if g.random == nil {
		g.began, g.random = time.Now(), rand.New(rand.NewPCG(1, 2))
	}
	admitted, wobble := g.admits(time.Since(g.began).Seconds(), g.inside), time.Duration(g.random.Int64N(int64(ms)))
	if !admitted {
		g.refused++
		g.mu.Unlock()
		return late(wobble, g.refusal)(req)
	}
	g.inside++
	g.mu.Unlock()
	time.Sleep(g.latency + wobble)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	return replying(200)(req)
}

func retrying(base http.RoundTripper) *http.Client {
	return &http.Client{Transport: &autothrottle.RetryTransport{Transport: autothrottle.Transport{Base: base}}}
}

// statusOf returns zero after an error.
func statusOf(ctx context.Context, client *http.Client, path string) int {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, site+path, nil)
	resp, err := client.Do(req)
	if err != nil {
		return 0
	}
	resp.Body.Close()
	return resp.StatusCode
}

// keepAsking has callers ask for new items, and counts those that were served and not.
func keepAsking(client *http.Client, callers int, length time.Duration) (served, failed int) {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(length, cancel)
	var item, good, bad atomic.Int64
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			for ctx.Err() == nil {
				if statusOf(ctx, client, fmt.Sprint("/item/", item.Add(1))) == http.StatusOK {
					good.Add(1)
				} else if ctx.Err() == nil {
					bad.Add(1)
					time.Sleep(time.Second)
				}
			}
		})
	}
	all.Wait()
	return int(good.Load()), int(bad.Load())
}

func TestLimitsAreLearnedHoweverTheyAreEnforced(t *testing.T) {
	untilTheWindow := func(req *http.Request) (*http.Response, error) {
		return replying(429, "Retry-After", strconv.Itoa(10-time.Now().Second()%10))(req)
	}
	calm := failWith(errors.New("stream error: stream ID 7; ENHANCE_YOUR_CALM; received from peer"))
	for name, c := range map[string]struct {
		admits          admission
		refusal         answerer
		rate            float64
		share, refusals int
	}{
		"a bucket, 429":          {bucket(10, 20), replying(429), 10, 90, 15},
		"a bucket, 529":          {bucket(10, 20), replying(529), 10, 90, 15},
		"a bucket, HTTP/2":       {bucket(10, 20), calm, 10, 90, 15},
		"a bucket, 403":          {bucket(10, 20), replying(403), 10, 80, 25},
		"a slow bucket, 403":     {bucket(1, 3), replying(403), 1, 70, 25},
		"a bucket, a challenge":  {bucket(10, 20), replying(202, "X-Amzn-Waf-Action", "challenge"), 10, 80, 25},
		"a bucket, hanging up":   {bucket(10, 20), failWith(io.EOF), 10, 75, 40},
		"a window, Retry-After":  {fixedWindow(100, 10), untilTheWindow, 10, 70, 15},
		"a window, 429":          {fixedWindow(100, 10), replying(429), 10, 70, 15},
		"express, 429":           {sessionWindow(100, 10), replying(429), 10, 75, 14},
		"a window, 403":          {fixedWindow(100, 10), replying(403), 10, 55, 25},
		"a sliding window, 429":  {slidingWindow(100, 10), replying(429), 10, 65, 15},
		"a window, part spent":   {from(3.5, slidingWindow(100, 10)), replying(403), 10, 55, 25},
		"a sliding window, 403":  {slidingWindow(100, 10), replying(403), 10, 55, 25},
		"a bucket, a tarpit":     {bucket(10, 20), late(5*time.Second, replying(500)), 10, 50, 60},
		"a ban, 403":             {banning(fixedWindow(50, 1), 10), replying(403), 50, 30, 25},
		"a ban, 429":             {banning(fixedWindow(50, 1), 10), replying(429), 50, 30, 25},
		"a long ban, hanging up": {banning(fixedWindow(50, 1), 30), failWith(io.EOF), 50, 10, 25},
		"connections, 503":       {connections(4), replying(503), 20, 82, 15},
		"connections, 403":       {connections(4), replying(403), 20, 82, 15},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &guardedSite{admits: c.admits, refusal: c.refusal, latency: 20 * ms}
				if strings.HasPrefix(name, "connections") {
					server.latency = 200 * ms
				}
				served, failed := keepAsking(retrying(server), 50, 90*time.Second)
				share := int(100 * float64(served) / (90 * c.rate))
				t.Logf("%d%% of the limit, %d refused, %d failed", share, server.refused, failed)
				if share < c.share || server.refused > c.refusals || failed > 0 {
					t.Errorf("want %d%%, at most %d refused, and none failed", c.share, c.refusals)
				}
			})
		})
	}
}

func TestALimitOnConnectionsIsLearnedThoughABurstArrivesOutOfOrder(t *testing.T) {
	for seed := range int64(6) {
		synctest.Test(t, func(t *testing.T) {
			var sent atomic.Int64
			server := &guardedSite{admits: connections(4), refusal: replying(503), latency: 200 * ms}
			shuffled := answerer(func(req *http.Request) (*http.Response, error) {
				return late(time.Duration(8-(sent.Add(1)+seed)%8)*ms/4, server.RoundTrip)(req)
			})
			if served, _ := keepAsking(retrying(shuffled), 50, 30*time.Second); served < 30*20*85/100 {
				t.Errorf("seed %d: %d served", seed, served)
			}
		})
	}
}

func TestAResourcesOwn403ArrivesAfterOneRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		asked := map[string]int{}
		client := retrying(late(20*ms, func(req *http.Request) (*http.Response, error) {
			mu.Lock()
			defer mu.Unlock()
			if asked[req.URL.Path]++; strings.Contains(req.URL.Path, "secret") {
				return replying(403)(req)
			}
			return replying(200)(req)
		}))
		forbidden := func(path string) {
			start := time.Now()
			status := statusOf(t.Context(), client, path)
			mu.Lock()
			defer mu.Unlock()
			if took := time.Since(start); status != 403 || asked[path] > 2 || took > 2500*ms {
				t.Errorf("%s: %d after %d requests and %v", path, status, asked[path], took)
			}
		}
		forbidden("/secret")
		for n := range 100 {
			if statusOf(t.Context(), client, fmt.Sprint("/open", n)); n%5 == 0 {
				forbidden(fmt.Sprint("/secret", n))
			}
		}
		var all sync.WaitGroup
		for n := range 12 {
			all.Go(func() { forbidden(fmt.Sprint("/secret/", n)) })
		}
		all.Wait()
	})
}

// askForAll has callers share 300 items, of which a share are forbidden. It counts the forbidden
// ones that were repeated twice, the others that were not served, and the longest that any one took.
func askForAll(t *testing.T, callers int, share float64, admits admission) (repeated, lost int, longest time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		type item struct {
			forbidden bool
			asked     int
			first     time.Time
		}
		items, random := make([]item, 300), rand.New(rand.NewPCG(5, 6))
		for n := range items {
			items[n].forbidden = n > 2 && random.Float64() < share
		}
		server := &guardedSite{admits: admits, refusal: replying(403), latency: 20 * ms}
		client := retrying(answerer(func(req *http.Request) (*http.Response, error) {
			n, _ := strconv.Atoi(strings.TrimPrefix(req.URL.Path, "/item/"))
			if items[n].asked++; items[n].asked == 1 {
				items[n].first = time.Now()
			}
			if resp, err := server.RoundTrip(req); !items[n].forbidden {
				return resp, err
			}
			return replying(403)(req)
		}))
		var mu sync.Mutex
		var next atomic.Int64
		var all sync.WaitGroup
		for range callers {
			all.Go(func() {
				for n := int(next.Add(1) - 1); n < len(items); n = int(next.Add(1) - 1) {
					status := statusOf(t.Context(), client, fmt.Sprint("/item/", n))
					mu.Lock()
					if longest = max(longest, time.Since(items[n].first)); items[n].forbidden && items[n].asked > 2 {
						repeated++
					} else if !items[n].forbidden && status != http.StatusOK {
						lost++
					}
					mu.Unlock()
				}
			})
			synctest.Wait() // or they would line up in any order
		}
		all.Wait()
	})
	return repeated, lost, longest
}

func TestManyCallersGetTheirOwn403sAfterOneRepeat(t *testing.T) {
	for _, callers := range []int{3, 12, 50} {
		for _, share := range []float64{0.05, 0.2} {
			if repeated, _, longest := askForAll(t, callers, share, connections(100)); repeated > 0 || longest > 3*time.Second {
				t.Errorf("%d callers, a share of %v: %d repeated twice, and one took %v", callers, share, repeated, longest)
			}
		}
	}
}

// Where most are forbidden, a run of them cannot be told from a ban. But it is soon learned.
func TestRunsOfOwn403sAreRarelyTakenForABan(t *testing.T) {
	for _, callers := range []int{1, 12, 50} {
		if repeated, _, longest := askForAll(t, callers, 0.6, connections(100)); repeated > 3+callers/3 || longest > time.Minute {
			t.Errorf("%d callers: %d repeated twice, and one took %v", callers, repeated, longest)
		}
	}
}

func TestOwn403sBehindALimitOf403sLoseNoRequest(t *testing.T) {
	for _, callers := range []int{12, 30, 50, 80} {
		if _, lost, longest := askForAll(t, callers, 0.1, bucket(10, 20)); lost > 0 || longest > time.Minute {
			t.Errorf("%d callers: %d lost, and one took %v", callers, lost, longest)
		}
	}
}

func TestALastingBlockKeepsCallersWaitingOnlyOnce(t *testing.T) {
	for _, callers := range []int{1, 20} {
		synctest.Test(t, func(t *testing.T) {
			client := retrying(&guardedSite{admits: func(now float64, _ int) bool { return now < 5 }, refusal: replying(403), latency: 20 * ms})
			start := time.Now()
			var all sync.WaitGroup
			for caller := range callers {
				all.Go(func() {
					longWaits := 0
					for n := 0; time.Since(start) < 3*time.Minute; n++ {
						asked := time.Now()
						statusOf(t.Context(), client, fmt.Sprint("/item/", caller, "-", n))
						if time.Since(asked) > 5*time.Second {
							longWaits++
						}
						if time.Since(asked) > time.Minute || longWaits > 1 {
							t.Errorf("%d callers: waited %v at %v", callers, time.Since(asked), asked.Sub(start))
						}
						time.Sleep(100 * ms)
					}
				})
			}
			all.Wait()
		})
	}
}

func TestTransportNeitherRepeatsNorPausesForABare403(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &guardedSite{admits: func(now float64, _ int) bool { return now == 0 }, refusal: replying(403)}
		client, start := &http.Client{Transport: &autothrottle.Transport{Base: server}}, time.Now()
		for n := range 21 {
			statusOf(t.Context(), client, fmt.Sprint("/", n))
		}
		if server.refused != 20 || time.Since(start) > 3*time.Second {
			t.Errorf("%d requests in %v", server.refused, time.Since(start))
		}
	})
}

func TestARedirectThatEndsInARefusalIsBegunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []string
		client := retrying(answerer(func(req *http.Request) (*http.Response, error) {
			switch asked = append(asked, req.URL.Path); {
			case req.URL.Path == "/slow-down":
				return replying(429, "Retry-After", "1")(req)
			case len(asked) < 4:
				return replying(302, "Location", "/slow-down")(req)
			}
			return replying(200)(req)
		}))
		if status := statusOf(t.Context(), client, "/a"); status != 200 || strings.Join(asked, " ") != "/a /slow-down /a /slow-down /a" {
			t.Errorf("%d after %v", status, asked)
		}
	})
}

func TestTheUsersOwnRule(t *testing.T) {
	d := driveConfig(t, autothrottle.Config{Settings: fixed(0), Judge: func(o autothrottle.Outcome) autothrottle.Meaning {
		switch {
		case o.Header.Get("X-Busy") != "":
			return autothrottle.Refusal
		case o.Path == "/health":
			return autothrottle.Ordinary
		}
		return autothrottle.ByDefault
	}})
	for _, c := range []struct {
		autothrottle.Outcome
		pause time.Duration
	}{
		{autothrottle.Outcome{Status: 200, Header: header("X-Busy", "1")}, 250 * ms},
		{autothrottle.Outcome{Status: 200, Header: header("X-Busy", "1", "Retry-After", "4")}, 4 * time.Second},
		{autothrottle.Outcome{Status: 503, Header: header("Retry-After", "9"), Path: "/health"}, 0},
		{autothrottle.Outcome{Status: 503, Header: header("Retry-After", "9")}, 9 * time.Second},
		{autothrottle.Outcome{Status: 404, Header: header("Retry-After", "9")}, 0},
		{autothrottle.Outcome{Status: 400, Header: header("Retry-After", "0")}, 0},
	} {
		decision := d.exchange(c.Outcome)
		if got := d.wait(); got != c.pause || decision.Refused() != (c.pause > 0) {
			t.Errorf("%+v: paused for %v, refused: %v", c.Outcome, got, decision.Refused())
		}
	}
}

func TestADeadHostGetsSingleProbesEverMoreRarely(t *testing.T) {
	d := drive(t, autothrottle.Settings{})
	var pause time.Duration
	for n := range 30 {
		decision, before := d.exchange(autothrottle.Outcome{Err: io.EOF, Latency: ms}), pause
		if pause = max(decision.PausedUntil.Sub(d.now), 0); pause < before || n >= 4 && !strings.Contains(decision.Reason, "no answer") {
			t.Fatalf("a pause of %v after one of %v: %s", pause, before, decision.Reason)
		}
	}
	probe, _ := d.send()
	defer probe.Release()
	if d.now = d.now.Add(time.Hour); pause != time.Minute || !d.full() {
		t.Errorf("a pause of %v; full: %v", pause, d.full())
	}
}

func TestConnectionsDroppedAtRandomAreNoLimit(t *testing.T) {
	served := func(share float64) (n, failed int) {
		synctest.Test(t, func(*testing.T) {
			random := rand.New(rand.NewPCG(3, 4))
			admits := func(float64, int) bool { return random.Float64() >= share }
			n, failed = keepAsking(retrying(&guardedSite{admits: admits, refusal: failWith(io.EOF), latency: 100 * ms}), 50, 2*time.Minute)
		})
		return n, failed
	}
	all, _ := served(0)
	if got, failed := served(0.02); got < all*8/10 || failed > got/500 {
		t.Errorf("%d served and %d failed, against %d with no drops", got, failed, all)
	}
}

func TestTheSilenceThatEndedABanIsUsedSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var knocks [2]int
		bans := banning(func(now float64, _ int) bool { return math.Mod(now, 100) < 98 }, 30)
		admits := func(now float64, inside int) bool {
			ok := bans(now, inside)
			if !ok {
				knocks[int(now/190)]++
			}
			return ok
		}
		_, failed := keepAsking(retrying(&guardedSite{admits: admits, refusal: replying(403), latency: 20 * ms}), 4, 280*time.Second)
		if failed > 0 || knocks[1] == 0 || knocks[1] >= knocks[0] {
			t.Errorf("%d failed, and the two bans drew %v requests", failed, knocks)
		}
	})
}

func TestASlidingWindowIsLearnedWhereverWeEnterIt(t *testing.T) {
	total := 0
	for offset := range 10 {
		synctest.Test(t, func(*testing.T) {
			server := &guardedSite{admits: from(float64(offset), slidingWindow(100, 10)), refusal: replying(429), latency: 20 * ms}
			served, _ := keepAsking(retrying(server), 10, 90*time.Second)
			total += served
		})
	}
	if share := total / 90; share < 82 {
		t.Errorf("%d%% of the limit", share)
	}
}
