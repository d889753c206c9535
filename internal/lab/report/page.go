package report

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/lab/replay"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

//go:embed page
var assets embed.FS

// asset joins embedded files. Browsers read line ends as \n before they check
// a hash, so a checkout with Windows line ends must not change the text.
func asset(names ...string) string {
	var joined strings.Builder
	for _, name := range names {
		text, err := assets.ReadFile("page/" + name)
		if err != nil {
			panic(err)
		}
		joined.Write(text)
	}
	return strings.ReplaceAll(joined.String(), "\r\n", "\n")
}

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Parse(asset("page.html")))
})

type pageView struct {
	Title          string
	Interrupted    bool
	Notes          []string
	Series         []seriesView
	Tables         []tableView
	Style          template.CSS
	Script         template.JS
	SecurityPolicy string
}

// A seriesView is a series as the page's script reads it.
type seriesView struct {
	Name              string     `json:"name"`
	Settled           string     `json:"settled,omitempty"`
	Notes             []string   `json:"notes"`
	Timed             bool       `json:"timed"`
	Statuses          bool       `json:"statuses"`
	TargetConcurrency float64    `json:"targetConcurrency,omitempty"`
	WarmUp            number     `json:"warmUp"`
	Length            number     `json:"length"`
	Total             int        `json:"total"`
	Points            points     `json:"points"`
	Steps             []stepView `json:"steps"`

	// Compared, if set, stands in for Points.
	Compared []comparedView `json:"compared,omitempty"`
	Moments  []momentView   `json:"moments,omitempty"`
	Bars     []barsView     `json:"bars,omitempty"`
	Span     string         `json:"span,omitempty"`
	Legend   string         `json:"legend,omitempty"`

	run    *Run
	source *series
}

// Write writes the page as it stands.
func (r *Report) Write(w io.Writer) error {
	style, script := asset("style.css"), asset("base.js", "chart.js", "panels.js", "compare.js", "steps.js", "main.js")
	page := r.view()
	page.Style, page.Script = template.CSS(style), template.JS(script)
	// The page may load nothing and run only our script, whatever a site put in its text.
	page.SecurityPolicy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s", hashSource(style), hashSource(script))
	if err := pageTemplate().Execute(w, page); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

// WriteFile writes the page as it stands to the named file.
func (r *Report) WriteFile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return cmp.Or(r.Write(file), file.Close())
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (r *Report) view() pageView {
	r.mu.Lock()
	defer r.mu.Unlock()
	page := pageView{Title: termtext.Line(clip(r.title, maxNote))}
	page.Interrupted = r.interrupted
	if r.runsLeftOut > 0 {
		page.Notes = append(page.Notes, fmt.Sprintf("The page holds the first %d runs. Left out: %s.", maxRuns, count(r.runsLeftOut)))
	}
	comparisons := map[int]*Comparison{}
	for _, run := range r.runs {
		if run.comparison.drawable() != nil {
			comparisons[len(page.Series)], page.Series = run.comparison, append(page.Series, seriesView{})
		}
		if len(run.charted) == 0 && run.about.Name != "" {
			page.Notes = append(page.Notes, termtext.Line(run.about.Name)+" has no responses.")
		}
		page.Series = append(page.Series, run.views()...)
	}
	tellApart(page.Series)
	for place, c := range comparisons {
		page.Series[place] = c.view(page.Series)
	}
	if own := ownTable(page.Series); own.Rows != nil {
		page.Tables = append(page.Tables, own)
	}
	for _, table := range r.tables {
		page.Tables = append(page.Tables, table.view(page.Series))
	}
	return page
}

// tellApart numbers the series that repeat an earlier one's name.
func tellApart(views []seriesView) {
	taken := map[string]bool{}
	for i, view := range views {
		for n := 2; taken[views[i].Name]; n++ {
			views[i].Name = fmt.Sprintf("%s (%d)", view.Name, n)
		}
		taken[views[i].Name] = true
	}
}

// views returns the run's hosts, the busiest first, after their sum if there are several.
func (r *Run) views() (views []seriesView) {
	several := len(r.charted) > 1 || r.crowded
	if several {
		views = append(views, r.allHostsView())
	}
	for _, host := range slices.SortedStableFunc(slices.Values(r.charted), func(a, b *series) int {
		return cmp.Compare(b.interest, a.interest)
	}) {
		label := clip(host.host, maxName)
		if !several && r.about.Name != "" {
			label = ""
		}
		views = append(views, r.hostView(host, label))
	}
	return views
}

func (r *Run) allHostsView() seriesView {
	view := r.seriesView(&r.all, "all hosts", r.about)
	// These belong to one host.
	view.Points.Delay, view.Points.Allowed, view.Points.InFlight, view.Points.PausedUntil = []spread{}, []spread{}, []number{}, []number{}
	busiest := slices.MaxFunc(r.charted, func(a, b *series) int { return cmp.Compare(a.total.count, b.total.count) })
	view.Settled = busiest.settled("the busiest host, "+clip(busiest.host, maxName)+",", 0)
	view.Notes = append(view.Notes, "Choose a host to see its delay, its requests in flight and its steps.")
	if r.crowded {
		uncharted := r.all.total.count
		for _, host := range r.charted {
			uncharted -= host.total.count
		}
		view.Notes = append(view.Notes, fmt.Sprintf("Only the busiest or most troubled hosts have charts of their own (%d here). "+
			"Responses that count only in this sum: %s.", len(r.charted), count(uncharted)))
	}
	return view
}

func (r *Run) hostView(host *series, label string) seriesView {
	settings := r.about.For(host.host)
	view := r.seriesView(host, label, replay.Run{Start: trace.Start{Policy: r.about.Policy, Settings: settings}})
	if r.about.UsesScrapyRule() {
		view.TargetConcurrency = settings.TargetConcurrency
	}
	view.Settled = host.settled("", r.length)
	timeline, _ := host.drawn()
	for _, step := range host.steps.choose(timeline.rows, r.report.stepsPerHost()) {
		view.Steps = append(view.Steps, step.view(view.Timed))
	}
	if host.late {
		view.Notes = append(view.Notes, "This host is charted from when it became one of the busiest. Its earlier responses count only under all hosts.")
	}
	if len(view.Steps) < view.Total {
		view.Notes = append(view.Notes, fmt.Sprintf("The step view holds %s of %s responses: the first ones, the peaks, the largest changes, "+
			"and samples of the refusals, the errors and the rest. The charts count them all.", count(len(view.Steps)), count(view.Total)))
	}
	return view
}

func (r *Run) seriesView(s *series, label string, about replay.Run) seriesView {
	name := cmp.Or(strings.Join(slices.DeleteFunc([]string{r.about.Name, label}, func(s string) bool { return s == "" }), ": "), "run")
	timeline, tick := s.drawn()
	view := seriesView{
		Name: termtext.Line(name), Timed: s.timed(), Statuses: s.statuses, Total: s.total.count,
		WarmUp: number(r.warmUp.Seconds()), Length: number(r.length.Seconds()),
		Points: timeline.points(tick), Steps: []stepView{}, run: r, source: s,
	}
	for _, note := range append(slices.Clone(r.notes), "Paced by "+about.Describe()+".") {
		view.Notes = append(view.Notes, termtext.Line(note))
	}
	return view
}

const dash = "–"

func count(n int) string { return humanize.Comma(int64(n)) }

func millis(n number) string {
	if !n.known() {
		return dash
	}
	return replay.Millis(trace.Seconds(n / 1000))
}
