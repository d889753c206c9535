package credentials

import (
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/http/httpguts"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/cookies"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

type jar interface {
	// cookiesFor returns the value of the Cookie header for t's request to u.
	cookiesFor(u string, t *task.Task) string
	// store keeps the cookies that a response from u sets.
	store(u string, header http.Header)
	// DomainCookies returns the cookies of u's domain. A Domain begins with a dot if it is for subdomains too.
	DomainCookies(u string) []*http.Cookie
	// SetCookie keeps a cookie in the form that DomainCookies gives. A negative MaxAge deletes it.
	SetCookie(c *http.Cookie)
	// saveCookies adds to the next checkpoint those that a later run will need.
	saveCookies() error
}

const cookieTable frontier.Table = "cookies"

// savedCookies are those that one domain has set. They are stored as JSON.
type savedCookies struct {
	// Given is a digest of the user's cookies, which these may have renewed.
	// If the user has since signed in again, these are out of date.
	Given   uint64           `json:"given"`
	Cookies []cookies.Cookie `json:"cookies"`
}

// ownJar keeps its cookies with the crawl's progress, by domain.
type ownJar struct {
	cookies.Jar
	o     *Keeper
	given map[string][]cookies.Cookie
	// altered holds, until the next save, the domains whose given cookies are not
	// those of the last run.
	altered sync.Map
}

func newJar(o *Keeper) jar {
	if o.Jar != nil {
		return callersJar{o.Jar}
	}
	j := &ownJar{o: o, given: map[string][]cookies.Cookie{}}
	for _, c := range o.Cookies {
		j.given[cookieDomain(c)] = append(j.given[cookieDomain(c)], cookies.GivenCookie(c))
	}
	if o.Durable || len(j.given) > 0 {
		j.Recall = j.recall
	}
	return j
}

func cookieDomain(c *http.Cookie) string { return weburl.Domain(cookies.GivenCookie(c).Host) }

// Unsendable reports whether a cookie lacks a domain, or would break its header.
func Unsendable(c *http.Cookie) bool {
	return c == nil || c.Domain == "" || !httpguts.ValidHeaderFieldValue(c.Name+c.Value) || strings.Contains(c.Name+c.Value, ";")
}

var noneGiven = xxh3.HashString("")

func (j *ownJar) digest(domain string) uint64 {
	given := slices.Clone(j.o.Header["Cookie"])
	for name, header := range j.o.HostHeaders {
		if weburl.Domain(name) == domain {
			given = append(given, header["Cookie"]...)
		}
	}
	for _, c := range j.given[domain] {
		given = append(given, c.Name+"="+c.Value)
	}
	if j.o.LoginURL != "" && weburl.DomainOf(j.o.LoginURL) == domain { // another user must not inherit the session
		given = append(given, "user "+j.o.LoginUser)
	}
	slices.Sort(given)
	return xxh3.HashString(strings.Join(given, ";"))
}

func (j *ownJar) recall(domain string) (given, kept []cookies.Cookie) {
	if !j.o.Durable {
		return j.given[domain], nil
	}
	saved := savedCookies{Given: noneGiven}
	stored, err := j.o.Frontier.Get(j.o.Ctx, cookieTable, domain)
	if j.o.Fail(err) || stored != nil && json.Unmarshal(stored, &saved) != nil || saved.Given != j.digest(domain) {
		j.altered.Store(domain, nil)
		if j.digest(domain) == noneGiven && j.o.startDomains[domain] && !j.o.SignedIn() {
			j.o.lacks(kindSession) // a release's state tells it only by this digest
		}
		saved.Cookies = nil
	}
	return j.given[domain], saved.Cookies
}

func (j *ownJar) put(domain string, kept []cookies.Cookie) error {
	stored, _ := json.Marshal(savedCookies{j.digest(domain), kept}) // it holds only plain data
	return j.o.Frontier.Put(cookieTable, domain, stored)
}

func (j *ownJar) cookiesFor(u string, t *task.Task) string {
	return j.Header(u, func() cookies.Use { return j.o.use(t) })
}

func (j *ownJar) store(u string, header http.Header) { j.Store(u, header) }

func (j *ownJar) SetCookie(c *http.Cookie) {
	if !Unsendable(c) {
		j.Set(cookies.GivenCookie(c))
	}
}

func (j *ownJar) saveCookies() error {
	changed := j.Changed() // first, as these must not be overwritten by a later save
	for key := range j.altered.Range {
		j.altered.Delete(key)
		if domain, _ := key.(string); len(j.given[domain]) > 0 { // or the old ones would be back with the old digest
			if err := j.put(domain, nil); err != nil {
				return err
			}
		}
	}
	for domain, kept := range changed {
		if j.o.Durable {
			if err := j.put(domain, kept); err != nil {
				return err
			}
		}
	}
	return nil
}

type callersJar struct{ http.CookieJar }

func (callersJar) saveCookies() error { return nil }

func (j callersJar) cookiesFor(u string, _ *task.Task) string {
	request := http.Request{Header: http.Header{}}
	for _, cookie := range j.DomainCookies(u) {
		request.AddCookie(cookie)
	}
	return request.Header.Get("Cookie")
}

// DomainCookies can know only the names and values of those that go to u itself.
func (j callersJar) DomainCookies(u string) (cookies []*http.Cookie) {
	if parsed, err := url.Parse(u); err == nil {
		for _, c := range j.Cookies(parsed) {
			cookies = append(cookies, &http.Cookie{
				Name: c.Name, Value: c.Value, Quoted: c.Quoted, Domain: parsed.Hostname(), Path: "/", Secure: parsed.Scheme == "https",
			})
		}
	}
	return cookies
}

func (j callersJar) SetCookie(c *http.Cookie) {
	set, host := *c, strings.Trim(c.Domain, ".[]")
	if !strings.HasPrefix(c.Domain, ".") {
		set.Domain = ""
	}
	j.SetCookies(&url.URL{Scheme: "https", Host: net.JoinHostPort(host, "443")}, []*http.Cookie{&set})
}

func (j callersJar) store(u string, header http.Header) {
	set := (&http.Response{Header: header}).Cookies()
	if parsed, err := url.Parse(u); err == nil && len(set) > 0 {
		j.SetCookies(parsed, set)
	}
}
