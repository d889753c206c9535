package report_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/internal/lab"
	"github.com/autothrottle/autothrottle/internal/lab/report"
)

// A labPage is a lab's report in the browser, beside what its terminal shows.
type labPage struct {
	report.Tab
	cases    []lab.Measurement
	terminal string
}

func openExperiments(t *testing.T, experiments ...lab.Experiment) labPage {
	t.Helper()
	page := report.New("lab")
	results, err := lab.Run(t.Context(), experiments, lab.Options{Seed: 1, Report: page})
	var terminal strings.Builder
	if err == nil {
		err = lab.WriteText(&terminal, results)
	}
	if err != nil {
		t.Fatal(err)
	}
	return labPage{report.Open(t, page), results[0].Cases, terminal.String()}
}

func openNamed(t *testing.T, names ...string) labPage {
	t.Helper()
	experiments, err := lab.Select(names)
	if err != nil {
		t.Fatal(err)
	}
	return openExperiments(t, experiments...)
}

// openScenario opens the side-by-side view. Case i is then series i+1.
func openScenario(t *testing.T, args string) labPage {
	t.Helper()
	var scenario lab.Scenario
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	scenario.RegisterRun(flags)
	scenario.RegisterServer(flags)
	if err := flags.Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	experiment, err := scenario.Experiment(nil, false)
	if err != nil {
		t.Fatal(err)
	}
	return openExperiments(t, experiment)
}

func TestTotalsEqualTheTerminals(t *testing.T) {
	for _, args := range []string{
		"--workers 2 --queue 1 --duration 2m",
		"--workers 2 --queue 1 --overflow 503 --duration 1m",
		"--limit 10/s --errors 2% --drops 1% --visitors 5/s --workers 4 --duration 7m --skip 5m",
		"--limit 10/s --network 300ms --duration 77s --skip 31s",
		"--down hang --duration 3m",
	} {
		t.Run(args, func(t *testing.T) {
			page := openScenario(t, args)
			if tables := page.Eval(`document.querySelectorAll("table").length`); tables != "1" {
				t.Errorf("%s tables, want one set of figures", tables)
			}
			lines := strings.Split(page.terminal, "\n")
			page.Shows(".summary h3", lines[0])
			first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "adaptive ") })
			for i, m := range page.cases {
				want := strings.Join(strings.Fields(lines[first+i]), " ")
				if got := page.Eval(fmt.Sprintf(`document.querySelectorAll("tbody tr")[%d].innerText.trim().split(/\s+/).join(" ")`, i)); got != want {
					t.Errorf("the summary has\n%s\nand the terminal\n%s", got, want)
				}
				// The charts count the decisions for themselves.
				page.Equal(fmt.Sprintf(`(({points: {kinds, pages, warmUpRows}}) => {
					const total = (of) => sum(kinds.map((k, i) => i < warmUpRows ? 0 : of(k, pages[i])));
					const served = total((k) => k[PAGE]), refused = total((k) => k[REFUSAL]);
					const latency = total((k, ms) => k[PAGE] * (ms?.[MEAN] ?? 0)) / (served || 1);
					return [served, refused, total(sum) - served - refused, Math.abs(latency - %v) < 0.01];
				})(allSeries[%d])`, m.Latency, i+1), fmt.Sprintf("%d,%d,%d,true", m.Pages, m.Refused, m.Errors))
				if m.Refused+m.Errors > 0 {
					line := page.Line("Refusals and errors", i)
					page.Near("the end of "+m.Name+"'s total", line[len(line)-1].Y, float64(m.Refused+m.Errors), line[len(line)-1].PixelY)
				}
			}
		})
	}
}

func TestSpeedAndHarmStandTogether(t *testing.T) {
	page := openScenario(t, "--latency 80ms --workers 4 --visitors 10/s --duration 1m")
	page.Shows("#bars", "Pages a second", "Harm to visitors", "Over 60 s", "how much longer other people waited")
	for _, m := range page.cases {
		page.Shows("#bars", fmt.Sprintf("%s\n%.2f\n", m.Name, m.Rate), fmt.Sprintf("%s\n%.2fx", m.Name, m.VisitorSlowdown))
	}
	page.InSight("#bars h3:nth-of-type(2) + .ranking")
}

func TestErrorsAreNotPages(t *testing.T) {
	page := openScenario(t, "--workers 2 --queue 1 --duration 1m")
	if m := page.cases[3]; m.Errors == 0 || m.Latency < 100 {
		t.Errorf("%d errors, and pages of a 100 ms server in %v ms", m.Errors, m.Latency)
	}
	page.Choose("4")
	page.Shows("#charts figure:last-child", "5xx errors")
	page.Click("#next-error")
	page.Shows("#step", "502")
}

func TestARefusalThatLooksLikeAnErrorIsChartedAsOne(t *testing.T) {
	page := openScenario(t, "--limit 10/s --refusal 400 --duration 20s --network 50ms --compare fixed")
	if m := page.cases[0]; m.Refused == 0 || m.Errors > 0 {
		t.Errorf("%d refused, and %d errors", m.Refused, m.Errors)
	}
	page.Click("#next-refusal")
	page.Shows("#step", "400")
}

func TestResetsWithoutALimitAreNoRefusals(t *testing.T) {
	if m := openScenario(t, "--drops 5% --duration 1m --compare adaptive").cases[0]; m.Refused > 0 || m.Errors == 0 {
		t.Errorf("%d refused, and %d errors", m.Refused, m.Errors)
	}
}

func TestTheGapThatHeldIsShown(t *testing.T) {
	page := openScenario(t, "--crawl-delay 1s --latency 50ms --duration 1m --compare adaptive")
	page.Shows("#settled", "1 page a second (held by Crawl-delay)")
	page.Shows("#step", "1000.0 ms")
}

