package crawl

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/linkcheck"
)

// ErrNoFragment is the error of a [BadLink] whose page has no element with the id or name that it asks for.
var ErrNoFragment = errors.New("no such fragment")

// A Place is where a page or a style sheet holds a link.
type Place struct {
	Page string
	Line int    // from 1; 0 for a link in a sitemap or a header
	Text string // of the link, or an image's alt; cut at 120 bytes
}

// linkTable holds each page's links until the end, when it is known which are
// bad. It spills to disk with the rest of the frontier.
const linkTable frontier.Table = "links"

// linkNotes is what a link check keeps of one page.
type linkNotes struct {
	links     []byte            // a packed linkcheck.List
	malformed map[string]error  // those of them that are no URL
	targets   linkcheck.Targets // nil unless the page was read for them
	refresh   string            // where a <meta> sends its readers
}

// A linkReport collects a link check's findings, one call at a time. Its maps are by URL.
type linkReport struct {
	store     *frontier.Store
	failed    map[string]BadLink
	hops      map[string]redirectHop
	targets   map[string]linkcheck.Targets
	refreshes map[string]string
	suspects  []string // URLs with a record that may be bad, though no page links to them
}

type redirectHop struct {
	to          string
	ownFragment bool // which a browser takes in place of the link's
}

func newLinkReport(store *frontier.Store) *linkReport {
	return &linkReport{
		store: store, failed: map[string]BadLink{}, hops: map[string]redirectHop{},
		targets: map[string]linkcheck.Targets{}, refreshes: map[string]string{},
	}
}

// noteHop records a redirect. A link to any URL of a chain gets no request of its own.
func (l *ledger) noteHop(from string, hop redirectHop) {
	if l.links != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.links.hops[from] = hop
	}
}

func (l *linkReport) note(record *Record, notes linkNotes) error {
	switch record.Result {
	case Fetched:
		delete(l.hops, record.FinalURL) // it may have redirected once, to set a cookie
	case Redirected:
		l.suspects = append(l.suspects, record.URL)
	default:
		l.suspects = append(l.suspects, record.URL)
		failure := BadLink{FinalURL: record.FinalURL, Status: record.Status, Result: record.Result, Err: record.Err}
		l.failed[record.URL], l.failed[record.FinalURL] = failure, failure
	}
	for written, err := range notes.malformed {
		l.failed[written] = BadLink{FinalURL: written, Result: Broken, Err: err}
	}
	if notes.targets != nil {
		l.targets[record.FinalURL] = notes.targets
	}
	if notes.refresh != "" {
		l.refreshes[record.FinalURL] = notes.refresh
	}
	if notes.links == nil {
		return nil
	}
	return l.store.Put(linkTable, record.FinalURL, notes.links)
}

// judge follows a link through its redirects, and reports whether it is bad.
func (l *linkReport) judge(u string, fragment []byte) (link BadLink, bad bool) {
	at := u
	for range MaxRedirects + 1 {
		if link, bad = l.failed[at]; bad {
			link.URL = u
			return link, true
		}
		hop, redirects := l.hops[at]
		if !redirects {
			if len(fragment) == 0 || !l.lacks(at, fragment) {
				return link, false
			}
			suffix := "#" + string(fragment)
			return BadLink{URL: u + suffix, FinalURL: at + suffix, Status: http.StatusOK, Result: Broken, Err: ErrNoFragment}, true
		}
		if at = hop.to; hop.ownFragment {
			fragment = nil
		}
	}
	return BadLink{URL: u, FinalURL: at, Result: Broken, Err: errTooManyRedirects}, true
}

// lacks reports whether a page is known not to have a fragment. Static sites move a
// page by leaving one that refreshes to it, and whose script passes the fragment on.
func (l *linkReport) lacks(page string, fragment []byte) bool {
	for range MaxRedirects {
		targets := l.targets[page]
		next := cmp.Or(l.hops[page].to, l.refreshes[page])
		switch {
		case targets.Has(fragment):
			return false
		case next == "":
			return targets != nil
		}
		page = next
	}
	return true
}

func (l *linkReport) report(onBadLink func(BadLink) error) error {
	found := map[string]*BadLink{}
	judge := func(u string, fragment []byte) *BadLink {
		link, bad := l.judge(u, fragment)
		if !bad {
			return nil
		}
		if found[link.URL] == nil {
			found[link.URL] = new(link)
		}
		return found[link.URL]
	}
	for _, u := range l.suspects {
		judge(u, nil)
	}
	err := l.store.Scan(linkTable, "", func(page string, packed []byte) error {
		links, err := linkcheck.Unpack(packed)
		if err != nil {
			return err
		}
		for link := range links {
			if bad := judge(string(link.URL), link.Fragment); bad != nil {
				bad.add(Place{page, link.Line, string(link.Text)})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, u := range slices.Sorted(maps.Keys(found)) {
		if err := onBadLink(*found[u]); err != nil {
			return err
		}
	}
	return nil
}

// add takes places in order of page and line.
func (b *BadLink) add(place Place) {
	last := len(b.Places) - 1
	if last < 0 || b.Places[last].Page != place.Page {
		b.Referrers = append(b.Referrers, place.Page)
	}
	if last < 0 || b.Places[last] != place {
		b.Places = append(b.Places, place)
	}
}
