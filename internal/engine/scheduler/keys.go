package scheduler

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxKnownAddresses bounds the memory of which host has which slot.
const maxKnownAddresses = 200_000

// Keys names the slot of a URL. The zero value gives each host name its own.
type Keys struct {
	group       func(host string) string
	needsLookup bool
}

// ByDomain gives each registrable domain a slot.
func ByDomain() Keys { return Keys{group: weburl.Domain} }

// ByAddress gives each IP address a slot. A host keeps its slot though DNS rotates.
func ByAddress(resolve func(host string) []netip.Addr) Keys {
	var mu sync.Mutex
	keys := map[string]string{}
	return Keys{needsLookup: true, group: func(host string) string {
		mu.Lock()
		key, known := keys[host]
		mu.Unlock()
		if known {
			return key
		}
		host = strings.Clone(host)
		key = host // the request will say why it does not resolve
		if addresses := resolve(host); len(addresses) > 0 {
			key = slices.MinFunc(addresses, netip.Addr.Compare).String()
		}
		mu.Lock()
		defer mu.Unlock()
		if len(keys) >= maxKnownAddresses {
			clear(keys)
		}
		keys[host] = key
		return key
	}}
}

// Of returns the key of u's slot. It may wait for DNS.
func (k Keys) Of(u string) string {
	host := strings.TrimSuffix(weburl.Host(u), ".")
	if k.group == nil {
		return host
	}
	return k.group(host)
}

// AddStarts queues the start URLs.
func (s *Scheduler) AddStarts(starts []string) error {
	payload := s.Start.Payload()
	if len(starts) > frontier.MaxHeldKeys {
		starts = sortedByHost(starts) // a long list goes to disk, where a host's URLs cost least if they come together
	}
	for urls := range slices.Chunk(starts, AddBatch) {
		requests := make([]frontier.Request, len(urls))
		for i, u := range urls {
			requests[i] = frontier.Request{URL: u, Payload: payload}
			if s.Start.Own != nil {
				requests[i].Identity = s.Start.Own.Identity(u)
			}
		}
		if err := s.Add(requests); err != nil {
			return err
		}
	}
	return nil
}

// sortedByHost keeps the order of each host's URLs.
func sortedByHost(urls []string) []string {
	byHost := map[string][]string{}
	for _, u := range urls {
		byHost[weburl.Host(u)] = append(byHost[weburl.Host(u)], u)
	}
	sorted := make([]string, 0, len(urls))
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		sorted = append(sorted, byHost[host]...)
	}
	return sorted
}

// AddBatch is a good number of requests for one call of Add.
const AddBatch = 1000

// Add finds the slots of requests that were found on no page, and queues them.
func (s *Scheduler) Add(requests []frontier.Request) error {
	var lookups errgroup.Group
	lookups.SetLimit(fetch.MaxLookups)
	for i := range requests {
		find := func() error {
			requests[i].Key = s.Keys.Of(requests[i].URL)
			return s.Ctx.Err()
		}
		if s.Keys.needsLookup {
			lookups.Go(find)
		} else if err := find(); err != nil {
			return err
		}
	}
	if err := lookups.Wait(); err != nil {
		return err
	}
	err := s.Frontier.Add(s.Ctx, requests...)
	queued := int(s.Frontier.Counts().Pending)
	s.Tally.Update(func(sum *result.Summary) { sum.Queued = queued }) // a long list shows its progress
	return err
}
