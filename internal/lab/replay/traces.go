package replay

import (
	"errors"
	"fmt"
	"io"

	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// replayTrace reads our own format, in which runs may follow one another.
func replayTrace(r io.Reader, opts Options, sink Sink) error {
	runs := tracedRuns{sink: sink, tuned: opts.Tuned}
	for reader := trace.NewReader(r); ; {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) {
			runs.finish()
			return nil
		} else if err != nil {
			return err
		}
		runs.read(entry)
	}
}

type tracedRuns struct {
	sink  Sink
	tuned bool
	begun int

	run                   Run
	counts                tally
	unknown, firstUnknown int
}

func (t *tracedRuns) read(entry trace.Entry) {
	if entry.Start == nil && t.begun == 0 {
		t.begin(trace.Start{})
		t.sink.Note("The trace lacks its start line, so the policy and settings are unknown. Decisions are shown as recorded.")
	}
	switch {
	case entry.Start != nil:
		t.finish()
		t.begin(*entry.Start)
		if t.tuned {
			t.sink.Note(ownSettingsNote)
		}
	case entry.Event != nil:
		t.sink.Step(t.counts.count(Explain(t.run.Start, *entry.Event)))
	case entry.Torn:
		t.sink.Note(fmt.Sprintf("Line %d was cut short, as when a crawl is killed, and is left out.", entry.Line))
	case entry.Unknown:
		if t.unknown++; t.unknown == 1 {
			t.firstUnknown = entry.Line
		}
	}
}

func (t *tracedRuns) begin(start trace.Start) {
	t.run, t.counts, t.unknown = Run{Start: start}, tally{}, 0
	if t.begun++; t.begun > 1 {
		t.run.Name = fmt.Sprintf("run %d", t.begun)
	}
	t.sink.Run(t.run)
}

func (t *tracedRuns) finish() {
	if t.unknown > 0 {
		t.sink.Note(fmt.Sprintf("Events of a kind that this release does not know, and left out: %d, the first on line %d.", t.unknown, t.firstUnknown))
	}
	if t.run.UsesScrapyRule() || t.begun > 0 && t.counts.steps == 0 {
		t.sink.Note(t.counts.summary("to a microsecond"))
	}
}
