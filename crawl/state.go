package crawl

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/autothrottle/autothrottle/internal/fetch"
	"github.com/autothrottle/autothrottle/internal/frontier"
)

const (
	passTable frontier.Table = "crawl"
	passKey   string         = "pass"

	addBatch = 1000
)

// passState is how far the first crawl, or a refresh, has come. It is stored as JSON.
type passState struct {
	Number   int  `json:"number"`
	Refresh  bool `json:"refresh,omitzero"`
	Seeded   bool `json:"seeded,omitzero"`  // a refresh has queued the earlier URLs
	Reached  bool `json:"reached,omitzero"` // a start URL has been fetched
	Finished bool `json:"finished,omitzero"`
	Pages    int  `json:"pages"`

	// Filters is a digest of the settings that chose the links when the pass
	// began. If they have changed, a refresh must read unchanged pages too,
	// for the links that were left out.
	Filters uint64 `json:"filters,omitzero"`
	Reread  bool   `json:"reread,omitzero"`
}

// open readies the frontier, and queues the start URLs.
func (r *run) open() error {
	var mark []byte
	switch {
	case r.cfg.Job != nil:
		shared, err := r.cfg.Job.Join(r.ctx, r.jobScope())
		if err != nil {
			return err
		}
		r.frontier = shared
	case r.cfg.State != "":
		store, err := frontier.Open(r.cfg.State)
		if err != nil {
			return err
		}
		r.frontier, r.store = store, store
		if err := r.choosePass(); err != nil {
			return err
		}
		mark = store.Mark()
	default:
		r.store = frontier.Temporary()
		r.frontier = r.store
	}
	if r.cfg.Resume != nil {
		if err := r.cfg.Resume(mark); err != nil {
			return err
		}
	}
	if r.cfg.Refresh && !r.refreshing {
		r.ledger.warn("the crawl was not finished, so it goes on; refresh it afterwards")
	}
	if err := r.addStarts(); err != nil {
		return err
	}
	if r.refreshing && !r.ledger.pass.Seeded {
		return r.seedRefresh()
	}
	return nil
}

// choosePass resumes the stored pass, or begins the next.
func (r *run) choosePass() error {
	pass := &r.ledger.pass
	stored, err := r.store.Get(r.ctx, passTable, passKey)
	if err != nil {
		return err
	}
	if stored != nil {
		if err := json.Unmarshal(stored, pass); err != nil {
			return fmt.Errorf("the crawl's state is damaged: %w", err)
		}
	}
	r.ledger.savedPass = *pass
	// A crawl that never reached a start URL is worth trying again.
	if pass.Number == r.store.Pass() && pass.Finished && (r.cfg.Refresh || !pass.Reached) {
		if err := r.store.StartPass(); err != nil {
			return err
		}
	}
	if stored == nil || pass.Number != r.store.Pass() {
		filters := r.filtersDigest()
		*pass = passState{Number: r.store.Pass(), Refresh: r.cfg.Refresh, Filters: filters, Reread: pass.Filters != 0 && pass.Filters != filters}
	}
	r.rereading = pass.Reread
	pass.Finished = false
	r.refreshing, r.scheduler.pages, r.scheduler.pass = pass.Refresh, pass.Pages, pass.Number
	r.tally.update(func(s *Summary) { s.Earlier = pass.Pages })
	return nil
}

func (l *ledger) savePass() error {
	if l.cfg.State == "" || l.pass == l.savedPass && l.pass != (passState{}) {
		return nil
	}
	l.savedPass = l.pass
	stored, _ := json.Marshal(l.pass) // it holds only plain data
	return l.frontier.Put(passTable, passKey, stored)
}

func (r *run) addStarts() error {
	payload := detail{Start: true}.payload()
	for urls := range slices.Chunk(r.starts, addBatch) {
		requests := make([]frontier.Request, len(urls))
		for i, u := range urls {
			requests[i] = frontier.Request{URL: u, Payload: payload}
		}
		if err := r.add(requests); err != nil {
			return err
		}
	}
	return nil
}

// add finds the requests' slots and queues them.
func (r *run) add(requests []frontier.Request) error {
	var lookups errgroup.Group
	lookups.SetLimit(fetch.MaxLookups)
	for i := range requests {
		find := func() error {
			requests[i].Key = r.keys.of(requests[i].URL)
			return r.ctx.Err()
		}
		if r.cfg.GroupBy == ByIP {
			lookups.Go(find)
		} else if err := find(); err != nil {
			return err
		}
	}
	if err := lookups.Wait(); err != nil {
		return err
	}
	return r.frontier.Add(r.ctx, requests...)
}

func (r *run) filtersDigest() uint64 {
	scope := r.jobScope()
	delete(scope, "start URLs")
	delete(scope, "group-by")
	return xxh3.HashString(fmt.Sprint(scope))
}

// jobScope is what the workers of a job must agree on.
func (r *run) jobScope() frontier.Scope {
	patterns := func(all []*regexp.Regexp) string {
		var texts []string
		for _, pattern := range all {
			texts = append(texts, strconv.Quote(pattern.String()))
		}
		slices.Sort(texts)
		return strings.Join(texts, " ")
	}
	starts := slices.Compact(slices.Sorted(slices.Values(r.starts)))
	hostPages := map[string]int{}
	for name, host := range r.cfg.Hosts {
		if host.MaxPages > 0 {
			hostPages[name] = host.MaxPages
		}
	}
	return frontier.Scope{
		"start URLs":           fmt.Sprintf("%d with digest %016x", len(starts), xxh3.HashString(strings.Join(starts, "\n"))),
		"include":              patterns(r.cfg.Include),
		"exclude":              patterns(r.cfg.Exclude),
		"subdomains":           strconv.FormatBool(r.cfg.Subdomains),
		"no-follow":            strconv.FormatBool(r.cfg.NoFollow),
		"sitemaps":             strconv.FormatBool(r.cfg.Sitemaps),
		"ignore-robots":        strconv.FormatBool(r.cfg.IgnoreRobots),
		"ignore-traps":         strconv.FormatBool(r.cfg.IgnoreTraps),
		"allow-private":        strconv.FormatBool(r.cfg.AllowPrivate),
		"max-depth":            strconv.Itoa(r.cfg.MaxDepth),
		frontier.PageLimit:     strconv.Itoa(r.cfg.MaxPages),
		"max-pages-per-host":   strconv.Itoa(r.cfg.MaxHostPages),
		"page limits of hosts": fmt.Sprint(hostPages),
		"group-by":             [...]string{"host", "domain", "ip"}[r.cfg.GroupBy],
	}
}
