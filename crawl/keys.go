package crawl

import (
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxKnownAddresses bounds the memory of which host has which slot.
const maxKnownAddresses = 200_000

// slotKeys names the slot of a URL.
type slotKeys struct {
	grouping Grouping
	resolve  func(host string) []netip.Addr

	mu        sync.Mutex
	addresses map[string]string // a host keeps its slot though DNS rotates
}

// of may wait for DNS when grouping by address.
func (k *slotKeys) of(u string) string {
	host := strings.TrimSuffix(weburl.Host(u), ".")
	switch k.grouping {
	case ByDomain:
		return fetch.Site(host)
	case ByIP:
		return k.address(host)
	default:
		return host
	}
}

func (k *slotKeys) address(host string) string {
	k.mu.Lock()
	key, known := k.addresses[host]
	k.mu.Unlock()
	if known {
		return key
	}
	host = strings.Clone(host)
	key = host // the request will say why it does not resolve
	if addresses := k.resolve(host); len(addresses) > 0 {
		key = slices.MinFunc(addresses, netip.Addr.Compare).String()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.addresses == nil || len(k.addresses) >= maxKnownAddresses {
		k.addresses = map[string]string{}
	}
	k.addresses[host] = key
	return key
}
