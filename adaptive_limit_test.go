package autothrottle_test

import (
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/sim"
	"github.com/autothrottle/autothrottle/throttletest"
)

func limited(l throttletest.Limit) behavior { return behavior{Latency: 60 * ms, Noise: 0.3, Limit: l} }

func rateOf(l throttletest.Limit) float64 {
	if l.Quota > 0 {
		return float64(l.Quota) / l.Window.Seconds()
	}
	return l.Rate
}

var hiddenLimits = []throttletest.Limit{
	{Rate: 0.5, Burst: 3},
	{Rate: 3, Burst: 1, RetryAfter: time.Second},
	{Rate: 10, Burst: 5, Status: http.StatusServiceUnavailable},
	{Rate: 10, Burst: 20, RetryAfter: 3 * time.Second},
	{Rate: 5, Burst: 200},
	{Rate: 35, Burst: 35, Status: http.StatusServiceUnavailable},
	{Rate: 50, Burst: 4, RetryAfter: 2 * time.Second},
	{Quota: 10, Window: time.Second},
	{Quota: 60, Window: time.Minute, RetryAfter: time.Second},
}

func TestAnHourAtAHiddenLimit(t *testing.T) {
	for _, l := range hiddenLimits {
		f := simulate(t, autothrottle.Settings{}, throttletest.Config{Behavior: limited(l)}, time.Hour).Total()
		if f.Rate() < 0.9*rateOf(l) || f.Refused > max(20, f.Requests/1000) || f.Early > 0 {
			t.Errorf("%+v: %.2f/s, %d of %d refused, %d early", l, f.Rate(), f.Refused, f.Requests, f.Early)
		}
	}
}

func TestARaisedLimitIsFoundWithinAsLongAsItStood(t *testing.T) {
	for _, stood := range []time.Duration{time.Minute, 100 * time.Second, 5 * time.Minute, 8 * time.Minute, 30 * time.Minute} {
		for _, factor := range []float64{1.5, 4} {
			before := throttletest.Limit{Rate: 8, Burst: 5, RetryAfter: time.Second}
			after := before
			after.Rate *= factor
			server, end := changing(stood, limited(before), limited(after)), 2*stood+20*time.Second
			if got := simulate(t, autothrottle.Settings{IgnoreLatency: true}, server, end).Since(2 * stood).Rate(); got < 0.8*after.Rate {
				t.Errorf("raised to %v/s after %v: %.1f/s", after.Rate, stood, got)
			}
			if stood > 10*time.Minute {
				continue
			}
			// Noise in the latency holds some runs below the limit for a while.
			if got := typical(t, autothrottle.Settings{}, server, 2*stood, end).Rate(); got < 0.75*after.Rate {
				t.Errorf("raised to %v/s after %v, with latency heeded: %.1f/s", after.Rate, stood, got)
			}
		}
	}
}

func TestALoweredLimitIsLearnedAtOnce(t *testing.T) {
	for _, before := range hiddenLimits {
		after := before
		after.Rate, after.Quota = before.Rate/2, before.Quota/2
		f := simulate(t, autothrottle.Settings{}, changing(10*time.Minute, limited(before), limited(after)), 30*time.Minute).Since(10 * time.Minute)
		if f.Rate() < 0.8*rateOf(after) || f.Refused > 20 {
			t.Errorf("%+v: %.2f/s, %d refused", after, f.Rate(), f.Refused)
		}
	}
}

func TestALimitOnConnectionsIsNotTakenForARate(t *testing.T) {
	for _, n := range []int{1, 2, 5} {
		server := throttletest.Config{Behavior: limited(throttletest.Limit{Connections: n})}
		f := simulate(t, autothrottle.Settings{}, server, 10*time.Minute).Total()
		if f.Rate() < 0.9*float64(n)/0.06 || f.Refused > 20 {
			t.Errorf("%d connections: %.1f/s, %d refused", n, f.Rate(), f.Refused)
		}
	}
}

