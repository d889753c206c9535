// Package guard keeps a crawl of public sites away from private addresses, which
// a site could otherwise reach through us with a link, a redirect or a DNS record.
package guard

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
)

// ErrPrivateAddress is why [Guard.Allow] refuses.
var ErrPrivateAddress = errors.New("private address not allowed")

// A Guard is safe for concurrent use.
type Guard struct {
	starts  []string
	resolve func(host string) []netip.Addr

	// startsArePrivate is asked only when a private address turns up elsewhere.
	startsArePrivate func() bool

	mu    sync.Mutex
	named map[endpoint]reach // the start URLs' servers
}

type endpoint struct {
	host string
	port uint16
}

type reach uint8

const (
	notDialled reach = iota
	public
	private
)

// New returns the guard of a crawl with these start URLs.
func New(starts []string, resolve func(host string) []netip.Addr) *Guard {
	g := &Guard{starts: starts, resolve: resolve, named: map[endpoint]reach{}}
	for _, u := range starts {
		host, port := fetch.Endpoint(u)
		g.named[endpoint{host, port}] = notDialled
	}
	g.startsArePrivate = sync.OnceValue(g.resolveStarts)
	return g
}

// Allow lets through public addresses, a start URL's own server unless it was
// public a moment ago, and anything if every start URL is private.
func (g *Guard) Allow(_ context.Context, host string, address netip.AddrPort) error {
	now := public
	if IsPrivate(address.Addr()) {
		now = private
	}
	server := endpoint{host, address.Port()}
	g.mu.Lock()
	first, named := g.named[server]
	if named && first == notDialled {
		first, g.named[server] = now, now
	}
	g.mu.Unlock()
	if now == public || first == private || !named && g.startsArePrivate() {
		return nil
	}
	return fmt.Errorf("%w: %v", ErrPrivateAddress, address.Addr())
}

func (g *Guard) resolveStarts() bool {
	for _, u := range g.starts {
		host, port := fetch.Endpoint(u)
		g.mu.Lock()
		first := g.named[endpoint{host, port}]
		g.mu.Unlock()
		// A name that does not resolve may be public and known only to a proxy.
		if first == public || first == notDialled && !slices.ContainsFunc(g.resolve(host), IsPrivate) {
			return false
		}
	}
	return true
}

// Ranges that netip has no method for, from IANA's special-purpose registries.
var (
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),      // this network
		netip.MustParsePrefix("100.64.0.0/10"),  // carrier-grade NAT
		netip.MustParsePrefix("192.0.0.0/24"),   // protocol assignments
		netip.MustParsePrefix("198.18.0.0/15"),  // benchmarking
		netip.MustParsePrefix("240.0.0.0/4"),    // reserved
		netip.MustParsePrefix("::/96"),          // IPv4-compatible
		netip.MustParsePrefix("64:ff9b:1::/48"), // local NAT64
		netip.MustParsePrefix("fec0::/10"),      // site-local
	}
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// IsPrivate reports whether an address is anything but a public one.
func IsPrivate(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if b := address.As16(); nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(b[12:]))
	} else if sixToFour.Contains(address) {
		address = netip.AddrFrom4([4]byte(b[2:6]))
	}
	return !address.IsGlobalUnicast() || address.IsPrivate() ||
		slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(address) })
}
