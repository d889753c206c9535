package reader

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// overlongPrefix is how much of an overlong link its record shows.
const overlongPrefix = 1 << 10

var errTooManyLinks = fmt.Errorf("more than %d links: the rest were left out", htmlscan.DefaultMaxLinks)

// readLinks queues the links of a page in HTML or Markdown. nofollow is what the page as a whole asks.
func (r *Reader) readLinks(t *task.Task, page *Page, scanned *htmlscan.Page, nofollow bool) {
	if !r.goal.TakesLinks(t, page.Base, scanned.Links) {
		return
	}
	r.goal.SawLinks(t, page.Base, scanned)
	if scanned.TooManyLinks {
		page.Err = errTooManyLinks
	}
	var met RecentLinks
	// By the time that a link's turn comes, a later run or the caller's form may have signed the crawl in.
	maySignIn := r.Credentials.Durable || r.OnPage != nil
	for _, link := range r.Chooser.choose(page, scanned.Links) {
		if r.goal.Follows(link.Kind) && !r.holdsBack(page, scanned, link, nofollow) && !met.Repeats(link.URL) {
			known := len(r.found)
			r.consider(t, page.Base, link.URL)
			if maySignIn && len(r.found) > known && r.found[known].Payload == nil && credentials.MarksAction(r.link, scanned, link) {
				r.found[known].Payload = task.Detail{Acts: true}.Payload()
			}
		}
	}
	if target, ok := htmlscan.ParseRefresh(page.Header.Get("Refresh")); ok && !nofollow {
		base := weburl.NewBase(t.URL, nil)
		r.consider(t, base, []byte(target))
		r.goal.SawLink(t, base, target)
	}
	if r.FollowNext && json.Valid(page.Body) { // many scripts send JSON as text/html
		r.followNext(t, page, nofollow)
	}
	r.explainDeadEnd(t, page, scanned.Links)
	r.cutTraps(t, page.Body)
}

// RecentLinks remembers some of one page's links as they are written. Pages repeat
// their links, often with another fragment, and a repeat need not be resolved.
type RecentLinks [128][]byte

// Repeats reports whether ref is known to have come before.
func (r *RecentLinks) Repeats(ref []byte) bool {
	if i := bytes.IndexByte(ref, '#'); i >= 0 && weburl.Route(ref[i:]) == nil {
		ref = ref[:i+1]
	}
	slot := &r[xxh3.Hash(ref)%uint64(len(r))]
	if len(ref) > 0 && bytes.Equal(*slot, ref) {
		return true
	}
	*slot = ref
	return false
}

// docsifyAnchor is how docsify writes an anchor. Elsewhere, an id may name a page.
var docsifyAnchor = regexp.MustCompile(`\?id=[^&]*$`)

// Resolve returns the URL under which a link is queued, which lasts until the next link is looked at.
// With a browser, that includes a route: a fragment, such as #/install, by which a script picks the page.
func (r *Reader) Resolve(base weburl.Base, ref []byte) (u []byte, err error) {
	if r.link, err = base.Append(r.link[:0], ref); err == nil && r.Browser != nil && weburl.Route(ref) != nil && r.Scope.HasHost(r.link) {
		if r.page.docsify {
			ref = docsifyAnchor.ReplaceAll(ref, nil)
		}
		r.link = append(r.link, weburl.Route(ref)...)
	}
	return r.link, err
}

// consider queues a link if it is new and wanted, and leaves it resolved in r.link.
// Most links are known, and cost no allocation.
func (r *Reader) consider(t *task.Task, base weburl.Base, ref []byte) {
	depth, detail := t.Entry.Depth+1, task.Detail{Listed: t.Sitemap, Dated: r.dated}
	switch link, err := r.Resolve(base, ref); {
	case err != nil && errors.Is(err, weburl.ErrTooLong): // its start is queued, so that it gets a record
		if u := OverlongURL(t, base, ref); r.Scope.Wants([]byte(u)) && !r.Scope.TooDeep(depth) {
			r.Queue(u, depth, task.Detail{Overlong: true}).Identity = u + strconv.FormatUint(xxh3.Hash(ref), 16)
		}
	case err != nil:
	case r.Frontier.Seen(link):
		r.passOver(t)
		r.know(link, detail, 0)
	case !r.Scope.Wants(link):
		r.passOver(t)
	case r.Credentials.Acts(link):
		r.leave(result.LimitActions)
	case r.Scope.TooDeep(depth) && r.Scope.Reach == scope.Nowhere:
		r.Tally.Cut(result.LimitDepth, 1)
		r.know(link, detail, 0) // the page may come closer to the start
	default:
		if u := string(link); !r.IgnoreTraps && t.Sitemap == 0 && trap.Repeats(u) {
			r.Tally.Cut(result.LimitRepeats, 1)
		} else {
			r.Queue(u, depth, detail)
		}
	}
}

// know notes a link that is not queued now, for a refresh that goes without the page's body.
func (r *Reader) know(u []byte, d task.Detail, priority int) {
	if r.notes.KeepsLinks {
		r.notes.Known.Add(u, d.Payload(), 1, priority)
	}
}

// OverlongURL is the name under which a link that is too long to request gets its record.
func OverlongURL(t *task.Task, base weburl.Base, ref []byte) string {
	start, err := base.Append(nil, ref[:min(len(ref), overlongPrefix)])
	if err != nil {
		start = []byte(t.URL) // it is the page's own URL that is nearly too long
	}
	return string(start[:min(len(start), overlongPrefix)]) + "…"
}

// Queue adds a URL to those that the present task has found. The result may be changed until the next call.
func (r *Reader) Queue(u string, depth int, d task.Detail) *frontier.Request {
	r.found = append(r.found, frontier.Request{Key: r.KeyOf(u), URL: u, Depth: depth, Payload: d.Payload()})
	return &r.found[len(r.found)-1]
}

// holdsBack reports whether a link is left alone for its markup, or because its
// whole page says nofollow. scanned is nil for JSON.
func (r *Reader) holdsBack(page *Page, scanned *htmlscan.Page, link htmlscan.Link, nofollow bool) bool {
	marked := r.ObeyNoFollow && link.NoFollow
	if !nofollow && (link.Kind != htmlscan.Anchor || !marked && !r.Credentials.SignedIn()) {
		return false
	}
	var err error
	if r.link, err = page.Base.Append(r.link[:0], link.URL); err != nil {
		return nofollow || marked
	}
	limit := result.LimitNoFollow
	switch {
	case nofollow:
	case !r.Credentials.SignedInAt(r.link):
		if !marked {
			return false
		}
	case !r.Frontier.Seen(r.link) && r.Credentials.LinkActs(r.link, scanned, link):
		limit = result.LimitActions
	default:
		return false
	}
	if !r.Frontier.Seen(r.link) && r.Scope.Wants(r.link) {
		r.leave(limit)
	}
	return true
}

// leave counts r.link as left out, unless another page has had the same link.
func (r *Reader) leave(limit result.Limit) {
	if r.strays.counted = true; !r.mentioned.Repeated(xxh3.Hash(r.link)) {
		r.Tally.Cut(limit, 1)
	}
}
