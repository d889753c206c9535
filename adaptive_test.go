package autothrottle_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/sim"
	"github.com/autothrottle/autothrottle/throttletest"
)

type behavior = throttletest.Behavior

func simulate(t *testing.T, s autothrottle.Settings, server throttletest.Config, length time.Duration) *sim.Result {
	t.Helper()
	result, err := sim.Run(t.Context(), sim.Config{
		Throttle: autothrottle.Config{Settings: s}, Hosts: []sim.Host{{Server: server}}, Duration: length, Retries: 2,
	})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// changing behaves one way after another, each for the same time.
func changing(each time.Duration, first behavior, rest ...behavior) throttletest.Config {
	c := throttletest.Config{Behavior: first}
	for i, b := range rest {
		c.Phases = append(c.Phases, throttletest.Phase{At: time.Duration(i+1) * each, Behavior: b})
	}
	return c
}

// typical is the run with the middle rate, of five seeds, from some time to the end.
func typical(t *testing.T, s autothrottle.Settings, server throttletest.Config, from, to time.Duration) sim.Figures {
	t.Helper()
	var runs []sim.Figures
	for server.Seed = range uint64(5) {
		runs = append(runs, simulate(t, s, server, to).Since(from))
	}
	slices.SortFunc(runs, func(a, b sim.Figures) int { return a.Pages - b.Pages })
	return runs[2]
}

// Each answer takes 50 ms for every request in flight, as on one core: the server's, or our own.
func TestAdaptiveDoesNotBlameTheServerForALocalDelay(t *testing.T) {
	widest := func(local bool) int {
		d, most := drive(t, autothrottle.Settings{}), 0
		for range 60 {
			first, _ := d.send()
			round := []*autothrottle.Permit{first}
			for permit, turn, _ := d.TryAcquire(d.now, key); turn.Granted; permit, turn, _ = d.TryAcquire(d.now, key) {
				round = append(round, new(permit))
			}
			o := autothrottle.Outcome{Latency: time.Duration(len(round)) * 50 * ms}
			if d.now = d.now.Add(o.Latency); local {
				o.LocalDelay = o.Latency - 50*ms
			}
			for _, permit := range round {
				o.Time = d.now
				permit.Done(o)
			}
			most = max(most, len(round))
		}
		return most
	}
	if server, own := widest(false), widest(true); server > 5 || own != 8 {
		t.Errorf("up to %d in flight for the server's delay, and %d for our own", server, own)
	}
}

func TestAdaptiveShrugsOffOneBrokenURL(t *testing.T) {
	for _, status := range []int{http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests} {
		d := drive(t, autothrottle.Settings{})
		var pace autothrottle.Pace
		for n := range 5000 {
			o := autothrottle.Outcome{Latency: 20 * ms, Path: "/fine"}
			if n%10 == 9 {
				o.Status, o.Path = status, "/broken"
			}
			pace = d.exchange(o).New
		}
		if pace.Delay > 20*ms {
			t.Errorf("%d: %+v", status, pace)
		}
	}
}

func TestAdaptiveBacksOffAQueueThatOverflows(t *testing.T) {
	for _, overflow := range []int{http.StatusBadGateway, http.StatusGatewayTimeout, throttletest.Reset} {
		server := throttletest.Config{Behavior: behavior{Workers: 2, Queue: 1, Overflow: overflow, Latency: 30 * ms, Network: 40 * ms}}
		if f := typical(t, autothrottle.Settings{}, server, 0, time.Minute); f.Overflowed > f.Requests/30 || f.Rate() < 25 {
			t.Errorf("%d: %d of %d overflowed, at %.1f/s", overflow, f.Overflowed, f.Requests, f.Rate())
		}
	}
}

func TestAnAPIThatOnlyFailsIsAskedAboutOnceASecond(t *testing.T) {
	d := drive(t, autothrottle.Settings{})
	var pace autothrottle.Pace
	for n := range 700 {
		o := autothrottle.Outcome{Latency: 5 * ms, Path: "/poll"}
		if n >= 500 {
			o.Status = http.StatusInternalServerError
		}
		pace = d.exchange(o).New
	}
	if pace.Delay != time.Second || !strings.Contains(pace.Reason, "failures") {
		t.Errorf("got %+v", pace)
	}
}

func TestAnEarlyOutageIsNotALimit(t *testing.T) {
	up, down := behavior{Latency: 100 * ms, Noise: 0.2}, behavior{Down: http.StatusServiceUnavailable}
	for _, from := range []time.Duration{1, 5 * time.Second} {
		server := throttletest.Config{Behavior: up, Phases: []throttletest.Phase{{At: from, Behavior: down}, {At: 2 * time.Minute, Behavior: up}}}
		if got := simulate(t, autothrottle.Settings{}, server, 5*time.Minute).Since(4 * time.Minute).Rate(); got < 68 {
			t.Errorf("down from %v: %.1f/s", from, got)
		}
	}
}

func TestAdaptiveReturnsAfterAnOutage(t *testing.T) {
	up := behavior{Latency: 100 * ms, Noise: 0.2}
	for _, down := range []int{http.StatusServiceUnavailable, http.StatusBadGateway, throttletest.Reset, throttletest.Hang} {
		r := simulate(t, autothrottle.Settings{}, changing(time.Minute, up, behavior{Down: down, Network: 10 * ms}, up), 4*time.Minute)
		if during, after := r.Between(time.Minute, 2*time.Minute), r.Since(3*time.Minute); during.Requests > 40 || after.Rate() < 68 {
			t.Errorf("%d: %d requests while down, then %.1f/s", down, during.Requests, after.Rate())
		}
	}
}