func TestAnAnswerThatHasLeftTheServerHoldsNoConnection(t *testing.T) {
	d := drive(t, autothrottle.Settings{StartConcurrency: 8, IgnoreLatency: true})
	answer := func(p *autothrottle.Permit, at time.Duration, status int) {
		d.now = epoch.Add(at)
		p.Report(autothrottle.Outcome{Time: d.now, Status: status})
		p.Release()
	}
	done, _ := d.send()
	d.now = epoch.Add(200 * ms)
	var next [5]*autothrottle.Permit
	for i := range next {
		next[i], _ = d.send()
	}
	answer(next[4], 201*ms, http.StatusServiceUnavailable)
	answer(done, 202*ms, http.StatusOK)
	for _, p := range next[:4] {
		answer(p, 400*ms, http.StatusOK)
	}
	if got := d.exchange(autothrottle.Outcome{Latency: 200 * ms}); got.New.Concurrency != 4 {
		t.Errorf("%d in flight, want 4: %s", got.New.Concurrency, got.Reason)
	}
}

// withStrays scripts so many answers, of which a random share have the status.
func withStrays(random *rand.Rand, answers int, latency time.Duration, share float64, status int) throttletest.Config {
	script := make([]throttletest.Step, answers)
	for i := range script {
		if script[i].Latency = latency; random.Float64() < share {
			script[i].Status = status
		}
	}
	return throttletest.Config{Script: script}
}

func TestStray503sAreNotALimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, share := range []float64{0.002, 0.01, 0.05} {
		server := withStrays(random, 30000, 100*ms, share, http.StatusServiceUnavailable)
		if got := simulate(t, autothrottle.Settings{}, server, 5*time.Minute).Since(3 * time.Minute).Rate(); got < 55 {
			t.Errorf("a share of %v: %.1f/s of 80", share, got)
		}
	}
}

// Strays sometimes pause just as a trial slows down, and then look like a limit.
func TestALimitLearnedFromStraysIsSoonDropped(t *testing.T) {
	const seeds, length = 500, 45 * time.Second
	held := 0.0
	for seed := range uint64(seeds) {
		server := withStrays(rand.New(rand.NewPCG(seed, 2)), 4000, 130*ms, 0.02, http.StatusTooManyRequests)
		if simulate(t, autothrottle.Settings{}, server, length).Since(length/3).Rate() < 35 {
			held++
		}
	}
	if held > 0.045*seeds {
		t.Errorf("%v of %d runs are held under 35/s, of 61", held, seeds)
	}
}

func TestALimitIsHeldAmongStrays(t *testing.T) {
	const length, seeds = 10 * time.Minute, 30
	for _, l := range []throttletest.Limit{{Rate: 10, Burst: 5}, {Rate: 10, Burst: 5, Status: http.StatusServiceUnavailable}, {Quota: 100, Window: 10 * time.Second}} {
		var served, refused float64
		for seed := range uint64(seeds) {
			random := rand.New(rand.NewPCG(seed, 5))
			server, _ := throttletest.NewModel(throttletest.Config{Behavior: limited(l)})
			d := drive(t, autothrottle.Settings{MaxConcurrency: 1})
			for n := 0; d.now.Sub(epoch) < length; n++ {
				permit, _ := d.send()
				status := server.Serve(d.now.Sub(epoch), "/"+strconv.Itoa(n)).Status
				switch {
				case status != http.StatusOK:
					refused++
				case random.Float64() < 0.02:
					status = http.StatusTooManyRequests
				default:
					served++
				}
				d.now = d.now.Add(time.Duration(10+random.IntN(20)) * ms)
				permit.Report(autothrottle.Outcome{Time: d.now, Status: status})
				permit.Release()
			}
		}
		if share := served / seeds / length.Seconds() / rateOf(l); share < 0.75 || refused > 0.025*served {
			t.Errorf("%+v: %.0f%% of the limit, %v refused for %v served", l, 100*share, refused, served)
		}
	}
}

// A limit may be learned while strays are known. Its own refusals must not pass for more of them.
func TestAProbeEndsThoughStraysAreKnown(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 6))
		server, _ := throttletest.NewModel(throttletest.Config{Behavior: limited(throttletest.Limit{Rate: 10, Burst: 5})})
		d := drive(t, autothrottle.Settings{MaxConcurrency: 1})
		for d.now.Sub(epoch) < 3*time.Minute {
			status := http.StatusOK
			if random.Float64() < 0.05 {
				status = http.StatusTooManyRequests
			}
			d.exchange(autothrottle.Outcome{Latency: 70 * ms, Status: status})
		}
		for range 4 {
			d.exchange(autothrottle.Outcome{Latency: 70 * ms, Status: http.StatusTooManyRequests})
		}
		const requests = 2000
		refused := 0
		for range requests {
			permit, _ := d.send()
			status := server.Serve(d.now.Sub(epoch), "/").Status
			if status != http.StatusOK {
				refused++
			}
			d.now = d.now.Add(70 * ms)
			permit.Report(autothrottle.Outcome{Time: d.now, Status: status})
			permit.Release()
		}
		if refused > requests/100 {
			t.Errorf("seed %d: %d of %d refused", seed, refused, requests)
		}
	}
}

