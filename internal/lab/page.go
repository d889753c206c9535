package lab

import (
	"fmt"
	"slices"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/report"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// barFigures are what a comparison shows first: what each run gained, and what it cost the server.
var barFigures = []struct {
	title    string
	column   column
	evenZero bool
	length   func(Measurement) float64
}{
	{"Pages a second", rateColumn, true, func(m Measurement) float64 { return m.Rate }},
	{"Harm to visitors (1.00x is none)", visitorsColumn, true, func(m Measurement) float64 { return max(0, m.VisitorSlowdown-1) }},
	{"Slowdown (1.00x is none)", slowdownColumn, false, func(m Measurement) float64 { return max(0, m.Slowdown-1) }},
	{"Refused", refusedColumn, false, func(m Measurement) float64 { return float64(m.Refused) }},
	{"Errors", errorsColumn, false, func(m Measurement) float64 { return float64(m.Errors) }},
}

// startCharts gives each attempt a run on the page, which is worth reading even if they are interrupted.
func (e Experiment) startCharts(page *report.Report, attempts []*attempt) {
	about := e.About
	if e.published != nil {
		about = e.lesson + " " + e.setup + " One instant response opens the run."
	}
	for _, a := range attempts {
		name := a.name
		if len(a.hosts) == 1 {
			name = a.caseName(a.hosts[0])
		}
		a.report = page.AddRun(joinNames(e.Name, name), trace.Run{Policy: a.policy, Settings: a.settings})
		a.report.Note(about)
		a.observe = func(d autothrottle.Decision) {
			event := trace.EventOf(d)
			event.Observation = a.meters[d.Key].observation(&d)
			a.report.Event(event)
		}
	}
	e.compare(page, attempts, report.Comparison{Notes: []string{about}})
}

func (e Experiment) compare(page *report.Report, attempts []*attempt, c report.Comparison) {
	if len(attempts) < 2 || len(attempts[0].hosts) > 1 {
		return
	}
	c.Name, c.Moments = e.Name, e.moments
	for _, a := range attempts {
		c.Runs = append(c.Runs, a.report)
	}
	page.Compare(c)
}

// addTo puts on the page what the terminal says of the result.
func (r Result) addTo(page *report.Report, attempts []*attempt) {
	if r.Reproduction != nil {
		result := fmt.Sprintf("Result: %s. %s", verdict(r.OK), describeChecks(r.Checks))
		if r.PublishedPeak > 0 {
			result += fmt.Sprintf(" The most requests in the server at once is %d (published: %d); chance decides that, so it is not judged.", r.Peak, r.PublishedPeak)
		}
		for _, note := range slices.Concat([]string{result}, r.earlierRuns(), []string{aboutPublished}) {
			attempts[0].report.Note(note)
		}
		return
	}
	cells := r.cells()
	table := report.Table{Title: r.Name + ", " + r.span(), Columns: cells[0][1:], Legend: r.legend()}
	for _, a := range attempts {
		if r.Finding != "" {
			a.report.Note(r.Finding)
		}
		for i := range a.measured {
			row := cells[1+len(table.Rows)]
			table.Rows = append(table.Rows, report.TableRow{Name: row[0], Run: a.report, Host: a.hosts[i].Name, Cells: row[1:]})
		}
	}
	page.AddTable(table)
	r.experiment.compare(page, attempts, report.Comparison{
		Notes: []string{r.experiment.About + " " + r.Finding}, Bars: r.bars(), Span: r.span(), Legend: r.legend(),
	})
}

// bars draws only figures that the table has too.
func (r Result) bars() (all []report.Bars) {
	for _, figure := range barFigures {
		bars := report.Bars{Title: figure.title}
		for _, m := range r.Cases {
			bars.Values, bars.Labels = append(bars.Values, figure.length(m)), append(bars.Labels, figure.column.cell(m))
		}
		tabled := slices.ContainsFunc(r.columns(), func(c column) bool { return c.title == figure.column.title })
		if tabled && (figure.evenZero || slices.Max(bars.Values) > 0) {
			all = append(all, bars)
		}
	}
	return all
}
