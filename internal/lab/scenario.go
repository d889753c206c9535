package lab

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/cli/tuning"
	"github.com/autothrottle/autothrottle/internal/lab/report"
	"github.com/autothrottle/autothrottle/internal/lab/sim"
	"github.com/autothrottle/autothrottle/throttletest"
)

const (
	maxCandidates  = 32
	maxConcurrency = 1000
	maxVisits      = 50_000_000
)

// A Scenario is a user's server and the settings to compare on it. The zero
// value is a server of 100 ms and the usual comparison.
type Scenario struct {
	run        []setting
	server     []setting
	phases     []phase
	candidates []candidate
}

// A phase changes some of the behavior, and inherits the rest.
type phase struct {
	at      time.Duration
	changes []setting
}

// A candidate is one row of the comparison.
type candidate struct {
	name  string
	flags *tuning.Flags
}

// Over returns s laid over base: its settings win, and its phases and
// candidates are added.
func (s Scenario) Over(base Scenario) Scenario {
	return Scenario{
		run: slices.Concat(base.run, s.run), server: slices.Concat(base.server, s.server),
		phases: slices.Concat(base.phases, s.phases), candidates: slices.Concat(base.candidates, s.candidates),
	}
}

// Experiment checks the scenario and makes it ready to run. pacing, unless nil,
// holds under every candidate; with no candidates it is itself compared with
// the default settings.
func (s Scenario) Experiment(pacing *tuning.Flags, onSockets bool) (Experiment, error) {
	shared := trial{duration: 10 * time.Minute}
	if onSockets {
		shared.duration = 30 * time.Second
	}
	if err := apply(runFields(&shared), s.run...); err != nil {
		return Experiment{}, err
	}
	if shared.skip >= shared.duration {
		return Experiment{}, fmt.Errorf("skip (%v) leaves nothing of the duration (%v)", shared.skip, shared.duration)
	}
	slices.SortStableFunc(s.phases, func(a, b phase) int { return cmp.Compare(a.at, b.at) })
	server, err := s.buildServer(shared.duration)
	if err != nil {
		return Experiment{}, err
	}
	shared.hosts = site(server)
	var moments []report.Moment
	for _, p := range s.phases {
		moments = append(moments, report.Moment{At: p.at, Label: joinSettings(p.changes)})
	}
	trials, err := s.buildTrials(shared, pacing)
	return Experiment{
		Name: "scenario", About: s.describe() + tooSlow(server, shared.timeout), trials: trials, finding: deferrals, legend: legend(server), moments: moments,
		columns: []column{
			pagesColumn, rateColumn, refusedColumn, errorsColumn, latencyColumn,
			inFlightColumn, peakColumn, slowdownColumn, visitorsColumn,
		},
	}, err
}

// tooSlow explains a table without pages, as when "80" was meant as milliseconds.
func tooSlow(server throttletest.Config, timeout time.Duration) string {
	timeout = cmp.Or(timeout, sim.DefaultTimeout)
	if page := server.Latency + server.Network + server.Body; page > timeout {
		return fmt.Sprintf(" A page takes %v, which is beyond the timeout of %v.", page, timeout)
	}
	return ""
}

func legend(server throttletest.Config) string {
	text := "Latency and in flight are means. Slowdown is how much longer the server took than it would have with no queue"
	if visits(server, maxDuration) > 0 {
		text += ". Visitors is how much longer other people waited than they would have without the crawl. Modelled visitors are never turned away: they only wait"
	} else if server.Workers+server.Cores > 0 {
		text += ". Visitors is how much longer someone who came by would have waited than without the crawl. Modelled visitors are never turned away: they only wait"
	}
	return text + "."
}

func (s Scenario) buildServer(duration time.Duration) (throttletest.Config, error) {
	c := throttletest.Config{Behavior: throttletest.Behavior{Latency: 100 * ms}}
	if err := apply(serverFields(&c), s.server...); err != nil {
		return c, err
	}
	behaviors := []throttletest.Behavior{c.Behavior}
	for i, p := range s.phases {
		switch {
		case p.at >= duration:
			return c, fmt.Errorf("the phase at %v would never begin in a duration of %v", p.at, duration)
		case i > 0 && p.at == s.phases[i-1].at:
			return c, fmt.Errorf("two phases begin at %v", p.at)
		}
		b := behaviors[i]
		if err := apply(behaviorFields(&b), p.changes...); err != nil {
			return c, err
		}
		behaviors, c.Phases = append(behaviors, b), append(c.Phases, throttletest.Phase{At: p.at, Behavior: b})
	}
	c.Site.Flat = slices.ContainsFunc(behaviors, func(b throttletest.Behavior) bool { return b.SlowSections > 0 })
	if visits(c, duration) > maxVisits {
		return c, fmt.Errorf("the visitors would make more than %d million requests; shorten the duration", maxVisits/1_000_000)
	}
	return c, checkNeeds(behaviors)
}

