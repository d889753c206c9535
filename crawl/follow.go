package crawl

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
)

// maxExplained is how many pages are searched for the reason why a selector finds no link.
const maxExplained = 50

// A chooser holds the selectors of [Config.Follow], and learns which never match.
type chooser struct {
	selectors []*extract.Selector

	mu      sync.Mutex
	pages   int
	matched []bool
	reasons []string // why not
}

func newChooser(sources []string) (*chooser, error) {
	c := &chooser{matched: make([]bool, len(sources)), reasons: make([]string, len(sources))}
	for _, source := range sources {
		selector, err := extract.Compile(source)
		if err != nil {
			return nil, &ConfigError{"Follow", "has a bad " + err.Error()}
		}
		c.selectors = append(c.selectors, selector)
	}
	return c, nil
}

// choose returns the links that the selectors find in a page, and its assets and
// refreshes. Those that were scanned keep what the scanner has learned of them.
func (c *chooser) choose(page *Page, scanned []htmlscan.Link) []htmlscan.Link {
	if len(c.selectors) == 0 {
		return scanned
	}
	document, err := page.selectable()
	if err != nil {
		page.Err = err
		return nil
	}
	byRef := map[string][]htmlscan.Link{}
	var links []htmlscan.Link
	for _, link := range scanned {
		if link.Kind == htmlscan.Anchor || link.Kind == htmlscan.Frame {
			byRef[string(link.URL)] = append(byRef[string(link.URL)], link)
		} else {
			links = append(links, link)
		}
	}
	for i, selector := range c.selectors {
		found := false
		for ref := range document.Links(selector) {
			same, known := byRef[ref]
			if !known {
				same = []htmlscan.Link{{URL: []byte(ref)}}
			}
			links, byRef[ref], found = append(links, same...), nil, true
		}
		if c.note(i, found) {
			c.explain(i, document.Explain(selector))
		}
	}
	page.Err = cmp.Or(page.Err, document.Err())
	return links
}

// note reports whether it is still worth asking why selector i has found nothing.
func (c *chooser) note(i int, found bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.matched[i] = c.matched[i] || found; i == 0 {
		c.pages++
	}
	return !c.matched[i] && c.reasons[i] == "" && c.pages <= maxExplained
}

func (c *chooser) explain(i int, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reason != "" {
		c.reasons[i] = ": " + reason
	}
}

// report warns of the selectors that found no link on any page, and so may be mistaken.
func (c *chooser) report(warn func(string)) {
	for i, selector := range c.selectors {
		if c.pages > 0 && !c.matched[i] {
			warn(fmt.Sprintf("%q found no link to follow on any page%s", selector, c.reasons[i]))
		}
	}
}

// addChoices adds to a job's scope the settings that choose links. One that is not
// set is left out, so that a job or state from before it existed still fits.
func (c *Config) addChoices(scope frontier.Scope) {
	for name, set := range map[string]bool{
		"no-parent": c.NoParent, "dedupe": c.Dedupe, "ignore-robots-tags": c.IgnoreRobotsTags, "follow-actions": c.FollowActions, "next pages": c.FollowNext,
	} {
		if set {
			scope[name] = "true"
		}
	}
	if len(c.Follow) > 0 {
		scope["follow"] = fmt.Sprintf("%q", slices.Sorted(slices.Values(c.Follow)))
	}
}

// NoticeJSON counts the start URLs that gave JSON, of which nothing was made.
const NoticeJSON Notice = "JSON, whose links are not followed"

// readJSON queues the links that a response has if it is JSON.
func (r *reader) readJSON(t *task, page *Page, nofollow bool) {
	if len(r.cfg.Follow) == 0 && !r.cfg.FollowNext && !t.Start || !extract.IsJSON(page.ContentType, page.Body) {
		return
	}
	switch {
	case len(r.cfg.Follow) > 0:
		for _, link := range r.chooser.choose(page, nil) {
			if !r.holdsBack(page, nil, link, nofollow) {
				r.consider(t, page.base, link.URL)
			}
		}
	case !r.cfg.FollowNext && r.cfg.OnPage == nil && !r.cfg.checksLinks():
		r.tally.notice(NoticeJSON)
	}
	if r.cfg.FollowNext {
		r.followNext(t, page, nofollow)
	}
	if len(r.cfg.Follow) > 0 || r.cfg.FollowNext {
		r.explainDeadEnd(t, page, nil)
	}
	r.cutTraps(t, page.Body)
}

func (r *reader) followNext(t *task, page *Page, nofollow bool) {
	if next := []byte(nextLink(page.Header["Link"])); len(next) > 0 && !r.holdsBack(page, nil, htmlscan.Link{URL: next}, nofollow) {
		r.consider(t, page.base, next)
	}
}

var (
	headerLink = regexp.MustCompile(`<([^>]*)>((?:"(?:\\.|[^"\\])*"|[^,"])*)`)
	linkParam  = regexp.MustCompile(`;\s*([\w*-]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|([^;]*))`)
)

// nextLink returns the target whose relation is "next" in a Link header (RFC 8288), or "".
func nextLink(values []string) string {
	for _, link := range headerLink.FindAllStringSubmatch(strings.Join(values, ","), -1) {
		for _, param := range linkParam.FindAllStringSubmatch(strings.ToLower(link[2]), -1) {
			if param[1] == "rel" && slices.Contains(strings.Fields(param[2]+param[3]), "next") {
				return link[1]
			}
		}
	}
	return ""
}
