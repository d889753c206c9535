package linkcheck

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/reader"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/redact"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxWritten is how much of a malformed link is shown.
const maxWritten = 1 << 10

// linkTable holds each page's links until the end, when it is known which are
// bad. It spills to disk with the rest of the frontier.
const linkTable frontier.Table = "links"

// A Check collects the findings of a link check from all its readers. Its maps are by URL.
type Check struct {
	store     *frontier.Store
	fragments bool

	mu        sync.Mutex
	failed    map[string]BadLink
	hops      map[string]hop
	targets   map[string]Targets
	refreshes map[string]string // where a <meta> sends a page's readers
	suspects  []string          // URLs with a record that may be bad, though no page links to them
	// listed holds the pages that sitemaps list, whose links are checked even with NoFollow.
	// Another page's link may reach one first: false marks a page that was fetched and passed over.
	listed map[string]bool
}

type hop struct {
	to            string
	namesFragment bool // which a browser takes in place of the link's
}

// New returns a check that keeps its notes in store. fragments makes it look for each link's fragment.
func New(store *frontier.Store, fragments bool) *Check {
	return &Check{
		store: store, fragments: fragments, failed: map[string]BadLink{}, hops: map[string]hop{},
		targets: map[string]Targets{}, refreshes: map[string]string{}, listed: map[string]bool{},
	}
}

// NewGoal returns the check's goal for one reader.
func (c *Check) NewGoal(r *reader.Reader) reader.Goal { return &goal{Check: c, reader: r} }

type goal struct {
	*Check
	reader *reader.Reader

	// Of the present task:
	links       List
	malformed   map[string]error
	pageTargets Targets // nil unless the page was read for them
	refresh     string
}

// Needs reads for links only what the crawl would read anyway. With fragments, it scans
// other HTML too: a link to one of its fragments may turn up at any time, and no page is fetched twice.
func (g *goal) Needs(t *task.Task, a *task.Answer) reader.Need {
	declared := a.ContentType()
	isHTML, known := task.DeclaresHTML(declared)
	maybeSitemap := t.Listed > 0 && (strings.Contains(declared, "xml") || strings.Contains(declared, "gzip"))
	switch {
	case t.Start, t.Sitemap > 0, t.Own != nil, g.reader.ReadsCode(t, declared), (!known || isHTML || maybeSitemap) && g.reader.Scope.Contains([]byte(t.URL)):
		return reader.Everything
	case g.fragments && isHTML && a.Status < http.StatusMultipleChoices:
		return reader.OnlyMarkup
	}
	return reader.OnlyStatus
}

// Follows leaves out lazy images, whose URL a script may have to complete. The
// onward links that are to be checked come as related ones too.
func (*goal) Follows(kind htmlscan.Kind) bool {
	return kind != htmlscan.Lazy && kind != htmlscan.Onward
}

// TakesLinks counts the new links of a page that lies past the depth limit.
func (g *goal) TakesLinks(t *task.Task, base weburl.Base, links []htmlscan.Link) bool {
	r := g.reader
	if !r.Scope.TooDeep(t.Entry.Depth) {
		return !r.Scope.NoFollow || t.Start || g.isListed(t)
	}
	var met reader.RecentLinks
	for _, link := range links {
		u, err := r.Resolve(base, link.URL)
		if err == nil && !r.Scope.NoFollow && g.Follows(link.Kind) && !met.Repeats(link.URL) && !r.Frontier.Seen(u) && r.Scope.Wants(u) {
			r.Tally.Cut(result.LimitDepth, 1)
		}
	}
	return false
}

func (g *goal) isListed(t *task.Task) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	listed := g.listed[t.URL] || g.listed[t.FirstURL()]
	g.listed[t.URL], g.listed[t.FirstURL()] = listed, listed
	return listed
}

// list marks a page as listed, and queues it again if it has been passed over.
func (g *goal) list(u string, depth int) {
	g.mu.Lock()
	listed, met := g.listed[u]
	g.listed[u] = true
	g.mu.Unlock()
	if met && !listed {
		g.reader.Queue(u, depth, task.Detail{}).Repeat = true
	}
}

