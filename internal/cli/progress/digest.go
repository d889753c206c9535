package progress

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/redact"
)

const (
	namedBroken = 3
	// A pattern is named if it has most of the URLs of a crawl of this size.
	minForPattern = 200
	// maxPatterns bounds the counts. When they are full, all go down by one (Misra and Gries), which a majority survives.
	maxPatterns = 256
)

// A Digest picks from a crawl's records what its summary names. Its zero value is empty.
type Digest struct {
	broken   []string
	urls     int
	patterns map[string]*int
	scratch  []byte
}

// Add takes in one record.
func (d *Digest) Add(r *crawl.Record) {
	if r.Result == crawl.Broken && r.Change != crawl.Gone && len(d.broken) < namedBroken {
		cause := strconv.Itoa(r.Status)
		if r.Err != nil {
			cause = r.Err.Error()
		}
		d.broken = append(d.broken, fmt.Sprintf("%s (%s)", redact.URL(r.URL), cause))
	}
	if d.urls++; d.patterns == nil {
		d.patterns = map[string]*int{}
	}
	d.scratch = appendPattern(d.scratch[:0], r.URL)
	if count := d.patterns[string(d.scratch)]; count != nil {
		*count++
	} else if len(d.patterns) < maxPatterns {
		d.patterns[string(d.scratch)] = new(1)
	} else {
		maps.DeleteFunc(d.patterns, func(_ string, count *int) bool { *count--; return *count == 0 })
	}
}

// appendPattern appends what u shares with its kind. That is its path and first parameter if it has
// a query, and else its first folder. Numbers are left out.
func appendPattern(dst []byte, u string) []byte {
	if _, rest, hasScheme := strings.Cut(u, "://"); hasScheme {
		u = rest
	}
	host, path, _ := strings.Cut(u, "/")
	path, query, hasQuery := strings.Cut(path, "?")
	folder, _, inFolder := strings.Cut(path, "/")
	if !hasQuery && !inFolder {
		return dst
	} else if !hasQuery {
		path = folder
	}
	dst = append(append(dst, host...), '/')
	for i := range len(path) {
		if c := path[i]; c < '0' || c > '9' {
			dst = append(dst, c)
		} else if dst[len(dst)-1] != '*' {
			dst = append(dst, '*')
		}
	}
	if !hasQuery {
		return append(dst, "/*"...)
	}
	if name, _, named := strings.Cut(query, "="); named {
		return append(append(append(dst, '?'), name...), "=*"...)
	}
	return append(dst, "?*"...)
}

// Lines returns those that follow the [Summary]. starts are the start URLs, whose own pattern is no news.
func (d *Digest) Lines(starts []string) (lines []string) {
	for _, broken := range d.broken {
		lines = append(lines, labelled("broken", broken))
	}
	for pattern, count := range d.patterns {
		isStart := func(u string) bool { return string(appendPattern(nil, u)) == pattern }
		if pattern != "" && d.urls >= minForPattern && *count*2 > d.urls && !slices.ContainsFunc(starts, isStart) {
			lines = append(lines, labelled("most URLs", fmt.Sprintf("%d%% are like %s (--exclude leaves such URLs out)", *count*100/d.urls, pattern)))
		}
	}
	return lines
}

// Incomplete says in one line why a crawl is, or returns "".
func Incomplete(shortfalls map[crawl.Shortfall]int) string {
	var parts []string
	for _, shortfall := range slices.Sorted(maps.Keys(shortfalls)) {
		if n := shortfalls[shortfall]; n > 0 {
			parts = append(parts, Plural(n, "URL")+" "+string(shortfall))
		} else {
			parts = append(parts, string(shortfall))
		}
	}
	return strings.Join(parts, "; ")
}
