// Package progress shows a running crawl: as a live table on a terminal, and
// as a plain line now and then anywhere else.
package progress

import (
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
)

const (
	tableInterval = 250 * time.Millisecond
	lineInterval  = 10 * time.Second
	eraseBelow    = "\r\x1b[J"
)

// A Display owns standard error while a crawl runs. It is safe for concurrent
// use, and drops its own write errors, having nowhere to report them.
type Display struct {
	out  io.Writer
	size func() (columns, rows int) // nil unless out is a terminal

	mu    sync.Mutex
	table string // on screen, with the cursor at its top
}

// New returns a display on out.
func New(out io.Writer) *Display {
	d := &Display{out: out}
	if f, ok := out.(*os.File); ok && IsTerminal(f) && os.Getenv("TERM") != "dumb" {
		d.size = func() (int, int) {
			columns, rows, err := term.GetSize(int(f.Fd()))
			if err != nil || columns == 0 || rows == 0 {
				return 80, 24
			}
			return columns, rows
		}
	}
	return d
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Fit cuts line to the width of the terminal, if there is one.
func (d *Display) Fit(line string) string {
	if d.size == nil {
		return line
	}
	columns, _ := d.size()
	return termtext.Truncate(line, columns-1)
}

// Println writes one line of inert text above the table.
func (d *Display) Println(line string) {
	_, _ = d.Above(d.out).Write([]byte(termtext.Line(line) + "\n"))
}

// Above returns a writer of whole lines to w, which shares the display's
// screen, that keeps the table below them.
func (d *Display) Above(w io.Writer) io.Writer { return above{d, w} }

type above struct {
	*Display
	w io.Writer
}

func (a above) Write(lines []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.table != "" {
		_, _ = io.WriteString(a.out, eraseBelow)
		defer func() { _, _ = io.WriteString(a.out, a.table) }()
	}
	return a.w.Write(lines)
}

// Watch shows the progress of source until stop is called.
func (d *Display) Watch(source Source) (stop func()) {
	interval := lineInterval
	if d.size != nil {
		interval = tableInterval
	}
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		m := meter{source: source}
		for wait := interval; ; {
			select {
			case <-done:
				return
			case <-time.After(wait):
			}
			began := time.Now()
			v := m.read()
			// A very wide crawl is shown less often, so that it pays at most 2%.
			wait = max(interval, min(50*time.Since(began), lineInterval))
			if d.size == nil {
				d.Println(began.UTC().Format(time.RFC3339) + "  " + v.line())
			} else {
				d.draw(v.table(d.size()))
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
		d.draw(nil)
	}
}

// draw replaces the table. It leaves the cursor above it, so that erasing
// never takes lines that another program has written to the terminal.
func (d *Display) draw(lines []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(lines) == 0 && d.table == "" {
		return
	}
	d.table = ""
	if len(lines) > 0 {
		d.table = "\n" + strings.Join(lines, "\n") + "\r\x1b[" + strconv.Itoa(len(lines)) + "A"
	}
	_, _ = io.WriteString(d.out, eraseBelow+d.table)
}
