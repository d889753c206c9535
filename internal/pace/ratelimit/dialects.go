package ratelimit

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Unit is what an allowance counts.
type Unit int

const (
	// Requests counts each request as one.
	Requests Unit = iota
	// Cost counts what callers declare, such as a language model's tokens.
	Cost
	// Other counts something that callers do not declare, such as bytes.
	Other
)

// A dialect is one family of headers with a number each. Names are canonical.
type dialect struct {
	unit             Unit
	remaining, limit string
	resets           []string // the first that is readable counts
}

func suffixed(prefix string, unit Unit, moreResets ...string) dialect {
	return dialect{unit, prefix + "-Remaining", prefix + "-Limit", append([]string{prefix + "-Reset-After", prefix + "-Reset"}, moreResets...)}
}

func openAI(what string, unit Unit) dialect {
	return dialect{unit, "X-Ratelimit-Remaining-" + what, "X-Ratelimit-Limit-" + what, []string{"X-Ratelimit-Reset-" + what}}
}

var dialects = [...]dialect{
	// Early IETF drafts, and https://docs.docker.com/docker-hub/usage/pulls/
	suffixed("Ratelimit", Requests),
	// GitHub, Discord, https://developer.atlassian.com/cloud/jira/platform/rate-limiting/
	// and, with an interval, Atlassian's Data Center products.
	suffixed("X-Ratelimit", Requests, "X-Ratelimit-Interval-Seconds"),
	// https://docs.x.com/x-api/fundamentals/rate-limits
	suffixed("X-Rate-Limit", Requests),
	suffixed("X-App-Limit-24hour", Requests),
	suffixed("X-User-Limit-24hour", Requests),
	// https://developers.openai.com/api/docs/guides/rate-limits
	openAI("Requests", Requests),
	openAI("Tokens", Cost),
	openAI("Project-Tokens", Cost),
	// https://platform.claude.com/docs/en/api/rate-limits
	suffixed("Anthropic-Ratelimit-Requests", Requests),
	suffixed("Anthropic-Ratelimit-Tokens", Cost),
	suffixed("Anthropic-Ratelimit-Input-Tokens", Cost),
	suffixed("Anthropic-Ratelimit-Output-Tokens", Other),
}

func (d *dialect) read(h http.Header, now time.Time) (a Allowance, ok bool) {
	remaining := first(h, d.remaining)
	if a.Remaining, ok = readCount(remaining); !ok {
		return a, false
	}
	a.Name, a.Unit = d.remaining, d.unit
	a.Limit, _ = readCount(first(h, d.limit))
	if d.remaining == "X-Ratelimit-Remaining" {
		a.Resource = first(h, resourceHeader)
	}
	if d.unit != Requests && strings.HasPrefix(d.remaining, "Anthropic-") {
		a.Remaining = max(a.Remaining-500, 0) // it is rounded to the nearest thousand
	}
	for _, name := range d.resets {
		if a.Reset, ok = readTime(first(h, name), h, now); ok {
			return a, true
		}
	}
	// With no reset stated, it is at most one whole window away.
	if a.Reset, ok = readTime(parameter(remaining, "w"), h, now); !ok {
		a.Reset = policyFor("", h).window
	}
	return a, true
}

// Shopify states a leaky bucket as used/size. It drains in 20 s, both the standard 40 and Plus's 400:
// https://shopify.dev/docs/api/admin-rest/usage/rate-limits
const shopifyHeader, shopifyDrain = "X-Shopify-Shop-Api-Call-Limit", 20

func readShopify(h http.Header) (Allowance, bool) {
	before, after, _ := strings.Cut(first(h, shopifyHeader), "/")
	used, ok := readCount(before)
	size, _ := readCount(after)
	if !ok || size == 0 {
		return Allowance{}, false
	}
	used = min(used, size)
	return Allowance{Name: shopifyHeader, Limit: size, Remaining: size - used, Reset: Seconds(shopifyDrain * used / size), Bucket: true}, true
}

// HubSpot states a rolling window and a daily quota. Its "Secondly" headers are no longer enforced:
// https://developers.hubspot.com/docs/api/usage-details
const (
	hubSpotPrefix = "X-Hubspot-Ratelimit-"
	// The day ends at midnight in the account's time zone, which no header gives. So
	// the daily quota is not spread out, and once it is used up we ask again this often.
	hubSpotRecheck = time.Hour
)

func appendHubSpot(all []Allowance, h http.Header) []Allowance {
	if remaining, ok := readCount(first(h, hubSpotPrefix+"Remaining")); ok {
		limit, _ := readCount(first(h, hubSpotPrefix+"Max"))
		interval, _ := readCount(first(h, hubSpotPrefix+"Interval-Milliseconds"))
		all = append(all, Allowance{Name: hubSpotPrefix + "Remaining", Limit: limit, Remaining: remaining, Reset: Seconds(interval / 1000)})
	}
	if remaining, ok := readCount(first(h, hubSpotPrefix+"Daily-Remaining")); ok && remaining < 1 {
		all = append(all, Allowance{Name: hubSpotPrefix + "Daily-Remaining", Reset: hubSpotRecheck})
	}
	return all
}

// Crossref states a rate and a number in flight, and no count: https://api.crossref.org/swagger-ui/
const crossrefLimit, crossrefInterval, crossrefInFlight = "X-Rate-Limit-Limit", "X-Rate-Limit-Interval", "X-Concurrency-Limit"

func readCrossref(h http.Header, now time.Time) (r Rate) {
	limit, _ := readCount(first(h, crossrefLimit))
	if interval, ok := readTime(first(h, crossrefInterval), h, now); ok && limit > 0 {
		inFlight, _ := readCount(first(h, crossrefInFlight))
		r = Rate{Gap: Seconds(interval.Seconds() / limit), InFlight: int(min(inFlight, mostInFlight))}
	}
	return r
}

var (
	orderPrefixes = [...]string{
		"Retry-After", "X-Ms-Retry-After", "Ratelimit", "X-Ratelimit-", "X-Rate-Limit-",
		"X-App-Limit-", "X-User-Limit-", "Anthropic-Ratelimit-", shopifyHeader, hubSpotPrefix,
	}
	contextHeaders = [...]string{"Date", "Age", "X-Database-Lag", "Mediawiki-Api-Error", "X-Github-Request-Id", crossrefInFlight}
)

// IsOrder reports whether the header with this canonical name may give an order.
func IsOrder(name string) bool {
	return slices.ContainsFunc(orderPrefixes[:], func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Qualifies reports whether the header with this canonical name bears on how orders are read.
func Qualifies(name string) bool { return slices.Contains(contextHeaders[:], name) }
