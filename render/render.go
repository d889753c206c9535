// Package render runs a page's scripts in Chromium or Chrome, for package crawl.
//
// The browser has no network of its own. It hands every request to the crawl,
// which paces it like any other, and what cannot go that way is blocked.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

// DefaultTabs is how many pages are open at once if [Config.Tabs] is zero.
const DefaultTabs = 6

// The notices that a rendered page can add to the crawl's summary.
const (
	NoticeRestless crawl.Notice = "taken while still changing, or still waiting for an answer"
	NoticeBlank    crawl.Notice = "still without text after rendering"
	NoticeNoMatch  crawl.Notice = "taken without the element that was waited for"
	NoticeGrowing  crawl.Notice = "still growing at the limit of 100 scrolls or clicks"
	NoticeRequests crawl.Notice = "stopped at the limit of 1,000 requests"
)

// ErrNoBrowser is the error of [New] when no browser is named and none is found.
var ErrNoBrowser = errors.New("found no Chromium or Chrome: install one, as with 'apt install chromium'")

// programs are tried in order. The headless shells come first, since they are the lightest.
var programs = []string{
	"chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome",
	"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	`C:\Program Files\Google\Chrome\Application\chrome.exe`,
}

// Config describes a [Browser]. The zero value works.
type Config struct {
	// Path names the browser's program. If it is empty, the PATH is searched.
	Path string
	// Tabs caps the pages open at once. Zero means DefaultTabs.
	Tabs int
	// WaitFor is a CSS selector. A page is not done until it has a match.
	WaitFor string
	// Scroll scrolls to the end of each page, again and again while that makes it grow.
	Scroll bool
	// Click is a CSS selector, such as that of a "load more" button. Its first
	// visible match is clicked again and again while that makes the page grow.
	Click string
}

// A Browser is a [crawl.Renderer]. Its process starts with the first page, and
// again if it dies. It keeps cookies, storage and cached scripts from page to
// page, so crawls that must stay apart need one each.
type Browser struct {
	cfg       Config
	patience  time.Duration
	tabMemory int
	cache     *cache
	places    chan struct{} // one for each open page

	mu      sync.Mutex
	process *process
	closed  bool
}

// New finds the browser's program, and does not start it yet.
func New(cfg Config) (*Browser, error) {
	if cfg.Tabs < 0 {
		return nil, errors.New("the number of tabs is negative")
	}
	var err error
	if cfg.Path, err = find(cfg.Path); err != nil {
		return nil, err
	}
	return &Browser{
		cfg: cfg, patience: patience, tabMemory: maxTabMemory,
		cache: newCache(cacheSize), places: make(chan struct{}, cmp.Or(cfg.Tabs, DefaultTabs)),
	}, nil
}

func find(named string) (string, error) {
	if named != "" {
		return exec.LookPath(named)
	}
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path, nil
		}
	}
	return "", ErrNoBrowser
}

// Render opens doc in a tab, and returns the page once it is done. It is safe for concurrent use.
func (b *Browser) Render(ctx context.Context, doc *crawl.Document) (crawl.Rendering, error) {
	select {
	case b.places <- struct{}{}:
		defer func() { <-b.places }()
	case <-ctx.Done():
		return crawl.Rendering{}, ctx.Err()
	}
	// A browser that dies takes all its pages along, and most are not to blame.
	for again := true; ; again = false {
		p, err := b.running(ctx)
		if err != nil {
			return crawl.Rendering{}, cmp.Or(ctx.Err(), err)
		}
		rendering, err := b.renderIn(ctx, p, doc)
		switch {
		case ctx.Err() != nil:
			return crawl.Rendering{}, ctx.Err()
		case err == nil:
			return rendering, nil
		case !p.dead():
			return crawl.Rendering{Err: err}, nil
		case !again:
			return crawl.Rendering{Err: errors.New("the browser died twice with this page open")}, nil
		}
	}
}

func (b *Browser) renderIn(ctx context.Context, p *process, doc *crawl.Document) (crawl.Rendering, error) {
	t, err := p.takeTab(ctx)
	if err != nil {
		return crawl.Rendering{}, err
	}
	var rendering crawl.Rendering
	if err = cmp.Or(p.cookies.open(doc), t.speak(ctx, doc.Language)); err == nil {
		rendering, err = b.visit(ctx, t, doc, &p.cookies)
	}
	err = cmp.Or(err, p.cookies.close(doc))
	p.putTab(t, err == nil && t.vacate(ctx) == nil)
	return rendering, err
}

// running returns a live process.
func (b *Browser) running(ctx context.Context) (*process, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case b.closed:
		return nil, errors.New("the browser has been closed")
	case b.process != nil && !b.process.dead():
		return b.process, nil
	case b.process != nil:
		b.process.stop()
	}
	var err error
	if b.process, err = start(ctx, b.cfg.Path, b.tabMemory); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", b.cfg.Path, err)
	}
	if err := b.process.checkSelectors(ctx, b.cfg.WaitFor, b.cfg.Click); err != nil {
		b.process.stop()
		return nil, err
	}
	return b.process, nil
}

// Close ends the browser's processes and removes its profile.
func (b *Browser) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed = true; b.process != nil {
		b.process.stop()
	}
}
