package credentials

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

var (
	credentialHeader = regexp.MustCompile(`(?i)auth|cookie|token|key|secret|session|passw|jwt|credential`)
	// blank is what is left of a credential whose shell variable was not set.
	blank         = regexp.MustCompile(`(?i)^\s*(bearer|basic|token)?\s*$`)
	passwordField = fieldPattern(`pass(word|wd|phrase|wort)|(^|[&"_.\[-]|%5B)(pass|pwd?)`)
)

// fieldPattern matches a field that has a value and whose name ends so: in a form, in JSON or in multipart data.
func fieldPattern(name string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(` + name + `)(\]|%5D)?(=[^&]|"\s*:\s*("[^"]|\d)|"(\r\n.+)*\r\n\r\n[^\r])`)
}

// HoldsPassword reports whether a request's body has a field that is named as a password is, or by one of these names.
func HoldsPassword(body []byte, names ...string) bool {
	return passwordField.Match(body) || slices.ContainsFunc(names, func(name string) bool {
		return fieldPattern(`(^|[&"])(` + regexp.QuoteMeta(name) + `|` + regexp.QuoteMeta(url.QueryEscape(name)) + `)`).Match(body)
	})
}

// The names under which a state remembers credentials, besides those of headers.
const kindSession, kindPassword = "a session", "the header Authorization"

func kindsOf(header http.Header) (kinds []string) {
	for name, values := range header {
		switch {
		case !credentialHeader.MatchString(name), blank.MatchString(strings.Join(values, "")):
		case strings.EqualFold(name, "Cookie"):
			kinds = append(kinds, kindSession)
		default:
			kinds = append(kinds, "the header "+http.CanonicalHeaderKey(name))
		}
	}
	return kinds
}

// noteGiven marks where the user's credentials sign the crawl in, and returns the kinds of those for the start URLs.
func (k *Keeper) noteGiven() []string {
	kinds := kindsOf(k.Header)
	if k.Jar != nil || k.LoginURL != "" {
		kinds = append(kinds, kindSession)
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(k.trusted)), func(authorization string) bool { return authorization != "" }) {
		kinds = append(kinds, kindPassword)
	}
	k.signedInScope = len(kinds) > 0
	k.signedIn.Store(k.signedInScope)
	given := func(domain string, more ...string) {
		if k.markSignedIn(domain); k.startDomains[domain] {
			kinds = append(kinds, more...)
		}
	}
	if k.LoginURL != "" {
		given(weburl.DomainOf(k.LoginURL))
	}
	for name, header := range k.HostHeaders {
		if own := kindsOf(header); len(own) > 0 {
			given(weburl.Domain(name), own...)
		}
	}
	for _, c := range k.Cookies {
		if given(cookieDomain(c)); c.Expires.IsZero() || c.Expires.After(time.Now()) {
			given(cookieDomain(c), kindSession)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func (k *Keeper) markSignedIn(domain string) {
	k.signedInDomains.Store(domain, nil)
	k.signedIn.Store(true)
}

// postsForm reports whether t's present request is a POST of the caller's own that does more than read.
func postsForm(t *task.Task) bool {
	return t.Kind == task.Queued && t.Method() == http.MethodPost && !t.Own.Reads
}

func postsPassword(t *task.Task) bool {
	return postsForm(t) && (t.Own.Password || HoldsPassword(t.Own.Body))
}

// CheckRepost says why t, which has just been redirected, must not post its password again there, or returns nil.
func CheckRepost(t *task.Task) error {
	if !postsPassword(t) {
		return nil
	}
	return CheckPasswordRoute(t.FirstURL(), t.URL)
}

// SignedIn reports whether the crawl goes anywhere as the user.
func (k *Keeper) SignedIn() bool { return k.signedIn.Load() }

// SignedInAt reports whether the crawl goes to u as the user, by given credentials or by a form that it has posted.
func (k *Keeper) SignedInAt(u []byte) bool {
	if !k.SignedIn() {
		return false
	}
	if k.signedInScope && (k.Jar != nil || k.Scope.HasHost(u)) {
		return true
	}
	_, ok := k.signedInDomains.Load(weburl.DomainOf(string(u)))
	return ok
}

// SignedOut reports whether the run has lost a session, or lacks credentials that its state had.
// What it then fails to find may only be hidden from it.
func (k *Keeper) SignedOut() bool { return k.signedOut.Load() }

// MarkSignedOut notes that a session has been lost for good.
func (k *Keeper) MarkSignedOut() { k.signedOut.Store(true) }

// Acts reports whether u is left alone for its own words, however the crawl came to it.
func (k *Keeper) Acts(u []byte) bool {
	return !k.FollowActions && k.SignedInAt(u) && trap.Acts(string(u), "")
}

// LinkActs reports whether a link to u, where the crawl is signed in, is left alone for its markup or text. page may be nil.
func (k *Keeper) LinkActs(u []byte, page *htmlscan.Page, link htmlscan.Link) bool {
	return !k.FollowActions && (link.NoFollow || link.Acts || page != nil && trap.Acts(string(u), page.LinkText(link)))
}

// MarksAction is LinkActs for a crawl that is not yet signed in. It is quick, as the words of the URL can be read later.
func MarksAction(u []byte, page *htmlscan.Page, link htmlscan.Link) bool {
	if link.Kind != htmlscan.Anchor || link.Acts {
		return link.Kind == htmlscan.Anchor
	}
	plain := page.PlainLinkText(link)
	return (plain == nil || trap.MayBeginWithVerb(string(plain))) && trap.TextActs(u, page.LinkText(link))
}

// LeavesAlone reports whether t is not to be sent, since it may act on the user's account. It may have been queued
// before the crawl was signed in. A start URL is meant as it is, and so is a form with all that it leads to.
func (k *Keeper) LeavesAlone(t *task.Task) bool {
	if !k.SignedIn() || k.FollowActions || t.Kind != task.Queued && t.Kind != task.Control || t.Start || t.Own != nil && t.Own.Method != http.MethodGet {
		return false
	}
	return k.SignedInAt([]byte(t.URL)) && (t.Acts || trap.Acts(weburl.WithoutRoute(t.URL), ""))
}

// Screen readies the exchange of t's present request for an archive, or withholds it.
func (k *Keeper) Screen(t *task.Task, a *task.Answer) {
	switch e := a.Exchange; {
	case e == nil:
	case t.SignsIn():
		a.Exchange = nil
	case k.SignedInAt([]byte(t.URL)):
		if e.Private = true; postsPassword(t) {
			e.RequestBody = nil
		}
	}
}
