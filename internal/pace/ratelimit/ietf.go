package ratelimit

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

// The two fields of https://datatracker.ietf.org/doc/draft-ietf-httpapi-ratelimit-headers/
const ietfHeader, ietfPolicyHeader = "Ratelimit", "Ratelimit-Policy"

// maxItems bounds the work that one header can cause, well above real use.
const maxItems = 16

// A policy is one member of RateLimit-Policy.
type policy struct {
	name   string
	unit   Unit
	quota  float64
	window time.Duration
}

func readPolicy(item string) policy {
	p := policy{name: itemName(item)}
	var ok bool
	if p.quota, ok = readCount(parameter(item, "q")); !ok {
		p.quota, _ = readCount(item) // 100;w=60
	}
	w, _ := readCount(parameter(item, "w"))
	p.window = Seconds(w)
	if unit := strings.Trim(parameter(item, "qu"), `"`); unit != "" && unit != "requests" && unit != "request" {
		p.unit = Other
	}
	return p
}

func itemName(item string) string {
	name, _ := cutUnquoted(item, ';')
	return strings.Trim(name, `" `)
}

// policyFor returns the policy of that name or, failing that, only the shortest window on requests.
func policyFor(name string, h http.Header) (shortest policy) {
	for item := range items(h[ietfPolicyHeader]) {
		p := readPolicy(item)
		if name != "" && p.name == name {
			return p
		}
		if p.unit == Requests && p.window > 0 && (shortest.window == 0 || p.window < shortest.window) {
			shortest.window = p.window
		}
	}
	return shortest
}

func appendIETF(all []Allowance, h http.Header, now time.Time) []Allowance {
	values := h[ietfHeader]
	if len(values) == 0 {
		return all
	}
	add := func(name, limit, remaining, reset string) {
		n, ok := readCount(remaining)
		if !ok || len(all) >= maxItems {
			return
		}
		p := policyFor(name, h)
		a := Allowance{Name: name, Unit: p.unit, Remaining: n}
		if a.Limit, ok = readCount(limit); !ok {
			a.Limit = p.quota
		}
		if a.Reset, ok = readTime(reset, h, now); !ok {
			a.Reset = p.window
		}
		all = append(all, a)
	}
	for item := range items(values) {
		// Draft 12 renamed r and t to a, for what is available, and w, for its window.
		add(itemName(item), "", cmp.Or(parameter(item, "a"), parameter(item, "r")), cmp.Or(parameter(item, "w"), parameter(item, "t")))
	}
	older := strings.ReplaceAll(values[0], ",", ";") // limit=100, remaining=50, reset=30
	add("", parameter(older, "limit"), parameter(older, "remaining"), parameter(older, "reset"))
	return all
}

// policyGap is the even gap between requests that keeps within every stated policy.
func policyGap(h http.Header) (gap time.Duration) {
	for item := range items(h[ietfPolicyHeader]) {
		if p := readPolicy(item); p.unit == Requests && p.quota > 0 {
			gap = max(gap, Seconds(p.window.Seconds()/p.quota))
		}
	}
	return gap
}
