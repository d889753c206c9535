package fetch

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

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
	used  atomic.Bool
	mu    sync.Mutex
	sites map[string]*siteCookies
}

type siteCookies struct {
	jar    *cookiejar.Jar
	stored []storedCookie // oldest first
	bytes  int
}

// storedCookie is what it takes to delete a cookie again.
type storedCookie struct {
	from               url.URL
	name, domain, path string
	size               int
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
	site := j.site(Site(from.Hostname()))
	for _, line := range lines {
		pair, attributes, _ := strings.Cut(line, ";")
		name, value, named := strings.Cut(pair, "=")
		if !named {
			name, value = "", name
		}
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		cookie, err := http.ParseSetCookie("_" + url.QueryEscape(name) + "=" + url.QueryEscape(value) + ";" + attributes)
		if size := len(name) + len(value); err == nil && size > 0 && size <= maxCookieSize {
			site.store(from, cookie, size+len("=; "))
		}
	}
}

func (j *Jar) site(name string) *siteCookies {
	if site := j.sites[name]; site != nil {
		return site
	}
	if j.sites == nil {
		j.sites = map[string]*siteCookies{}
		j.used.Store(true)
	}
	for other := range j.sites {
		if len(j.sites) < maxCookieSites {
			break
		}
		delete(j.sites, other)
	}
	jar, _ := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // never fails
	j.sites[name] = &siteCookies{jar: jar}
	return j.sites[name]
}

func (s *siteCookies) store(from *url.URL, cookie *http.Cookie, size int) {
	if !strings.HasPrefix(cookie.Path, "/") {
		cookie.Path = from.Path[:max(1, strings.LastIndexByte(from.Path, '/'))]
	}
	s.jar.SetCookies(from, []*http.Cookie{cookie})

	entry := storedCookie{*from, cookie.Name, cookie.Domain, cookie.Path, size}
	s.stored = slices.DeleteFunc(s.stored, func(old storedCookie) bool {
		same := old.name == entry.name && old.domain == entry.domain && old.path == entry.path &&
			(old.domain != "" || old.from.Host == from.Host)
		if same {
			s.bytes -= old.size
		}
		return same
	})
	s.stored, s.bytes = append(s.stored, entry), s.bytes+size
	for len(s.stored) > maxSiteCookies || s.bytes > maxSiteBytes {
		old := s.stored[0]
		s.jar.SetCookies(&old.from, []*http.Cookie{{Name: old.name, Domain: old.domain, Path: old.path, MaxAge: -1}})
		s.stored, s.bytes = s.stored[1:], s.bytes-old.size
	}
}

// Header returns the Cookie header for a request to u, or "".
func (j *Jar) Header(u string) string {
	if !j.used.Load() {
		return ""
	}
	to := cookieURL(u)
	name := Site(to.Hostname())
	j.mu.Lock()
	site := j.sites[name]
	j.mu.Unlock()
	if site == nil {
		return ""
	}
	var pairs []string
	for _, cookie := range site.jar.Cookies(to) {
		pair := cookie.Value
		if cookie.Name != "_" {
			pair = cookie.Name[1:] + "=" + pair
		}
		pair, _ = url.QueryUnescape(pair) // escaped by Store
		pairs = append(pairs, pair)
	}
	return strings.Join(pairs, "; ")
}
