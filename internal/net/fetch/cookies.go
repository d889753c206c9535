package fetch

import (
	"cmp"
	"math"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/publicsuffix"
)

// Limits on cookies. The first two are those of browsers; the third keeps
// the Cookie header under the 8 KiB at which common servers refuse it.
const (
	maxCookieSize  = 4096
	maxSiteCookies = 180
	maxSiteBytes   = 7 << 10
	maxCookieSites = 20_000
)

// A Jar keeps cookies, within limits. The zero value is ready, and it is safe
// for concurrent use.
//
// net/http drops cookies that browsers keep, such as those holding JSON, so
// names and values are stored escaped and sent back exactly as they came.
type Jar struct {
	// Recall, if set, supplies a site's cookies when the jar first needs them: the
	// user's, to which no limit applies, and those that [Jar.Changed] once gave.
	Recall func(site string) (given, kept []Cookie)

	used    atomic.Bool
	mu      sync.Mutex
	sites   map[string]*siteCookies
	changed map[string]*siteCookies

	lastOrigin, lastSite string // spares most requests a look at the public suffix list
}

// A Cookie is what it takes to set a cookie again, or to delete it. Its JSON
// names are part of the state's format.
type Cookie struct {
	Host    string    `json:"host"` // that set it
	Name    string    `json:"name"`
	Value   string    `json:"value"`
	Domain  string    `json:"domain,omitzero"` // empty if it is for Host alone
	Path    string    `json:"path"`
	Secure  bool      `json:"secure,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

type siteCookies struct {
	jar    *cookiejar.Jar
	stored []Cookie // oldest first, with their names and values escaped
	bytes  int
	used   bool // jar has been given a cookie
}

// Site returns the registrable domain of a lower-case host, or the host
// itself if it is an address or has none.
func Site(host string) string {
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}

func cookieURL(u string) *url.URL {
	origin, authority, target := splitURL(u)
	scheme, _, _ := strings.Cut(origin, ":")
	path, _, _ := strings.Cut(target, "?")
	return &url.URL{Scheme: scheme, Host: authority, Path: path}
}

// Store keeps the cookies that a response from u sets.
func (j *Jar) Store(u string, header http.Header) {
	lines := header["Set-Cookie"]
	if len(lines) == 0 {
		return
	}
	from := cookieURL(u)
	j.mu.Lock()
	defer j.mu.Unlock()
	name := Site(from.Hostname())
	site := j.site(name)
	for _, line := range lines {
		if cookie, ok := parseSetCookie(from, line); ok {
			site.store(cookie)
		}
	}
	if j.Recall != nil {
		j.changed[name] = site
	}
}

// Changed returns the cookies of the sites that have set any since the last
// call, if the jar has a Recall.
func (j *Jar) Changed() map[string][]Cookie {
	j.mu.Lock()
	defer j.mu.Unlock()
	changed := map[string][]Cookie{}
	for name, site := range j.changed {
		changed[name] = slices.Clone(site.stored)
	}
	clear(j.changed)
	return changed
}

// GivenCookie converts a user's cookie, whose Domain begins with a dot if it is
// for subdomains too.
func GivenCookie(c *http.Cookie) Cookie {
	given := newCookie(c.Name, c.Value)
	host, subdomains := strings.CutPrefix(strings.ToLower(c.Domain), ".")
	given.Host, given.Path, given.Secure, given.Expires = strings.Trim(host, "[]"), cmp.Or(c.Path, "/"), c.Secure, c.Expires
	if subdomains {
		given.Domain = given.Host
	}
	return given
}

func newCookie(name, value string) Cookie {
	return Cookie{Name: url.QueryEscape(name), Value: url.QueryEscape(value)}
}

func parseSetCookie(from *url.URL, line string) (Cookie, bool) {
	pair, attributes, _ := strings.Cut(line, ";")
	name, value, named := strings.Cut(pair, "=")
	if !named {
		name, value = "", name
	}
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	parsed, err := http.ParseSetCookie("_=;" + attributes)
	if size := len(name) + len(value); err != nil || size == 0 || size > maxCookieSize {
		return Cookie{}, false
	}
	c := newCookie(name, value)
	c.Host, c.Domain, c.Path, c.Secure = from.Hostname(), parsed.Domain, parsed.Path, parsed.Secure
	if !strings.HasPrefix(c.Path, "/") {
		c.Path = from.Path[:max(1, strings.LastIndexByte(from.Path, '/'))]
	}
	if c.Expires = parseCookieDate(parsed.RawExpires); parsed.MaxAge != 0 {
		c.Expires = time.Now().Add(time.Duration(min(parsed.MaxAge, math.MaxInt32)) * time.Second)
	}
	return c, true
}

func (j *Jar) site(name string) *siteCookies {
	if site := cmp.Or(j.sites[name], j.changed[name]); site != nil {
		return site
	}
	if j.sites == nil {
		j.sites, j.changed = map[string]*siteCookies{}, map[string]*siteCookies{}
		j.used.Store(true)
	}
	for other := range j.sites {
		if len(j.sites) < maxCookieSites {
			break
		}
		delete(j.sites, other)
	}
	jar, _ := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // never fails
	site := &siteCookies{jar: jar}
	if j.sites[name] = site; j.Recall != nil {
		given, kept := j.Recall(name)
		for _, c := range given {
			site.set(c)
		}
		for _, c := range kept {
			site.store(c)
		}
	}
	return site
}

func (s *siteCookies) set(c Cookie) {
	s.used = true
	s.jar.SetCookies(&url.URL{Scheme: "https", Host: net.JoinHostPort(c.Host, "443")}, []*http.Cookie{
		{Name: "_" + c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Secure: c.Secure, Expires: c.Expires},
	})
}

// size is what c adds to a header, in which each escape is one byte.
func (c Cookie) size() int {
	return len(c.Name) + len(c.Value) + len("=; ") - 2*(strings.Count(c.Name, "%")+strings.Count(c.Value, "%"))
}

func (s *siteCookies) store(c Cookie) {
	s.set(c)
	s.stored = slices.DeleteFunc(s.stored, func(old Cookie) bool {
		same := old.Name == c.Name && old.Domain == c.Domain && old.Path == c.Path && (old.Domain != "" || old.Host == c.Host)
		if same {
			s.bytes -= old.size()
		}
		return same
	})
	s.stored, s.bytes = append(s.stored, c), s.bytes+c.size()
	for len(s.stored) > maxSiteCookies || s.bytes > maxSiteBytes {
		old := s.stored[0]
		old.Expires = time.Unix(0, 0)
		s.set(old)
		s.stored, s.bytes = s.stored[1:], s.bytes-old.size()
	}
}

// Header returns the Cookie header for a request to u, or "".
func (j *Jar) Header(u string) string {
	if j.Recall == nil && !j.used.Load() {
		return ""
	}
	j.mu.Lock()
	if origin, _, _ := splitURL(u); origin != j.lastOrigin {
		j.lastOrigin, j.lastSite = origin, Site(cookieURL(u).Hostname())
	}
	site := j.sites[j.lastSite]
	if site == nil && j.Recall != nil {
		site = j.site(j.lastSite)
	}
	none := site == nil || !site.used
	j.mu.Unlock()
	if none {
		return ""
	}
	var pairs []string
	for _, cookie := range site.jar.Cookies(cookieURL(u)) {
		pair := cookie.Value
		if cookie.Name != "_" {
			pair = cookie.Name[1:] + "=" + pair
		}
		pair, _ = url.QueryUnescape(pair) // escaped by newCookie
		pairs = append(pairs, pair)
	}
	return strings.Join(pairs, "; ")
}
