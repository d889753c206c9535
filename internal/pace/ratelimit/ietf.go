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
	atOnce bool // it caps the requests in flight, so nothing is used up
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
		p.unit, p.atOnce = Other, unit == "concurrent-requests"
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
		if p.atOnce {
			return
		}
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

// withinPolicies tightens r to an even pace and a number in flight that keep within every stated policy.
func withinPolicies(r Rate, h http.Header) Rate {
	for item := range items(h[ietfPolicyHeader]) {
		switch p := readPolicy(item); {
		case p.unit == Requests && p.quota > 0:
			r.Gap = max(r.Gap, Seconds(p.window.Seconds()/p.quota))
		case p.atOnce && p.quota >= 1 && (r.InFlight == 0 || p.quota < float64(r.InFlight)):
			r.InFlight = int(min(p.quota, mostInFlight))
		}
	}
	return r
}
