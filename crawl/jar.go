package crawl

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/http/httpguts"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
)

// cookies is a jar, in the terms that the fetcher has at hand.
type cookies interface {
	// Header returns the value of the Cookie header for u.
	Header(u string) string
	// Store keeps the cookies that a response from u sets.
	Store(u string, header http.Header)
	// save adds to the next checkpoint what a later run will need.
	save() error
}

const cookieTable frontier.Table = "cookies"

// savedCookies are those that one site has set. They are stored as JSON.
type savedCookies struct {
	// Given is a digest of the user's cookies, which these may have renewed.
	// If the user has since signed in again, these are out of date.
	Given   uint64         `json:"given"`
	Cookies []fetch.Cookie `json:"cookies"`
}

// ownJar keeps its cookies with the crawl's progress, by site.
type ownJar struct {
	fetch.Jar
	stopper
	cfg      *Config
	frontier frontier.Frontier
	given    map[string][]fetch.Cookie
	// altered holds, until the next save, the sites whose given cookies are not
	// those of the last run.
	altered sync.Map
}

func newCookies(stop stopper, cfg *Config, f frontier.Frontier) cookies {
	if cfg.Jar != nil {
		return callersJar{cfg.Jar}
	}
	j := &ownJar{stopper: stop, cfg: cfg, frontier: f, given: map[string][]fetch.Cookie{}}
	for _, c := range cfg.Cookies {
		j.given[cookieSite(c)] = append(j.given[cookieSite(c)], fetch.GivenCookie(c))
	}
	if cfg.durable() || len(j.given) > 0 {
		j.Recall = j.recall
	}
	return j
}

func cookieSite(c *http.Cookie) string { return fetch.Site(fetch.GivenCookie(c).Host) }

func isUnsendable(c *http.Cookie) bool {
	return c == nil || c.Domain == "" || !httpguts.ValidHeaderFieldValue(c.Name+c.Value) || strings.Contains(c.Name+c.Value, ";")
}

var noneGiven = xxh3.HashString("")

func (j *ownJar) digest(site string) uint64 {
	given := slices.Clone(j.cfg.Header["Cookie"])
	for name, host := range j.cfg.Hosts {
		if fetch.Site(name) == site {
			given = append(given, host.Header["Cookie"]...)
		}
	}
	for _, c := range j.given[site] {
		given = append(given, c.Name+"="+c.Value)
	}
	slices.Sort(given)
	return xxh3.HashString(strings.Join(given, ";"))
}

func (j *ownJar) recall(site string) (given, kept []fetch.Cookie) {
	if !j.cfg.durable() {
		return j.given[site], nil
	}
	saved := savedCookies{Given: noneGiven}
	stored, err := j.frontier.Get(j.ctx, cookieTable, site)
	if j.fail(err) || stored != nil && json.Unmarshal(stored, &saved) != nil || saved.Given != j.digest(site) {
		j.altered.Store(site, nil)
		saved.Cookies = nil
	}
	return j.given[site], saved.Cookies
}

func (j *ownJar) put(site string, cookies []fetch.Cookie) error {
	stored, _ := json.Marshal(savedCookies{j.digest(site), cookies}) // it holds only plain data
	return j.frontier.Put(cookieTable, site, stored)
}

// save is called under the ledger's lock, as OnWarning must be.
func (j *ownJar) save() error {
	changed := j.Changed() // first, as these must not be overwritten by a later save
	for key := range j.altered.Range {
		j.altered.Delete(key)
		switch site, _ := key.(string); {
		case len(j.given[site]) > 0: // for a later run to tell, even if the site sets none
			if err := j.put(site, nil); err != nil {
				return err
			}
		case j.digest(site) == noneGiven && j.cfg.OnWarning != nil:
			j.cfg.OnWarning(site + ": an earlier run was given cookies and this one is not, so it is signed out")
		}
	}
	for site, cookies := range changed {
		if j.cfg.durable() {
			if err := j.put(site, cookies); err != nil {
				return err
			}
		}
	}
	return nil
}

type callersJar struct{ http.CookieJar }

func (callersJar) save() error { return nil }

func (j callersJar) Header(u string) string {
	request := http.Request{Header: http.Header{}}
	if parsed, err := url.Parse(u); err == nil {
		for _, cookie := range j.Cookies(parsed) {
			request.AddCookie(cookie)
		}
	}
	return request.Header.Get("Cookie")
}

func (j callersJar) Store(u string, header http.Header) {
	set := (&http.Response{Header: header}).Cookies()
	if parsed, err := url.Parse(u); err == nil && len(set) > 0 {
		j.SetCookies(parsed, set)
	}
}
