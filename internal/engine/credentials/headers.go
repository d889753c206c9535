package credentials

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/cookies"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// trust marks a start URL's origin, and its https twin if it has the default port.
func (k *Keeper) trust(start string, user *url.Userinfo) {
	origin, host, authorization := weburl.Origin(start), weburl.Host(start), ""
	if user != nil {
		password, _ := user.Password()
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	if !k.startHosts[host] {
		k.startHosts[host], k.startDomains[weburl.DomainOf(start)] = true, true
	}
	k.trusted[origin] = cmp.Or(k.trusted[origin], authorization)
	if authority, plain := strings.CutPrefix(origin, "http://"); !plain {
		k.secure = true
	} else if strings.Trim(authority, "[]") == host {
		k.trusted["https://"+authority] = cmp.Or(k.trusted["https://"+authority], authorization)
	}
}

// byBrowser reports whether t is a page's request, whose cookies are the browser's to choose and to accept.
func byBrowser(t *task.Task) bool { return t.Kind == task.Errand && !t.SignsIn() }

func isCookie(f fetch.Field) bool { return f.Name == "Cookie" }

// Fields adds to fields all that t's present request may carry. It is called at the moment of sending.
func (k *Keeper) Fields(fields []fetch.Field, t *task.Task) []fetch.Field {
	u := weburl.WithoutRoute(t.URL)
	if postsPassword(t) { // now, since the answer may come after other requests have left
		k.notePosted(u)
	}
	if !byBrowser(t) || k.speaksForUser(t.Waiter.Initiator, u) {
		fields = k.configured(fields, u)
	}
	if t.Own != nil && weburl.Origin(u) == weburl.Origin(t.FirstURL()) {
		fields = fetch.Override(fields, slices.DeleteFunc(fetch.Fields(t.Own.Header), func(f fetch.Field) bool {
			return t.AsGET && (f.Name == "Content-Type" || f.Name == "Content-Encoding") // a redirect has dropped the body
		}))
	}
	if byBrowser(t) {
		return withCookies(fields, t.Waiter.Cookies)
	} else if t.AsStranger() {
		return slices.DeleteFunc(fields, isCookie)
	}
	return withCookies(fields, k.cookiesFor(u, t))
}

// SendsCookies reports whether t's present request would carry any.
func (k *Keeper) SendsCookies(t *task.Task) bool {
	u := weburl.WithoutRoute(t.URL)
	return k.cookiesFor(u, t) != "" || slices.ContainsFunc(k.configured(nil, u), isCookie)
}

// speaksForUser reports whether a document of this origin may send the user's headers to u.
func (k *Keeper) speaksForUser(initiator, u string) bool {
	_, isStart := k.trusted[initiator]
	return isStart || initiator == weburl.Origin(u)
}

// harmless matches the headers that are known to hold no secret.
var harmless = regexp.MustCompile(`^(Accept.*|User-Agent|From|Referer|Host|Cache-Control|Pragma|Dnt|Sec-.*)$`)

// configured adds the password and the headers that the user has given for u's origin.
func (k *Keeper) configured(fields []fetch.Field, u string) []fetch.Field {
	authorization, trusted := k.trusted[weburl.Origin(u)]
	if authorization != "" {
		fields = append(fields, fetch.Field{Name: "Authorization", Value: authorization})
	}
	if trusted && len(k.extra) > 0 {
		fields = fetch.Override(fields, k.extra)
	}
	own := k.byHost[weburl.Host(u)]
	if len(own) == 0 {
		return fields
	}
	// No start URL names the origin of another host, so its secrets are only kept from travelling in the clear.
	if !trusted && (k.startHosts[weburl.Host(u)] || k.secure && weburl.Scheme(u) != "https") {
		own = slices.DeleteFunc(slices.Clone(own), func(f fetch.Field) bool { return !harmless.MatchString(f.Name) })
	}
	return fetch.Override(fields, own)
}

// use says how a browser would have come to t's URL, had it shown the crawl's pages.
func (k *Keeper) use(t *task.Task) cookies.Use {
	switch {
	case t.Start, t.Own != nil, t.SignsIn(), k.startDomains[weburl.DomainOf(t.URL)], k.Scope.HasHost([]byte(t.URL)):
		return cookies.SameSite
	case t.Asset > 0, t.Kind != task.Queued:
		return cookies.CrossSiteLoad
	}
	return cookies.CrossSiteLink
}

// Store keeps the cookies that the answer to t's present request sets.
func (k *Keeper) Store(t *task.Task, header http.Header) {
	if postsForm(t) && len(header["Set-Cookie"]) > 0 {
		k.notePosted(t.URL)
	}
	if !byBrowser(t) && !t.AsStranger() {
		k.store(weburl.WithoutRoute(t.URL), header)
	}
}

// withCookies adds cookies to any that are there. One replaces another of its name, as when a site renews a session.
func withCookies(fields []fetch.Field, cookies string) []fetch.Field {
	if cookies == "" {
		return fields
	}
	i := slices.IndexFunc(fields, isCookie)
	if i < 0 {
		return append(fields, fetch.Field{Name: "Cookie", Value: cookies})
	}
	var kept []string
	for pair := range strings.SplitSeq(fields[i].Value, ";") {
		pair = strings.TrimSpace(pair)
		if name, _, _ := strings.Cut(pair, "="); pair != "" && !strings.Contains("; "+cookies, "; "+name+"=") {
			kept = append(kept, pair)
		}
	}
	fields[i].Value = strings.Join(append(kept, cookies), "; ")
	return fields
}
