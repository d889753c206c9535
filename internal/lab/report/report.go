// Package report turns a throttle's decisions into one self-contained HTML
// page. However many it is given, its memory and the page's size are bounded.
package report

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/replay"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
	"github.com/autothrottle/autothrottle/internal/redact"
)

// The limits are stated in docs/design/trace-format.md.
const (
	maxRuns       = 64
	maxExtraHosts = 49   // over all runs, beyond the first host of each
	maxSteps      = 8000 // shared equally by the charted hosts
	maxNotes      = 20   // for each run
	tallyCount    = 1 << 18
)

// A Report collects runs. It and its runs are safe for concurrent use.
type Report struct {
	mu          sync.Mutex
	title       string
	runs        []*Run
	tables      []Table
	runsLeftOut int
	extraHosts  int
	interrupted bool
	// tallies holds the interest of hosts without a chart, by a hash of the
	// name. Sharing a tally can only bring a host's chart forward.
	tallies []uint32
}

// New returns an empty report.
func New(title string) *Report { return &Report{title: title} }

// Interrupt has the page say that it was stopped before its end.
func (r *Report) Interrupt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.interrupted = true
}

// A Run is one crawl or experiment. Each of its hosts gets charts of its own.
type Run struct {
	report         *Report
	about          replay.Run
	leftOut        bool
	notes          []string
	origin         time.Time
	warmUp, length time.Duration // zero unless they were given
	all            series
	hosts          map[string]*series
	charted        []*series // the values of hosts, in a stable order
	crowded        bool      // whether some host lacks a chart

	comparison *Comparison // shown before this run, unless nil
	tabled     bool        // whether a Table holds its figures
}

// AddRun starts a run. The name may be empty if it is the only one.
func (r *Report) AddRun(name string, run trace.Run) *Run {
	return r.AddReplay(replay.Run{Name: name, Start: run.Start()})
}

// AddReplay starts a run whose steps come from a replay.
func (r *Report) AddReplay(about replay.Run) *Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.runs) == maxRuns {
		r.runsLeftOut++
		return &Run{report: r, leftOut: true}
	}
	about.Name, about.Policy = clip(about.Name, maxName), clip(about.Policy, maxName)
	run := &Run{report: r, about: about, hosts: map[string]*series{}}
	r.runs = append(r.runs, run)
	return run
}

// Note adds a sentence above the run's charts.
func (r *Run) Note(text string) {
	r.report.mu.Lock()
	defer r.report.mu.Unlock()
	switch {
	case len(r.notes) < maxNotes:
		r.notes = append(r.notes, clip(text, maxNote))
	case len(r.notes) == maxNotes:
		r.notes = append(r.notes, "Further notes are left out.")
	}
}

// Begin says when the run starts, which is otherwise when its first request
// left. Its totals leave out what arrives during the warm-up.
func (r *Run) Begin(start time.Time, warmUp time.Duration) {
	r.report.mu.Lock()
	defer r.report.mu.Unlock()
	r.origin, r.warmUp = start, warmUp
}

// End says how long the run lasted, which is otherwise until its last response.
func (r *Run) End(length time.Duration) {
	r.report.mu.Lock()
	defer r.report.mu.Unlock()
	r.length = length
}

// Record adds a decision. It suits [autothrottle.Config.OnDecision].
func (r *Run) Record(d autothrottle.Decision) { r.Event(trace.EventOf(d)) }

// Event adds a decision as a trace holds it.
func (r *Run) Event(event trace.Event) {
	if !r.leftOut {
		r.Step(replay.Explain(r.about.Start, event))
	}
}

// Step adds a response that a replay has explained.
func (r *Run) Step(step replay.Step) {
	if r.leftOut {
		return
	}
	r.report.mu.Lock()
	defer r.report.mu.Unlock()
	if r.all.total.count == 0 && r.origin.IsZero() {
		r.origin = step.Time
		if !step.RoughTime {
			r.origin = step.Time.Add(-step.Observation.Latency.Duration())
		}
	}
	r.all.measure(&step, nil, r)
	if host := r.chartFor(step); host != nil {
		host.keep(step, r)
	}
}

func (r *Report) stepsPerHost() int { return maxSteps / (len(r.runs) + r.extraHosts) }

// interest ranks hosts for a chart. Trouble is what people open a report to find.
func interest(step replay.Step) uint32 {
	if troubled(step.Observation.Kind()) {
		return 10
	}
	return 1
}

func saturatingAdd(a, b uint32) uint32 { return a + min(b, math.MaxUint32-a) }

// chartFor returns the series of the step's host, or nil if it has not earned one.
func (r *Run) chartFor(step replay.Step) *series {
	step.Host = redact.Key(step.Host)
	host, ok := r.hosts[step.Host]
	switch {
	case ok:
	case len(r.hosts) == 0 || r.report.extraHosts < maxExtraHosts:
		if len(r.hosts) > 0 {
			r.report.extraHosts++
		}
		host = &series{host: step.Host}
		r.hosts[step.Host], r.charted = host, append(r.charted, host)
		r.report.thinSteps()
	default:
		r.crowded = true
		return r.challenge(step)
	}
	host.interest = saturatingAdd(host.interest, interest(step))
	return host
}

// challenge gives a host the place of the dullest charted one, once it is
// clearly ahead. The margin keeps equal hosts from taking turns.
func (r *Run) challenge(step replay.Step) *series {
	tally := r.tally(step.Host)
	*tally = saturatingAdd(*tally, interest(step))
	dullest := slices.MinFunc(r.charted, func(a, b *series) int { return cmp.Compare(a.interest, b.interest) })
	if *tally/2 <= saturatingAdd(dullest.interest, 8) {
		return nil
	}
	promoted := series{host: step.Host, interest: *tally, late: true}
	*tally = 0
	*r.tally(dullest.host) = dullest.interest
	delete(r.hosts, dullest.host)
	*dullest = promoted
	r.hosts[step.Host] = dullest
	return dullest
}

func (r *Run) tally(host string) *uint32 {
	if r.report.tallies == nil {
		r.report.tallies = make([]uint32, tallyCount)
	}
	return &r.report.tallies[xxh3.HashString(host)%tallyCount]
}

// thinSteps makes every host give up what a new host's share takes from it.
func (r *Report) thinSteps() {
	for _, run := range r.runs {
		for _, host := range run.charted {
			host.steps.thin(r.stepsPerHost())
		}
	}
}
