package replay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// A recordedRun is a run in JSON. Times are seconds, and nil is an absent value.
type recordedRun struct {
	Name              string         `json:"name"`
	TargetConcurrency *float64       `json:"target_concurrency"`
	StartDelay        *trace.Seconds `json:"start_delay"`
	MinDelay          *trace.Seconds `json:"min_delay"`
	MaxDelay          *trace.Seconds `json:"max_delay"`
	Steps             []recordedStep `json:"steps"`
}

type recordedStep struct {
	Latency *trace.Seconds `json:"latency"`
	Status  *float64       `json:"status"` // data frames write 200.0
	Exempt  bool           `json:"exempt"`
	Delay   *trace.Seconds `json:"delay"`
}

// replayRuns reads runs one after another or in a list, however they are indented.
func replayRuns(r io.Reader, opts Options, sink Sink) error {
	values := newValueReader(r)
	for count := 1; ; count++ {
		var run recordedRun
		err := values.next(&run)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			run.Name = cmp.Or(run.Name, fmt.Sprintf("run %d", count))
			err = run.replay(opts, sink)
		}
		if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrongType.Field, "a run"), wrongType.Value)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", values.line, err)
		}
	}
}

func (r recordedRun) replay(opts Options, sink Sink) error {
	settings, absent := r.settings(opts.Tuning.Settings)
	if err := cmp.Or(settings.Check(), r.checkSteps()); err != nil {
		return fmt.Errorf("%q: %w", r.Name, err)
	}
	sink.Run(Run{Name: r.Name, Start: trace.Start{Policy: scrapyPolicy, Settings: settings}})
	if len(absent) > 0 {
		sink.Note(fmt.Sprintf("The run has no %s: taken from the flags or their defaults.", strings.Join(absent, ", ")))
	} else if opts.Tuned {
		sink.Note(ownSettingsNote)
	}
	var counts tally
	delay := firstDelay(settings)
	for _, recorded := range r.Steps {
		step := recorded.explain(settings, delay)
		delay = step.New.Delay
		sink.Step(counts.count(step))
	}
	sink.Note(counts.summary("to a microsecond"))
	return nil
}

// settings lays the run's own settings over s, and names those that it lacks.
func (r recordedRun) settings(s trace.Settings) (_ trace.Settings, absent []string) {
	take(&s.TargetConcurrency, r.TargetConcurrency, "target_concurrency", &absent)
	take(&s.StartDelay, r.StartDelay, "start_delay", &absent)
	take(&s.MinDelay, r.MinDelay, "min_delay", &absent)
	take(&s.MaxDelay, r.MaxDelay, "max_delay", &absent)
	return s, absent
}

func take[T any](to, from *T, name string, absent *[]string) {
	if from == nil {
		*absent = append(*absent, name)
	} else {
		*to = *from
	}
}

func (r recordedRun) checkSteps() error {
	if r.Steps == nil {
		return errors.New(`the run has no "steps"`)
	}
	for i, s := range r.Steps {
		switch {
		case s.Latency == nil || !s.Latency.Valid():
			return fmt.Errorf("step %d: latency must be a number of seconds from 0 to %g", i+1, trace.MaxSeconds)
		case s.Delay != nil && !s.Delay.Valid():
			return fmt.Errorf("step %d: delay must be a number of seconds from 0 to %g", i+1, trace.MaxSeconds)
		case s.Status != nil && (*s.Status < 100 || *s.Status > 999 || *s.Status != float64(int(*s.Status))):
			return fmt.Errorf("step %d: %v is not an HTTP status", i+1, *s.Status)
		}
	}
	return nil
}

func (s recordedStep) explain(settings trace.Settings, old trace.Seconds) Step {
	event := trace.Event{
		Observation: trace.Observation{Latency: *s.Latency, Status: http.StatusOK, Exempt: s.Exempt},
		Old:         trace.Pace{Delay: old},
	}
	if s.Status != nil {
		event.Observation.Status = int(*s.Status)
		event.Observation.Refused = autothrottle.Outcome{Status: int(*s.Status)}.Refused()
	}
	step := applyRule(settings, event)
	if s.Status == nil {
		step.Observation.Status = 0
		step.Caveat = "The step has no status: taken as 200."
	}
	step.Recorded = s.Delay
	step.Differs = s.Delay != nil && !agree(*s.Delay, step.New.Delay)
	return step
}
