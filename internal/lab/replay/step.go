package replay

import (
	"fmt"
	"math"
	"strings"

	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// A Verdict names what decided a new delay.
type Verdict string

// The verdicts. The first five are the parts of Scrapy's rule.
const (
	Target     Verdict = "target"
	Halfway    Verdict = "halfway"
	Minimum    Verdict = "minimum"
	Maximum    Verdict = "maximum"
	Held       Verdict = "not-200"
	Exempt     Verdict = "exempt"
	AsRecorded Verdict = "recorded" // under another policy
)

// A Step is one response, explained. Its New.Delay is the replay's answer.
type Step struct {
	trace.Event
	N       int      // counts the run's responses from 1
	Working *Working // nil unless Scrapy's rule was applied
	Verdict Verdict

	// Recorded is the new delay that the input gave, if it gave one, and
	// Differs whether the rule fails to explain it.
	Recorded *trace.Seconds
	Differs  bool
	// Caveat says what had to be assumed for this step, or what does not fit.
	Caveat string
	// SlotReason is whether Reason was recorded, and not worked out.
	SlotReason bool
	// RoughTime is whether Time is only a log's stamp, good to a second.
	RoughTime bool
}

// Working holds the numbers that Scrapy's rule passes through.
type Working struct {
	Concurrency      float64
	Minimum, Maximum trace.Seconds
	Target, Halfway  trace.Seconds
}

// exact is the tolerance for inputs that hold full precision.
const exact trace.Seconds = 1e-6

func agree(a, b trace.Seconds) bool { return math.Abs(float64(a-b)) <= float64(exact) }

// Explain explains a decision that our own throttle made under start.
func Explain(start trace.Start, event trace.Event) Step {
	recorded := event.New.Delay
	if start.Policy != scrapyPolicy {
		return Step{Event: event, Verdict: AsRecorded, Recorded: &recorded}
	}
	step := applyRule(start.For(event.Host), event)
	step.Recorded = &recorded
	step.Differs = !agree(step.New.Delay, recorded)
	// The policy says that the delay moved, however little it did.
	if step.atTarget() && strings.HasSuffix(event.Reason, " to the target") {
		event.Reason = step.Reason
	}
	// The slot's own reason also knows of pauses and floors above the policy.
	// After an exempt response that orders no pause, it is left over from before.
	if event.Reason != "" && (step.Verdict != Exempt || event.PausedUntil.After(event.Time)) {
		step.Reason, step.SlotReason = event.Reason, true
	}
	return step
}

// Millis formats s in milliseconds, to a tenth, or finer below ten.
func Millis(s trace.Seconds) string {
	if ms := s.Milliseconds(); ms > 0 && ms < 10 {
		return fmt.Sprintf("%.2f ms", ms)
	}
	return fmt.Sprintf("%.1f ms", s.Milliseconds())
}

// A tally counts how a run's steps compare with its record.
type tally struct{ steps, recorded, differing int }

// count numbers the step and returns it.
func (t *tally) count(step Step) Step {
	t.steps++
	step.N = t.steps
	if step.Recorded != nil {
		t.recorded++
	}
	if step.Differs {
		t.differing++
	}
	return step
}

func (t *tally) summary(tolerance string) string {
	switch {
	case t.steps == 0:
		return "The run has no responses."
	case t.recorded == 0:
		return "The run records no delays to compare with."
	default:
		return fmt.Sprintf("The rule explains %d of %d recorded delays, %s.", t.recorded-t.differing, t.recorded, tolerance)
	}
}