func TestAStatedBanIsNotFollowedByABoldProbe(t *testing.T) {
	d := drive(t, autothrottle.Settings{})
	d.exchange(autothrottle.Outcome{Latency: 50 * ms})
	d.exchange(autothrottle.Outcome{Latency: 50 * ms, Status: 429, Header: header("Retry-After", "300")})
	for range 8 {
		if got := d.exchange(autothrottle.Outcome{Latency: 50 * ms}); got.New.Delay < 500*ms {
			t.Fatalf("%v apart: %s", got.New.Delay, got.Reason)
		}
	}
}

// An API's client often sends in bursts, with silence between.
func TestSilenceIsNotTakenForALowLimit(t *testing.T) {
	server, _ := throttletest.NewModel(throttletest.Config{Behavior: limited(throttletest.Limit{Rate: 6, Burst: 10})})
	d := drive(t, autothrottle.Settings{})
	var last autothrottle.Decision
	for burst := range 20 {
		for n := range 5 + 10*burst {
			permit, _ := d.send()
			reply := server.Serve(d.now.Sub(epoch), "/"+strconv.Itoa(n))
			d.now = d.now.Add(reply.Latency)
			last = permit.Report(autothrottle.Outcome{Time: d.now, Status: reply.Status})
			permit.Release()
			if limit := last.New.Limit; limit > 0 && limit < 3 {
				t.Fatalf("burst %d: %s", burst, last.Reason)
			}
		}
		d.now = d.now.Add(50 * time.Second)
	}
	if !regexp.MustCompile(`^(holding at|trying) [\d.]+/s: `).MatchString(last.Reason) || last.New.Limit > 7 {
		t.Errorf("ended at %+v", last.New)
	}
}

func TestALimitThatIsLiftedIsForgotten(t *testing.T) {
	var last autothrottle.Pace
	server := changing(time.Minute, limited(throttletest.Limit{Rate: 8, Burst: 5}), limited(throttletest.Limit{}))
	_, err := sim.Run(t.Context(), sim.Config{
		Throttle: autothrottle.Config{OnDecision: func(d autothrottle.Decision) { last = d.New }},
		Hosts:    []sim.Host{{Server: server}}, Duration: 4 * time.Minute,
	})
	if err != nil || last.Limit != 0 {
		t.Errorf("ended at %+v (%v)", last, err)
	}
}

func TestALimitOnConnectionsThatIsRaisedIsFound(t *testing.T) {
	server := changing(time.Minute, limited(throttletest.Limit{Connections: 2}), limited(throttletest.Limit{Connections: 5}))
	if got := simulate(t, autothrottle.Settings{}, server, 4*time.Minute).Since(3 * time.Minute).Rate(); got < 0.9*5/0.06 {
		t.Errorf("%.1f/s", got)
	}
}

func TestAWindowThatNamesNoTimeIsLearned(t *testing.T) {
	for _, l := range []throttletest.Limit{{Quota: 100, Window: 10 * time.Second}, {Quota: 300, Window: 30 * time.Second}} {
		f := simulate(t, autothrottle.Settings{}, throttletest.Config{Behavior: limited(l)}, time.Hour).Total()
		if f.Rate() < 0.8*rateOf(l) || f.Refused > 45 {
			t.Errorf("%+v: %.2f/s, %d refused", l, f.Rate(), f.Refused)
		}
	}
}

// The site's pages lie in many folders, so the 403s begin in another than was last served.
func TestTheSimulatorLearnsALimitEnforcedWith403(t *testing.T) {
	l := throttletest.Limit{Quota: 100, Window: 10 * time.Second, Status: http.StatusForbidden}
	f := simulate(t, autothrottle.Settings{}, throttletest.Config{Behavior: limited(l)}, 5*time.Minute).Total()
	if f.Rate() < 0.7*rateOf(l) || f.Refused > 100 || f.Failed > 0 {
		t.Errorf("%.2f/s, %d refused, %d failed", f.Rate(), f.Refused, f.Failed)
	}
}
