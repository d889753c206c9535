// Package credentials says what a request may carry, and where the crawl goes as the user.
package credentials

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// NoticeSignIn counts the URLs that lead to a form for signing in, as they do without a valid session.
const NoticeSignIn result.Notice = "redirected to a sign-in page"

// Options configure a [Keeper].
type Options struct {
	task.Stopper
	Frontier frontier.Frontier // keeps the cookies, if it is Durable
	Durable  bool
	Scope    *scope.Scope
	Tally    *result.Tally

	Typed         []string               // the scope's start URLs as they were typed, with any user name and password
	Header        http.Header            // for their origins
	HostHeaders   map[string]http.Header // by host name
	Cookies       []*http.Cookie
	Jar           http.CookieJar // in place of our own
	FollowActions bool
}

// A Keeper holds a crawl's headers, passwords and cookies. It is safe for concurrent use.
type Keeper struct {
	Options
	jar
	extra                  []fetch.Field
	byHost                 map[string][]fetch.Field
	trusted                map[string]string // start origins, with their Authorization if any
	startHosts, startSites map[string]bool
	secure                 bool // a start URL is https

	signedInScope bool            // wherever the crawl's own hosts are
	signedInSites map[string]bool // and to these, which a link check may reach
}

// New returns a keeper.
func New(o Options) *Keeper {
	k := &Keeper{
		Options: o, extra: fetch.Fields(o.Header), byHost: map[string][]fetch.Field{}, trusted: map[string]string{},
		startHosts: map[string]bool{}, startSites: map[string]bool{},
		signedInScope: o.Jar != nil || hasCredentials(o.Header), signedInSites: map[string]bool{},
	}
	k.jar = newJar(&k.Options)
	for i, u := range o.Scope.Starts {
		k.trust(u, weburl.Credentials(o.Typed[i]))
	}
	for name, header := range o.HostHeaders {
		if k.byHost[name] = fetch.Fields(header); hasCredentials(header) {
			k.signedInSites[fetch.Site(name)] = true
		}
	}
	for _, cookie := range o.Cookies {
		k.signedInSites[cookieSite(cookie)] = true
	}
	return k
}

var credentialHeader = regexp.MustCompile(`(?i)auth|cookie|token|key|secret|session`)

func hasCredentials(header http.Header) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(header)), credentialHeader.MatchString)
}

// SignedIn reports whether the crawl goes anywhere as the user.
func (k *Keeper) SignedIn() bool { return k.signedInScope || len(k.signedInSites) > 0 }

// SignedInAt reports whether the crawl goes to u as the user.
func (k *Keeper) SignedInAt(u []byte) bool {
	return k.signedInScope && (k.Jar != nil || k.Scope.HasHost(u)) ||
		len(k.signedInSites) > 0 && k.signedInSites[fetch.Site(strings.TrimSuffix(string(weburl.Host(u)), "."))]
}

// Acts reports whether u is left alone for its own words, however the crawl came to it.
func (k *Keeper) Acts(u []byte) bool {
	return k.SignedIn() && !k.FollowActions && k.SignedInAt(u) && trap.Acts(string(u), "")
}

// LinkActs reports whether a link to u, where the crawl is signed in, is left alone for its markup or text. page may be nil.
func (k *Keeper) LinkActs(u []byte, page *htmlscan.Page, link htmlscan.Link) bool {
	return !k.FollowActions && (link.NoFollow || link.Acts || page != nil && trap.Acts(string(u), page.LinkText(link)))
}

var signInPage = regexp.MustCompile(`(?i)[/=.-](log|sign)[_-]?(in|on)(\.\w+)?/?($|[?&;])`)

// SawRedirect counts a queued task if target is the first sign-in page among its redirects.
func (k *Keeper) SawRedirect(t *task.Task, target string) {
	if signInPage.MatchString(target) && !signInPage.MatchString(t.URL) && k.Scope.HasHost([]byte(t.FirstURL())) {
		k.Tally.Notice(NoticeSignIn)
	}
}
