package proxy

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/robots"
)

// maxDelayedHosts bounds memory, since a Crawl-delay keeps its host's slot alive.
const maxDelayedHosts = 50_000

// crawlDelays obeys the Crawl-delay of each robots.txt that a client fetches.
type crawlDelays struct {
	throttle *autothrottle.Throttle
	key      func(*http.Request) string

	mu     sync.Mutex
	bySlot map[string]crawlDelay
}

// A crawlDelay can be shortened only by the file and User-Agent that set it,
// or one client's fetch would lift what the site asks of another.
type crawlDelay struct {
	delay  time.Duration
	origin [3]string
	agent  string
}

// learn reads a robots.txt before the client can, so that its next request is already held to it.
func (c *crawlDelays) learn(resp *http.Response) {
	req := resp.Request
	if req.URL.Path != "/robots.txt" || req.Method != http.MethodGet || resp.StatusCode != http.StatusOK {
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
	c.set(c.key(req), crawlDelay{delay, origin(req.URL), req.UserAgent()})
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
