package reader

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
)

// A Chooser holds the selectors that choose the links to follow. Nil chooses all.
type Chooser struct {
	selectors []*extract.Selector
	misses    extract.Misses
}

// NewChooser returns nil if there are no selectors.
func NewChooser(sources []string) (*Chooser, error) {
	if len(sources) == 0 {
		return nil, nil
	}
	c := new(Chooser)
	for _, source := range sources {
		selector, err := extract.Compile(source)
		if err != nil {
			return nil, err
		}
		c.selectors = append(c.selectors, selector)
	}
	return c, nil
}

// choose returns the links that the selectors find in a page, and its assets and
// refreshes. Those that were scanned keep what the scanner has learned of them.
func (c *Chooser) choose(page *Page, scanned []htmlscan.Link) []htmlscan.Link {
	if c == nil {
		return scanned
	}
	document, err := page.Document()
	if err != nil {
		page.Err = err
		return nil
	}
	byRef := map[string][]htmlscan.Link{}
	var links []htmlscan.Link
	for _, link := range scanned {
		if link.Kind == htmlscan.Anchor || link.Kind == htmlscan.Frame || link.Kind == htmlscan.Onward {
			byRef[string(link.URL)] = append(byRef[string(link.URL)], link)
		} else {
			links = append(links, link)
		}
	}
	for _, selector := range c.selectors {
		found := false
		for ref := range document.Links(selector) {
			same, known := byRef[ref]
			if !known {
				same = []htmlscan.Link{{URL: []byte(ref)}}
			}
			links, byRef[ref], found = append(links, same...), nil, true
		}
		c.misses.Note(selector.String(), found, func() string { return document.Explain(selector) })
	}
	page.Err = cmp.Or(page.Err, document.Err())
	return links
}

// Report warns of the selectors that found no link on any page, and so may be mistaken.
func (c *Chooser) Report(warn func(string)) {
	if c == nil {
		return
	}
	for _, selector := range c.selectors {
		if pages, reason := c.misses.Never(selector.String()); pages > 0 {
			warn(fmt.Sprintf("%q found no link to follow on any page%s", selector, reason))
		}
	}
}

// readJSON queues the links that a page has if it is JSON.
func (r *Reader) readJSON(t *task.Task, page *Page, nofollow bool) {
	follows := r.Chooser != nil || r.FollowNext
	if !follows && !t.Start || !extract.IsJSON(page.ContentType, page.Body) {
		return
	}
	if r.Hints && !r.readsJSON() && t.Paging == nil {
		r.Tally.Notice(NoticeJSON)
	}
	for _, link := range r.Chooser.choose(page, nil) {
		if !r.holdsBack(page, nil, link, nofollow) {
			r.consider(t, page.Base, link.URL)
		}
	}
	if r.FollowNext {
		r.followNext(t, page, nofollow)
	}
	if follows {
		r.explainDeadEnd(t, page, nil)
	}
	r.cutTraps(t, page.Body)
}

func (r *Reader) followNext(t *task.Task, page *Page, nofollow bool) {
	if next := []byte(nextLink(page.Header["Link"])); len(next) > 0 && t.Paging == nil && !r.holdsBack(page, nil, htmlscan.Link{URL: next}, nofollow) {
		r.consider(t, page.Base, next)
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
