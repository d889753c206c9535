package render

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/storage"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxCookies is how many the browser may hold before those of closed pages' domains are dropped.
const maxCookies = 2000

var sameSiteModes = map[network.CookieSameSite]http.SameSite{
	network.CookieSameSiteStrict: http.SameSiteStrictMode, network.CookieSameSiteLax: http.SameSiteLaxMode, network.CookieSameSiteNone: http.SameSiteNoneMode,
}

var partitioned = regexp.MustCompile(`(?i);\s*partitioned\s*(;|$)`)

// withCookiesFor leaves out the cookies that a third party sets. For a request that it hands over,
// Chromium disregards its own setting against those, and leaves out partitioned cookies. Since
// none goes to a third party, a cookie needs no partition.
func withCookiesFor(r *response, thirdParty bool) *response {
	if r.header["Set-Cookie"] == nil {
		return r
	}
	header := r.header.Clone()
	for i, line := range header["Set-Cookie"] {
		header["Set-Cookie"][i] = partitioned.ReplaceAllString(line, "$1")
	}
	if thirdParty {
		header.Del("Set-Cookie")
	}
	return &response{r.status, r.reason, header, r.body}
}

type cookieKey struct{ name, domain, path string }

type cookieSet map[cookieKey]*http.Cookie

func setOf(cookies []*http.Cookie) cookieSet {
	set := cookieSet{}
	for _, c := range cookies {
		set[cookieKey{c.Name, c.Domain, c.Path}] = c
	}
	return set
}

// since returns the cookies that have been set since old, and with a negative MaxAge those that have gone.
func (now cookieSet) since(old cookieSet) cookieSet {
	changes := maps.Clone(now)
	for key, was := range old {
		switch is := now[key]; {
		case is == nil:
			changes[key] = new(*was)
			changes[key].MaxAge = -1
		case is.Value == was.Value && is.Expires.Equal(was.Expires) && is.Secure == was.Secure && is.HttpOnly == was.HttpOnly && is.SameSite == was.SameSite:
			delete(changes, key)
		}
	}
	return changes
}

// A cookieStore is the browser's own, by which it decides what goes with a request.
// For the domain of each page, it passes on what has changed on either side: here or in the crawl.
type cookieStore struct {
	process *process
	mu      sync.Mutex
	domains map[string]*domainCookies
}

// domainCookies are both sides as they were last left. They differ where one has refused a cookie.
type domainCookies struct {
	crawl, browser cookieSet
	pages          int // that are open
}

// open gives the browser the crawl's cookies for doc's domain. The caller must call close.
func (s *cookieStore) open(doc *crawl.Document) error { return s.exchange(doc, +1) }

// update gives the crawl what the browser has accepted for doc's domain.
func (s *cookieStore) update(doc *crawl.Document) error { return s.exchange(doc, 0) }

func (s *cookieStore) close(doc *crawl.Document) error { return s.exchange(doc, -1) }

func (s *cookieStore) exchange(doc *crawl.Document, opened int) (err error) {
	if doc.Cookies == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	name := weburl.DomainOf(doc.URL)
	if s.domains[name] == nil {
		s.domains[name] = &domainCookies{}
	}
	domain := s.domains[name]
	defer func() {
		if domain.pages += opened; domain.pages == 0 && len(domain.crawl)+len(domain.browser) == 0 {
			delete(s.domains, name)
		}
	}()
	known := setOf(doc.Cookies.DomainCookies(doc.URL))
	fromCrawl := known.since(domain.crawl)
	if opened > 0 && len(fromCrawl) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.process.ctx, startLimit)
	defer cancel()
	held, err := s.read(ctx, name)
	if err != nil {
		return err
	}
	for key, c := range held.since(domain.browser) {
		if fromCrawl[key] == nil {
			doc.Cookies.SetCookie(c)
			known.note(key, setOf(doc.Cookies.DomainCookies(doc.URL)))
		}
	}
	for _, c := range fromCrawl {
		s.write(ctx, c)
	}
	if len(fromCrawl) > 0 {
		if held, err = s.read(ctx, name); err != nil {
			return err
		}
	}
	domain.crawl, domain.browser = known, held
	return nil
}

// note copies what from has at key.
func (now cookieSet) note(key cookieKey, from cookieSet) {
	if delete(now, key); from[key] != nil {
		now[key] = from[key]
	}
}

// read returns the cookies that the browser has for the pages of a domain.
func (s *cookieStore) read(ctx context.Context, domain string) (cookieSet, error) {
	all, err := cdp.Call(ctx, s.process.browser, storage.GetCookies, storage.GetCookiesParams{})
	var cookies []*http.Cookie
	for _, c := range all.Cookies {
		cookie := &http.Cookie{
			Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path,
			Secure: c.Secure, HttpOnly: c.HTTPOnly, SameSite: sameSiteModes[c.SameSite],
		}
		if !c.Session {
			cookie.Expires = time.Unix(int64(c.Expires), 0)
		}
		switch owner := weburl.Domain(c.Domain); {
		case c.PartitionKeyOpaque, c.PartitionKey != nil && c.PartitionKey.HasCrossSiteAncestor: // it is for frames in other sites
		case owner == domain:
			cookies = append(cookies, cookie)
		case len(all.Cookies) > maxCookies && (s.domains[owner] == nil || s.domains[owner].pages == 0):
			cookie.MaxAge = -1
			s.write(ctx, cookie)
			delete(s.domains, owner)
		}
	}
	return setOf(cookies), err
}

// write sets or deletes one cookie, so that one that the browser refuses costs no other.
func (s *cookieStore) write(ctx context.Context, c *http.Cookie) {
	param := &network.CookieParam{Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Secure: c.Secure, HTTPOnly: c.HttpOnly}
	for name, mode := range sameSiteModes {
		if c.SameSite == mode {
			param.SameSite = name
		}
	}
	if c.MaxAge < 0 {
		param.Expires = 1
	} else if !c.Expires.IsZero() {
		param.Expires = cdp.TimeSinceEpoch(c.Expires.Unix())
	}
	_, _ = cdp.Call(ctx, s.process.browser, storage.SetCookies, storage.SetCookiesParams{Cookies: []*network.CookieParam{param}})
}
