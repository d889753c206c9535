package report

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// The tests share one browser, which the first of them starts.
var (
	closeBrowser = func() {}
	browser      = sync.OnceValues(startBrowser)
)

func TestMain(m *testing.M) {
	m.Run()
	closeBrowser()
}

// startBrowser returns nil if there is no browser to start.
func startBrowser() (context.Context, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		options := append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1300, 1000), chromedp.WSURLReadTimeout(2*time.Minute),
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
		if os.Geteuid() == 0 {
			options = append(options, chromedp.NoSandbox)
		}
		ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, closeTab := chromedp.NewContext(ctx)
		closeBrowser = func() { closeTab(); stop() }
		return ctx, chromedp.Do(ctx, chromedp.Navigate("about:blank"))
	}
	return nil, nil
}

// A Tab shows a report in Chromium. It is exported for the tests that run the lab.
type Tab struct {
	*testing.T
	ctx context.Context
}

func Open(t *testing.T, r *Report) Tab {
	t.Helper()
	ctx, err := browser()
	switch {
	case err != nil:
		t.Fatal(err)
	case ctx == nil && os.Getenv("AUTOTHROTTLE_REQUIRE_TOOLS") == "1":
		t.Fatal("chromium is not on PATH")
	case ctx == nil:
		t.Skip("chromium is not on PATH, so the page is not tested in a browser")
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if err := r.WriteFile(path); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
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
		cancel()
		watcher.Wait()
	})
	opened := Tab{t, ctx}
	opened.do(chromedp.EmulateViewport(1300, 900),
		chromedp.Navigate((&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()))
	opened.drawsNumbers()
	return opened
}

func (t Tab) do(actions ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, actions...); err != nil {
		t.Fatal(err)
	}
}

func evaluate[T any](t Tab, expression string) T {
	t.Helper()
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func (t Tab) Click(selector string) { t.do(chromedp.Click(chromedp.CSS(selector))) }
func (t Tab) Press(key string)      { t.do(chromedp.KeyEvent(key)) }
func (t Tab) Reload()               { t.do(chromedp.Reload()) }

func (t Tab) Resize(width, height int64) {
	t.Helper()
	t.do(chromedp.EmulateViewport(width, height))
	t.await(fmt.Sprintf(`innerWidth === %d && drawnWidth === byID("charts").clientWidth`, width))
}

func (t Tab) await(condition string) {
	t.Helper()
	for !evaluate[bool](t, condition) {
		time.Sleep(10 * time.Millisecond)
	}
}

func (t Tab) Eval(expression string) string {
	t.Helper()
	return evaluate[string](t, "String("+expression+")")
}

func (t Tab) Equal(expression, want string) {
	t.Helper()
	if got := t.Eval(expression); got != want {
		t.Errorf("%s\nis %s, want %s", expression, got, want)
	}
}

func (t Tab) Near(what string, got, want, within float64) {
	t.Helper()
	if math.Abs(got-want) > within {
		t.Errorf("%s is at %v, want %v", what, got, want)
	}
}

func (t Tab) Shows(selector string, texts ...string) {
	t.Helper()
	got := t.Eval(`document.querySelector("` + selector + `").innerText`)
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%s lacks %q:\n%s", selector, text, got)
		}
	}
}

func (t Tab) InSight(selector string) {
	t.Helper()
	t.Equal(`(({top, bottom, height}) => height > 0 && top >= 0 && bottom <= innerHeight)(document.querySelector("`+selector+`").getBoundingClientRect())`, "true")
}

// Choose picks a series, and checks that its charts hold only numbers.
func (t Tab) Choose(index string) {
	t.Helper()
	t.Eval(`(chooser.selectedIndex = ` + index + `, chooser.dispatchEvent(new Event("change")))`)
	t.await("series === allSeries[" + index + "]")
	t.drawsNumbers()
}

// Back presses the browser's button, and waits for that series.
func (t Tab) Back(index string) {
	t.Helper()
	t.Eval("history.back()")
	t.await("series === allSeries[" + index + "]")
}

func (t Tab) drawsNumbers() {
	t.Helper()
	t.Equal(`/NaN|Infinity|undefined|null/.exec(document.querySelector(".columns").innerHTML)?.[0] ?? ""`, "")
}

// A Point is a place on a chart, in the units of its labels. PixelY is how much one pixel of height is worth.
type Point struct{ X, Y, PixelY float64 }

// onChart reads a linear chart's scales from its labels, as a person would.
const onChart = `((title, use) => {
	const plot = [...document.querySelectorAll("figure")].find((f) => f.textContent.startsWith(title)).querySelector(":scope > svg");
	const last = (anchor, name) => ((label) => [+label.textContent.replaceAll(",", ""), +label.getAttribute(name)])(
		[...plot.querySelectorAll("text[text-anchor=" + anchor + "]")].at(-1));
	const [right, x] = last("middle", "x"), [top, y] = last("end", "y"), floor = MARGIN.top + PLOT_HEIGHT;
	return use({plot, floor, perX: right / (x - MARGIN.left), perY: top / (floor - y + 4)});
})`

// Marks returns the corners of the nth shape of a class on the chart whose title begins so.
func (t Tab) Marks(title, class string, n int) []Point {
	t.Helper()
	return evaluate[[]Point](t, fmt.Sprintf(onChart+`(%q, ({plot, floor, perX, perY}) => {
		let x, y;
		return [...[...plot.querySelectorAll(%q)].at(%d).getAttribute("d").matchAll(/([MHV])([\d.]+),?([\d.]*)/g)].map(([, move, a, b]) => {
			[x, y] = {M: [+a, +b], H: [+a, y], V: [x, +a]}[move];
			return {X: (x - MARGIN.left) * perX, Y: (floor - y) * perY, PixelY: perY};
		});
	})`, title, class, n))
}

// Line returns the nth line from the top.
func (t Tab) Line(title string, n int) []Point {
	t.Helper()
	return t.Marks(title, ".line", -1-n)
}

func (t Tab) ClickOn(title string, p Point) {
	t.Helper()
	at := evaluate[[2]float64](t, fmt.Sprintf(onChart+`(%q, ({plot, floor, perX, perY}) => {
		plot.scrollIntoView({block: "nearest"});
		const {x, y} = new DOMPoint(MARGIN.left + %v / perX, floor - %v / perY).matrixTransform(plot.getScreenCTM());
		return [x, y];
	})`, title, p.X, p.Y))
	t.do(chromedp.MouseClickXY(at[0], at[1]))
}
