package trap

import (
	"bytes"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// MaxCopies is how often one path may show the same text under different
// parameters, and still lead on to more.
const MaxCopies = 100

// maxRemembered bounds the memory of a [Copies]. A trap soon shows itself again.
const maxRemembered = 100_000

// Copies recognises pages that say nothing new, which is what tells a trap
// from a large site. The zero value works, and is safe for concurrent use.
type Copies struct {
	mu     sync.Mutex
	counts map[uint64]int
}

// add counts a page under key, and returns how many there were before.
func (c *Copies) add(key uint64) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[uint64]int{}
	} else if len(c.counts) >= maxRemembered {
		clear(c.counts)
	}
	c.counts[key]++
	return c.counts[key] - 1
}

// Echoes notes the page at u, and reports whether a folder above it held the
// very same page. Its relative links then lead deeper without end.
func (c *Copies) Echoes(u string, body []byte) bool {
	page, dir := xxh3.Hash(body), folder(u)
	c.add(xxh3.HashStringSeed(dir, page))
	c.mu.Lock()
	defer c.mu.Unlock()
	for root := len(weburl.Origin(u)) + 1; len(dir) > root; {
		if dir = folder(dir[:len(dir)-1]); c.counts[xxh3.HashStringSeed(dir, page)] > 0 {
			return true
		}
	}
	return false
}

// Deeper reports whether a link leads to a folder below that of its page.
func Deeper(from, to string) bool {
	dir := folder(from)
	return strings.HasPrefix(to, dir) && len(folder(to)) > len(dir)
}

func folder(u string) string {
	u, _, _ = strings.Cut(u, "?")
	return u[:strings.LastIndexByte(u, '/')+1]
}

// Multiplies notes the page at u, and reports whether its text has been met
// more than [MaxCopies] times at that path, as when links carry session numbers.
func (c *Copies) Multiplies(u string, body []byte) bool {
	return c.add(xxh3.HashStringSeed(withoutParameters(u), hashText(body, true))) >= MaxCopies
}

// HasParameters reports whether u has a query, or a parameter such as ";jsessionid=".
func HasParameters(u string) bool { return len(withoutParameters(u)) < len(u) }

func withoutParameters(u string) string {
	if end := strings.IndexAny(u, "?;"); end >= 0 {
		return u[:end]
	}
	return u
}

// Hollow notes a page of the series s, and reports whether its site has shown
// the same text before, but for the numbers. It spares short series the work.
func (c *Copies) Hollow(s Series, u string, body []byte) bool {
	const short = 25 * barrenStep
	return s > short && c.add(xxh3.HashStringSeed(weburl.Origin(u), hashText(body, false))) > 0
}

// hashText hashes what stands between a page's tags.
func hashText(body []byte, withDigits bool) uint64 {
	var hash uint64
	for len(body) > 0 {
		var text []byte
		text, body, _ = bytes.Cut(body, []byte("<"))
		for _, c := range text {
			if withDigits || c < '0' || c > '9' {
				hash = (hash ^ uint64(c)) * 1099511628211 // FNV-1a
			}
		}
		_, body, _ = bytes.Cut(body, []byte(">"))
	}
	return hash
}
