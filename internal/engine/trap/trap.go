// Package trap recognises links that would never end: paths that repeat
// themselves, series such as calendars, and copies of one page.
package trap

import (
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	// MaxRepeats is how many of a URL's path segments, or of its query
	// parameters, may repeat an earlier one.
	MaxRepeats = 5
	// MaxSegments is the most segments in a path.
	MaxSegments = 64
)

// Repeats reports whether a canonical URL looks like the product of a relative
// link that resolves one level deeper on every page.
func Repeats(u string) bool {
	path, query, _ := strings.Cut(weburl.Target(u), "?")
	return strings.Count(path, "/") > MaxSegments || repeats(path[1:], "/") || repeats(query, "&")
}

func repeats(text, separator string) bool {
	if strings.Count(text, separator) <= MaxRepeats {
		return false
	}
	parts := strings.Split(text, separator)
	slices.Sort(parts)
	return len(parts)-len(slices.Compact(parts)) > MaxRepeats
}

// A Series is how far a chain of like pages has run, each linked from the one
// before. Steps weigh more the less they look like real content.
type Series int

// A Yield is what a page of a series gave the crawl.
type Yield int

// The yields.
const (
	Fruitful Yield = iota // links to new pages outside the series, as a listing has
	Barren                // only its own text, as a chapter has
	Hollow                // not even that: see [Copies.Hollow]
)

// A series ends after 20,000 fruitful pages, 5,000 barren ones, 1,000 hollow
// ones, or 50 with far-off dates.
const (
	endless Series = 20_000

	fruitfulStep Series = 1
	barrenStep   Series = 4
	hollowStep   Series = 20
	farDateStep  Series = 400

	firstYear  = 1990
	yearsAhead = 5
)

// Endless reports whether the series has run too far to follow.
func (s Series) Endless() bool { return s > endless }

// Step returns the series after a link to u from a page with that yield.
func (s Series) Step(u string, yield Yield, now time.Time) Series {
	if year, ok := dateIn(weburl.Target(u)); ok && (year < firstYear || year > now.Year()+yearsAhead) {
		return s + farDateStep
	}
	return s + [...]Series{Fruitful: fruitfulStep, Barren: barrenStep, Hollow: hollowStep}[yield]
}

// Continues reports whether a link from one canonical URL to another is a
// step in a series: they differ only in numbers or in the query, one is the
// other with its last segment grown, or both hold a date.
func Continues(from, to string) bool {
	from, to = weburl.Target(from), weburl.Target(to)
	fromPath, _, _ := strings.Cut(from, "?")
	toPath, _, _ := strings.Cut(to, "?")
	if sameButForNumbers(fromPath, toPath) {
		return true
	}
	if rest, grown := strings.CutPrefix(toPath, fromPath); grown && !strings.HasSuffix(fromPath, "/") && !strings.Contains(rest, "/") {
		return true
	}
	_, dated := dateIn(from)
	if dated {
		_, dated = dateIn(to)
	}
	return dated
}

func sameButForNumbers(a, b string) bool {
	for a != "" && b != "" {
		i, j := serial(a), serial(b)
		if i == 0 || j == 0 {
			if i, j = 1, 1; a[0] != b[0] {
				return false
			}
		}
		a, b = a[i:], b[j:]
	}
	return a == b
}

// serial returns the length of the number that text starts with, be it a long
// one in hexadecimal or a UUID.
func serial(text string) int {
	const shortestID = 16
	n := 0
	for ; n < len(text); n++ {
		if c := text[n]; c != '-' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'f') {
			break
		}
	}
	if n >= shortestID {
		return n
	}
	return digits(text)
}

// digits returns the length of the number that text starts with.
func digits(text string) int {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}

func number(text string) int {
	n := 0
	for _, c := range []byte(text) {
		n = 10*n + int(c-'0')
	}
	return n
}

// dateIn finds a year written as in 2031-07, 2031/7, 07-2031, 20310704 or year=2031.
func dateIn(target string) (year int, ok bool) {
	for i := 0; i < len(target); i++ {
		n := digits(target[i:])
		before, run, after := target[:i], target[i:i+n], target[i+n:]
		i += n
		switch {
		case n == 4 && (monthFollows(after) || monthPrecedes(before) || strings.HasSuffix(before, "year=") || strings.HasSuffix(before, "y=")):
			return number(run), true
		case n == 8 && run > "1900" && run < "2100" && isMonth(run[4:6]) && run[6:] >= "01" && run[6:] <= "31":
			return number(run[:4]), true
		}
	}
	return 0, false
}

func isMonth(text string) bool { return len(text) <= 2 && number(text) >= 1 && number(text) <= 12 }

func monthFollows(text string) bool {
	return text != "" && (text[0] == '-' || text[0] == '/') && isMonth(text[1:1+digits(text[1:])])
}

// monthPrecedes wants a hyphen, because /3/4512 is more often a forum's thread.
func monthPrecedes(text string) bool {
	n := len(text)
	return n >= 3 && text[n-1] == '-' && digits(text[n-3:]) == 2 && isMonth(text[n-3:n-1])
}
