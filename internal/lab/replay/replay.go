// Package replay explains recorded runs of a throttle, one response at a time.
package replay

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// A Run is a sequence of responses under one policy and its settings.
type Run struct {
	Name string // may be empty
	trace.Start
}

// UsesScrapyRule reports whether the run's steps can be worked out, not just shown.
func (r Run) UsesScrapyRule() bool { return r.Policy == scrapyPolicy }

const scrapyPolicy = "scrapy"

// A Sink receives a replay as it is read. Steps and notes belong to the latest run.
type Sink interface {
	Run(Run)
	Step(Step)
	// Note is a finding about the whole run, such as what could not be told.
	Note(text string)
}

// Options are what the user says about the input.
type Options struct {
	// Tuning applies to a log, and to settings that a run in JSON leaves out.
	Tuning trace.Start
	// Tuned is whether the user chose any of it.
	Tuned bool
	// Preview, unless nil, is a second reader of the input's beginning. If the
	// user chose no tuning, a log's settings are worked out from it.
	Preview io.Reader
}

// Replay reads a trace, runs in JSON, or a log with debug lines, and explains
// each response to sink. It holds one run in JSON at a time, and of the other
// formats only a few numbers for each host.
func Replay(r io.Reader, opts Options, sink Sink) error {
	text := bufio.NewReaderSize(decoded(r), sniffLength)
	read, err := sniff(text)
	if err != nil {
		return err
	}
	return read(text, opts, sink)
}

// decoded allows for Windows tools, which add a byte order mark or write UTF-16.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

const sniffLength = 64 << 10

type format func(io.Reader, Options, Sink) error

// sniff picks a format by the first telltale text. It reads no further than
// it must, so that a live log is explained as it grows.
func sniff(text *bufio.Reader) (format, error) {
	for {
		_, err := text.Peek(text.Buffered() + 1)
		head, _ := text.Peek(text.Buffered())
		has := func(s string) bool { return bytes.Contains(head, []byte(s)) }
		switch {
		case has(`"trace_version"`):
			return replayTrace, nil
		case has("conc:"):
			return replayLog, nil
		case has(`"steps"`) && (has(`"latency"`) || has(`"target_concurrency"`)) && opensAsJSON(head):
			return replayRuns, nil
		case err == nil:
		case !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		case len(bytes.TrimSpace(head)) == 0 && errors.Is(err, io.EOF):
			return nil, errors.New("the input is empty")
		default:
			return replayLog, nil
		}
	}
}

// opensAsJSON tells runs from a log that quotes a scraped item with the same keys.
func opensAsJSON(head []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(head, " \t\r\n["), []byte("{"))
}

const ownSettingsNote = "The tuning flags were not used, since the file holds this run's settings."
