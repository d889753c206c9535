package render

import (
	"container/list"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	cacheSize = 64 << 20
	// unstatedLifetime is for a response that says nothing of caching, where
	// RFC 9111 (4.2.2) leaves the choice to the cache.
	unstatedLifetime = 10 * time.Minute
)

// A cache keeps scripts, styles and the like for all tabs, by the rules of
// RFC 9111 for a private cache. The least recently used go first.
type cache struct {
	mu       sync.Mutex
	room     int
	entries  map[string]*list.Element
	order    list.List                // of *entry, most recent first
	fetching map[string]chan struct{} // closed when the URL's request ends
}

// An entry does not change once it is in the cache.
type entry struct {
	response
	url     string
	asked   http.Header // of the request, for Vary
	expires time.Time
}

func newCache(size int) *cache {
	return &cache{room: size, entries: map[string]*list.Element{}, fetching: map[string]chan struct{}{}}
}

// get answers req from the cache, or else through via. Tabs that want one URL
// at the same time take turns, so that all but the first can use its answer.
// Partitions share nothing, since one may have had credentials that another lacks.
func (c *cache) get(via http.RoundTripper, req *http.Request, partition string) (*response, error) {
	if req.Method != http.MethodGet || req.Header.Get("Range") != "" {
		return roundTrip(via, req)
	}
	u := partition + " " + req.URL.String()
	old, err := c.lock(req, u)
	if err != nil {
		return nil, err
	}
	kept := old
	defer func() { c.unlock(u, kept) }()

	usable := old != nil && old.suits(req)
	if usable && time.Now().Before(old.expires) {
		return &old.response, nil
	}
	if usable {
		req = req.Clone(req.Context())
		for validator, condition := range map[string]string{"Etag": "If-None-Match", "Last-Modified": "If-Modified-Since"} {
			if value := old.header.Get(validator); value != "" {
				req.Header.Set(condition, value)
			}
		}
	}
	r, err := roundTrip(via, req)
	if err != nil {
		return nil, err
	}
	if usable && r.status == http.StatusNotModified {
		header := old.header.Clone()
		r.header.Del("Content-Length")
		maps.Copy(header, r.header)
		r = &response{old.status, old.reason, header, old.body}
	}
	kept = newEntry(u, req, r, time.Now())
	return r, nil
}

// lock waits for u's turn, and takes out its entry if there is one.
func (c *cache) lock(req *http.Request, u string) (*entry, error) {
	c.mu.Lock()
	for turn := c.fetching[u]; turn != nil; turn = c.fetching[u] {
		c.mu.Unlock()
		select {
		case <-turn:
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
		c.mu.Lock()
	}
	defer c.mu.Unlock()
	c.fetching[u] = make(chan struct{})
	return c.remove(c.entries[u]), nil
}

// unlock ends u's turn, and stores e unless it is nil.
func (c *cache) unlock(u string, e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.fetching[u])
	delete(c.fetching, u)
	if e == nil {
		return
	}
	c.entries[u] = c.order.PushFront(e)
	for c.room -= e.size(); c.room < 0; {
		c.remove(c.order.Back())
	}
}

func (c *cache) remove(element *list.Element) *entry {
	if element == nil {
		return nil
	}
	e, _ := c.order.Remove(element).(*entry)
	delete(c.entries, e.url)
	c.room += e.size()
	return e
}

func (e *entry) size() int {
	const headers = 4 << 10
	return len(e.url) + len(e.body) + headers
}

func (e *entry) suits(req *http.Request) bool {
	for _, name := range listed(e.header, "Vary") {
		if name == "*" || e.asked.Get(name) != req.Header.Get(name) {
			return false
		}
	}
	return true
}

// newEntry returns nil for a response that may not be kept.
func newEntry(u string, req *http.Request, r *response, now time.Time) *entry {
	var lifetime time.Duration
	switch r.status {
	case http.StatusOK, http.StatusMovedPermanently, http.StatusPermanentRedirect, http.StatusNotFound, http.StatusGone:
		lifetime = unstatedLifetime
	case http.StatusFound, http.StatusTemporaryRedirect: // only for as long as they say
	default:
		return nil
	}
	if stated := r.header.Get("Expires"); stated != "" {
		expires, _ := http.ParseTime(stated) // an invalid date is in the past
		date, err := http.ParseTime(r.header.Get("Date"))
		if err != nil {
			date = now
		}
		lifetime = max(expires.Sub(date), 0)
	}
	revalidate := false
	for _, directive := range listed(r.header, "Cache-Control") {
		switch name, value, _ := strings.Cut(directive, "="); name {
		case "no-store":
			return nil
		case "no-cache":
			revalidate = true
		case "max-age":
			lifetime = seconds(value)
		}
	}
	if revalidate {
		lifetime = 0
	}
	header := r.header.Clone()
	header.Del("Set-Cookie")
	return &entry{response{r.status, r.reason, header, r.body}, u, req.Header, now.Add(lifetime - seconds(r.header.Get("Age")))}
}

// seconds gives zero for what is no number, and caps one that is too large.
func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(strings.Trim(text, `"`), 10, 31)
	return time.Duration(n) * time.Second
}

// listed returns the members of a comma-separated field, in lower case.
func listed(header http.Header, name string) []string {
	return strings.FieldsFunc(strings.ToLower(strings.Join(header[name], ",")), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}
