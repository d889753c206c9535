package trace

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
)

func decision(key string, before, after time.Duration, o autothrottle.Outcome) autothrottle.Decision {
	return autothrottle.Decision{
		Key: key, Observation: autothrottle.Observation{Outcome: o, InFlight: 3},
		Old: autothrottle.Pace{Delay: before}, New: autothrottle.Pace{Delay: after},
	}
}

// The wanted lines are what Python's % operator makes of Scrapy's format.
func TestDebugLine(t *testing.T) {
	const us = time.Microsecond
	for want, d := range map[string]autothrottle.Decision{
		"slot: a.example | conc: 3 | delay:  600 ms (-399) | latency:  201 ms | size:  1234 bytes": decision(
			"a.example", time.Second, 600900*us, autothrottle.Outcome{Latency: 201800 * us, Size: 1234}),
		"slot: a | conc: 3 | delay:   99 ms (+0) | latency:    0 ms | size:     0 bytes": decision(
			"a", 100200*us, 99500*us, autothrottle.Outcome{Latency: 999 * us, Size: -1}),
		"slot: a | conc: 3 | delay:  250 ms (-49) | latency: 1000 ms | size:     0 bytes": decision(
			"a", 300*ms, 250*ms, autothrottle.Outcome{Latency: 1001 * ms}),
		"slot: a | conc: 3 | delay:120000 ms (+119000) | latency:120000 ms | size:12345678 bytes": decision(
			"a", time.Second, 2*time.Minute, autothrottle.Outcome{Latency: 2 * time.Minute, Size: 12345678}),
		`slot: a\x1b[2J\n | conc: 3 | delay:    0 ms (+0) | latency:    0 ms | size:     0 bytes`: decision(
			"a\x1b[2J\n", 0, 0, autothrottle.Outcome{}),
	} {
		if got, ok := DebugLine(d); !ok || got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
		if parsed, _, ok := ParseDebug(want); !ok || parsed.String() != want {
			t.Errorf("%q was read as %q", want, parsed)
		}
	}
}

func TestNoDebugLine(t *testing.T) {
	for _, o := range []autothrottle.Outcome{{Status: 200, Exempt: true}, {Err: errors.New("reset")}} {
		if line, ok := DebugLine(decision("a", 0, 0, o)); ok {
			t.Errorf("%+v gave %q", o, line)
		}
	}
}

func TestParseDebug(t *testing.T) {
	want := Debug{Slot: "::1", InFlight: 2, Delay: 600, Change: -399, Latency: 201, Size: 1234}
	line := want.String()
	for _, text := range []string{
		"2026-01-02 03:04:05 [scrapy.extensions.throttle] INFO: " + line + "\r\n",
		`{"log":"` + line + `\n","stream":"stderr"}`,
		"\x1b[32mslot: 3\x1b[0m " + line + "\x1b[0m",
		strings.Join(strings.Fields(line), " "),
		strings.ReplaceAll(line, " ", "\u00a0"),
	} {
		if got, _, ok := ParseDebug(text); !ok || got != want {
			t.Errorf("%q: got %+v", text, got)
		}
	}
	for _, text := range []string{"", "conc: slot:", line[:len(line)-7], strings.Replace(line, "600", strings.Repeat("9", 20), 1)} {
		if got, _, ok := ParseDebug(text); ok {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}
