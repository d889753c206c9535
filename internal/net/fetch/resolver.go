package fetch

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// MaxLookups bounds the DNS look-ups in progress.
	MaxLookups = 32

	// Go's resolver does not tell a record's own lifetime.
	addressLifetime = 5 * time.Minute
	maxCachedHosts  = 20_000

	// A glance waits this long for DNS. For a while after that was in vain, it
	// waits only for what the machine itself knows.
	glanceTimeout, briefGlance = time.Second, 20 * time.Millisecond
	silentFor                  = time.Minute
)

// resolver caches addresses and bounds look-ups.
type resolver struct {
	resolve func(context.Context, string) ([]netip.Addr, error)
	lookups chan struct{}

	mu          sync.Mutex
	cache       map[string]cachedAddresses
	silentUntil time.Time
}

type cachedAddresses struct {
	addresses []netip.Addr // never modified
	expires   time.Time
}

func newResolver(resolve func(context.Context, string) ([]netip.Addr, error)) *resolver {
	if resolve == nil {
		resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	return &resolver{resolve: resolve, lookups: make(chan struct{}, MaxLookups), cache: map[string]cachedAddresses{}}
}

// lookup returns at least one address, or an error.
func (r *resolver) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address.Unmap()}, nil
	}
	r.mu.Lock()
	cached := r.cache[host]
	r.mu.Unlock()
	if time.Now().Before(cached.expires) {
		return cached.addresses, nil
	}

	select {
	case r.lookups <- struct{}{}:
		defer func() { <-r.lookups }()
	case <-ctx.Done():
		return nil, &net.DNSError{Name: host, Err: "gave up waiting for other look-ups", UnwrapErr: ctx.Err(), IsTimeout: true}
	}
	found, err := r.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
	}
	addresses := alternateFamilies(found)

	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.cache) >= maxCachedHosts {
		clear(r.cache)
	}
	r.cache[strings.Clone(host)] = cachedAddresses{addresses, time.Now().Add(addressLifetime)}
	return addresses, nil
}

// glance returns a host's addresses, if they are to be had quickly. Behind a proxy
// the machine may have no DNS at all.
func (r *resolver) glance(ctx context.Context, host string) []netip.Addr {
	r.mu.Lock()
	patience := glanceTimeout
	if time.Now().Before(r.silentUntil) {
		patience = briefGlance
	}
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	addresses, err := r.lookup(ctx, host)
	if dns, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !dns.IsNotFound) && patience == glanceTimeout {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.silentUntil = time.Now().Add(silentFor)
	}
	return addresses
}

// alternateFamilies puts an address of the other family second, so that a
// broken IPv6 route costs one attempt.
func alternateFamilies(found []netip.Addr) []netip.Addr {
	addresses := make([]netip.Addr, len(found))
	for i, address := range found {
		addresses[i] = address.Unmap()
	}
	if i := slices.IndexFunc(addresses, func(a netip.Addr) bool { return a.Is4() != addresses[0].Is4() }); i > 1 {
		addresses[1], addresses[i] = addresses[i], addresses[1]
	}
	return addresses
}

// prefer moves an address that worked to the front.
func (r *resolver) prefer(host string, address netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cached := r.cache[host]
	if i := slices.Index(cached.addresses, address); i > 0 {
		cached.addresses = slices.Clone(cached.addresses)
		cached.addresses[0], cached.addresses[i] = address, cached.addresses[0]
		r.cache[strings.Clone(host)] = cached
	}
}
