package tuning

import (
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"
)

// hostNames is lenient about underscores and hyphens, as browsers are.
var hostNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// HostKey returns the key of the slot for a host name as a person typed it.
func HostKey(name string) (string, error) {
	name = strings.TrimSpace(name)
	if address, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
		return address.String(), nil
	}
	key, err := hostNames.ToASCII(strings.TrimSuffix(name, "."))
	if err != nil || key == "" || strings.ContainsAny(key, ":/*@ ") {
		return "", fmt.Errorf("%q is not a host name; give it without a scheme, port, path or wildcard", name)
	}
	return key, nil
}

// Host returns the choices for the host with a key from [HostKey]. They
// override f's own there.
func (f *Flags) Host(key string) *Flags {
	if f.hosts == nil {
		f.hosts = map[string]*Flags{}
	}
	if f.hosts[key] == nil {
		f.hosts[key] = &Flags{}
	}
	return f.hosts[key]
}
