package crawl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/autothrottle/autothrottle/internal/content/markdown"
	"github.com/autothrottle/autothrottle/internal/engine/paging"
	"github.com/autothrottle/autothrottle/internal/engine/reader"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/redact"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A Crawler runs one crawl.
type Crawler struct {
	cfg      Config
	starts   []string      // canonical
	folder   *folder.Site  // cfg.Folder
	post     *task.Request // of cfg.Data
	pager    *paging.Pager
	chooser  *reader.Chooser
	markdown markdown.Options

	started   atomic.Bool
	tally     result.Tally
	pass      atomic.Pointer[Pass]
	scheduler atomic.Pointer[scheduler.Scheduler] // once it runs
}

// New checks cfg, and returns a [*ConfigError] if it is invalid or its fields
// contradict each other. It touches neither the network nor the disk.
func New(cfg Config) (*Crawler, error) {
	err := cfg.validate()
	if err != nil {
		return nil, err
	}
	cfg.fillDefaults()
	c := &Crawler{cfg: cfg, starts: make([]string, len(cfg.Start))}
	for i, typed := range cfg.Start {
		if c.starts[i], err = weburl.ParseTyped(typed); err != nil {
			return nil, &ConfigError{"Start", fmt.Sprintf("has a bad URL, %s: %v", redact.Quote(typed), err)}
		}
		if cfg.Renderer != nil {
			c.starts[i] += string(weburl.Route([]byte(typed)))
		}
	}
	if f := cfg.Folder; f != nil {
		if c.folder, err = folder.New(f.Files, cmp.Or(f.URL, folder.DefaultURL), f.CleanURLs); err != nil {
			return nil, &ConfigError{"Folder", fmt.Sprintf("has a bad URL, %s: %v", redact.Quote(f.URL), err)}
		}
	}
	if c.chooser, err = reader.NewChooser(cfg.Follow); err != nil {
		return nil, &ConfigError{"Follow", "has a bad " + err.Error()}
	}
	if c.post, err = paging.Post(cfg.Data, cfg.Header); err != nil {
		return nil, &ConfigError{"Data", err.Error()}
	}
	if c.pager, err = paging.New(cfg.Next, slices.Concat(cfg.Rows, cfg.Follow), c.starts); err != nil {
		return nil, &ConfigError{"Next", err.Error()}
	}
	if c.markdown, err = cfg.Markdown.compile(); err != nil {
		return nil, &ConfigError{"Markdown", err.Error()}
	}
	return c, nil
}

// Run crawls until nothing is left, a callback or the state fails, or ctx
// ends. In the last case it drops the requests in flight, saves its progress
// and returns ctx's error. Pages that fail are no error of Run's, unless every
// start URL does: see [ErrNoStart]. A Crawler runs once.
func (c *Crawler) Run(ctx context.Context) (Summary, error) {
	if c.started.Swap(true) {
		return Summary{}, errors.New("a Crawler runs only once")
	}
	stopClock := c.tally.Time()
	err := c.run(ctx)
	stopClock()
	return Summary(c.tally.Summary()), err
}

// Progress may be called from any goroutine, callbacks included, before, during and after Run.
func (c *Crawler) Progress() Progress {
	p := Progress{Summary: Summary(c.tally.Summary()), Rendering: int(c.tally.Rendering.Load())}
	if pass := c.pass.Load(); pass != nil {
		p.Pass = *pass
	}
	if s := c.scheduler.Load(); s != nil {
		waiting, running := s.Progress(func(key string, records, queued, inFlight int) {
			p.Hosts, p.InFlight = append(p.Hosts, HostProgress{key, records, queued, inFlight}), p.InFlight+inFlight
		})
		if running {
			p.Queued = waiting
		}
	}
	return p
}

// startURLs returns the start URLs, which for a folder are all its pages in scope.
func (c *Crawler) startURLs(within *scope.Scope) ([]string, error) {
	if c.folder == nil {
		return c.starts, nil
	}
	pages, err := c.folder.Pages()
	switch {
	case err != nil:
		return nil, err
	case len(pages) == 0:
		return nil, errors.New("the folder holds no HTML file")
	}
	if pages = slices.DeleteFunc(pages, func(u string) bool { return !within.Contains([]byte(u)) }); len(pages) == 0 {
		return nil, errors.New("the filters leave none of the folder's HTML files")
	}
	return pages, nil
}

// folderClient returns the client that reads the folder, or nil.
func (c *Crawler) folderClient() *fetch.Client {
	if c.folder == nil {
		return nil
	}
	return fetch.New(fetch.Options{Timeout: c.cfg.Timeout, MaxBodySize: c.cfg.MaxBodySize, Transport: c.folder})
}
