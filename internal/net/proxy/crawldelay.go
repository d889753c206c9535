package proxy

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/robots"
)

const (
	// maxDelayedHosts bounds memory, since a Crawl-delay keeps its host's slot alive.
	maxDelayedHosts = 50_000
	// So many redirects that no client has followed are remembered, each for so many sites.
	maxMoved, maxSharers = 1000, 16
)

// crawlDelays obeys the Crawl-delay of each robots.txt that a client fetches.
type crawlDelays struct {
	throttle *autothrottle.Throttle

	mu     sync.Mutex
	bySlot map[string]crawlDelay
	moved  map[resource][]robotsFile // by where a redirect has sent the client
}

// A resource is a URL in the one spelling that a Location and the request for it share.
type resource struct {
	origin      [3]string
	path, query string
}

func resourceOf(u *url.URL) resource { return resource{origin(u), u.Path, u.RawQuery} }

// A robotsFile is the robots.txt of one site, wherever it is served from (RFC 9309, 2.3.1.2).
type robotsFile struct {
	key    string // of the site's slot
	origin [3]string
}

// A crawlDelay can be shortened only by the file and User-Agent that set it,
// or one client's fetch would lift what the site asks of another.
type crawlDelay struct {
	delay  time.Duration
	origin [3]string
	agent  string
}

// learn reads a robots.txt before the client can, so that its next request is already held to it.
func (c *crawlDelays) learn(key string, resp *http.Response) {
	req := resp.Request
	if req.Method != http.MethodGet {
		return
	}
	files := c.follow(key, resp)
	if len(files) == 0 || resp.StatusCode != http.StatusOK {
		return
	}
	raw, err := io.ReadAll(io.LimitReader(resp.Body, robots.MaxSize+1))
	var rest io.Reader = resp.Body
	if err != nil {
		rest = failedReader{err}
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(raw), rest), resp.Body}
	if err != nil {
		return
	}

	decoder, file := fetch.New(fetch.Options{MaxBodySize: robots.MaxSize + 1}), new(fetch.Response)
	decoder.Recall(file, resp.StatusCode, resp.Header, raw)
	defer file.Release()
	text, _ := file.Decode(req.Context(), true) // the start of a longer one counts
	delay := robots.Parse(text, "autothrottle", robots.Aliases(req.UserAgent())...).CrawlDelay()
	for _, f := range files {
		c.set(f.key, crawlDelay{delay, f.origin, req.UserAgent()})
	}
}

// follow returns the robots.txt files that resp answers for, and notes where it redirects them.
func (c *crawlDelays) follow(key string, resp *http.Response) (files []robotsFile) {
	asked := resourceOf(resp.Request.URL)
	c.mu.Lock()
	defer c.mu.Unlock()
	if files = c.moved[asked]; asked.path == "/robots.txt" {
		files = append(files, robotsFile{key, asked.origin})
	}
	if len(files) == 0 || resp.StatusCode >= http.StatusBadRequest { // the client may try again
		return nil
	}
	delete(c.moved, asked)
	if target, err := resp.Location(); err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		if len(c.moved) >= maxMoved {
			clear(c.moved)
		}
		all := slices.Concat(files, c.moved[resourceOf(target)])
		c.moved[resourceOf(target)] = all[:min(len(all), maxSharers)]
	}
	return files
}

func (c *crawlDelays) set(key string, next crawlDelay) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.bySlot[key]; next.delay <= old.delay && (next.origin != old.origin || next.agent != old.agent) {
		return
	}
	for other := range c.bySlot {
		if len(c.bySlot) < maxDelayedHosts {
			break
		}
		delete(c.bySlot, other)
		c.throttle.SetCrawlDelay(other, 0)
	}
	c.bySlot[key] = next
	c.throttle.SetCrawlDelay(key, next.delay)
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }
