package replay

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// maxLogLine is the most of one line that is held. Longer ones, such as dumps
// of scraped items, are read in pieces.
const maxLogLine = 1 << 20

var errNothingFound = errors.New("found no debug line, trace or run. A log needs Scrapy's AUTOTHROTTLE_DEBUG=True, " +
	"or our --debug, and a compressed file must be unpacked first")

// replayLog reads the debug lines among any others.
func replayLog(r io.Reader, opts Options, sink Sink) error {
	log := newDebugLog(opts.Tuning, sink)
	if !opts.Tuned && opts.Preview != nil {
		trial := newDebugLog(opts.Tuning, &Table{Out: io.Discard})
		if err := trial.scan(decoded(opts.Preview)); err != nil {
			return err
		}
		if best, unexplained := trial.fit.best(opts.Tuning.Settings); unexplained == 0 {
			log.run.Settings, log.inferred = best, changedFlags(opts.Tuning.Settings, best)
		}
	}
	if err := log.scan(r); err != nil {
		return err
	}
	return log.finish()
}

func (l *debugLog) scan(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLogLine)
	lines.Split(splitLog)
	for number := 1; lines.Scan(); {
		if bytes.Contains(lines.Bytes(), []byte("conc:")) {
			l.read(lines.Text(), number)
		}
		if bytes.HasSuffix(lines.Bytes(), []byte("\n")) {
			number++
		}
	}
	return lines.Err()
}

// splitLog also ends a piece at a lone carriage return, which is how a
// captured progress display separates what it overwrites.
func splitLog(data []byte, atEOF bool) (advance int, piece []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if len(data) >= maxLogLine || atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

type debugLog struct {
	run    Run
	sink   Sink
	delays map[string]int64 // each host's latest, in whole milliseconds
	fit    fitter
	// inferred holds, as flags, the settings that were worked out and not given.
	inferred string

	counts                tally
	held                  int
	damaged, firstDamaged int
}

func newDebugLog(tuning trace.Start, sink Sink) *debugLog {
	return &debugLog{run: Run{Start: tuning}, sink: sink, delays: map[string]int64{}}
}

func (l *debugLog) read(text string, number int) {
	line, prefix, ok := trace.ParseDebug(text)
	if !ok {
		if strings.Contains(text, "slot:") {
			if l.damaged++; l.damaged == 1 {
				l.firstDamaged = number
			}
		}
		return
	}
	if l.counts.steps == 0 {
		l.sink.Run(l.run)
	}
	step := l.explain(line)
	step.Time, step.RoughTime = stamp(prefix), true
	l.delays[line.Slot] = line.Delay
	if step.Verdict == Held {
		l.held++
	}
	l.sink.Step(l.counts.count(step))
}

func (l *debugLog) explain(line trace.Debug) Step {
	previous, seen := l.delays[line.Slot]
	logged := newReading(line, previous, seen)
	if !l.run.UsesScrapyRule() {
		event := logged.event()
		event.Reason = "a debug line gives no reason"
		return Explain(l.run.Start, event)
	}
	step := logged.explain(l.run.For(line.Slot))
	if _, own := l.run.Hosts[line.Slot]; !own {
		l.fit.add(logged, step.Differs)
	}
	return step
}

func (l *debugLog) finish() error {
	switch {
	case l.counts.steps == 0 && l.damaged > 0:
		return fmt.Errorf("line %d: a debug line that is cut short or altered, and the log has no whole one", l.firstDamaged)
	case l.counts.steps == 0:
		return errNothingFound
	case l.damaged > 0:
		l.sink.Note(fmt.Sprintf("Debug lines that are cut short or altered, and left out: %d, the first on line %d.", l.damaged, l.firstDamaged))
	}
	if !l.run.UsesScrapyRule() {
		l.sink.Note("Debug lines hold no status or reason, so only Scrapy's rule can be worked out from them. Record other policies with crawl --trace.")
		return nil
	}
	l.sink.Note(l.counts.summary("within the log's whole milliseconds"))
	if l.inferred == "" {
		l.sink.Note("A debug line holds no settings: they are taken from the flags or their defaults.")
	} else {
		l.sink.Note("A debug line holds no settings and none were given, so these were inferred from the delays: " + l.inferred)
	}
	status := "It holds no status either, and exempt responses and failed requests leave no line."
	if l.held > 0 {
		status += fmt.Sprintf(" Where the delay stayed although the rule would lower it (%d of %d responses), the status is inferred not to be 200.", l.held, l.counts.steps)
	}
	l.sink.Note(status)
	if advice := l.fit.advice(l.run.Settings); advice != "" {
		l.sink.Note(advice)
	}
	return nil
}

var stampPattern = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)`)

// stamp returns the time in Scrapy's default log prefix, or zero. Only
// differences between stamps are used, so the unknown zone does not matter.
func stamp(prefix string) time.Time {
	match := stampPattern.FindStringSubmatch(prefix)
	if match == nil {
		return time.Time{}
	}
	t, _ := time.Parse(time.DateTime, match[1]+" "+match[2])
	return t
}
