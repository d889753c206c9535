package progress

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/autothrottle/autothrottle/crawl"
)

func (v view) totals() string {
	busy := fmt.Sprint(v.InFlight, " in flight")
	if v.Rendering > 0 { // a long scroll makes no request, and would look like a hang
		busy += fmt.Sprintf(", %d in the browser", v.Rendering)
	}
	return fmt.Sprintf("%s  %s done, %s broken, %s queued, %s, %s/s, %s",
		v.Elapsed.Round(time.Second), Count(v.Records), Count(v.Results[crawl.Broken]), Count(v.Queued), busy,
		rate(v.rate), humanize.Bytes(uint64(v.Bytes)))
}

// roughly spells an estimate in its largest unit that gives it two digits.
func roughly(d time.Duration) string {
	switch {
	case d < 100*time.Second:
		return fmt.Sprintf("%.0fs", d.Seconds())
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0fm", d.Minutes())
	}
	return fmt.Sprintf("%.0fh", d.Hours())
}

// line is the plain form, which has room for one host.
func (v view) line() string {
	totals := v.totals()
	if v.left > 0 {
		totals += "; about " + roughly(v.left) + " for the queue"
	}
	switch {
	case len(v.Hosts) > 1:
		return fmt.Sprintf("%s; %s", totals, Plural(len(v.Hosts), "host"))
	case len(v.Hosts) == 1 && v.busiest[0].slot.Reason != "":
		return fmt.Sprintf("%s; %s: %s", totals, v.busiest[0].Key, v.busiest[0].slot.Reason)
	}
	return totals
}

// Count spells n with thousands separators.
func Count[T int | int64](n T) string { return humanize.Comma(int64(n)) }

// Plural spells n and a noun that takes an s.
func Plural[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Duration spells d with two or three digits.
func Duration(d time.Duration) string {
	switch {
	case d == 0:
		return "0"
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func shortCount(n int) string {
	if n < 100_000 {
		return Count(n)
	}
	value, prefix := humanize.ComputeSI(float64(n))
	return fmt.Sprintf("%.3g%s", value, prefix)
}

func rate(perSecond float64) string {
	if perSecond < 100 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return fmt.Sprintf("%.0f", perSecond)
}
