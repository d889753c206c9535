package trace

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/redact"
)

// Debug holds the fields of Scrapy's debug line. Its times are whole
// milliseconds, each cut towards zero by itself: so a change of -0.9 reads +0,
// and a delay less its change can miss the delay before it by one.
type Debug struct {
	Slot                   string
	InFlight               int
	Delay, Change, Latency int64
	Size                   int64
}

// String returns the line as Scrapy writes it.
func (d Debug) String() string {
	return fmt.Sprintf("slot: %s | conc:%2d | delay:%5d ms (%+d) | latency:%5d ms | size:%6d bytes",
		d.Slot, d.InFlight, d.Delay, d.Change, d.Latency, d.Size)
}

// DebugLine returns Scrapy's debug line for a decision, without a newline.
// Like Scrapy, it has none for an exempt response or for a failed request.
func DebugLine(d autothrottle.Decision) (line string, ok bool) {
	if d.Exempt || d.Err != nil {
		return "", false
	}
	// Scrapy works in floating-point seconds. So must we, to cut where it cuts.
	before, after := SecondsOf(d.Old.Delay), SecondsOf(d.New.Delay)
	return Debug{
		Slot:     termtext.Line(redact.Key(d.Key)),
		InFlight: d.InFlight,
		Delay:    int64(after.Milliseconds()),
		Change:   int64((after - before).Milliseconds()),
		Latency:  int64(SecondsOf(d.Latency).Milliseconds()),
		Size:     max(0, d.Size),
	}.String(), true
}

// debugPattern is loose about spaces, which web pages and chat programs change.
var debugPattern = regexp.MustCompile(strings.NewReplacer(" ", `[\s\x{a0}]*`, "#", `\d{1,12}`).Replace(
	`^slot: (.*?) \| conc: (#) \| delay: (#) ms \(([+-]?#)\) \| latency: (#) ms \| size: (-?#) bytes`))

// ParseDebug finds a debug line in text, and returns it with the text before it.
func ParseDebug(text string) (d Debug, prefix string, ok bool) {
	end := strings.Index(text, "conc:")
	start := strings.LastIndex(text[:max(0, end)], "slot:")
	if start < 0 {
		return Debug{}, "", false
	}
	match := debugPattern.FindStringSubmatch(text[start:])
	if match == nil {
		return Debug{}, "", false
	}
	field := func(i int) int64 {
		n, _ := strconv.ParseInt(match[i], 10, 64) // the pattern admits only what fits
		return n
	}
	return Debug{
		Slot: strings.Clone(match[1]), InFlight: int(field(2)),
		Delay: field(3), Change: field(4), Latency: field(5), Size: field(6),
	}, text[:start], true
}
