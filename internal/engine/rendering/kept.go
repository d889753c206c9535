package rendering

import (
	"bytes"
	"cmp"
	"net/http"
	"sync"

	"github.com/autothrottle/autothrottle/internal/engine/task"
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
	forRoute taker = iota + 1
	forAsset
	forErrand
)

type keptKey struct {
	taker taker
	url   string
}

// kept holds the answers that are about to be wanted again: a shell for its routes, and a
// file that is both an asset and a browser's request. One that has been dropped costs a request.
type kept struct {
	mu           sync.Mutex
	newer, older map[keptKey]*task.HeldAnswer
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
		k.newer, k.older, k.size = map[keptKey]*task.HeldAnswer{}, k.newer, 0
	}
	if old := k.newer[key]; old != nil {
		k.size -= len(old.Body) + keptOverhead
	}
	k.newer[key] = &task.HeldAnswer{Header: header, Body: body}
	k.size += len(body) + keptOverhead
}

// Kept returns the answer that is kept for t, or nil. Only a shell serves more
// than once: whether a browser may use a file again is for its own cache to say.
func (b *Browser) Kept(t *task.Task) *task.HeldAnswer {
	if b == nil || t.SignsIn() {
		return nil
	}
	k, key := &b.kept, keptKey{b.takerOf(t), weburl.WithoutRoute(t.URL)}
	k.mu.Lock()
	defer k.mu.Unlock()
	found := cmp.Or(k.newer[key], k.older[key])
	if key.taker != forRoute {
		delete(k.newer, key)
		delete(k.older, key)
	}
	return found
}

// takerOf returns zero for a task that only its own request can answer.
func (b *Browser) takerOf(t *task.Task) taker {
	switch {
	case t.Method() != http.MethodGet, t.Kind == task.Control:
		return 0
	case t.HasRoute():
		return forRoute
	case t.Asset > 0:
		return forAsset
	case t.Kind != task.Errand:
		return 0
	}
	// An asset is asked for whole, with the crawl's credentials, and without an Origin, so
	// its answer may lack the permission for CORS.
	from, own := t.Own.Header.Get("Origin"), weburl.Origin(t.URL)
	if from != "" && from != own || t.Own.Header.Get("Range") != "" || t.Waiter.Initiator != own && b.Credentials.SignedInAt([]byte(t.URL)) {
		return 0
	}
	return forErrand
}

// Share keeps an errand's answer for the asset at its URL, and an asset's for the errand.
func (b *Browser) Share(t *task.Task, a *task.Answer, body []byte) {
	switch {
	case b == nil, !b.Assets, a.Reused, a.Streamed != nil, a.Status != http.StatusOK, t.Method() != http.MethodGet, len(body) > maxKeptBody:
	case t.Kind == task.Errand:
		b.kept.keep(forAsset, t.URL, a.Header, bytes.Clone(body))
	case t.Asset > 0:
		b.kept.keep(forErrand, t.URL, a.Header, bytes.Clone(body))
	}
}
