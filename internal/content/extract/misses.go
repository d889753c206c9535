package extract

import (
	"strings"
	"sync"
)

// maxExplained is how many pages are searched for the reason why a selector matches nothing.
const maxExplained = 50

// Misses learns which selectors never match, and so may be mistaken. It is safe
// for concurrent use, and its zero value is empty.
type Misses struct {
	mu     sync.Mutex
	byName map[string]*miss
}

type miss struct {
	pages   int
	matched bool
	reason  string
}

// Note counts a page on which the selector of this name was tried. While it has
// never matched, explain may be asked why not, as by [Document.Explain].
func (m *Misses) Note(name string, matched bool, explain func() string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[string]*miss{}
	}
	if m.byName[name] == nil {
		m.byName[name] = new(miss)
	}
	s := m.byName[name]
	s.pages, s.matched = s.pages+1, s.matched || matched
	// A reason that ends in a mended selector is not improved on.
	if !s.matched && s.pages <= maxExplained && !strings.HasSuffix(s.reason, "would match") {
		m.mu.Unlock()
		reason := explain()
		m.mu.Lock()
		if reason != "" {
			s.reason = ": " + reason
		}
	}
}

// Never returns on how many pages a selector was tried, or zero if it has ever matched.
// The reason is empty, or begins with a colon.
func (m *Misses) Never(name string) (pages int, reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.byName[name]; s != nil && !s.matched {
		return s.pages, s.reason
	}
	return 0, ""
}

// Matched reports whether a selector has matched on any page.
func (m *Misses) Matched(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byName[name] != nil && m.byName[name].matched
}