func TestALaptopShowsTheResultsAndBackKeepsTheScale(t *testing.T) {
	page := openScenario(t, "--workers 2 --crawl-delay 500ms --latency 50ms --duration 1m --compare adaptive --compare scrapy")
	page.Resize(1280, 800)
	page.Shows("#settled", "“adaptive” was 2 pages a second (held by Crawl-delay)")
	page.Shows("#bars", "never turned away")
	for _, run := range []string{"1", "2"} {
		page.Choose(run)
		page.Click("#last")
		page.Shows(".outcome", "500.0 ms")
		page.InSight("#settled")
		page.InSight(".outcome")
	}
	page.Click("#logarithmic")
	page.Choose("1")
	page.Back("2")
	page.Equal("logarithmic.checked", "true")
	page.Shows("#charts", "log scale")
}

func TestALearnedLimitsPeaksAndRefusalsCanBeClicked(t *testing.T) {
	page := openScenario(t, "--limit 10/s --compare adaptive --compare scrapy")
	page.Choose("1")
	page.Eval("logarithmic.checked && logarithmic.click()")
	highest, _ := strconv.ParseFloat(page.Eval("Math.max(...series.steps.map(({delay}) => delay[1]))"), 64)
	peak := slices.MaxFunc(page.Line("Delay", 0), func(a, b report.Point) int { return cmp.Compare(a.Y, b.Y) })
	page.Near("the highest delay", peak.Y, highest, peak.PixelY)
	line := page.Line("Refusals", 0)
	last := line[slices.IndexFunc(line, func(p report.Point) bool { return p.Y == line[len(line)-1].Y })]
	page.ClickOn("Refusals", last)
	page.Shows("#step", "429")
}

func TestTheWarmUpIsMarked(t *testing.T) {
	page := openScenario(t, "--limit 10/s --duration 2m --skip 1m")
	page.Shows("#bars", "measured after the first 60 s")
	page.Choose("4")
	page.Equal(`document.querySelectorAll("figure > svg > .band.grey").length`, "5")
	page.Shows("#charts", "total since the warm-up")
}

func TestFailuresAreDrawnWhenTheyHappened(t *testing.T) {
	page := openScenario(t, "--down hang --duration 3m")
	for i, m := range page.cases {
		line := page.Line("Refusals and errors", i)
		rise := line[slices.IndexFunc(line, func(p report.Point) bool { return p.Y > 0.5 })]
		if rise.X < 29.5 || rise.X > 45 {
			t.Errorf("%s: the first time-out of 30 s is drawn at %.1f s", m.Name, rise.X)
		}
	}
	page.Choose("2")
	if bar := page.Marks("Rate", ".bars", 0)[0]; bar.X < 25 {
		t.Errorf("the first failure's bar begins at %.1f s", bar.X)
	}
}

func TestAStepAtItsTargetSaysSo(t *testing.T) {
	page := openNamed(t, "slow-then-fast")
	page.Click("#next")
	page.Click("#next")
	page.Shows("#step", "Response 3 of", "stays at 100.0 ms", "already at the target")
	page.Shows("#notes", "The delay rises in one step", "takes the delay from 100 to 800 ms (published: 105 to 803)", "measured on Scrapy 2.19")
}

func TestRunsHaveNamesOfTheirOwn(t *testing.T) {
	for _, page := range []func() labPage{
		func() labPage { return openScenario(t, "--duration 5s --compare adaptive --compare adaptive") },
		func() labPage {
			page := openNamed(t, "independent-hosts")
			page.Shows("#series", "alone: quick", "alone: slow\n", "alone: slowing")
			return page
		},
	} {
		page().Equal(`new Set([...chooser.options].map((o) => o.text)).size === chooser.length`, "true")
	}
}

func TestNarrowWindows(t *testing.T) {
	page := openNamed(t, "slow-then-fast", "concurrency-cap")
	for _, size := range [][2]int64{{900, 800}, {700, 800}, {375, 667}} {
		page.Resize(size[0], size[1])
		for _, title := range []string{"Delay", "In flight"} {
			page.ClickOn(title, report.Point{X: 4, Y: 1})
			page.InSight("#step")
		}
		// Nothing scrolls sideways, and no figure is cut or broken over lines.
		page.Equal(`[document.documentElement, ...document.querySelectorAll(".card, td")].filter((e) => e.scrollWidth > e.clientWidth).length`, "0")
		page.Equal(`[...document.querySelectorAll("td")].filter((td) => {
			const text = new Range();
			text.selectNodeContents(td);
			return text.getClientRects().length > 1 || text.getBoundingClientRect().right > document.querySelector(".summary").getBoundingClientRect().right;
		}).length`, "0")
		for step := range 4 {
			page.Equal(`(goTo(`+strconv.Itoa(step)+`), (([line, label]) => label.top >= line.top && label.bottom <= line.bottom)(
				[".decided", ".decided em"].map((s) => document.querySelector(s).getBoundingClientRect())))`, "true")
		}
	}
}

func TestTheAddressKeepsTheRunAndStep(t *testing.T) {
	page := openNamed(t, "converge-1", "fast-404")
	page.Choose("1")
	page.Click("#next-error")
	page.Press(kb.ArrowRight)
	step := page.Eval(`byID("step").innerText`)
	if address := page.Eval("location.hash"); !regexp.MustCompile(`^#1/\d\d?$`).MatchString(address) || !strings.Contains(step, "Response "+address[3:]+" of") {
		t.Errorf("the address is %s at\n%s", address, step)
	}
	page.Reload()
	page.Equal(`chooser.value + byID("step").innerText`, "fast-404"+step)
}
