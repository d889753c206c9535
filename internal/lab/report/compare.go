package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
)

const (
	maxCompared = 12 // the page has styles for this many lines
	maxMoments  = 50
)

// A Comparison draws several runs of one host each on the same charts.
type Comparison struct {
	// The legend drops the prefix "Name: " from the runs' names.
	Name    string
	Notes   []string
	Runs    []*Run
	Moments []Moment
	// Bars are measured over Span, and explained by Legend.
	Bars         []Bars
	Span, Legend string
}

// Bars are one figure of every run of a comparison.
type Bars struct {
	Title  string
	Values []float64
	Labels []string
}

type barsView struct {
	Title  string   `json:"title"`
	Values []number `json:"values"`
	Labels []string `json:"labels"`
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

// Compare adds a view of the runs together, just before the first of them. It
// replaces an earlier one of the same runs.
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

func (c *Comparison) view(all []seriesView) seriesView {
	view := seriesView{
		Name: termtext.Line(clip(c.Name, maxName)) + ", side by side", Timed: true, Steps: []stepView{},
		Span: c.Span, Legend: c.Legend,
	}
	for _, note := range c.Notes {
		view.Notes = append(view.Notes, termtext.Line(clip(note, maxNote)))
	}
	runs := c.drawable()
	if len(runs) > maxCompared {
		view.Notes = append(view.Notes, fmt.Sprintf("The first %d of %d runs are drawn. The summary has them all.", maxCompared, len(runs)))
		runs = runs[:maxCompared]
	}
	for _, run := range runs {
		place := placeOf(run.charted[0], all)
		view.Compared = append(view.Compared, comparedView{strings.TrimPrefix(all[place].Name, c.Name+": "), place})
	}
	view.Settled = runs[0].charted[0].settled("“"+view.Compared[0].Label+"”", runs[0].length)
	for _, bars := range c.Bars {
		drawn := barsView{Title: bars.Title}
		for _, run := range runs {
			i := slices.Index(c.Runs, run)
			drawn.Values, drawn.Labels = append(drawn.Values, number(bars.Values[i])), append(drawn.Labels, bars.Labels[i])
		}
		view.Bars = append(view.Bars, drawn)
	}
	for _, m := range c.Moments[:min(len(c.Moments), maxMoments)] {
		view.Moments = append(view.Moments, momentView{number(m.At.Seconds()), termtext.Line(clip(m.Label, maxDetail))})
	}
	view.Notes = append(view.Notes, "Choose one run to see its delay, its requests in flight and its steps.")
	return view
}
