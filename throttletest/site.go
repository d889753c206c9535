package throttletest

import (
	"cmp"
	"strconv"
	"strings"
)

const movedSuffix = "/moved"

// Site is a tree of linked HTML pages, numbered from 0 in breadth-first order.
// Page 0 is at "/".
type Site struct {
	// Pages is how many there are. Zero means that every path is a page without
	// links, as suits a test of an API client.
	Pages int
	// PageSize is the length of each page in bytes, unless its links need more.
	PageSize int
	// Links is how many new pages each page links to. It links to as many
	// earlier ones, as a menu would. The default is 10.
	Links int
	// SectionPages is how many consecutive pages share a top-level directory.
	// The default is 100.
	SectionPages int
	// Sections, unless zero, is how many such directories there are. They recur in no order.
	Sections int
	// Flat leaves those directories out of the paths, so that a client cannot
	// see where a slow section begins.
	Flat bool
	// Redirects is the share of pages that are linked through a 301.
	Redirects float64
	// Gzip compresses pages for clients that accept it.
	Gzip bool
}

// Path returns the path under which page n is linked.
func (s Site) Path(n int) string {
	var buf [64]byte
	return string(s.appendPath(buf[:0], n))
}

func (s *Site) appendPath(b []byte, n int) []byte {
	b = s.appendFinalPath(b, n)
	if n > 0 && s.Redirects > 0 && fraction(uint64(n)) < s.Redirects {
		b = append(b, movedSuffix...)
	}
	return b
}

func (s *Site) appendFinalPath(b []byte, n int) []byte {
	if n == 0 {
		return append(b, '/')
	}
	if !s.Flat {
		b = s.appendSection(append(b, '/'), n)
	}
	return strconv.AppendInt(append(b, "/p"...), int64(n), 10)
}

func (s *Site) appendSection(b []byte, n int) []byte {
	section := uint64(n / cmp.Or(s.SectionPages, 100))
	if s.Sections > 0 {
		section = mix(section) % uint64(s.Sections)
	}
	return strconv.AppendUint(append(b, 's'), section, 10)
}

// section names the section of path, if it is in one.
func (s *Site) section(path string) (string, bool) {
	if s.Flat {
		n, _ := s.page(path)
		return string(s.appendSection(nil, n)), n > 0
	}
	name, _, nested := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return name, nested
}

// page returns the number of the page at path, before or after its redirect.
func (s *Site) page(path string) (int, bool) {
	if path == "/" {
		return 0, true
	}
	if s.moved(path) {
		path = strings.TrimSuffix(path, movedSuffix)
	}
	n, err := strconv.Atoi(path[strings.LastIndexByte(path, 'p')+1:])
	var buf [64]byte
	return n, err == nil && n > 0 && n < s.Pages && path == string(s.appendFinalPath(buf[:0], n))
}

func (s *Site) has(path string) bool {
	if s.Pages == 0 {
		return true
	}
	_, ok := s.page(path)
	return ok
}

func (s *Site) moved(path string) bool {
	return s.Redirects > 0 && strings.HasSuffix(path, movedSuffix)
}

const (
	paragraph = `<p class="text">A server has only so many <em>workers</em>. A client that asks for more than they can do gains
nothing: its requests wait in a queue, and <span lang="en">everyone else's</span> wait behind them &amp; time out.</p>
`
	pageEnd = "</body></html>\n"
)

// appendPage renders page n.
func (s *Site) appendPage(b []byte, n int) []byte {
	end := len(b) + s.PageSize - len(pageEnd)
	b = append(b, "<!doctype html>\n<html><head><title>Page "...)
	b = strconv.AppendInt(b, int64(n), 10)
	b = append(b, "</title></head><body>\n"...)
	links := cmp.Or(s.Links, 10)
	for i := range min(links, n) {
		b = s.appendLink(b, i)
	}
	for child := n*links + 1; child <= (n+1)*links && child < s.Pages; child++ {
		b = s.appendLink(b, child)
	}
	for len(b)+len(paragraph) <= end {
		b = append(b, paragraph...)
	}
	for len(b) < end {
		b = append(b, ' ')
	}
	return append(b, pageEnd...)
}

func (s *Site) appendLink(b []byte, n int) []byte {
	b = s.appendPath(append(b, `<a href="`...), n)
	b = strconv.AppendInt(append(b, `">Page `...), int64(n), 10)
	return append(b, "</a>\n"...)
}
