// Package credentials answers one question, at the moment of sending: what may this request carry?
// It also knows where the crawl goes as the user, and so which links it must leave alone.
package credentials

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// Options configure a [Keeper].
type Options struct {
	task.Stopper
	Frontier frontier.Frontier // keeps the cookies, if it is Durable
	Durable  bool
	Scope    *scope.Scope

	Typed         []string               // the scope's start URLs as they were typed, with any user name and password
	Header        http.Header            // for their origins
	HostHeaders   map[string]http.Header // by host name
	Cookies       []*http.Cookie
	Jar           http.CookieJar // in place of our own
	LoginURL      string         // if the crawl signs itself in there,
	LoginUser     string         // as this user
	FollowActions bool
}

// A Keeper holds a crawl's headers, passwords and cookies. It is safe for concurrent use.
type Keeper struct {
	Options
	jar
	extra                    []fetch.Field
	byHost                   map[string][]fetch.Field
	trusted                  map[string]string // start origins, with their Authorization if any
	startHosts, startDomains map[string]bool
	secure                   bool // a start URL is https

	signedIn        atomic.Bool // anywhere
	signedInScope   bool        // wherever the crawl's own hosts are
	signedInDomains sync.Map    // and to these, which may be outside the scope
	signedOut       atomic.Bool
	storedSignIns
}

// New returns a keeper.
func New(o Options) *Keeper {
	k := &Keeper{
		Options: o, extra: fetch.Fields(o.Header), byHost: map[string][]fetch.Field{},
		trusted: map[string]string{}, startHosts: map[string]bool{}, startDomains: map[string]bool{},
	}
	k.jar = newJar(k)
	for i, u := range o.Scope.Starts {
		k.trust(u, weburl.Credentials(o.Typed[i]))
	}
	for name, header := range o.HostHeaders {
		k.byHost[name] = fetch.Fields(header)
	}
	k.recall(k.noteGiven())
	return k
}

// CheckPasswordRoute says why a password that was typed into the page at from must not be posted to target, or returns nil.
func CheckPasswordRoute(from, target string) error {
	switch {
	case weburl.DomainOf(from) != weburl.DomainOf(target):
		return errors.New("the password would go to another site, " + weburl.Host(target))
	case weburl.Scheme(from) == "https" && weburl.Scheme(target) != "https":
		return errors.New("the password would go from https to plain http")
	}
	return nil
}
