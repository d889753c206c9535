package lab

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/cli/tuning"
	"github.com/autothrottle/autothrottle/internal/lab/sim"
	"github.com/autothrottle/autothrottle/throttletest"
)

// questions are what the publication left unverified. Each finding only puts
// measured figures into words; it holds no verdict of its own.
func questions() []Experiment {
	return []Experiment{independentHosts(), concurrencyCap(), noJitter(), noisyLatency(), latencyMeaning()}
}

// settled crawls one server under Scrapy's rule, and measures once the delay has
// come down from its start of one second.
func settled(name string, target, jitter float64, behavior throttletest.Behavior) trial {
	settings := rule(target, time.Second)
	settings.Jitter = jitter
	return trial{
		name: name, policy: tuning.Scrapy, settings: settings, hosts: site(throttletest.Config{Behavior: behavior}),
		skip: 10 * time.Second, duration: 10 * time.Minute, realDuration: 30 * time.Second,
	}
}

func independentHosts() Experiment {
	hosts := []sim.Host{
		{Name: "quick", Server: throttletest.Config{Behavior: throttletest.Behavior{Latency: 100 * ms}}},
		{Name: "slow", Server: throttletest.Config{Behavior: throttletest.Behavior{Latency: 800 * ms}}},
		{Name: "slowing", Server: throttletest.Config{
			Script: []throttletest.Step{step(50, 100*ms)}, Behavior: throttletest.Behavior{Latency: 2 * time.Second},
		}},
	}
	crawl := func(name string, hosts ...sim.Host) trial {
		t := settled(name, 1, 0, throttletest.Behavior{})
		t.hosts, t.duration, t.realDuration = hosts, 20*time.Second, 0
		return t
	}
	trials := []trial{crawl("together", hosts...)}
	for _, h := range hosts {
		trials = append(trials, crawl("alone", h))
	}
	return Experiment{
		Name: "independent-hosts",
		About: "Do several hosts' slots adjust independently? One host answers in 100 ms, one in 800 ms, and one slows from 100 ms to 2 s. " +
			"They are crawled together and then each alone, aiming for one request in flight, with no jitter.",
		trials:  trials,
		columns: []column{latencyColumn, delayColumn, rateColumn},
		finding: func(cases []Measurement) string {
			steps, widest := 0, 0.0
			for i, together := range cases[:len(hosts)] {
				alone := cases[len(hosts)+i]
				for j := range min(len(together.Delays), len(alone.Delays)) {
					steps, widest = steps+1, max(widest, math.Abs(together.Delays[j]-alone.Delays[j]))
				}
			}
			return fmt.Sprintf("Over %d responses, a host's delay beside the others differs from its delay alone by at most %.1f ms.", steps, widest)
		},
	}
}

func concurrencyCap() Experiment {
	var trials []trial
	for _, limit := range []int{1, 2, 4, 8} {
		t := settled(fmt.Sprint("cap ", limit), 4, 0.5, throttletest.Behavior{Latency: 400 * ms})
		t.settings.MaxConcurrency = limit
		trials = append(trials, t)
	}
	return Experiment{
		Name: "concurrency-cap",
		About: "How does the rule combine with a per-host concurrency cap? The server answers in 400 ms, and the rule aims for four requests in flight. " +
			"Each run allows at most 1, 2, 4 or 8 at once: its cap.",
		trials:  trials,
		columns: []column{delayColumn, rateColumn, inFlightColumn, peakColumn},
		finding: func(cases []Measurement) string {
			least, most := extremes(cases, func(m Measurement) float64 { return m.Delay })
			return fmt.Sprintf("The cap moves the delay by %.0f ms. A cap of 2 gives %.0f%% of the rate under a cap of 8, and a cap of 4 gives %.0f%%.",
				most-least, 100*cases[1].Rate/cases[3].Rate, 100*cases[2].Rate/cases[3].Rate)
		},
	}
}

