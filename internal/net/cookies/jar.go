// Package cookies keeps cookies as a browser does, by domain.
package cookies

import (
	"cmp"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// Limits on the cookies that servers set. The first two are those of browsers.
const (
	maxCookieSize    = 4096
	maxDomainCookies = 180
	maxCookieDomains = 20_000
	// Small cookies pile up in a crawl, and must stay under the 8 KiB at which common servers refuse
	// a header. Large ones are the parts of a session, on a server that expects them.
	largeCookie         = 1 << 10
	maxDomainBytes      = 7 << 10
	maxDomainLargeBytes = 32 << 10
)

// A Jar keeps cookies as RFC 6265 says, within limits. The zero value is ready, and it
// is safe for concurrent use. Unlike net/http's, it keeps whatever browsers keep, such
// as a value that holds JSON, and can list its cookies.
type Jar struct {
	// Recall, if set, supplies a domain's cookies when the jar first needs them: the
	// user's, to which no limit applies, and those that [Jar.Changed] once gave.
	Recall func(domain string) (given, kept []Cookie)

	used    atomic.Bool
	mu      sync.Mutex
	domains map[string]*domainCookies
	changed map[string]*domainCookies

	lastHost, lastDomain string // spares most requests a look at the public suffix list
}

// A Cookie is what it takes to set a cookie again, or to delete it. Its JSON
// names are part of the state's format.
type Cookie struct {
	Host        string        `json:"host"` // that set it
	Name        string        `json:"name"` // escaped, as Value is, since JSON holds only UTF-8
	Value       string        `json:"value"`
	Domain      string        `json:"domain,omitzero"` // empty if it is for Host alone
	Path        string        `json:"path"`
	Secure      bool          `json:"secure,omitzero"`
	HTTPOnly    bool          `json:"httponly,omitzero"`
	SameSite    http.SameSite `json:"samesite,omitzero"`
	Partitioned bool          `json:"partitioned,omitzero"`
	Expires     time.Time     `json:"expires,omitzero"`
}

// A Use is how a request came about, which decides the SameSite cookies that it gets.
type Use uint8

// The uses.
const (
	SameSite      Use = iota // typed, or from a page of its own site
	CrossSiteLink            // a link on another site
	CrossSiteLoad            // an image, script or the like on another site
)

type domainCookies struct {
	all  []heldCookie // in the order of their creation
	sets int
}

type heldCookie struct {
	Cookie
	pair  string // as it is sent
	given bool   // it is the user's, or has replaced one of theirs
	set   int    // domainCookies.sets when it was last set; zero if it is as the user gave it
}

func place(u string) (host, path string) {
	return strings.TrimSuffix(weburl.Host(u), "."), weburl.Path(u)
}

// Store keeps the cookies that a response from u sets.
func (j *Jar) Store(u string, header http.Header) {
	for _, line := range header["Set-Cookie"] {
		if cookie, ok := parseSetCookie(u, line); ok {
			j.Set(cookie)
		}
	}
}

// Set keeps a cookie or, if it has expired, deletes the one that it replaces.
func (j *Jar) Set(c Cookie) {
	j.mu.Lock()
	defer j.mu.Unlock()
	name := weburl.Domain(c.Host)
	domain := j.domain(name)
	if domain.store(c, false); j.Recall != nil {
		j.changed[name] = domain
	}
}

// Changed returns the cookies of the domains that have set any since the last
// call, if the jar has a Recall. The user's own are left out.
func (j *Jar) Changed() map[string][]Cookie {
	j.mu.Lock()
	defer j.mu.Unlock()
	changed := map[string][]Cookie{}
	for name, domain := range j.changed {
		changed[name] = nil
		for _, c := range domain.all {
			if c.set > 0 {
				changed[name] = append(changed[name], c.Cookie)
			}
		}
	}
	clear(j.changed)
	return changed
}

// GivenCookie converts a user's or a browser's cookie, whose Domain begins with a dot if it is for subdomains too.
func GivenCookie(c *http.Cookie) Cookie {
	host, subdomains := strings.CutPrefix(strings.ToLower(c.Domain), ".")
	given := Cookie{
		Host: strings.Trim(host, "[]."), Name: url.QueryEscape(c.Name), Value: url.QueryEscape(c.Value), Path: cmp.Or(c.Path, "/"),
		Secure: c.Secure, HTTPOnly: c.HttpOnly, SameSite: c.SameSite, Partitioned: c.Partitioned, Expires: c.Expires,
	}
	if subdomains {
		given.Domain = given.Host
	}
	if c.MaxAge < 0 {
		given.Expires = time.Unix(0, 0)
	}
	return given
}

var sameSites = map[string]http.SameSite{"strict": http.SameSiteStrictMode, "lax": http.SameSiteLaxMode, "none": http.SameSiteNoneMode}

// parseSetCookie follows RFC 6265, section 5.2.
func parseSetCookie(u, line string) (Cookie, bool) {
	pair, attributes, _ := strings.Cut(line, ";")
	name, value, named := strings.Cut(pair, "=")
	if !named {
		name, value = "", name
	}
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if size := len(name) + len(value); size == 0 || size > maxCookieSize {
		return Cookie{}, false
	}
	host, path := place(u)
	c := Cookie{Host: host, Name: url.QueryEscape(name), Value: url.QueryEscape(value)}
	var byAge, byDate time.Time
	for attribute := range strings.SplitSeq(attributes, ";") {
		name, value, _ := strings.Cut(attribute, "=")
		switch value = strings.TrimSpace(value); strings.ToLower(strings.TrimSpace(name)) {
		case "domain":
			c.Domain = cmp.Or(value, c.Domain)
		case "path":
			c.Path = value
		case "secure":
			c.Secure = true
		case "httponly":
			c.HTTPOnly = true
		case "partitioned":
			c.Partitioned = true
		case "samesite":
			c.SameSite = sameSites[strings.ToLower(value)]
		case "expires":
			byDate = cmp.Or(parseCookieDate(value), byDate)
		case "max-age":
			if seconds, err := strconv.ParseInt(value, 10, 32); err == nil || seconds == math.MaxInt32 {
				byAge = time.Now().Add(time.Duration(seconds) * time.Second)
			}
		}
	}
	if c.Expires = cmp.Or(byAge, byDate); !strings.HasPrefix(c.Path, "/") {
		c.Path = path[:max(1, strings.LastIndexByte(path, '/'))]
	}
	return c, true
}

func (j *Jar) domain(name string) *domainCookies {
	if domain := cmp.Or(j.domains[name], j.changed[name]); domain != nil {
		return domain
	}
	if j.domains == nil {
		j.domains, j.changed = map[string]*domainCookies{}, map[string]*domainCookies{}
		j.used.Store(true)
	}
	for other := range j.domains {
		if len(j.domains) < maxCookieDomains {
			break
		}
		delete(j.domains, other)
	}
	domain := new(domainCookies)
	if j.domains[name] = domain; j.Recall != nil {
		given, kept := j.Recall(name)
		for _, c := range given {
			domain.store(c, true)
		}
		for _, c := range kept {
			domain.store(c, false)
		}
	}
	return domain
}

func within(host, domain string) bool {
	rest, ok := strings.CutSuffix(host, domain)
	return ok && (rest == "" || strings.HasSuffix(rest, "."))
}

func unescape(text string) string {
	text, _ = url.QueryUnescape(text) // we escaped it
	return text
}

func (c *Cookie) expired(now time.Time) bool { return !c.Expires.IsZero() && !c.Expires.After(now) }

func (s *domainCookies) store(c Cookie, given bool) {
	c.Domain = strings.ToLower(strings.TrimPrefix(c.Domain, "."))
	if c.Domain != "" && (!within(c.Host, c.Domain) || !within(c.Domain, weburl.Domain(c.Host))) {
		return
	}
	if _, err := netip.ParseAddr(c.Domain); err == nil {
		c.Domain = ""
	}
	held := heldCookie{Cookie: c, pair: unescape(c.Value), given: given}
	if c.Name != "" {
		held.pair = unescape(c.Name) + "=" + held.pair
	}
	if !given {
		s.sets++
		held.set = s.sets
	}
	if i := slices.IndexFunc(s.all, func(old heldCookie) bool {
		return old.Name == c.Name && old.Domain == c.Domain && old.Path == c.Path && (old.Domain != "" || old.Host == c.Host)
	}); i >= 0 {
		held.given = given || s.all[i].given
		s.all[i] = held
	} else {
		s.all = append(s.all, held)
	}
	if given {
		return
	}
	// The deletion of a given cookie is kept, since a later run is given it again.
	now := time.Now()
	s.all = slices.DeleteFunc(s.all, func(c heldCookie) bool { return !c.given && c.expired(now) })
	s.trim(true, maxDomainLargeBytes)
	s.trim(false, maxDomainBytes)
}

// trim drops the large or the small cookies that were set longest ago, until the rest are within the limits.
func (s *domainCookies) trim(large bool, limit int) {
	for {
		count, bytes, oldest := 0, 0, -1
		for i, c := range s.all {
			if !c.given && len(c.pair) >= largeCookie == large {
				if count, bytes = count+1, bytes+len(c.pair)+len("; "); oldest < 0 || c.set < s.all[oldest].set {
					oldest = i
				}
			}
		}
		if count <= maxDomainCookies && bytes <= limit {
			return
		}
		s.all = slices.Delete(s.all, oldest, oldest+1)
	}
}

// each calls visit, under the jar's lock, with the unexpired cookies of host's domain.
func (j *Jar) each(host string, visit func(*heldCookie)) {
	if j.Recall == nil && !j.used.Load() {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if host != j.lastHost {
		j.lastHost, j.lastDomain = host, weburl.Domain(host)
	}
	domain := j.domains[j.lastDomain]
	if domain == nil && j.Recall != nil {
		domain = j.domain(j.lastDomain)
	}
	if domain != nil {
		now := time.Now()
		for i := range domain.all {
			if !domain.all[i].expired(now) {
				visit(&domain.all[i])
			}
		}
	}
}

// DomainCookies returns all the cookies of u's domain, in the form that [GivenCookie] takes.
func (j *Jar) DomainCookies(u string) (cookies []*http.Cookie) {
	host, _ := place(u)
	j.each(host, func(c *heldCookie) {
		domain := c.Host
		if c.Domain != "" {
			domain = "." + c.Domain
		}
		cookies = append(cookies, &http.Cookie{
			Name: unescape(c.Name), Value: unescape(c.Value), Domain: domain, Path: c.Path, Expires: c.Expires,
			Secure: c.Secure, HttpOnly: c.HTTPOnly, SameSite: c.SameSite, Partitioned: c.Partitioned,
		})
	})
	return cookies
}

// Header returns the Cookie header for a request to u, or "". use is asked only if there is a cookie.
func (j *Jar) Header(u string, use func() Use) string {
	host, path := place(u)
	var matches []heldCookie
	j.each(host, func(c *heldCookie) {
		below, ok := strings.CutPrefix(path, c.Path)
		if ok && (below == "" || below[0] == '/' || strings.HasSuffix(c.Path, "/")) &&
			(c.Host == host && c.Domain == "" || c.Domain != "" && within(host, c.Domain)) &&
			(!c.Secure || strings.HasPrefix(u, "https:") || isLocal(host)) {
			matches = append(matches, *c)
		}
	})
	if len(matches) == 0 {
		return ""
	}
	slices.SortStableFunc(matches, func(a, b heldCookie) int { return len(b.Path) - len(a.Path) })
	pairs, how := make([]string, 0, len(matches)), use()
	for _, c := range matches {
		if how == SameSite || c.SameSite == http.SameSiteNoneMode || how == CrossSiteLink && c.SameSite != http.SameSiteStrictMode {
			pairs = append(pairs, c.pair)
		}
	}
	return strings.Join(pairs, "; ")
}

// isLocal reports whether host is this machine, which browsers trust as they do https.
func isLocal(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || within(host, "localhost")
}
