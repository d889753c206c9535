// Package cachehit tells from a response's header whether a cache answered it
// without asking the origin server.
package cachehit

import (
	"net/http"
	"strings"
)

// statusFields are the headers in which caches say what they did. Keys are in
// net/http's canonical spelling, and each comment names the source.
var statusFields = [...]string{
	"Cache-Status",          // RFC 9211: "edge; hit", or "edge; fwd=uri-miss"
	"Cf-Cache-Status",       // developers.cloudflare.com/cache/concepts/cache-responses
	"X-Cache",               // fastly.com/documentation/reference/http/http-headers/X-Cache; also CloudFront, Squid, Akamai
	"X-Cache-Status",        // nginx's $upstream_cache_status (ngx_http_upstream_module), as its caching guide names it
	"X-Proxy-Cache",         // the same variable, under names that hosts give it
	"X-Fastcgi-Cache",       // likewise
	"X-Nginx-Cache",         // likewise
	"X-Litespeed-Cache",     // docs.litespeedtech.com/lscache
	"X-Vercel-Cache",        // vercel.com/docs/caching/cache-status
	"X-Nextjs-Cache",        // Next.js, "Incremental Static Regeneration"
	"X-Drupal-Cache",        // Drupal's Internal Page Cache module
	"X-Rack-Cache",          // Rack::Cache: "fresh", "miss" or "stale, valid, store"
	"X-Symfony-Cache",       // Symfony's HttpCache, in the same words
	"X-Magento-Cache-Debug", // Magento's Varnish configuration
}

// In reports whether the header shows a cache hit. A stale answer does not
// count, since it makes the cache ask the origin, if only afterwards.
func In(h http.Header) bool {
	if len(h) == 0 {
		return false
	}
	stale := false
	for _, name := range statusFields {
		for _, value := range h[name] {
			// Each cache on the way adds an entry. A hit at any of them spares the origin.
			for entry := range strings.SplitSeq(value, ",") {
				if name == "Cache-Status" {
					_, entry, _ = strings.Cut(entry, ";") // after the cache's name
				}
				hit, refreshed := read(entry)
				if hit && !refreshed {
					return true
				}
				stale = stale || refreshed
			}
		}
	}
	// Only a cache sends Age (RFC 9111, section 5.1), and one above zero was not just validated.
	// It may come from a cache behind one that reports a miss.
	return !stale && aged(h["Age"])
}

// read looks at the words of one entry, such as "TCP_MEM_HIT from a23-1" or "hit; ttl=-4".
func read(entry string) (hit, refreshed bool) {
	entry, _, _ = strings.Cut(entry, " from ") // a host's name follows
	for word := range strings.FieldsFuncSeq(entry, func(r rune) bool { return r == ' ' || r == ';' || r == '_' || r == ':' }) {
		switch {
		case is(word, "hit", "fresh"):
			hit = true
		case is(word, "stale", "updating", "expired", "revalidated", "refresh", "refreshhit"),
			strings.HasPrefix(word, "fwd=stale"), strings.HasPrefix(word, "ttl=-"):
			refreshed = true
		}
	}
	return hit, refreshed
}

func is(word string, choices ...string) bool {
	for _, w := range choices {
		if strings.EqualFold(word, w) {
			return true
		}
	}
	return false
}

func aged(values []string) bool {
	if len(values) == 0 {
		return false
	}
	age := strings.TrimLeft(values[0], "0")
	return age != "" && strings.Trim(age, "0123456789") == ""
}
