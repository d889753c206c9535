package linkcheck

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/retry"
)

// ErrNoFragment is the error of a [BadLink] whose page has no element with the id or name that it asks for.
var ErrNoFragment = errors.New("no such fragment")

// A BadLink is a link that did not work.
type BadLink struct {
	URL      string
	FinalURL string
	Status   int
	Result   result.Result
	Err      error
	Places   []Place // in order of page and line; none for a start URL that nothing links to
}

// A Place is where a page or a style sheet holds a link.
type Place struct {
	Page string
	Line int    // from 1; 0 for a link in a sitemap or a header
	Text string // of the link, or an image's alt; cut at 120 bytes
}

// Report calls onBadLink for each link that did not work, in order of URL. The readers must have stopped.
func (c *Check) Report(onBadLink func(BadLink) error) error {
	found := map[string]*BadLink{}
	find := func(u string, fragment []byte) *BadLink {
		link, bad := c.trace(u, fragment)
		if !bad {
			return nil
		}
		if found[link.URL] == nil {
			found[link.URL] = new(link)
		}
		return found[link.URL]
	}
	for _, u := range c.suspects {
		find(u, nil)
	}
	err := c.store.Scan(linkTable, "", func(page string, packed []byte) error {
		links, err := Unpack(packed)
		if err != nil {
			return err
		}
		for link := range links {
			if bad := find(string(link.URL), link.Fragment); bad != nil {
				if place := (Place{page, link.Line, string(link.Text)}); len(bad.Places) == 0 || bad.Places[len(bad.Places)-1] != place {
					bad.Places = append(bad.Places, place)
				}
			}
		}
		return nil
	})
	for _, u := range slices.Sorted(maps.Keys(found)) {
		if err == nil {
			err = onBadLink(*found[u])
		}
	}
	return err
}

// trace follows a link through its redirects, and reports whether it is bad.
func (c *Check) trace(u string, fragment []byte) (link BadLink, bad bool) {
	at := u
	for range retry.MaxRedirects + 1 {
		if link, bad = c.failed[at]; bad {
			link.URL = u
			return link, true
		}
		next, redirects := c.hops[at]
		if !redirects {
			if len(fragment) == 0 || !c.lacks(at, fragment) {
				return link, false
			}
			suffix := "#" + string(fragment)
			return BadLink{URL: u + suffix, FinalURL: at + suffix, Status: http.StatusOK, Result: result.Broken, Err: ErrNoFragment}, true
		}
		if at = next.to; next.namesFragment {
			fragment = nil
		}
	}
	return BadLink{URL: u, FinalURL: at, Result: result.Broken, Err: retry.ErrTooManyRedirects}, true
}

// lacks reports whether a page is known not to have a fragment. Static sites move a
// page by leaving one that refreshes to it, and whose script passes the fragment on.
func (c *Check) lacks(page string, fragment []byte) bool {
	for range retry.MaxRedirects {
		targets, next := c.targets[page], cmp.Or(c.hops[page].to, c.refreshes[page])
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
