package crawl

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// The links that are left alone for what they are, each counted once.
const (
	LimitActions  Limit = "may act on your account, as log out and delete do"
	LimitNoFollow Limit = "nofollow"
)

// A signIn says where the crawl goes as the user.
type signIn struct {
	inScope bool            // wherever the crawl's own hosts are
	sites   map[string]bool // and to these, which a link check may reach
}

var credentialHeader = regexp.MustCompile(`(?i)auth|cookie|token|key|secret|session`)

func hasCredentials(header http.Header) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(header)), credentialHeader.MatchString)
}

func newSignIn(cfg *Config, h *headers) signIn {
	s := signIn{inScope: cfg.Jar != nil || hasCredentials(cfg.Header), sites: map[string]bool{}}
	for _, authorization := range h.trusted {
		s.inScope = s.inScope || authorization != ""
	}
	for name, host := range cfg.Hosts {
		if hasCredentials(host.Header) {
			s.sites[fetch.Site(name)] = true
		}
	}
	for _, cookie := range cfg.Cookies {
		s.sites[cookieSite(cookie)] = true
	}
	return s
}

func (s *scope) signedIn() bool { return s.signIn.inScope || len(s.signIn.sites) > 0 }

func (s *scope) signedInAt(u []byte) bool {
	return s.signIn.inScope && (s.cfg.Jar != nil || s.hasHost(u)) ||
		len(s.signIn.sites) > 0 && s.signIn.sites[fetch.Site(strings.TrimSuffix(string(weburl.Host(u)), "."))]
}

// NoticeSignIn counts the URLs that lead to a form for signing in, as they do without a valid session.
const NoticeSignIn Notice = "redirected to a sign-in page"

var signInPage = regexp.MustCompile(`(?i)[/=.-](log|sign)[_-]?(in|on)(\.\w+)?/?($|[?&;])`)

// noticeSignIn counts t if target is the first sign-in page among its redirects.
func (r *reader) noticeSignIn(t *task, target string) {
	if t.queued() && signInPage.MatchString(target) && !signInPage.MatchString(t.url) && r.scope.hasHost([]byte(t.firstURL())) {
		r.tally.notice(NoticeSignIn)
	}
}

// acts reports whether u is left alone for its own words, however the crawl came to it.
func (s *scope) acts(u []byte) bool {
	return s.signedIn() && !s.cfg.FollowActions && s.signedInAt(u) && trap.Acts(string(u), "")
}

// holdsBack reports whether a link is left alone for its markup, or because its
// whole page says nofollow. scanned is nil unless the page is HTML.
func (r *reader) holdsBack(page *Page, scanned *htmlscan.Page, link htmlscan.Link, nofollow bool) bool {
	obeys := !r.cfg.ignoresRobotsTags() && !r.cfg.checksLinks()
	if link.Kind != htmlscan.Anchor && !nofollow || !r.scope.signedIn() && (!obeys || !nofollow && !link.NoFollow) {
		return false
	}
	var err error
	if r.link, err = page.base.Append(r.link[:0], link.URL); err != nil {
		return obeys && (nofollow || link.NoFollow)
	}
	limit := LimitNoFollow
	switch {
	case obeys && nofollow:
	case !r.scope.signedInAt(r.link):
		if !obeys || !link.NoFollow {
			return false
		}
	case r.cfg.FollowActions || r.frontier.Seen(r.link):
		return false
	case link.NoFollow || link.Acts || scanned != nil && trap.Acts(string(r.link), scanned.LinkText(link)):
		limit = LimitActions
	default:
		return false
	}
	if !r.frontier.Seen(r.link) && r.scope.wants(r.link) {
		r.leave(limit)
	}
	return true
}

// leave counts r.link as left out, unless another page has had the same link.
func (r *reader) leave(limit Limit) {
	if r.strays.counted = true; !r.mentioned.Repeated(xxh3.Hash(r.link)) {
		r.tally.cut(limit, 1)
	}
}

func (c *Config) ignoresRobotsTags() bool { return c.IgnoreRobots || c.IgnoreRobotsTags }
