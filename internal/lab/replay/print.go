package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// Describe returns the run's policy and the settings that shape it.
func (r Run) Describe() string {
	s := r.Settings
	text := "policy " + cmp.Or(r.Policy, "unknown")
	if r.UsesScrapyRule() {
		text += fmt.Sprintf(", target concurrency %v, start delay %v, minimum %v, maximum %v",
			s.TargetConcurrency, s.StartDelay.Duration(), s.MinDelay.Duration(), s.MaxDelay.Duration())
	}
	if len(r.Hosts) > 0 {
		text += fmt.Sprintf(", hosts with settings of their own: %d", len(r.Hosts))
	}
	return text
}

// Table is a [Sink] for people: a table for each run, and its notes.
// It ignores errors in writing, so Out should remember them, as a bufio.Writer does.
type Table struct {
	Out io.Writer

	run       Run
	begun     bool
	ruleShown bool
	inRun     bool // whether the latest line is a row of the table
}

const (
	ruleColumns   = "%5v  %6s  %9s  %8s  %8s  %8s  %9s  %8s  %-18s  %s"
	policyColumns = "%5v  %6s  %9s  %9s  %7s  %9s  %9s  %s"

	ruleLegend = "The rule: target = latency / target concurrency, and halfway = (old delay + target) / 2.\n" +
		"The larger is the new delay, within the minimum and maximum. Only a 200 may lower the delay."
)

func (t *Table) printf(format string, args ...any) {
	fmt.Fprintln(t.Out, termtext.Line(strings.TrimRight(fmt.Sprintf(format, args...), " ")))
}

// Run implements [Sink].
func (t *Table) Run(run Run) {
	if t.begun {
		t.printf("")
	}
	if run.UsesScrapyRule() && !t.ruleShown {
		fmt.Fprint(t.Out, ruleLegend, "\n\n")
		t.ruleShown = true
	}
	t.run, t.begun, t.inRun = run, true, false
	t.printf("%s (times in ms)", joined(run.Name, run.Describe()))
}

// Step implements [Sink].
func (t *Table) Step(s Step) {
	if t.run.UsesScrapyRule() {
		t.ruleRow(s)
	} else {
		t.policyRow(s)
	}
	t.inRun = true
	if s.Caveat != "" {
		t.printf("        %s", s.Caveat)
	}
}

func (t *Table) ruleRow(s Step) {
	if !t.inRun {
		host := ""
		if s.Host != "" {
			host = "host"
		}
		t.printf(ruleColumns, "step", "status", "old delay", "latency", "target", "halfway", "new delay", "recorded", "decided by", host)
	}
	target, halfway, recorded, verdict, last := "-", "-", "-", string(s.Verdict), s.Host
	if s.Working != nil {
		target, halfway = cell(s.Working.Target), cell(s.Working.Halfway)
	}
	if s.Recorded != nil {
		recorded = cell(*s.Recorded)
	}
	switch {
	case s.Differs:
		verdict += ", DIFFERS"
	case s.Verdict == Held && s.Observation.Status == 0:
		verdict += " (inferred)"
	}
	if s.SlotReason {
		last = joined(s.Host, s.Reason)
	}
	t.printf(ruleColumns, s.N, status(s), cell(s.Old.Delay), cell(s.Observation.Latency), target, halfway, cell(s.New.Delay), recorded, verdict, last)
}

func (t *Table) policyRow(s Step) {
	if !t.inRun {
		t.printf(policyColumns, "step", "status", "latency", "in flight", "allowed", "old delay", "new delay", "host: reason")
	}
	allowed := "-"
	if s.New.Concurrency > 0 {
		allowed = strconv.Itoa(s.New.Concurrency)
	}
	t.printf(policyColumns, s.N, status(s), cell(s.Observation.Latency), strconv.Itoa(s.Observation.InFlight), allowed,
		cell(s.Gap(s.Old.Delay)), cell(s.Gap(s.New.Delay)), joined(s.Host, s.Reason))
}

// Note implements [Sink].
func (t *Table) Note(text string) { t.printf("%s", text) }

func cell(s trace.Seconds) string { return fmt.Sprintf("%.1f", s.Milliseconds()) }

func status(s Step) string {
	switch {
	case s.Observation.Error != "":
		return "failed"
	case s.Observation.Status == 0:
		return "?"
	default:
		return strconv.Itoa(s.Observation.Status)
	}
}

func joined(label, text string) string {
	if label == "" || text == "" {
		return label + text
	}
	return label + ": " + text
}

// Lines is a [Sink] for programs: a JSON line for each step on Out, and the
// notes as text on Notes. Like [Table], it ignores errors in writing.
type Lines struct {
	Out, Notes io.Writer

	name string
}

// jsonStep is the documented output of replay --json.
type jsonStep struct {
	Name          string         `json:"name,omitempty"`
	Step          int            `json:"step"`
	Time          time.Time      `json:"time,omitzero"`
	Host          string         `json:"host,omitempty"`
	Latency       trace.Seconds  `json:"latency"`
	Status        int            `json:"status,omitempty"`
	Error         string         `json:"error,omitempty"`
	Exempt        bool           `json:"exempt,omitempty"`
	OldDelay      trace.Seconds  `json:"old_delay"`
	Target        *trace.Seconds `json:"target,omitempty"`
	Halfway       *trace.Seconds `json:"halfway,omitempty"`
	Delay         trace.Seconds  `json:"delay"`
	Concurrency   int            `json:"concurrency,omitempty"`
	DecidedBy     Verdict        `json:"decided_by"`
	Reason        string         `json:"reason"`
	RecordedDelay *trace.Seconds `json:"recorded_delay,omitempty"`
	Differs       bool           `json:"differs,omitempty"`
	Caveat        string         `json:"caveat,omitempty"`
}

// Run implements [Sink].
func (l *Lines) Run(run Run) { l.name = run.Name }

// Step implements [Sink].
func (l *Lines) Step(s Step) {
	seen := s.Observation
	line := jsonStep{
		Name: l.name, Step: s.N, Host: s.Host,
		Latency: seen.Latency, Status: seen.Status, Error: seen.Error, Exempt: seen.Exempt,
		OldDelay: s.Old.Delay, Delay: s.New.Delay, Concurrency: s.New.Concurrency,
		DecidedBy: s.Verdict, Reason: s.Reason, RecordedDelay: s.Recorded, Differs: s.Differs, Caveat: s.Caveat,
	}
	if !s.RoughTime {
		line.Time = s.Time
	}
	if s.Working != nil {
		line.Target, line.Halfway = &s.Working.Target, &s.Working.Halfway
	}
	_ = json.NewEncoder(l.Out).Encode(line)
}

// Note implements [Sink].
func (l *Lines) Note(text string) {
	fmt.Fprintln(l.Notes, termtext.Line(joined(l.name, text)))
}
