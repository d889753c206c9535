package crawl

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/engine/linkcheck"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// NoticeFragmentsUnread counts the pages that answered a link check, but not with a whole body.
const NoticeFragmentsUnread Notice = "could not be read whole, so the fragments of links to them were not checked"

// accepts reports whether the caller has said that t's last status is fine.
func (c *Config) accepts(t *task) bool {
	return t.queued() && !t.Start && slices.Contains(c.AcceptStatuses, t.Status)
}

// onlyChecks reports whether a link check takes no links from a response.
func (r *reader) onlyChecks(t *task, header http.Header) bool {
	if !r.cfg.checksLinks() || t.Start || t.Sitemap > 0 || t.Own != nil || r.readsCSS(t, contentType(header)) {
		return false
	}
	declared := contentType(header)
	html, known := declaresHTML(declared)
	maybeSitemap := t.Listed > 0 && (strings.Contains(declared, "xml") || strings.Contains(declared, "gzip"))
	return known && !html && !maybeSitemap || !r.scope.contains([]byte(t.url))
}

// needsTargets reports whether a response is read for what its fragments can
// name. A link to one may turn up at any time, and no page is fetched twice.
func (r *reader) needsTargets(status int, header http.Header) bool {
	html, _ := declaresHTML(contentType(header))
	return r.cfg.Fragments && html && status < http.StatusMultipleChoices
}

// readTargets reads a page whose links are not checked.
func (r *reader) readTargets(t *task, a *answer) {
	body, err := a.decode(r.ctx, true)
	if err != nil {
		r.tally.notice(NoticeFragmentsUnread)
		return
	}
	scanned := r.scanner.Scan(body, contentType(a.Header))
	r.noteTargets(weburl.NewBase(t.url, scanned.Encoding).WithHref(scanned.Base), scanned)
}

func (r *reader) noteTargets(base weburl.Base, scanned *htmlscan.Page) {
	r.notes.targets = linkcheck.NewTargets(scanned.Targets)
	if i := slices.IndexFunc(scanned.Links, func(l htmlscan.Link) bool { return l.Kind == htmlscan.Refresh }); i >= 0 {
		r.notes.refresh, _ = base.Resolve(string(scanned.Links[i].URL)) // a bad one leads nowhere
	}
}

// notePlaces keeps each link of a page that may turn out bad, with its line and text.
func (r *reader) notePlaces(t *task, base weburl.Base, scanned *htmlscan.Page) {
	for _, link := range scanned.Links {
		if !r.follows(link) || !r.nameLink(t, base, link.URL) {
			continue
		}
		var fragment []byte
		if r.cfg.Fragments && link.Kind == htmlscan.Anchor {
			fragment = linkcheck.Fragment(link.URL)
		}
		r.places.AddScanned(r.link, fragment, scanned, link)
	}
}

// noteUnplaced keeps a link from a sitemap or a header.
func (r *reader) noteUnplaced(t *task, base weburl.Base, ref string) {
	if r.cfg.checksLinks() && r.nameLink(t, base, []byte(ref)) {
		r.places.Add(r.link)
	}
}

// nameLink reports whether a link is one to check, and leaves in r.link the
// name that its result will have. It notes the result of a malformed one.
func (r *reader) nameLink(t *task, base weburl.Base, ref []byte) bool {
	var err error
	switch r.link, err = base.Append(r.link[:0], ref); {
	case err == nil:
		r.appendRoute(ref)
		return r.scope.wants(r.link)
	case errors.Is(err, weburl.ErrNotHTTP):
		return false
	case errors.Is(err, weburl.ErrTooLong):
		r.link = append(r.link, overlongURL(t, base, ref)...)
		return true
	}
	if r.link = append(r.link, asWritten(ref)...); r.scope.excludes(r.link) {
		return false
	}
	if r.notes.malformed == nil {
		r.notes.malformed = map[string]error{}
	}
	r.notes.malformed[string(r.link)] = err
	return true
}

// asWritten makes a malformed link fit to show.
func asWritten(ref []byte) string {
	written := termtext.HidePasswords(string(ref[:min(len(ref), overlongPrefix)]))
	return strings.ToValidUTF8(strings.ReplaceAll(strings.TrimSpace(written), "\x00", ""), "\ufffd")
}

// takeNotes returns what a link check keeps of the present task.
func (r *reader) takeNotes() linkNotes {
	notes := r.notes
	notes.links = r.places.Take()
	return notes
}

// countUnchecked counts the new links of a page that lies past the depth limit.
func (r *reader) countUnchecked(base weburl.Base, scanned *htmlscan.Page) {
	var met recentLinks
	unchecked := 0
	for _, link := range scanned.Links {
		u, err := base.Append(r.link[:0], link.URL)
		if err == nil && r.follows(link) && !met.repeats(link.URL) && !r.frontier.Seen(u) && r.scope.wants(u) {
			unchecked++
		}
	}
	if unchecked > 0 {
		r.tally.cut(LimitDepth, unchecked)
	}
}

// listedPages are the pages that sitemaps list, whose links a check reads even
// with NoFollow. Another page's link may reach one before its sitemap does.
type listedPages struct {
	mu     sync.Mutex
	listed map[string]bool // false for a page that was fetched, and passed over
}

// has reports whether t's page is listed.
func (p *listedPages) has(t *task) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listed[t.url] = p.listed[t.url] || p.listed[t.firstURL()]
	p.listed[t.firstURL()] = p.listed[t.url]
	return p.listed[t.url]
}

// list marks a page as listed, and queues it again if it has been passed over.
func (r *reader) list(u string, depth int) {
	if !r.cfg.checksLinks() || !r.cfg.NoFollow {
		return
	}
	r.listed.mu.Lock()
	listed, met := r.listed.listed[u]
	r.listed.listed[u] = true
	r.listed.mu.Unlock()
	if met && !listed {
		r.queue(u, depth, nil)
		r.found[len(r.found)-1].Repeat = true
	}
}

// handOver lists the page that a start URL or a listed one redirects to, which has a task of its own.
func (r *reader) handOver(t *task) {
	if !r.cfg.checksLinks() {
		return
	}
	r.listed.mu.Lock()
	listed := r.listed.listed[t.firstURL()]
	r.listed.mu.Unlock()
	if listed || t.Start {
		r.list(t.url, t.entry.Depth)
	}
}
