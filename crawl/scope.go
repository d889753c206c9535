package crawl

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// scope says which URLs belong to the crawl. It grows when a start URL redirects.
type scope struct {
	cfg    *Config
	folder *folder.Site // if it is the scope, in place of hosts

	signIn     signIn
	soleFolder string

	mu      sync.RWMutex
	hosts   map[string]bool
	folders map[string]bool // with NoParent, each after its host
}

func newScope(cfg *Config) *scope {
	return &scope{cfg: cfg, hosts: map[string]bool{}, folders: map[string]bool{}}
}

// add reports whether host is new.
func (s *scope) add(host string) bool { return s.addKey(s.hosts, s.hostKey(host)) }

func (s *scope) hostKey(host string) string {
	host = strings.TrimSuffix(host, ".")
	if s.cfg.Subdomains && host != fetch.Site(host) {
		host = strings.TrimPrefix(host, "www.")
	}
	return host
}

func (s *scope) addKey(set map[string]bool, key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if set[key] {
		return false
	}
	set[strings.Clone(key)] = true
	return true
}

// scopeNote starts a note that adds a host to the scope.
const scopeNote = "scope "

// widen adds the host that a start URL has led to, and tells other workers and later runs.
func (s *scope) widen(f frontier.Frontier, t *task) error {
	if host := weburl.Host(t.url); s.add(host) {
		if err := f.Announce(scopeNote + host); err != nil {
			return err
		}
	}
	return s.widenFolders(f, t.firstURL(), t.url)
}

func (s *scope) applyNote(note string) {
	if host, ok := strings.CutPrefix(note, scopeNote); ok {
		s.add(host)
	} else if folder, ok := strings.CutPrefix(note, folderNote); ok {
		host, path, _ := strings.Cut(folder, "/")
		s.addFolder(host, "/"+path)
	}
}

func (s *scope) hasHost(u []byte) bool {
	if s.folder != nil {
		return s.folder.Holds(string(u))
	}
	host := bytes.TrimSuffix(weburl.Host(u), []byte("."))
	s.mu.RLock()
	defer s.mu.RUnlock()
	for !s.hosts[string(host)] {
		var below bool
		if _, host, below = bytes.Cut(host, []byte(".")); !below || !s.cfg.Subdomains {
			return false
		}
	}
	return true
}

func (s *scope) excludes(u []byte) bool { return matchesAny(s.cfg.Exclude, u) }

func (s *scope) contains(u []byte) bool {
	return s.hasHost(u) && !s.excludes(u) && s.below(u) && (len(s.cfg.Include) == 0 || matchesAny(s.cfg.Include, u))
}

// wants reports whether a link to u is requested: a link check also asks for
// URLs that it does not crawl.
func (s *scope) wants(u []byte) bool {
	if bytes.HasSuffix(u, []byte("/cdn-cgi/l/email-protection")) {
		return false // an e-mail address that Cloudflare has disguised
	}
	if s.cfg.checksLinks() {
		return !s.excludes(u) && (!s.cfg.SkipOutside || s.hasHost(u))
	}
	return s.contains(u)
}

func (s *scope) tooDeep(depth int) bool { return s.cfg.MaxDepth > 0 && depth > s.cfg.MaxDepth }

func matchesAny(patterns []*regexp.Regexp, u []byte) bool {
	for _, pattern := range patterns {
		if pattern.Match(u) {
			return true
		}
	}
	return false
}

// quoteTyped quotes a bad URL without any password in it.
func quoteTyped(typed string) string {
	if at := strings.LastIndexByte(typed, '@'); at >= 0 {
		typed = "…" + typed[at:]
	}
	return strconv.Quote(strings.ToValidUTF8(typed[:min(len(typed), 200)], ""))
}