func (g *goal) SawHTML(base weburl.Base, scanned *htmlscan.Page) {
	if !g.fragments {
		return
	}
	g.pageTargets = NewTargets(scanned.Targets)
	if i := slices.IndexFunc(scanned.Links, func(l htmlscan.Link) bool { return l.Kind == htmlscan.Refresh }); i >= 0 {
		g.refresh, _ = base.Resolve(string(scanned.Links[i].URL)) // a bad one leads nowhere
	}
}

// SawLinks keeps each link that may turn out bad, with its line and text.
func (g *goal) SawLinks(t *task.Task, base weburl.Base, scanned *htmlscan.Page) {
	for _, link := range scanned.Links {
		if !g.Follows(link.Kind) {
			continue
		}
		var fragment []byte
		if g.fragments && link.Kind == htmlscan.Anchor {
			fragment = Fragment(link.URL)
		}
		if name, checked := g.name(t, base, link.URL); checked {
			g.links.AddScanned(name, fragment, scanned, link)
		}
	}
}

func (g *goal) SawLink(t *task.Task, base weburl.Base, ref string) {
	if name, checked := g.name(t, base, []byte(ref)); checked {
		if g.links.Add(name); t.Sitemap > 0 && g.reader.Scope.NoFollow {
			g.list(string(name), t.Entry.Depth+1)
		}
	}
}

// name returns the name that a link's result will have, and whether it is one to check.
// It notes the result of a malformed one.
func (g *goal) name(t *task.Task, base weburl.Base, ref []byte) (name []byte, checked bool) {
	u, err := g.reader.Resolve(base, ref)
	switch {
	case err == nil:
		return u, g.reader.Scope.Wants(u)
	case errors.Is(err, weburl.ErrNotHTTP):
		return nil, false
	case errors.Is(err, weburl.ErrTooLong):
		return []byte(reader.OverlongURL(t, base, ref)), true
	}
	written := redact.Passwords(string(ref[:min(len(ref), maxWritten)]))
	written = strings.ToValidUTF8(strings.ReplaceAll(strings.TrimSpace(written), "\x00", ""), "\ufffd")
	if g.reader.Scope.Excludes([]byte(written)) {
		return nil, false
	}
	if g.malformed == nil {
		g.malformed = map[string]error{}
	}
	g.malformed[written] = err
	return []byte(written), true
}

// SawRedirect notes a hop, since a link to any URL of a chain gets no request of its own.
func (g *goal) SawRedirect(from, to string, namesFragment bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hops[from] = hop{to, namesFragment}
}

func (g *goal) Finished(t *task.Task, record *result.Record) {
	if links := g.links.Take(); links != nil {
		g.reader.Fail(g.store.Put(linkTable, record.FinalURL, links))
	}
	g.mu.Lock()
	switch record.Result {
	case result.Fetched:
		delete(g.hops, record.FinalURL) // it may have redirected once, to set a cookie
	case result.Redirected:
		g.suspects = append(g.suspects, record.URL)
	default:
		g.suspects = append(g.suspects, record.URL)
		failure := BadLink{FinalURL: record.FinalURL, Status: record.Status, Result: record.Result, Err: record.Err}
		g.failed[record.URL], g.failed[record.FinalURL] = failure, failure
	}
	for written, err := range g.malformed {
		g.failed[written] = BadLink{FinalURL: written, Result: result.Broken, Err: err}
	}
	if g.pageTargets != nil {
		g.targets[record.FinalURL] = g.pageTargets
	}
	if g.refresh != "" {
		g.refreshes[record.FinalURL] = g.refresh
	}
	listed := t.Start || g.listed[record.URL]
	g.mu.Unlock()
	g.malformed, g.pageTargets, g.refresh = nil, nil, ""
	if listed && record.Result == result.Redirected && record.Err == nil && g.reader.Scope.NoFollow {
		g.list(t.URL, t.Entry.Depth) // the target has a task of its own
	}
}
