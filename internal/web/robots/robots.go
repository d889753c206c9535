// Package robots reads what a site asks of crawlers: robots.txt (RFC 9309, with
// Crawl-delay and Sitemap), the robots meta tag and the X-Robots-Tag header.
package robots

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Rules is the part of a robots.txt that applies to one crawler. It is safe for
// concurrent use. A nil *Rules allows everything.
type Rules struct {
	// patterns holds every rule, the most specific first, each as a verdict byte
	// and a pattern. One string keeps a crawl of many hosts small.
	patterns string
	ends     []uint32 // where each rule ends in patterns

	delay    time.Duration
	sitemaps []string
	also     *Rules // those for the crawler's other names, which must agree
}

// The verdict bytes. Allow sorts first, as it wins a tie.
const (
	allow    = "A"
	disallow = "D"
)

// encodedLength ranks a rule: RFC 9309 counts its octets as a URL spells them.
func encodedLength(rule string) int {
	length := len(rule)
	for _, c := range []byte(rule) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"<>\\^`{|}", c) >= 0 {
			length += len("%00") - 1
		}
	}
	return length
}

func newRules(rules []string) *Rules {
	slices.SortFunc(rules, func(a, b string) int {
		return cmp.Or(cmp.Compare(encodedLength(b), encodedLength(a)), strings.Compare(a, b))
	})
	rules = slices.Compact(rules)
	r := &Rules{patterns: strings.Join(rules, ""), ends: make([]uint32, len(rules))}
	var end uint32
	for i, rule := range rules {
		end += uint32(len(rule))
		r.ends[i] = end
	}
	return r
}

// Allowed reports whether a path with its query, such as "/a?b=c", may be fetched.
func (r *Rules) Allowed(target string) bool {
	return r == nil || target == "/robots.txt" || r.allows(target) && r.also.Allowed(target)
}

func (r *Rules) allows(target string) bool {
	if len(r.ends) == 0 {
		return true
	}
	target = comparableTarget(cmp.Or(target, "/"))
	// A pattern that reaches the query through a wildcard keeps its %2F, so both
	// spellings of the target are tried.
	other := decodeQuerySlashes(target)
	var start uint32
	for _, end := range r.ends {
		verdict, pattern := r.patterns[start:start+1], r.patterns[start+1:end]
		if matches(pattern, target) || len(other) != len(target) && matches(pattern, other) {
			return verdict == allow
		}
		start = end
	}
	return true
}

// CrawlDelay returns the least time between requests that the site asks for, at
// most MaxCrawlDelay, or 0.
func (r *Rules) CrawlDelay() time.Duration {
	if r == nil {
		return 0
	}
	return r.delay
}

// Sitemaps returns the values of the Sitemap lines as written. Some sites write
// relative ones. The caller must not change the slice.
func (r *Rules) Sitemaps() []string {
	if r == nil {
		return nil
	}
	return r.sitemaps
}
