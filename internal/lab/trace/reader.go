package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// maxLine leaves room for a start line with settings for some 300,000 hosts.
const maxLine = 64 << 20

// An Entry is one line of a trace. Beside Line, exactly one field is set.
type Entry struct {
	Line    int
	Start   *Start
	Event   *Event
	Torn    bool // the writer stopped in the middle of this line
	Unknown bool // a kind of event that a later release may have added
}

// A Reader reads a trace line by line.
type Reader struct {
	lines *bufio.Scanner
	line  int
	rest  []byte // what followed a torn piece on its line
}

// NewReader returns a Reader of the UTF-8 text in r.
func NewReader(r io.Reader) *Reader {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	return &Reader{lines: lines}
}

// Next returns the next entry, or [io.EOF]. It passes over blank lines.
func (r *Reader) Next() (Entry, error) {
	text, err := r.nextText()
	if err != nil {
		return Entry{}, err
	}
	entry, err := parseLine(text)
	if err != nil {
		return Entry{}, fmt.Errorf("line %d: %w", r.line, inTraceTerms(err))
	}
	entry.Line = r.line
	return entry, nil
}

// inTraceTerms rewords the errors that would speak of Go's types and layouts.
func inTraceTerms(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if wrong, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%q is not an RFC 3339 time, such as 2026-01-02T15:04:05.5Z", wrong.Value)
	}
	return err
}

// opening begins every line that a Writer writes. Its bare quotes cannot occur in a JSON string.
var opening = []byte(`{"trace_version":`)

func (r *Reader) nextText() ([]byte, error) {
	for len(r.rest) == 0 {
		// What a failed read leaves of a line is not the writer's doing.
		if !r.lines.Scan() || r.lines.Err() != nil {
			return nil, r.endError()
		}
		r.line++
		// A power cut can leave zeros where the last writes should be.
		r.rest = bytes.Trim(r.lines.Bytes(), " \t\r\x00\ufeff")
	}
	text := r.rest
	r.rest = nil
	// Joining a torn trace and another with cat puts two events on one line.
	if i := bytes.Index(text[1:], opening); i >= 0 {
		text, r.rest = text[:i+1], text[i+1:]
	}
	return text, nil
}

func (r *Reader) endError() error {
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: longer than %d MiB", r.line+1, maxLine>>20)
	case err != nil:
		return err
	default:
		return io.EOF
	}
}

func parseLine(text []byte) (Entry, error) {
	var head envelope
	switch err := json.Unmarshal(text, &head); {
	case head.Version > Version:
		return Entry{}, fmt.Errorf("the trace has format version %d, and this autothrottle reads up to %d: use a newer release", head.Version, Version)
	case err != nil && isTorn(text):
		return Entry{Torn: true}, nil
	case err != nil:
		return Entry{}, fmt.Errorf("not a line of a trace, which holds one JSON object a line: %w", err)
	case head.Version < 1:
		return Entry{}, errors.New(`not a line of a trace: it has no "trace_version"`)
	case head.Kind == kindStart:
		start, err := parseStart(text)
		return Entry{Start: start}, err
	case head.Kind == kindDecision:
		event, err := parseEvent(text)
		return Entry{Event: event}, err
	default:
		return Entry{Unknown: true}, nil
	}
}

// isTorn reports whether text is the sound beginning of one of our lines.
func isTorn(text []byte) bool {
	n := min(len(text), len(opening))
	if !bytes.Equal(text[:n], opening[:n]) {
		return false
	}
	return errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(envelope)), io.ErrUnexpectedEOF)
}

func parseStart(text []byte) (*Start, error) {
	var start Start
	if err := json.Unmarshal(text, &start); err != nil {
		return nil, err
	}
	for host, settings := range start.Hosts {
		if err := settings.Check(); err != nil {
			return nil, fmt.Errorf("host %q: %w", host, err)
		}
	}
	return &start, start.Settings.Check()
}

func parseEvent(text []byte) (*Event, error) {
	// Absent values keep these marks, and fail the check below.
	event := Event{Observation: Observation{Latency: -1}, Old: Pace{Delay: -1}, New: Pace{Delay: -1}}
	if err := json.Unmarshal(text, &event); err != nil {
		return nil, err
	}
	return &event, checkSeconds(
		named{"observation.latency", event.Observation.Latency},
		named{"observation.transfer", event.Observation.Transfer},
		named{"floor", event.Floor},
		named{"old_pace.delay", event.Old.Delay},
		named{"pace.delay", event.New.Delay})
}

// Check returns an error if Scrapy's rule cannot be worked with s.
func (s Settings) Check() error {
	if !(s.TargetConcurrency > 0) {
		return fmt.Errorf("target_concurrency must be above 0, not %v", s.TargetConcurrency)
	}
	if s.MaxDelay <= 0 || s.MaxDelay < s.MinDelay {
		return fmt.Errorf("max_delay must be above 0 and at least min_delay (%v), not %v", s.MinDelay, s.MaxDelay)
	}
	return checkSeconds(named{"start_delay", s.StartDelay}, named{"min_delay", s.MinDelay}, named{"max_delay", s.MaxDelay})
}

type named struct {
	name  string
	value Seconds
}

func checkSeconds(values ...named) error {
	for _, v := range values {
		if !v.value.Valid() {
			return fmt.Errorf("%s must be a number of seconds from 0 to %g", v.name, MaxSeconds)
		}
	}
	return nil
}