func visits(c throttletest.Config, until time.Duration) float64 {
	sum := 0.0
	for _, p := range slices.Backward(c.Phases) {
		sum, until = sum+p.Visitors*(until-p.At).Seconds(), p.At
	}
	return sum + c.Visitors*until.Seconds()
}

// checkNeeds refuses a setting that has no effect in any phase, since the user
// would take the figures for those of the server that they meant.
func checkNeeds(behaviors []throttletest.Behavior) error {
	var ever throttletest.Behavior
	l := &ever.Limit
	for _, b := range behaviors {
		ever.Workers, ever.Queue = ever.Workers|b.Workers, ever.Queue|b.Queue
		l.Rate, l.Quota, l.Connections = l.Rate+b.Limit.Rate, l.Quota|b.Limit.Quota, l.Connections|b.Limit.Connections
	}
	counted := l.Rate > 0 || l.Quota > 0
	for _, b := range behaviors {
		if b.Workers > 0 && b.Cores > 0 {
			return errors.New("a server has workers or cores, not both; a phase can say workers=none or cores=none")
		}
		for _, n := range []struct {
			name, needs string
			given, met  bool
		}{
			{"queue", "workers", b.Queue != 0, ever.Workers != 0},
			{"overflow", "queue", b.Overflow != 0, ever.Queue != 0},
			{"burst", "limit", b.Limit.Burst != 0, l.Rate != 0},
			{"window", "quota", b.Limit.Window != 0, l.Quota != 0},
			{"limit-headers", "limit or quota", b.Limit.Headers != "", counted},
			{"refusal", "limit, quota or connections", b.Limit.Status != 0, counted || l.Connections != 0},
			{"retry-after", "limit, quota or connections", b.Limit.RetryAfter != 0, counted || l.Connections != 0},
		} {
			if n.given && !n.met {
				return fmt.Errorf("%s has no effect without %s", n.name, n.needs)
			}
		}
	}
	return nil
}

func (s Scenario) buildTrials(shared trial, pacing *tuning.Flags) ([]trial, error) {
	candidates, base := s.candidates, cmp.Or(pacing, &tuning.Flags{})
	switch {
	case len(candidates) > maxCandidates:
		return nil, fmt.Errorf("at most %d settings can be compared, not %d", maxCandidates, len(candidates))
	case len(candidates) == 0 && pacing != nil:
		candidates, base = []candidate{{"your settings", pacing}, {"adaptive, untuned", &tuning.Flags{}}}, &tuning.Flags{}
	case len(candidates) == 0:
		for _, text := range []string{"adaptive", "scrapy target-concurrency=1", "scrapy target-concurrency=4", "scrapy target-concurrency=8"} {
			if err := s.addCandidate(splitSettings(text)); err != nil {
				return nil, err
			}
		}
		candidates = s.candidates
	}
	var trials []trial
	for _, c := range candidates {
		resolved, err := c.flags.Over(base).Resolve(tuning.Adaptive)
		switch {
		case err != nil:
		case len(resolved.Hosts) > 0:
			err = errors.New("a scenario has one server, so settings for named hosts do not apply")
		case resolved.Settings.MaxConcurrency > maxConcurrency:
			err = fmt.Errorf("the lab takes a max-concurrency of at most %d", maxConcurrency)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		t := shared
		t.name, t.policy, t.settings = c.name, resolved.Policy, resolved.Settings
		trials = append(trials, t)
	}
	return trials, nil
}

// describe repeats the server in the user's own words.
func (s Scenario) describe() string {
	latest := map[string]string{"latency": "100ms"}
	for _, given := range s.server {
		latest[given.name] = given.text
	}
	var server []setting
	for _, f := range serverFields(&throttletest.Config{}) {
		if text, ok := latest[f.name]; ok {
			server = append(server, setting{f.name, text})
		}
	}
	sentences := []string{"Server: " + joinSettings(server)}
	for _, p := range s.phases {
		sentences = append(sentences, fmt.Sprintf("From %v: %s", p.at, joinSettings(p.changes)))
	}
	return strings.Join(sentences, ". ") + "."
}

func joinSettings(settings []setting) string {
	texts := make([]string, len(settings))
	for i, s := range settings {
		texts[i] = s.String()
	}
	return strings.Join(texts, " ")
}

func deferrals(cases []Measurement) string {
	var names []string
	for _, m := range cases {
		if m.Deferred {
			names = append(names, m.Name)
		}
	}
	if names == nil {
		return ""
	}
	return "Left early, because the server ordered a wait beyond max-wait: " + strings.Join(names, "; ") + "."
}
