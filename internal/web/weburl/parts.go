package weburl

import (
	"strings"

	"golang.org/x/net/publicsuffix"
)

// Text is a canonical URL, as a string or still in a buffer. The functions that
// take one return a part of it, without allocating.
type Text interface{ ~string | ~[]byte }

// Scheme returns "http" or "https".
func Scheme[T Text](u T) T { return u[:index(u, 0, ':')] }

// Origin returns the scheme, host and port, as in "http://example.com:8080".
func Origin[T Text](u T) T { return u[:index(u, hostStart(u), '/')] }

// HostPort returns the host with any port, as in a Host header.
func HostPort[T Text](u T) T {
	start := hostStart(u)
	return u[start:index(u, start, '/')]
}

// Host returns the host without a port, and an IPv6 address without brackets.
func Host[T Text](u T) T {
	host := HostPort(u)
	if len(host) > 0 && host[0] == '[' {
		return host[1:index(host, 1, ']')]
	}
	return host[:index(host, 0, ':')]
}

// Domain returns the registrable domain of a lower-case host, or the host itself if it is an address or has none.
// The host may have the dots or brackets of a cookie's Domain.
func Domain(host string) string {
	host = strings.Trim(host, ".[]")
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}

// DomainOf returns the domain of a canonical URL.
func DomainOf(u string) string { return Domain(Host(u)) }

// Target returns the path and query, as in a request line.
func Target[T Text](u T) T { return u[index(u, hostStart(u), '/'):] }

// Path returns the escaped path.
func Path[T Text](u T) T {
	target := Target(u)
	return target[:index(target, 0, '?')]
}

func hostStart[T Text](u T) int {
	if len(u) > len("http") && u[len("http")] == 's' {
		return min(len(u), len("https://"))
	}
	return min(len(u), len("http://"))
}

// index returns the place of the first c at or after from, or the length of u.
func index[T Text](u T, from int, c byte) int {
	for from < len(u) && u[from] != c {
		from++
	}
	return from
}
