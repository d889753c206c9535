package progress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
)

// A column shows one figure of each host.
type column struct {
	title string
	width int
	value func(hostView) string
}

// hostColumns are dropped from the end when the screen is too narrow.
var hostColumns = []column{
	{"RATE", 7, func(h hostView) string { return rate(h.rate) + "/s" }},
	{"DELAY", 6, func(h hostView) string { return Duration(h.slot.Delay) }},
	{"IN FLIGHT", 9, func(h hostView) string { return Count(h.InFlight) }},
	{"LATENCY", 7, func(h hostView) string { return Duration(h.slot.Latency) }},
	{"QUEUE", 6, func(h hostView) string { return shortCount(h.Queued) }},
}

// roomyReason is the width in which nearly every reason fits. A layout that
// followed the reasons themselves would jump as they change.
const roomyReason = 56

// table returns lines that fit a screen without wrapping or scrolling. Where
// the screen is narrow but high enough, each reason has a line of its own.
func (v view) table(columns, rows int) []string {
	const otherRows = 4 // the cursor's, the totals, the headings and "more"
	width := columns - 1
	shown := v.busiest[:max(0, min(len(v.busiest), rows-otherRows))]
	hostWidth := len("HOST")
	for _, h := range shown {
		hostWidth = max(hostWidth, min(termtext.Width(h.Key), columns/4))
	}
	figures := func(host string, cell func(column) string) string {
		line := fmt.Sprintf("%-*s", hostWidth, termtext.Truncate(termtext.Line(host), hostWidth))
		for _, c := range hostColumns {
			if termtext.Width(line)+1+c.width > width {
				break
			}
			line += fmt.Sprintf(" %*s", c.width, cell(c))
		}
		return line
	}

	heading := figures("HOST", func(c column) string { return c.title })
	beforeReason := "  "
	if len(heading)+roomyReason > width && 2*len(shown) <= rows-otherRows {
		beforeReason = "\n  "
	} else {
		heading += "  REASON"
	}
	lines := []string{v.totals()}
	if len(shown) > 0 {
		lines = append(lines, heading)
	}
	for _, h := range shown {
		row := figures(h.Key, func(c column) string { return c.value(h) }) + beforeReason + termtext.Line(h.slot.Reason)
		lines = slices.AppendSeq(lines, strings.SplitSeq(row, "\n"))
	}
	if more := len(v.Hosts) - len(shown); more > 0 && len(shown) > 0 {
		lines = append(lines, "and "+Plural(more, "more host"))
	}
	for i, line := range lines {
		lines[i] = termtext.Truncate(strings.TrimRight(line, " "), width)
	}
	return lines
}
