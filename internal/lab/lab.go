// Package lab runs experiments on the throttle: the twelve published for
// Scrapy's AutoThrottle, five that go past them, and a user's own scenario.
package lab

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/autothrottle/autothrottle/internal/cli/suggest"
	"github.com/autothrottle/autothrottle/internal/lab/report"
)

// An Experiment is one or more crawls, and what to make of them.
type Experiment struct {
	Name string
	// About says what is set up, or what is asked.
	About string

	// setup and lesson say in sentences what a published experiment does and shows.
	setup, lesson string

	trials  []trial
	moments []report.Moment
	// published, if set, is what the only trial should reproduce.
	published *published
	// Otherwise the trials are compared in these columns, and perhaps summed up.
	columns []column
	legend  string
	finding func(cases []Measurement) string
}

// Options say how to run experiments.
type Options struct {
	// Real runs them side by side on loopback sockets, not in virtual time.
	Real bool
	Seed uint64
	// Report, if set, is given every decision.
	Report *report.Report
}

// Result is the outcome of an Experiment. Its JSON form is the command's output.
type Result struct {
	Name string `json:"name"`
	Real bool   `json:"real"`
	// Course is that of the first case.
	Course
	*Reproduction
	Cases   []Measurement `json:"cases,omitempty"`
	Finding string        `json:"finding,omitempty"`

	experiment Experiment
}

// Mismatched reports whether a published figure was missed.
func (r Result) Mismatched() bool { return r.Reproduction != nil && !r.OK }

// Mismatches returns an error that names the experiments which missed a
// published figure, or nil if none did.
func Mismatches(results []Result) error {
	var names []string
	var onSockets bool
	for _, r := range results {
		if r.Mismatched() {
			names, onSockets = append(names, r.Name), r.Real
		}
	}
	if names == nil {
		return nil
	}
	err := fmt.Errorf("missed the published figures: %s", strings.Join(names, ", "))
	if onSockets {
		err = fmt.Errorf("%w; a busy machine lengthens real latencies", err)
	}
	return err
}

// All returns the published experiments, then the further questions.
func All() []Experiment { return slices.Concat(publishedExperiments(), questions()) }

// Select finds experiments by their own names or by those of their groups:
// "published", "questions" and "all". No name means the published ones.
func Select(names []string) ([]Experiment, error) {
	if len(names) == 0 {
		return publishedExperiments(), nil
	}
	byName := map[string][]Experiment{"published": publishedExperiments(), "questions": questions(), "all": All()}
	known := []string{"published", "questions", "all"}
	for _, e := range All() {
		byName[e.Name], known = []Experiment{e}, append(known, e.Name)
	}
	var selected []Experiment
	for _, name := range names {
		found := byName[strings.ToLower(name)]
		if found == nil && strings.HasSuffix(strings.ToLower(name), ".toml") {
			return nil, fmt.Errorf("unknown experiment %q; to read a file, use --scenario", name)
		}
		if found == nil {
			return nil, fmt.Errorf("unknown experiment %q; did you mean %s? --list shows them all", name, suggest.Nearest(name, known))
		}
		for _, e := range found {
			if !slices.ContainsFunc(selected, func(s Experiment) bool { return s.Name == e.Name }) {
				selected = append(selected, e)
			}
		}
	}
	return selected, nil
}

// Run runs the experiments and returns their results in the same order.
func Run(ctx context.Context, experiments []Experiment, o Options) ([]Result, error) {
	attempts := make([][]*attempt, len(experiments))
	for i, e := range experiments {
		attempts[i] = e.attempts(o)
	}
	// Simulations keep every core busy, which would show in real latencies.
	for _, onSockets := range []bool{false, true} {
		if err := runAll(ctx, slices.Concat(attempts...), onSockets); err != nil {
			return nil, err
		}
	}
	results := make([]Result, len(experiments))
	for i, e := range experiments {
		var err error
		if results[i], err = e.conclude(ctx, attempts[i]); err != nil {
			return nil, err
		}
		if o.Report != nil {
			results[i].addTo(o.Report, attempts[i])
		}
	}
	return results, nil
}

func (e Experiment) attempts(o Options) (attempts []*attempt) {
	for _, t := range e.trials {
		attempts = append(attempts, &attempt{trial: t, real: o.Real || t.needsSockets, seed: o.Seed, published: e.published})
	}
	if o.Report != nil {
		e.startCharts(o.Report, attempts)
	}
	return attempts
}

func runAll(ctx context.Context, attempts []*attempt, onSockets bool) error {
	group, ctx := errgroup.WithContext(ctx)
	if !onSockets {
		group.SetLimit(runtime.GOMAXPROCS(0))
	}
	for _, a := range attempts {
		switch {
		case a.real != onSockets:
		case a.real && a.published != nil:
			group.Go(func() error { return a.runUntilMatched(ctx) })
		default:
			group.Go(func() error { return a.run(ctx) })
		}
	}
	return group.Wait()
}

func (e Experiment) conclude(ctx context.Context, attempts []*attempt) (Result, error) {
	first := attempts[0]
	r := Result{Name: e.Name, Real: first.real, Course: first.measured[0].Course, experiment: e}
	if e.published != nil {
		var err error
		r.Reproduction, err = e.published.compare(ctx, first)
		return r, err
	}
	for _, a := range attempts {
		r.Cases = append(r.Cases, a.measured...)
	}
	if e.finding != nil {
		r.Finding = e.finding(r.Cases)
	}
	return r, nil
}

func joinNames(outer, inner string) string {
	if outer == "" || inner == "" {
		return outer + inner
	}
	return outer + ": " + inner
}
