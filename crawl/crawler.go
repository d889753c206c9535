package crawl

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// agent is the product token that robots.txt and robots meta tags know us by.
const agent = "autothrottle"

// A Crawler runs one crawl.
type Crawler struct {
	cfg     Config
	starts  []string // canonical
	scope   *scope
	headers *headers
	chooser *chooser

	started   atomic.Bool
	tally     tally
	scheduler atomic.Pointer[scheduler] // once it runs
}

// New checks cfg, and returns a [*ConfigError] if it is invalid. It touches
// neither the network nor the disk.
func New(cfg Config) (*Crawler, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg.fillDefaults()
	c := &Crawler{cfg: cfg, starts: make([]string, len(cfg.Start))}
	c.scope, c.headers = newScope(&c.cfg), newHeaders(&c.cfg)
	if err := c.useFolder(); err != nil {
		return nil, err
	}
	for i, typed := range cfg.Start {
		u, err := weburl.ParseTyped(typed)
		if err != nil {
			return nil, &ConfigError{"Start", fmt.Sprintf("has a bad URL, %s: %v", quoteTyped(typed), err)}
		}
		c.starts[i] = u + cfg.routeOf(typed)
		c.scope.add(weburl.Host(u))
		c.scope.addFolder(weburl.Host(u), namedFolder(weburl.Path(u)))
		c.headers.trust(weburl.Origin(u), weburl.Credentials(typed))
	}
	c.scope.signIn, c.scope.soleFolder = newSignIn(&c.cfg, c.headers), soleFolder(&c.cfg, c.starts)
	var err error
	if c.chooser, err = newChooser(cfg.Follow); err != nil {
		return nil, err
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
	c.tally.begin()
	err := c.run(ctx)
	c.tally.end()
	return c.tally.summary(), err
}

// Progress may be called from any goroutine, callbacks included, before,
// during and after Run.
func (c *Crawler) Progress() Progress {
	p := Progress{Summary: c.tally.summary()}
	if s := c.scheduler.Load(); s != nil {
		s.fillProgress(&p)
	}
	return p
}
