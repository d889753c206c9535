package crawl

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// Bounds on kept answers, in bytes.
const (
	keptGeneration = 16 << 20
	maxKeptBody    = 8 << 20
	keptOverhead   = 4 << 10 // of its URL and header
)

// A taker is the kind of task that an answer is kept for.
type taker uint8

const (
	routeTaker taker = iota + 1
	assetTaker
	errandTaker
)

type keptKey struct {
	taker taker
	url   string
}

type keptAnswer struct {
	header http.Header
	body   []byte // decoded
}

// kept holds the answers that a crawl with a Renderer is about to want again: a
// shell for its routes, and a file that is both an asset and a browser's request.
// One that has been dropped costs a request.
type kept struct {
	mu           sync.Mutex
	newer, older map[keptKey]*keptAnswer
	size         int // of newer
}

// keep holds on to body, which must not change.
func (k *kept) keep(to taker, u string, header http.Header, body []byte) {
	if len(body) > maxKeptBody {
		return
	}
	header = header.Clone()
	for _, name := range []string{"Content-Encoding", "Content-Length", "Set-Cookie"} {
		header.Del(name)
	}
	key := keptKey{to, weburl.WithoutRoute(u)}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.newer == nil || k.size > keptGeneration {
		k.newer, k.older, k.size = map[keptKey]*keptAnswer{}, k.newer, 0
	}
	if old := k.newer[key]; old != nil {
		k.size -= len(old.body) + keptOverhead
	}
	k.newer[key] = &keptAnswer{header, body}
	k.size += len(body) + keptOverhead
}

// take returns the answer that is kept for t, or nil. Only a shell serves more
// than once: whether a browser may use a file again is for its own cache to say.
func (k *kept) take(t *task) *keptAnswer {
	key := keptKey{t.taker(), weburl.WithoutRoute(t.url)}
	if key.taker == 0 {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	found := k.newer[key]
	if found == nil {
		found = k.older[key]
	}
	if key.taker != routeTaker {
		delete(k.newer, key)
		delete(k.older, key)
	}
	return found
}

// taker returns zero for a task that only its own request can answer.
func (t *task) taker() taker {
	switch {
	case t.method() != http.MethodGet, t.control:
		return 0
	case t.hasRoute():
		return routeTaker
	case t.Asset > 0:
		return assetTaker
	case t.errand == nil:
		return 0
	}
	// An asset is asked for without an Origin, so its answer may lack the permission for CORS.
	if from := t.Own.Header.Get("Origin"); from != "" && from != weburl.Origin(t.url) {
		return 0
	}
	return errandTaker
}

// share keeps an errand's answer for the asset at its URL, and an asset's for the errand.
func (r *reader) share(t *task, a *answer, body []byte) {
	switch {
	case !r.cfg.Assets, r.cfg.Renderer == nil, a.reused, a.streamed != nil, a.Status != http.StatusOK, t.method() != http.MethodGet, len(body) > maxKeptBody:
	case t.errand != nil:
		r.kept.keep(assetTaker, t.url, a.Header, bytes.Clone(body))
	case t.Asset > 0:
		r.kept.keep(errandTaker, t.url, a.Header, bytes.Clone(body))
	}
}

// reuse reports whether an answer is kept for t, and if so makes it the worker's.
func (w *worker) reuse(t *task) bool {
	found, a := w.reader.kept.take(t), &w.answer
	if found == nil {
		return false
	}
	w.fetcher.client.Recall(&a.Response, http.StatusOK, found.header.Clone(), found.body)
	t.Status, t.lease, a.reused = a.Status, &a.Lease, true
	return true
}
