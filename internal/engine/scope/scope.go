// Package scope says which URLs belong to a crawl.
package scope

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// Reach says which of the URLs that are linked to, but not in scope, are requested all the same.
type Reach uint8

// The reaches.
const (
	Nowhere  Reach = iota
	OwnHosts       // those on the scope's hosts
	Anywhere
)

// Options configure a [Scope].
type Options struct {
	Starts           []string     // canonical
	Folder           *folder.Site // if it is the scope, in place of hosts
	Include, Exclude []*regexp.Regexp
	Subdomains       bool
	NoParent         bool
	NoFollow         bool // only the start URLs, and what their sitemaps list
	MaxDepth         int
	Assets           bool // the files that pages load belong too, wherever they are
	Reach            Reach
	// Announce tells other processes and later runs that the scope has grown. They pass the note to Apply.
	Announce func(note string) error
}

// A Scope grows when a start URL redirects. It is safe for concurrent use.
type Scope struct {
	Options
	mu      sync.RWMutex
	hosts   map[string]bool
	folders map[string]bool // with NoParent: a host, followed by a path that ends in a slash
}

// The prefixes of notes, which are part of the state's format.
const hostNote, folderNote = "scope ", "folder "

// New returns the scope of the start URLs.
func New(o Options) *Scope {
	s := &Scope{Options: o, hosts: map[string]bool{}, folders: map[string]bool{}}
	for _, u := range o.Starts {
		s.add(s.hosts, weburl.Host(u), "")
		if o.NoParent {
			s.add(s.folders, weburl.Host(u), namedFolder(weburl.Path(u)))
		}
	}
	return s
}

// add reports whether the entry is new.
func (s *Scope) add(set map[string]bool, host, path string) bool {
	host = strings.TrimSuffix(host, ".")
	if s.Subdomains && host != weburl.Domain(host) {
		host = strings.TrimPrefix(host, "www.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if set[host+path] {
		return false
	}
	set[strings.Clone(host+path)] = true
	return true
}

// Widen adds the host and folder that a start URL has led to.
func (s *Scope) Widen(t *task.Task) error {
	host, path, named := weburl.Host(t.URL), weburl.Path(t.URL), namedFolder(weburl.Path(t.FirstURL()))
	var err error
	if s.add(s.hosts, host, "") {
		err = s.Announce(hostNote + host)
	}
	if s.NoParent && s.add(s.folders, host, named) {
		err = cmp.Or(err, s.Announce(folderNote+host+named))
	}
	if s.NoParent && !strings.HasPrefix(path, named) && s.add(s.folders, host, folderOf(path)) {
		err = cmp.Or(err, s.Announce(folderNote+host+folderOf(path)))
	}
	return err
}

// Apply takes in a note that was announced.
func (s *Scope) Apply(note string) {
	if host, ok := strings.CutPrefix(note, hostNote); ok {
		s.add(s.hosts, host, "")
	} else if place, ok := strings.CutPrefix(note, folderNote); ok {
		host, path, _ := strings.Cut(place, "/")
		s.add(s.folders, host, "/"+path)
	}
}

// HasHost reports whether u is on one of the crawl's hosts.
func (s *Scope) HasHost(u []byte) bool {
	if s.Folder != nil {
		return s.Folder.Holds(string(u))
	}
	host := bytes.TrimSuffix(weburl.Host(u), []byte("."))
	s.mu.RLock()
	defer s.mu.RUnlock()
	for !s.hosts[string(host)] {
		var below bool
		if _, host, below = bytes.Cut(host, []byte(".")); !below || !s.Subdomains {
			return false
		}
	}
	return true
}

// Excludes reports whether u matches a pattern to exclude.
func (s *Scope) Excludes(u []byte) bool { return matchesAny(s.Exclude, u) }

// Contains reports whether u is crawled as a page.
func (s *Scope) Contains(u []byte) bool {
	return s.HasHost(u) && !s.Excludes(u) && s.Below(u) && (len(s.Include) == 0 || matchesAny(s.Include, u))
}

// Wants reports whether a link to u is requested.
func (s *Scope) Wants(u []byte) bool {
	switch {
	case bytes.HasSuffix(u, []byte("/cdn-cgi/l/email-protection")):
		return false // an e-mail address that Cloudflare has disguised
	case s.Reach == Nowhere:
		return s.Contains(u)
	}
	return s.WantsAsset(u)
}

// WantsAsset reports whether a file that a page loads is requested.
func (s *Scope) WantsAsset(u []byte) bool {
	return !s.Excludes(u) && (s.Reach != OwnHosts || s.HasHost(u))
}

// Keeps reports whether a URL that was queued under other settings still belongs to the crawl.
func (s *Scope) Keeps(u []byte, depth int, d task.Detail) bool {
	switch {
	case d.Start:
	case d.Asset > 0 && s.Assets:
		return s.WantsAsset(u)
	case d.Asset > 0 && !d.Frame:
		return false
	case s.TooDeep(depth):
		return false
	case d.Own != nil, d.Paging != nil:
		return true
	case s.NoFollow && d.Listed == 0 && d.Sitemap == 0:
		return false
	case d.Sitemap > 0:
		return !s.Excludes(u)
	}
	return s.Contains(u)
}

// TooDeep reports whether a page that many links from a start URL is out of scope.
func (s *Scope) TooDeep(depth int) bool { return s.MaxDepth > 0 && depth > s.MaxDepth }

// Below reports whether u lies in the folder of a start URL, as it always does without NoParent.
func (s *Scope) Below(u []byte) bool {
	if !s.NoParent {
		return true
	}
	path := string(weburl.Path(u)) + "/" // a link to a folder may lack the slash
	s.mu.RLock()
	defer s.mu.RUnlock()
	for host, more := bytes.TrimSuffix(weburl.Host(u), []byte(".")), true; more; more = more && s.Subdomains {
		for above := path; above != ""; above = folderOf(above[:len(above)-1]) {
			if s.folders[string(host)+above] {
				return true
			}
		}
		_, host, more = bytes.Cut(host, []byte("."))
	}
	return false
}

// SoleFolder returns the folder that an unfiltered crawl from one URL may have been meant to stay in, or "".
func (s *Scope) SoleFolder() string {
	if len(s.Starts) != 1 || s.NoParent || len(s.Include) > 0 {
		return ""
	}
	if path := weburl.Path(s.Starts[0]); folderOf(path) != "/" && (path == folderOf(path) || strings.HasSuffix(path, "/index.html")) {
		return folderOf(path)
	}
	return ""
}

func folderOf(path string) string { return path[:strings.LastIndexByte(path, '/')+1] }

var fileName = regexp.MustCompile(`\.[A-Za-z]{2,5}\d?$`)

// namedFolder returns the folder that a start URL's path surely names. "/docs/v2"
// may also be a page in "/docs/", which only its answer tells.
func namedFolder(path string) string {
	if name := path[len(folderOf(path)):]; name != "" && !fileName.MatchString(name) {
		return path + "/"
	}
	return folderOf(path)
}
