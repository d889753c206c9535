package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/termtext"
)

const (
	maxCompared = 12 // the page has styles for this many lines
	maxMoments  = 50
)

// A Comparison draws several runs of one host each on the same charts.
type Comparison struct {
	// The legend drops the prefix "Name: " from the runs' names.
	Name, Note string
	Runs       []*Run
	Moments    []Moment
}

// A Moment is a change in the server that the compared runs share.
type Moment struct {
	At    time.Duration
	Label string
}

type momentView struct {
	X     number `json:"x"`
	Label string `json:"label"`
}

// A comparedView is one line of a comparison's charts.
type comparedView struct {
	Label  string `json:"label"`
	Series int    `json:"series"` // its place in the page
}

// Compare adds a view of the runs together, just before the first of them.
func (r *Report) Compare(c Comparison) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.Runs[0].comparison = &c
}

// drawable returns the runs that have a line to draw, if they make a comparison.
func (c *Comparison) drawable() []*Run {
	if c == nil {
		return nil
	}
	runs := slices.DeleteFunc(slices.Clone(c.Runs), func(run *Run) bool { return len(run.charted) != 1 || !run.all.timed() })
	if len(runs) < 2 {
		return nil
	}
	return runs
}

// view needs the place of each run's series in the page.
func (c *Comparison) view(places map[*Run]int) seriesView {
	view := seriesView{
		Name: termtext.Line(clip(c.Name, maxName)) + ", side by side", Notes: []string{termtext.Line(clip(c.Note, maxNote))},
		Timed: true, Steps: []stepView{},
	}
	runs := c.drawable()
	if len(runs) > maxCompared {
		view.Notes = append(view.Notes, fmt.Sprintf("The first %d of %d runs are drawn.", maxCompared, len(runs)))
	}
	for _, run := range runs[:min(len(runs), maxCompared)] {
		label := strings.TrimPrefix(run.about.Name, c.Name+": ")
		view.Compared = append(view.Compared, comparedView{termtext.Line(label), places[run]})
	}
	for _, m := range c.Moments[:min(len(c.Moments), maxMoments)] {
		view.Moments = append(view.Moments, momentView{number(m.At.Seconds()), termtext.Line(clip(m.Label, maxDetail))})
	}
	view.Notes = append(view.Notes, "Choose one run to see its delay, its requests in flight and its steps.")
	return view
}
