package crawl

import (
	"bytes"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/autothrottle/autothrottle/internal/fetch"
	"github.com/autothrottle/autothrottle/internal/weburl"
)

// scope says which URLs belong to the crawl. It grows when a start URL redirects.
type scope struct {
	cfg *Config

	mu    sync.RWMutex
	hosts map[string]bool
}

func newScope(cfg *Config) *scope { return &scope{cfg: cfg, hosts: map[string]bool{}} }

// add reports whether host is new.
func (s *scope) add(host string) bool {
	host = strings.TrimSuffix(host, ".")
	if s.cfg.Subdomains && host != fetch.Site(host) {
		host = strings.TrimPrefix(host, "www.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hosts[host] {
		return false
	}
	s.hosts[strings.Clone(host)] = true
	return true
}

func (s *scope) hasHost(u []byte) bool {
	host := bytes.TrimSuffix(weburl.Host(u), []byte("."))
	s.mu.RLock()
	defer s.mu.RUnlock()
	for !s.hosts[string(host)] {
		var below bool
		if _, host, below = bytes.Cut(host, []byte(".")); !below || !s.cfg.Subdomains {
			return false
		}
	}
	return true
}

func (s *scope) excludes(u []byte) bool { return matchesAny(s.cfg.Exclude, u) }

func (s *scope) contains(u []byte) bool {
	return s.hasHost(u) && !s.excludes(u) && (len(s.cfg.Include) == 0 || matchesAny(s.cfg.Include, u))
}

// wants reports whether a link to u is requested: a link check also asks for
// URLs that it does not crawl.
func (s *scope) wants(u []byte) bool {
	if s.cfg.checksLinks() {
		return !s.excludes(u) && (!s.cfg.SkipOutside || s.hasHost(u))
	}
	return s.contains(u)
}

func (s *scope) tooDeep(depth int) bool { return s.cfg.MaxDepth > 0 && depth > s.cfg.MaxDepth }

func matchesAny(patterns []*regexp.Regexp, u []byte) bool {
	for _, pattern := range patterns {
		if pattern.Match(u) {
			return true
		}
	}
	return false
}

// quoteTyped quotes a bad URL without any password in it.
func quoteTyped(typed string) string {
	if at := strings.LastIndexByte(typed, '@'); at >= 0 {
		typed = "…" + typed[at:]
	}
	return strconv.Quote(strings.ToValidUTF8(typed[:min(len(typed), 200)], ""))
}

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
