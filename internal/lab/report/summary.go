package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
)

// A Table holds figures that were measured elsewhere. It stands in for the
// page's own figures of its runs, so that there is only one set.
type Table struct {
	// Title says what was measured, and over which span.
	Title   string
	Columns []string
	Rows    []TableRow
	Legend  string
}

// A TableRow is the figures of one host of a run.
type TableRow struct {
	Name  string
	Run   *Run
	Host  string
	Cells []string
}

// AddTable adds a table to the summary.
func (r *Report) AddTable(t Table) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tables = append(r.tables, t)
	for _, row := range t.Rows {
		row.Run.tabled = true
	}
}

type tableView struct {
	Title, Legend string
	Columns       []string
	Rows          []rowView
}

type rowView struct {
	Name   string
	Series int // its place in the page, or -1 if it has no charts
	Cells  []string
}

func (t Table) view(all []seriesView) tableView {
	view := tableView{Title: termtext.Line(clip(t.Title, maxNote)), Legend: t.Legend, Columns: t.Columns}
	for _, row := range t.Rows {
		view.Rows = append(view.Rows, rowView{termtext.Line(clip(row.Name, maxName)), placeOf(row.Run.hosts[row.Host], all), row.Cells})
	}
	return view
}

func placeOf(s *series, all []seriesView) int {
	return slices.IndexFunc(all, func(view seriesView) bool { return s != nil && view.source == s })
}

// ownTable sums up the series that no other table covers.
func ownTable(all []seriesView) tableView {
	table := tableView{
		Columns: []string{
			"Policy", "Responses", "Pages", "Redirects", "4xx", "5xx", "Refused", "Failed",
			"Duration", "Page latency", "Peak in flight", "Last delay",
		},
		Legend: "Refused: the server turned the request away, as with a 429, a 503, a firewall's challenge, or a 403 once it is taken for a limit. 4xx and 5xx: other error statuses. " +
			"Failed: no response, as after a time-out or a reset. Page latency is a mean that leaves all of those out, and redirects, wherever statuses were recorded. A dash: not recorded.",
	}
	for place, view := range all {
		if view.source != nil && !view.run.tabled {
			table.Rows = append(table.Rows, rowView{view.Name, place, view.run.figures(view.source)})
		}
	}
	return table
}

func (r *Run) figures(s *series) []string {
	when := func(known bool, text string) string {
		if known {
			return text
		}
		return dash
	}
	cells := []string{termtext.Line(cmp.Or(r.about.Policy, dash)), count(s.total.count)}
	for _, n := range s.total.kinds {
		cells = append(cells, when(s.statuses, count(n)))
	}
	oneHost := s != &r.all // a peak and a delay belong to one host
	return append(cells,
		when(!s.untimed, cmp.Or(r.length, s.duration()).Round(100*time.Millisecond).String()),
		millis(s.total.pages.mean()),
		when(oneHost && s.total.inFlight.known(), count(int(s.total.inFlight))),
		when(oneHost, millis(s.total.delay.last)))
}
