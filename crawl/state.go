package crawl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

const (
	passTable frontier.Table = "crawl"
	passKey   string         = "pass"
)

// passState is how far the first crawl, or a refresh, has come. It is stored as JSON.
type passState struct {
	Number     int  `json:"number"`
	Refresh    bool `json:"refresh,omitzero"`
	Seeded     bool `json:"seeded,omitzero"`  // a refresh has queued the earlier URLs
	Reached    bool `json:"reached,omitzero"` // a start URL has been fetched
	Finished   bool `json:"finished,omitzero"`
	Deferred   bool `json:"deferred,omitzero"` // it would be finished, but for deferred URLs
	Pages      int  `json:"pages"`
	Unanswered int  `json:"unanswered,omitzero"`

	// Filters is a digest of the settings that chose the links when the pass
	// began. If they have changed, a refresh must read unchanged pages too,
	// for the links that were left out.
	Filters uint64 `json:"filters,omitzero"`
	Reread  bool   `json:"reread,omitzero"`
}

// storage is where a crawl keeps its URLs, and what it found there at its start.
type storage struct {
	frontier    frontier.Frontier
	store       *frontier.Store // the frontier, unless there is a Job
	pass, saved passState       // to go on with, and as it is stored
	mark        []byte
}

func (c *Crawler) openStorage(ctx context.Context) (st storage, err error) {
	switch {
	case c.cfg.Job != nil:
		st.frontier, err = c.cfg.Job.Join(ctx, c.jobScope())
		return st, err
	case c.cfg.State == "":
		st.store = frontier.Temporary()
	default:
		if st.store, err = frontier.Open(c.cfg.State); err != nil {
			return st, err
		}
		if err := c.choosePass(ctx, &st); err != nil {
			return st, errors.Join(err, st.store.Close())
		}
		st.mark = st.store.Mark()
	}
	st.frontier = st.store
	return st, nil
}

// choosePass resumes the stored pass, or begins the next.
func (c *Crawler) choosePass(ctx context.Context, st *storage) error {
	stored, err := st.store.Get(ctx, passTable, passKey)
	if err != nil {
		return err
	}
	if stored != nil {
		if err := json.Unmarshal(stored, &st.saved); err != nil {
			return fmt.Errorf("the crawl's state is damaged: %w", err)
		}
	}
	pass := st.saved
	refresh := c.cfg.Refresh && !c.cfg.RetryFailed
	// One host that is down must not keep all the others from being refreshed.
	if pass.Number == st.store.Pass() && pass.Deferred && refresh {
		if err := keepDeferred(ctx, st.store); err != nil {
			return err
		}
		pass.Finished = true
	}
	// A crawl that never reached a start URL is worth trying again.
	if pass.Number == st.store.Pass() && pass.Finished && (refresh || !pass.Reached) {
		if err := st.store.StartPass(); err != nil {
			return err
		}
	}
	if stored == nil || pass.Number != st.store.Pass() {
		filters := c.filtersDigest()
		pass = passState{Number: st.store.Pass(), Refresh: c.cfg.Refresh, Filters: filters, Reread: pass.Filters != 0 && pass.Filters != filters}
	}
	pass.Finished, pass.Deferred = false, false
	st.pass = pass
	return nil
}

// seeded notes that a refresh has queued the earlier URLs.
func (l *ledger) seeded() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pass.Seeded = true
}

func (l *ledger) savePass() error {
	if l.cfg.State == "" || l.pass == l.savedPass && l.pass != (passState{}) {
		return nil
	}
	l.savedPass = l.pass
	stored, _ := json.Marshal(l.pass) // it holds only plain data
	return l.frontier.Put(passTable, passKey, stored)
}

func (c *Crawler) filtersDigest() uint64 {
	scope := c.jobScope()
	delete(scope, "start URLs")
	delete(scope, "group-by")
	return xxh3.HashString(fmt.Sprint(scope))
}

// jobScope is what the workers of a job must agree on.
func (c *Crawler) jobScope() frontier.Scope {
	patterns := func(all []*regexp.Regexp) string {
		var texts []string
		for _, pattern := range all {
			texts = append(texts, strconv.Quote(pattern.String()))
		}
		slices.Sort(texts)
		return strings.Join(texts, " ")
	}
	starts := slices.Compact(slices.Sorted(slices.Values(c.starts)))
	hostPages := map[string]int{}
	for name, host := range c.cfg.Hosts {
		if host.MaxPages > 0 {
			hostPages[name] = host.MaxPages
		}
	}
	scope := frontier.Scope{
		"start URLs":           fmt.Sprintf("%d with digest %016x", len(starts), xxh3.HashString(strings.Join(starts, "\n"))),
		"include":              patterns(c.cfg.Include),
		"exclude":              patterns(c.cfg.Exclude),
		"subdomains":           strconv.FormatBool(c.cfg.Subdomains),
		"no-follow":            strconv.FormatBool(c.cfg.NoFollow),
		"sitemaps":             strconv.FormatBool(c.cfg.Sitemaps),
		"ignore-robots":        strconv.FormatBool(c.cfg.IgnoreRobots),
		"ignore-traps":         strconv.FormatBool(c.cfg.IgnoreTraps),
		"allow-private":        strconv.FormatBool(c.cfg.AllowPrivate),
		"max-depth":            strconv.Itoa(c.cfg.MaxDepth),
		frontier.PageLimit:     strconv.Itoa(c.cfg.MaxPages),
		"max-pages-per-host":   strconv.Itoa(c.cfg.MaxHostPages),
		"page limits of hosts": fmt.Sprint(hostPages),
		"group-by":             [...]string{"host", "domain", "ip"}[c.cfg.GroupBy],
	}
	c.cfg.addChoices(scope)
	if c.cfg.Renderer != nil {
		scope["render"] = map[bool]string{false: "auto", true: "always"}[c.cfg.RenderAll]
	}
	if c.cfg.Assets {
		scope["assets"] = "true"
	}
	if c.cfg.OnBody != nil {
		scope["download"] = "true" // so the first refresh with it asks for every body
	}
	return scope
}
