package report

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/trace"
)

const markup = `</script><img src=x onerror="document.title='run'"><!--`

// exampleReport has, in order: Scrapy's rule, the sum of two hosts, each of
// them, a lone failure whose every text is markup, and a comparison with its two runs.
func exampleReport(t *testing.T) *Report {
	t.Helper()
	r := New("Example " + markup)
	settings := autothrottle.Settings{Policy: autothrottle.Scrapy, TargetConcurrency: 2, StartDelay: time.Second}
	rule := r.AddRun("rule", trace.Run{Policy: "scrapy", Settings: settings})
	throttle, err := autothrottle.New(autothrottle.Config{Settings: settings, OnDecision: rule.Record})
	if err != nil {
		t.Fatal(err)
	}
	for i, o := range []autothrottle.Outcome{{Latency: 200 * ms}, {Latency: 10 * ms, Status: 404}, {Latency: 1600 * ms}} {
		now := epoch.Add(time.Duration(i) * 2 * time.Second)
		permit, _, _ := throttle.TryAcquire(now, "example.com")
		o.Time = now.Add(o.Latency)
		permit.Done(o)
	}

	crawl := r.AddRun("crawl", adaptive)
	for i := range 3000 {
		d := response([]string{"a.example", "a.example", "b.example"}[i%3], time.Duration(i)*50*ms, time.Duration(40+i%17)*ms, 200)
		if i%300 == 0 {
			d.Status, d.PausedUntil = 429, d.Time.Add(time.Second)
		}
		crawl.Record(d)
	}

	site := r.AddRun("", adaptive)
	d := response(markup, 0, 0, 0)
	d.Path, d.Reason, d.Err = markup, markup, errors.New(markup)
	site.Record(d)
	site.Note(markup)

	var rivals []*Run
	for i, name := range []string{"rivals: patient", "rivals: " + markup} {
		run := r.AddRun(name, adaptive)
		for n := range 100 {
			run.Record(response("example.com", time.Duration(n*(i+1))*time.Second, 50*ms, 200+229*(n%2*i)))
		}
		rivals = append(rivals, run)
	}
	r.Compare(Comparison{Name: "rivals", Note: "On one server.", Runs: rivals, Moments: []Moment{{time.Minute, "workers=2"}}})
	return r
}

type tab struct {
	*testing.T
	ctx context.Context
}

func openInChromium(t *testing.T, page string) tab {
	t.Helper()
	var browser string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil && browser == "" {
			browser = path
		}
	}
	if browser == "" && os.Getenv("AUTOTHROTTLE_REQUIRE_TOOLS") == "1" {
		t.Fatal("chromium is not on PATH")
	} else if browser == "" {
		t.Skip("chromium is not on PATH, so the page is not tested in a browser")
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(1300, 1000), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)

	// A script error, or anything that the page's security policy blocks, is logged here.
	console := chromedp.Console(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			t.Errorf("console: %v", message)
		}
	})
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		cancel()
		watcher.Wait()
	})
	opened := tab{t, ctx}
	opened.do(chromedp.Navigate((&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()))
	return opened
}

func (t tab) do(actions ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, actions...); err != nil {
		t.Fatal(err)
	}
}

func (t tab) eval(expression string) string {
	t.Helper()
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func (t tab) shows(selector string, texts ...string) {
	t.Helper()
	got := t.eval(`document.querySelector("` + selector + `").innerText`)
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%s lacks %q:\n%s", selector, text, got)
		}
	}
}

// choose follows a link in the summary, and checks that its charts hold only numbers.
func (t tab) choose(index string) {
	t.Helper()
	link := "a[href='#" + index + "']"
	t.do(chromedp.Click(chromedp.CSS(link)), chromedp.WaitReady(chromedp.CSS("tr[aria-current='true'] "+link)))
	t.drawsNumbers()
}

func (t tab) drawsNumbers() {
	t.Helper()
	if got := t.eval(`/NaN|Infinity|undefined|null/.exec(document.querySelector("#charts").innerHTML)?.[0] ?? ""`); got != "" {
		t.Errorf("the charts hold %s", got)
	}
}

func TestPageInBrowser(t *testing.T) {
	page := openInChromium(t, written(t, exampleReport(t)))
	click := func(id string) { page.do(chromedp.Click(chromedp.CSS(id))) }

	page.drawsNumbers()
	page.shows("#charts", "Delay between requests (ms)", "target: latency ÷ 2", "Latency (ms)", "Rate (responses a second)", "In flight (requests)")
	page.shows("#step", "Response 1 of 3", "200.0 ÷ 2 = 100.0 ms", "1000.0 ms → 550.0 ms")
	page.shows(".decided", "(1000.0 + 100.0) ÷ 2 = 550.0 ms")
	click("#next")
	page.shows(".decided", "404: the delay stays")
	page.do(chromedp.KeyEvent(kb.ArrowRight), chromedp.KeyEvent(kb.ArrowRight))
	page.shows("#step", "Response 3 of 3")
	page.shows(".decided", "1600.0 ÷ 2 = 800.0 ms")
	page.do(chromedp.KeyEvent(kb.ArrowLeft))
	page.shows("#step", "Response 2 of 3")
	click("#first")
	page.shows("#step", "Response 1 of 3")
	click("figure > svg")
	page.shows("#step", "Response 2 of 3")

	page.choose("1")
	page.shows("#charts", "refused", "fastest to slowest")
	if hidden := page.eval(`document.querySelector("#stepper").hidden`); hidden != "true" {
		t.Error("the sum of hosts has a step view")
	}

	page.choose("2")
	page.shows("#charts", "paused", "allowed")
	page.shows("#step", "429", "for 1s", "4 → 5", "100.0 ms → 80.0 ms", "speeding up")
	click("#last")
	page.shows("#step", "Response 2,000 of 2,000")
	click("#logarithmic")
	page.shows("#charts", "Latency (ms, log scale)")
	page.drawsNumbers()

	page.choose("4")
	for _, selector := range []string{"h1", "#notes", "#step dl", ".reason", "tbody"} {
		page.shows(selector, markup)
	}

	page.choose("5")
	page.shows("#charts", "Rate (answers a second)", "Mean latency (ms)", "patient", markup, "workers=2")
	if got := page.eval(`document.querySelectorAll("figure > svg > .line").length`); got != "6" {
		t.Errorf("the comparison has %s lines, want two in each of three charts", got)
	}
	if got := page.eval(`[document.images.length, document.scripts.length, performance.getEntriesByType("resource").length]`); got != "0,2,0" {
		t.Errorf("images, scripts and loaded resources: %s", got)
	}
}
