package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
)

const lineWidth = 100

// A column is one figure in a table of cases. A figure that does not apply is "".
type column struct {
	title string
	cell  func(Measurement) string
}

var (
	pagesColumn    = column{"pages", func(m Measurement) string { return fmt.Sprint(m.Pages) }}
	rateColumn     = column{"pages/s", func(m Measurement) string { return fmt.Sprintf("%.2f", m.Rate) }}
	refusedColumn  = column{"refused", func(m Measurement) string { return fmt.Sprint(m.Refused) }}
	errorsColumn   = column{"errors", func(m Measurement) string { return fmt.Sprint(m.Errors) }}
	inFlightColumn = column{"in flight", func(m Measurement) string { return fmt.Sprintf("%.2f", m.InFlight) }}
	peakColumn     = column{"peak", func(m Measurement) string { return fmt.Sprint(m.Peak) }}
	delayColumn    = column{"delay", func(m Measurement) string { return fmt.Sprintf("%.0f ms", m.Delay) }}
	delaySDColumn  = column{"its s.d.", func(m Measurement) string { return fmt.Sprintf("%.0f ms", m.DelaySD) }}
	latencyColumn  = column{"latency", func(m Measurement) string { return optional("%.0f ms", m.Latency) }}
	exchangeColumn = column{"whole exchange", func(m Measurement) string { return optional("%.0f ms", m.Exchange) }}
	slowdownColumn = column{"slowdown", func(m Measurement) string { return fmt.Sprintf("%.2fx", m.Slowdown) }}
	visitorsColumn = column{"visitors", func(m Measurement) string { return optional("%.2fx", m.VisitorSlowdown) }}
	settleColumn   = column{"responses to settle", func(m Measurement) string { return optional("%d", m.settledAfter()) }}
)

// WriteJSON writes a line for each result.
func WriteJSON(w io.Writer, results []Result) error {
	encoder := json.NewEncoder(w)
	for _, r := range results {
		if err := encoder.Encode(r); err != nil {
			return err
		}
	}
	return nil
}

// WriteList writes the name and subject of every experiment.
func WriteList(w io.Writer) error {
	var rows [][]string
	for _, e := range All() {
		subject, _, isQuestion := strings.Cut(cmp.Or(e.lesson, e.About), "?")
		if isQuestion {
			subject += "?"
		}
		rows = append(rows, []string{e.Name, subject})
	}
	_, err := io.WriteString(w, table(rows))
	return err
}

// WriteText writes the published experiments as one table, and then each other
// result as a table of its own.
func WriteText(w io.Writer, results []Result) error {
	var sections []string
	if reproduced := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Reproduction == nil }); len(reproduced) > 0 {
		sections = append(sections, reproductions(reproduced))
	}
	for _, r := range results {
		if r.Reproduction == nil {
			sections = append(sections, comparison(r))
		}
	}
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

func reproductions(results []Result) string {
	rows := [][]string{{"experiment", "server", "final delay", "peak", "spread", "time", "result"}}
	var details, repeated string
	for _, r := range results {
		final, spread := r.Checks[0], r.PeakSpread
		result := verdict(r.OK)
		if r.Runs > 1 {
			result += fmt.Sprintf(" on run %d", r.Runs)
		}
		rows = append(rows, []string{
			r.Name, r.experiment.About,
			fmt.Sprintf("%.0f (%.0f) ms", final.Measured[0], final.Published[0]),
			fmt.Sprint(r.Peak) + optional(" (%d)", r.PublishedPeak),
			fmt.Sprintf("%d/%d/%d", spread.Min, spread.Median, spread.Max),
			fmt.Sprintf("%.1f%s s", r.Wall, optional(" (%.1f)", r.PublishedWall)),
			result,
		})
		for _, sentence := range r.earlierRuns() {
			repeated += wrap(r.Name + ": " + sentence)
		}
		details += wrap(r.Name+": "+r.experiment.lesson+" "+r.experiment.setup+" "+describeChecks(r.Checks[1:])) + "\n"
	}
	text := fmt.Sprintf("Scrapy's rule %s, with the published figures in brackets.\n\n%s\n%s", clock(results[0]), table(rows), details)
	if repeated != "" {
		text += wrap("One stall of a busy machine can cause a miss, so these were repeated. The figures above are the last run's.") + repeated + "\n"
	}
	return text + wrap(fmt.Sprintf("%s The peak (most requests in the server at once) and the time "+
		"are not judged: they depend on the jitter, which Scrapy redraws while it waits. That lengthens its gaps by "+
		"about a fifth, so its peaks are often lower than ours and its runs longer. "+
		"The spread is the least, median and greatest peak over %d seeds in virtual time.", aboutPublished, peakSeeds))
}

// columns returns those in which some case has a figure.
func (r Result) columns() []column {
	return slices.DeleteFunc(slices.Clone(r.experiment.columns), func(c column) bool {
		return !slices.ContainsFunc(r.Cases, func(m Measurement) bool { return c.cell(m) != "" })
	})
}

// cells returns the table of cases: a row of titles, and then each case with its name first.
func (r Result) cells() [][]string {
	rows := [][]string{{""}}
	for _, m := range r.Cases {
		rows = append(rows, []string{termtext.Line(m.Name)})
	}
	for _, c := range r.columns() {
		rows[0] = append(rows[0], c.title)
		for i, m := range r.Cases {
			rows[i+1] = append(rows[i+1], c.cell(m))
		}
	}
	return rows
}

// span says what the figures of the cases cover.
func (r Result) span() string {
	text := fmt.Sprintf("%g s %s", r.Wall, clock(r))
	if skip := r.experiment.trials[0].skip; skip > 0 {
		text += fmt.Sprintf(", measured after the first %g s", skip.Seconds())
	}
	return text
}

// legend explains the table of cases.
func (r Result) legend() string {
	if !slices.ContainsFunc(r.Cases, func(m Measurement) bool { return m.Refused+m.Errors > 0 }) {
		return r.experiment.legend
	}
	return r.experiment.legend + " Refused requests were turned away by the server's limit. " +
		"Errors are all others that brought no page. Latency leaves both out."
}

func comparison(r Result) string {
	text := r.Name + ", " + r.span() + "\n" + wrap(r.experiment.About) + "\n" + table(r.cells())
	for _, paragraph := range []string{r.legend(), r.Finding} {
		if paragraph != "" {
			text += "\n" + wrap(paragraph)
		}
	}
	return text
}

func clock(r Result) string {
	if r.Real {
		return "on loopback sockets"
	}
	return "in virtual time"
}

func verdict(ok bool) string {
	if ok {
		return "ok"
	}
	return "MISMATCH"
}

func optional[T int | float64](format string, value T) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func figures(values []float64, between string) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = fmt.Sprintf("%.0f", v)
	}
	if len(texts) > 2 && len(slices.Compact(slices.Clone(texts))) == 1 {
		return "always " + texts[0]
	}
	return strings.Join(texts, between)
}

// table lines up rows of equal length by their width on a terminal, which
// text/tabwriter does not know.
func table(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], termtext.Width(cell))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-termtext.Width(cell)+2))
		}
		b.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return b.String()
}

// wrap breaks a paragraph into lines of inert text.
func wrap(paragraph string) string {
	var b strings.Builder
	used := 0
	for word := range strings.FieldsSeq(termtext.Line(paragraph)) {
		width := termtext.Width(word)
		switch {
		case used == 0:
		case used+1+width > lineWidth:
			b.WriteByte('\n')
			used = 0
		default:
			b.WriteByte(' ')
			used++
		}
		b.WriteString(word)
		used += width
	}
	return b.String() + "\n"
}
