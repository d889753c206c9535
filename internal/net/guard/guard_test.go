package guard

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// Nothing is dialled here: the guard is only asked.
func TestAllow(t *testing.T) {
	names := map[string][]netip.Addr{
		"public.test":   {netip.MustParseAddr("203.0.113.1")},
		"intranet.test": {netip.MustParseAddr("10.0.0.1")},
	}
	for name, c := range map[string]struct {
		starts string
		dials  []string // host, address, answer
	}{
		"a public crawl stays public": {"https://public.test/", []string{
			"other.test 203.0.113.2:443 yes",
			"other.test 10.0.0.2:443 no",
		}},
		"a private crawl goes anywhere": {"http://intranet.test/", []string{
			"wiki.test 10.0.0.2:80 yes",
			"other.test 203.0.113.2:443 yes",
		}},
		"a public start URL limits a private one to its own server": {"https://public.test/ http://intranet.test/", []string{
			"intranet.test 10.0.0.1:80 yes",
			"intranet.test 10.0.0.1:6379 no",
			"wiki.test 10.0.0.2:80 no",
		}},
		"a name that was public cannot turn private": {"https://public.test/", []string{
			"public.test 203.0.113.1:443 yes",
			"public.test 127.0.0.1:443 no",
		}},
		"what was dialled counts, not a later look-up": {"http://intranet.test/", []string{
			"intranet.test 203.0.113.1:80 yes",
			"wiki.test 10.0.0.2:80 no",
		}},
		"a name that only a proxy can resolve counts as public": {"https://unknown.test/", []string{
			"wiki.test 10.0.0.2:80 no",
		}},
	} {
		g := New(strings.Fields(c.starts), func(host string) []netip.Addr { return names[host] })
		for _, dial := range c.dials {
			words := strings.Fields(dial)
			err := g.Allow(t.Context(), words[0], netip.MustParseAddrPort(words[1]))
			if words[2] == "yes" && err != nil || words[2] == "no" && !errors.Is(err, ErrPrivateAddress) {
				t.Errorf("%s: %s, but got %v", name, dial, err)
			}
		}
	}
}

func TestIsPrivate(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `127.0.0.1 0.0.0.0 0.1.2.3 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255
			:: ::1 fc00::1 fe80::1%eth0 fec0::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::`,
		false: `203.0.113.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.1 64:ff9b::203.0.113.1 2002:cb00:7101::`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := IsPrivate(netip.MustParseAddr(address)); got != want {
				t.Errorf("IsPrivate(%s) = %v", address, got)
			}
		}
	}
}
