package ratelimit

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// An Allowance is what one response says is left of one quota.
type Allowance struct {
	Name string // tells it from the other quotas in the same response
	// Resource is set if the quota covers only some of the host's requests.
	Resource  string
	Unit      Unit
	Remaining float64
	Limit     float64       // zero if it is not stated
	Reset     time.Duration // zero if it is not stated, or is now
	// Bucket says that the quota is known to fill evenly until the reset.
	Bucket bool
}

// A Rate is a limit that a server states without a count. Zero fields are not stated.
type Rate struct {
	Gap      time.Duration
	InFlight int
}

// mostInFlight keeps a stated number within an int.
const mostInFlight = 1 << 20

// Aged reports whether a response's header has lain in a cache, so that its counts are old, and may be another
// client's. Package cachehit asks whether the origin was spared any work, which differs both ways: a stale
// answer is no hit, yet is aged, and a gateway may put fresh counts on a hit.
func Aged(h http.Header) bool {
	age, _ := readCount(first(h, "Age"))
	return age > 0
}

// AppendAllowances appends the allowances that the headers state.
func AppendAllowances(all []Allowance, h http.Header, now time.Time) []Allowance {
	if !namesLimit(h) || Aged(h) {
		return all
	}
	all = appendIETF(all, h, now)
	for i := range dialects {
		if a, ok := dialects[i].read(h, now); ok {
			all = append(all, a)
		}
	}
	if a, ok := readShopify(h); ok {
		all = append(all, a)
	}
	return appendHubSpot(all, h)
}

// namesLimit spares most responses a look-up for each dialect, since all have "Limit" or "Ratelimit" in their names.
func namesLimit(h http.Header) bool {
	for name := range h {
		if strings.Contains(name, "imit") {
			return true
		}
	}
	return false
}

// UsedUp reports whether the headers state a quota with nothing left.
func UsedUp(h http.Header, now time.Time) bool {
	return slices.ContainsFunc(AppendAllowances(nil, h, now), func(a Allowance) bool { return a.Remaining < 1 })
}

// ReadRate returns the steady rate that the headers state, if they do.
func ReadRate(h http.Header, now time.Time) (Rate, bool) {
	if len(h) == 0 || Aged(h) {
		return Rate{}, false
	}
	r := withinPolicies(readCrossref(h, now), h)
	return r, r.Gap > 0 || h[ietfPolicyHeader] != nil
}