func noJitter() Experiment {
	steady := throttletest.Behavior{Latency: 400 * ms}
	var trials []trial
	for _, target := range []float64{1, 2, 2.5, 4} {
		trials = append(trials, settled(fmt.Sprint("target ", target), target, 0, steady))
	}
	jump := settled("target 1, latency jumps to 3 s", 1, 0, steady)
	jump.hosts[0].Server.Phases = []throttletest.Phase{{At: 15 * time.Second, Behavior: throttletest.Behavior{Latency: 3 * time.Second}}}
	return Experiment{
		Name: "no-jitter",
		About: "With jitter off, does concurrency stay at the target? Jitter varies each wait at random, and the target is how many requests " +
			"the rule aims to have in flight. The server answers in 400 ms, and at most eight requests are allowed at once.",
		trials:  append(trials, settled("target 4, jitter 0.5", 4, 0.5, steady), jump),
		columns: []column{delayColumn, inFlightColumn, peakColumn},
		finding: func(cases []Measurement) string {
			return fmt.Sprintf("At target 4 the mean is %.2f and the peak %d, against %.2f and %d with jitter. When latency jumps, target 1 peaks at %d.",
				cases[3].InFlight, cases[3].Peak, cases[4].InFlight, cases[4].Peak, cases[5].Peak)
		},
	}
}

func noisyLatency() Experiment {
	var trials []trial
	for _, target := range []float64{1, 4} {
		for _, sigma := range []float64{0, 0.25, 0.5, 1} {
			t := settled(fmt.Sprintf("target %g, sigma %g", target, sigma), target, 0, throttletest.Behavior{Latency: 200 * ms, Noise: sigma})
			t.settings.MaxConcurrency = maxConcurrency // the usual cap would hide the peak
			trials = append(trials, t)
		}
	}
	return Experiment{
		Name: "noisy-latency",
		About: "How does noisy latency change convergence and the concurrency reached? The server answers in 200 ms on average, and sigma is how widely " +
			"that varies (log-normally; 0 is not at all). The target is how many requests the rule aims to have in flight. There is no jitter and no cap.",
		trials:  trials,
		columns: []column{settleColumn, delayColumn, delaySDColumn, rateColumn, inFlightColumn, peakColumn},
		finding: func(cases []Measurement) string {
			calm, wild := cases[len(cases)/2], cases[len(cases)-1]
			return fmt.Sprintf("At target 4, from sigma 0 to 1, the mean in flight goes from %.2f to %.2f, the peak from %d to %d, "+
				"and the delay's standard deviation from %.0f to %.0f ms.",
				calm.InFlight, wild.InFlight, calm.Peak, wild.Peak, calm.DelaySD, wild.DelaySD)
		},
	}
}

func latencyMeaning() Experiment {
	crawl := func(name string, socket throttletest.Socket, body time.Duration) trial {
		t := settled(name, 1, 0, throttletest.Behavior{Latency: 100 * ms, Body: body})
		t.settings.StartDelay, t.hosts[0].Server.Socket = 100*ms, socket
		t.needsSockets, t.skip, t.realDuration = true, time.Second, 5*time.Second
		return t
	}
	handshakes := crawl("new TLS connections", throttletest.Socket{TLS: true, Handshake: 200 * ms}, 0)
	handshakes.newConnections = true
	return Experiment{
		Name: "latency-meaning",
		About: `Does "latency" mean the same everywhere? The server takes 100 ms; a new TLS connection adds 200 ms, and a slow body 300 ms. ` +
			"The rule aims for one request in flight, with no jitter.",
		trials: []trial{
			crawl("HTTP/1.1", throttletest.Socket{}, 0),
			crawl("HTTP/2", throttletest.Socket{HTTP2: true}, 0),
			handshakes,
			crawl("slow body", throttletest.Socket{}, 300*ms),
		},
		columns: []column{latencyColumn, exchangeColumn, delayColumn, rateColumn, peakColumn},
		finding: func(cases []Measurement) string {
			least, most := extremes(cases, func(m Measurement) float64 { return m.Latency })
			shortest, longest := extremes(cases, func(m Measurement) float64 { return m.Exchange })
			return fmt.Sprintf("The rule sees from %.0f to %.0f ms, while the whole exchange takes from %.0f to %.0f ms.", least, most, shortest, longest)
		},
	}
}

func extremes(cases []Measurement, of func(Measurement) float64) (least, most float64) {
	least, most = math.Inf(1), math.Inf(-1)
	for _, m := range cases {
		least, most = min(least, of(m)), max(most, of(m))
	}
	return least, most
}

// settledAfter counts the responses until the delay first comes down to within
// a tenth of its later mean. It is zero if that took more than keptSteps.
func (m Measurement) settledAfter() int {
	return 1 + slices.IndexFunc(m.Delays, func(delay float64) bool { return delay <= 1.1*m.Delay })
}
