package replay

import (
	"errors"
	"fmt"
	"io"

	"github.com/autothrottle/autothrottle/internal/trace"
)

// replayTrace reads our own format, in which runs may follow one another.
func replayTrace(r io.Reader, opts Options, sink Sink) error {
	var (
		run    Run
		runs   int
		counts tally
	)
	finish := func() {
		if run.UsesScrapyRule() || runs > 0 && counts.steps == 0 {
			sink.Note(counts.summary("to a microsecond"))
		}
	}
	begin := func(start trace.Start, note string) {
		finish()
		run, counts = Run{Start: start}, tally{}
		if runs++; runs > 1 {
			run.Name = fmt.Sprintf("run %d", runs)
		}
		sink.Run(run)
		if note != "" {
			sink.Note(note)
		}
	}
	var startNote string
	if opts.Tuned {
		startNote = ownSettingsNote
	}
	for reader := trace.NewReader(r); ; {
		entry, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			finish()
			return nil
		case err != nil:
			return err
		case entry.Start != nil:
			begin(*entry.Start, startNote)
			continue
		case runs == 0:
			begin(trace.Start{}, "The trace lacks its start line, so the policy and settings are unknown. Decisions are shown as recorded.")
		}
		if entry.Torn {
			sink.Note(fmt.Sprintf("Line %d was cut short, as when a crawl is killed, and is left out.", entry.Line))
		} else {
			sink.Step(counts.count(Explain(run.Start, *entry.Event)))
		}
	}
}
