package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/lab/replay"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// A stepView is one response as the page's script reads it.
type stepView struct {
	N       int         `json:"n"`
	X       number      `json:"x"`
	Kind    trace.Kind  `json:"kind"`
	Nth     int         `json:"nth"`
	Latency number      `json:"latency"`
	Delay   [2]number   `json:"delay"`
	Facts   [][2]string `json:"facts"`
	Working []ruleLine  `json:"working,omitempty"`
	Outcome string      `json:"outcome"`
	Reason  string      `json:"reason"`
	Caveat  string      `json:"caveat,omitempty"`
}

// A ruleLine is one of the script's FORMULAS, with this step's numbers filled in.
type ruleLine struct {
	Filled  string `json:"filled"`
	Decided bool   `json:"decided,omitempty"`
}

func (s *keptStep) view(timed bool) stepView {
	before, after := s.Gap(s.Old.Delay), s.Gap(s.New.Delay)
	view := stepView{
		N: s.N, X: number(s.N), Facts: s.facts(timed), Working: s.working(),
		Kind: s.kind, Nth: s.nth, Latency: number(s.Observation.Latency.Milliseconds()),
		Delay:   [2]number{number(before.Milliseconds()), number(shownDelay(s.Step).Milliseconds())},
		Outcome: fmt.Sprintf("Delay: %s → %s", replay.Millis(before), replay.Millis(after)),
		Reason:  termtext.Line(s.Reason),
		Caveat:  s.Caveat,
	}
	if replay.Millis(before) == replay.Millis(after) {
		view.Outcome = "Delay: stays at " + replay.Millis(after)
	}
	if timed {
		view.X = number(s.elapsed.Seconds())
	}
	if s.Differs {
		view.Caveat = strings.TrimSpace("The rule does not explain the recorded delay. " + s.Caveat)
	}
	return view
}

func (s *keptStep) facts(timed bool) (facts [][2]string) {
	add := func(when bool, name, value string) {
		if when {
			facts = append(facts, [2]string{name, termtext.Line(value)})
		}
	}
	seen := s.Observation
	add(timed, "Time", fmt.Sprintf("%v s", number(s.elapsed.Seconds())))
	add(seen.Path != "", "Path", seen.Path)
	add(seen.Status != 0, "Status", strconv.Itoa(seen.Status))
	add(seen.Status == 0 && seen.Error == "", "Status", "not recorded")
	add(seen.Error != "", "Error", seen.Error)
	add(s.kind == trace.Refusal, "Refused", "yes")
	add(true, "Latency", replay.Millis(seen.Latency))
	add(seen.Cached, "From a cache", "yes")
	add(seen.Transfer >= 0.001, "Body took", replay.Millis(seen.Transfer))
	add(s.Floor > s.New.Delay, "The policy's delay", replay.Millis(s.New.Delay))
	add(seen.InFlight > 0, "In flight", strconv.Itoa(seen.InFlight))
	add(seen.Size > 0, "Size", humanize.Comma(seen.Size)+" bytes")
	add(seen.Exempt, "Exempt", "yes")
	add(s.PausedUntil.After(s.Time), "Host paused", "for "+s.PausedUntil.Sub(s.Time).Round(time.Millisecond).String())
	allowed := strconv.Itoa(s.New.Concurrency)
	if s.Old.Concurrency != s.New.Concurrency {
		allowed = fmt.Sprintf("%d → %s", s.Old.Concurrency, allowed)
	}
	add(s.New.Concurrency > 0, "Allowed in flight", allowed)
	add(s.New.Limit > 0, "Learned limit", fmt.Sprintf("%v requests a second", number(s.New.Limit)))
	if s.Recorded != nil {
		add(s.Differs || s.RoughTime, "Recorded delay", replay.Millis(*s.Recorded))
	}
	return facts
}

func (s *keptStep) working() []ruleLine {
	w := s.Working
	if w == nil {
		return nil
	}
	ms := func(v trace.Seconds) string { return strings.TrimSuffix(replay.Millis(v), " ms") }
	higher := max(w.Target, w.Halfway)
	clamped := min(max(higher, w.Minimum), w.Maximum)
	return []ruleLine{
		{fmt.Sprintf("%s ÷ %v = %s ms", ms(s.Observation.Latency), w.Concurrency, ms(w.Target)), s.Verdict == replay.Target},
		{fmt.Sprintf("(%s + %s) ÷ 2 = %s ms", ms(s.Old.Delay), ms(w.Target), ms(w.Halfway)), s.Verdict == replay.Halfway},
		{
			fmt.Sprintf("clamp(%s, %v, %v) = %s ms", ms(higher), number(w.Minimum.Milliseconds()), number(w.Maximum.Milliseconds()), ms(clamped)),
			s.Verdict == replay.Minimum || s.Verdict == replay.Maximum,
		},
		{s.statusLine(), s.Verdict == replay.Held},
	}
}

func (s *keptStep) statusLine() string {
	held, status := s.Verdict == replay.Held, s.Observation.Status
	switch {
	case s.Observation.Error != "" && held:
		return "no response: the delay stays"
	case s.Observation.Error != "":
		return "no response: next is taken, being higher"
	case held && status == 0:
		return "not 200, it seems: the delay stays"
	case held:
		return fmt.Sprintf("%d: the delay stays", status)
	case status == 0:
		return "status unknown: next is taken"
	default:
		return fmt.Sprintf("%d: next is taken", status)
	}
}
