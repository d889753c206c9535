package lab

import (
	"net/http"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/cli/tuning"
	"github.com/autothrottle/autothrottle/throttletest"
)

const ms = time.Millisecond

// published holds the figures of "AutoThrottle:延迟怎么根据响应时间调整"
// (bigywater.tech), measured on Scrapy 2.19. Delays are in milliseconds, and a
// zero means that the post gives no figure.
type published struct {
	final   float64
	opening []float64 // after the first responses
	rise    []float64 // before and after the first slow response
	fall    []float64 // after those that follow the last slow response
	lines   int       // of debug output
	peak    int
	wall    float64 // seconds
}

// stories say, for a learner, what each published experiment shows and how.
var stories = map[string]struct{ lesson, setup string }{
	"converge-1": {"The delay settles at the server's latency.",
		"The server answers in 200 ms, and the rule aims for one request in flight. From a start of 1 s, each response takes the delay halfway to 200 ms."},
	"converge-2": {"Aiming for two requests in flight halves the delay.",
		"The server answers in 200 ms, so the delay settles at 200 ÷ 2 = 100 ms."},
	"slow-then-fast": {"The delay rises in one step, and falls by halves.",
		"The server answers 15 requests in 100 ms each, the next 15 in 800 ms, and the last 15 in 100 ms again."},
	"fast-200": {"Quick pages bring the delay down.",
		"The server answers 10 requests in 500 ms each, and then 20 in 20 ms with status 200."},
	"fast-404": {"Quick errors do not bring the delay down.",
		"The server answers 10 requests in 500 ms each, and then 20 in 20 ms with status 404. Only a 200 may lower the delay."},
	"max-default": {"The delay follows a slow server all the way up.",
		"The server answers in 2 s, which is far below the default maximum delay of 60 s."},
	"max-half-second": {"The maximum delay holds, however slow the server is.",
		"The server answers in 2 s, but the maximum delay is set to 0.5 s."},
	"min-delay": {"The minimum delay holds, however quick the server is.",
		"The server answers in 50 ms, but the minimum delay is set to 300 ms."},
	"peak-1": {"A target of one request in flight is a mean, not a cap.",
		"The server answers in 400 ms. Each wait is the delay times a random 0.5 to 1.5 (the jitter), so requests sometimes overlap."},
	"peak-2": {"At a target of two, the peak in flight is higher than two.",
		"The server answers in 400 ms, so the delay is 200 ms. Random short waits (the jitter) bunch the requests."},
	"peak-4": {"At a target of four, the peak in flight nears the cap of eight.",
		"The server answers in 400 ms, so the delay is 100 ms. Random short waits (the jitter) bunch the requests."},
	"exempt": {"An exempt request never moves the delay.",
		"The server answers 10 requests in 100 ms each. The next 10 take 1 s, but are marked exempt, which hides them from the rule."},
}

// publishedExperiments also supplies the settings that the post leaves out: they
// are those under which Scrapy itself reproduces its figures.
func publishedExperiments() []Experiment {
	const quick = 20 * ms
	converge := step(41, 200*ms)
	cappedAtHalf, withMinimum := rule(1, 100*ms), rule(1, 100*ms)
	cappedAtHalf.MaxDelay, withMinimum.MinDelay = 500*ms, 300*ms

	exempt := scripted("exempt", "100 ms, then 1 s but exempt",
		published{final: 105, lines: 11, wall: 3.7},
		rule(1, 100*ms), step(10, 100*ms), step(10, time.Second))
	exempt.trials[0].hosts[0].Exempt = func(n int) bool { return n > 10 }

	return []Experiment{
		scripted("converge-1", "200 ms, target 1",
			published{final: 203, opening: []float64{501, 354, 279, 241, 224, 212, 207}, peak: 2, wall: 10.8},
			rule(1, time.Second), converge),
		scripted("converge-2", "200 ms, target 2",
			published{final: 101, opening: []float64{500, 301, 201, 152, 126, 114, 108}, peak: 2, wall: 7.5},
			rule(2, time.Second), converge),
		scripted("slow-then-fast", "100 ms, then 800, then 100",
			published{final: 105, rise: []float64{105, 803}, fall: []float64{454, 278, 192, 149, 127}, peak: 7},
			rule(1, 100*ms), step(15, 100*ms), step(15, 800*ms), step(15, 100*ms)),
		scripted("fast-200", "500 ms, then quick pages",
			published{final: 25},
			rule(1, 100*ms), step(10, 500*ms), step(20, quick)),
		scripted("fast-404", "500 ms, then quick 404s",
			published{final: 506},
			rule(1, 100*ms), step(10, 500*ms), throttletest.Step{Count: 20, Latency: quick, Status: http.StatusNotFound}),
		scripted("max-default", "2 s",
			published{final: 2003, opening: []float64{50, 2002, 2002, 2003}},
			rule(1, 100*ms), step(3, 2*time.Second)),
		scripted("max-half-second", "2 s, maximum delay 0.5 s",
			published{final: 500, opening: []float64{50, 500, 500, 500}},
			cappedAtHalf, step(3, 2*time.Second)),
		scripted("min-delay", "50 ms, minimum delay 0.3 s",
			published{final: 300, opening: slices.Repeat([]float64{300}, 16)},
			withMinimum, step(15, 50*ms)),
		scripted("peak-1", "400 ms, target 1", published{final: 406, peak: 2, wall: 20.1}, rule(1, 400*ms), step(40, 400*ms)),
		scripted("peak-2", "400 ms, target 2", published{final: 202, peak: 3, wall: 10.3}, rule(2, 200*ms), step(40, 400*ms)),
		scripted("peak-4", "400 ms, target 4", published{final: 101, peak: 7, wall: 5.0}, rule(4, 100*ms), step(40, 400*ms)),
		exempt,
	}
}

// rule returns Scrapy's defaults with another target and start delay.
func rule(target float64, start time.Duration) autothrottle.Settings {
	s := autothrottle.ScrapyDefaults()
	s.TargetConcurrency, s.StartDelay = target, start
	return s
}

func step(count int, latency time.Duration) throttletest.Step {
	return throttletest.Step{Count: count, Latency: latency}
}

// scripted is a published experiment. Each opens with one instant response.
func scripted(name, about string, p published, settings autothrottle.Settings, steps ...throttletest.Step) Experiment {
	server := throttletest.Config{Script: append([]throttletest.Step{step(1, 0)}, steps...)}
	for _, s := range server.Script {
		server.Site.Pages += s.Count
	}
	return Experiment{
		Name: name, About: about, published: &p, lesson: stories[name].lesson, setup: stories[name].setup,
		trials: []trial{{policy: tuning.Scrapy, settings: settings, hosts: site(server)}},
	}
}
