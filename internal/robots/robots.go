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
}

// The verdict bytes. Allow sorts first, as it wins a tie.
const (
	allow    = "A"
	disallow = "D"
)

func newRules(rules []string) *Rules {
	slices.SortFunc(rules, func(a, b string) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), strings.Compare(a, b))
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
	if r == nil || len(r.ends) == 0 || target == "/robots.txt" {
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
