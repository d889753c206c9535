// Package cachehit tells from a response's header whether a cache answered it
// without asking the origin server.
package cachehit

import (
	"net/http"
	"strconv"
	"strings"
	"time"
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

// In reports whether the header of an answer that took so long shows a cache hit.
// A stale answer does not count, since it makes the cache ask the origin, if only afterwards.
func In(h http.Header, latency time.Duration) bool {
	if len(h) == 0 {
		return false
	}
	stale := false
	for _, name := range statusFields {
		read := readWords
		if name == "Cache-Status" {
			read = readParameters
		}
		for _, value := range h[name] {
			// Each cache on the way adds an entry. A hit at any of them spares the origin.
			for entry := range strings.SplitSeq(value, ",") {
				hit, refreshed := read(entry)
				if hit && !refreshed {
					return true
				}
				stale = stale || refreshed
			}
		}
	}
	// An Age may come from a cache behind one that reports a miss.
	return !stale && olderThan(h["Age"], latency)
}

// readParameters reads one entry of Cache-Status, such as "edge; hit; ttl=-4". The cache's
// name, key and detail are free text, and so only whole parameters count.
func readParameters(entry string) (hit, refreshed bool) {
	_, entry, _ = strings.Cut(entry, ";")
	for parameter := range strings.SplitSeq(entry, ";") {
		parameter = strings.TrimSpace(parameter)
		hit = hit || is(parameter, "hit", "hit=?1")
		refreshed = refreshed || parameter == "fwd=stale" || strings.HasPrefix(parameter, "ttl=-")
	}
	return hit, refreshed
}

// readWords reads one entry of another header, such as "TCP_MEM_HIT from a23-1" or "HIT-STALE".
func readWords(entry string) (hit, refreshed bool) {
	entry, _, _ = strings.Cut(entry, " from ") // a host's name follows
	if strings.HasPrefix(entry, "GET ") {      // Symfony names each URL that went into the page: "GET /a: fresh; GET /b: miss"
		entry = entry[strings.LastIndexByte(entry, ':')+1:]
	}
	for word := range strings.FieldsFuncSeq(entry, func(r rune) bool { return r == ' ' || r == ';' || r == '_' || r == ':' || r == '-' }) {
		switch {
		case is(word, "hit", "fresh"):
			hit = true
		case is(word, "stale", "updating", "expired", "revalidated", "refresh", "refreshhit"):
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

// olderThan reports whether an Age shows an answer that was made before it was asked for.
// On a miss, Age is the time that the origin took (RFC 9111, section 4.2.3), by a clock of whole seconds.
func olderThan(age []string, latency time.Duration) bool {
	if len(age) == 0 || age[0] == "" || strings.Trim(age[0], "0123456789") != "" {
		return false
	}
	seconds, _ := strconv.ParseUint(age[0], 10, 64) // the largest, if it is too large
	return float64(seconds) >= latency.Seconds()+1
}
