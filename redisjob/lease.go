package redisjob

import (
	"bytes"
	"strconv"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// A host is a key that this worker has leased.
type host struct {
	name   string
	state  []byte
	length int             // of its queue in Redis, which includes buffer and out
	buffer []string        // the first entries that are not out, in order
	out    map[string]bool // taken, or finished and not yet confirmed
	taken  int
	// keepUntil is the checkpoint that will carry the host's latest pace.
	keepUntil uint64

	refused   bool // the crawler was told that it is not ready, and awaits an event
	overtaken bool // an entry was added that belongs in the buffer
	surplus   bool // to be passed to another worker
	deferred  bool
	released  bool // its release is in the outbox
}

// trustedLease is how long after sending a confirmed batch a worker goes on
// fetching. Redis waits 10 s (LEASE in lua/common.lua) from receiving it; the
// difference lets the last requests end before another worker begins.
const trustedLease = 7 * time.Second

// A worker buffers about totalBuffer entries, shared between its hosts.
const (
	totalBuffer = 40_000
	maxBuffer   = 128
)

func (w *worker) bufferSize() int { return min(maxBuffer, totalBuffer/max(1, len(w.hosts))) }

func (h *host) leaving() bool { return h.surplus || h.deferred || h.released }

func (h *host) waiting() int { return max(0, h.length-len(h.out)) }

func (h *host) needsFill(bufferSize int) bool {
	return !h.leaving() && (h.overtaken || len(h.buffer) <= bufferSize/4 && h.length > len(h.buffer)+len(h.out))
}

func (w *worker) keepUntilCheckpoint(h *host) { h.keepUntil = w.checkpoints + 1 }

// checkLease reports whether the worker may fetch, and tells the crawler when
// that ends. It reads the wall clock too, since the monotonic one stands still
// while a machine is suspended.
func (w *worker) checkLease() bool {
	if now := time.Now(); w.leased && max(now.Sub(w.renewed), now.Round(0).Sub(w.renewed)) > trustedLease {
		w.setLeased(false)
	}
	return w.leased && w.err == nil
}

func (w *worker) setLeased(leased bool) {
	if w.leased == leased {
		return
	}
	w.leased = leased
	for _, h := range w.hosts {
		switch {
		case h.released:
		case leased:
			w.tell(frontier.Gained, h)
		default:
			w.tell(frontier.Lost, h)
		}
	}
}

func (w *worker) tell(kind frontier.EventKind, h *host) {
	e := frontier.Event{Kind: kind, Key: h.name}
	if kind == frontier.Gained {
		e.State = append([]byte(nil), h.state...)
	}
	h.refused = false
	w.news.Events = append(w.news.Events, e)
	notify(w.wake)
}

func (w *worker) hasWork(h *host) bool {
	return len(h.buffer) > 0 && !h.leaving() && w.unconfirmed < maxUnconfirmed && w.withinPageLimit()
}

func (w *worker) tellIfReady(h *host) {
	if h.refused && w.leased && w.hasWork(h) {
		w.tell(frontier.Ready, h)
	}
}

func (w *worker) ready(key string) bool {
	h := w.hosts[key]
	if h == nil || !w.checkLease() {
		return false
	}
	if !h.refused && !w.withinPageLimit() {
		notify(w.kick)
	}
	h.refused = !w.hasWork(h)
	return !h.refused
}

// shedSurplus stops taking from the hosts beyond the worker's share. Moving a
// host costs its connections and its robots.txt, so an eighth too many may stay.
func (w *worker) shedSurplus(quota int) {
	kept := 0
	for _, h := range w.hosts {
		if !h.leaving() {
			kept++
			h.surplus = kept > quota+quota/8
		}
	}
}

// releaseIdle lets go of the hosts that are empty or leaving, once nothing is
// in flight to them and their pace has been saved.
func (w *worker) releaseIdle() {
	for _, h := range w.hosts {
		if h.released || h.taken > 0 || w.checkpoints < h.keepUntil || h.length > 0 && !h.leaving() {
			continue
		}
		h.released = true
		release := &op{kind: opRelease, name: h.name}
		if h.deferred {
			release.kind = opDefer
		}
		w.outbox = append(w.outbox, release)
		if w.leased {
			w.tell(frontier.Lost, h)
		}
	}
}

func (w *worker) Changes() (news frontier.Changes, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checkLease()
	news, w.news = w.news, frontier.Changes{}
	return news, w.err
}

func (w *worker) Wake() <-chan struct{} { return w.wake }

func (w *worker) Ready(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ready(key)
}

func (w *worker) Holds(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	h := w.hosts[key]
	return w.checkLease() && h != nil && !h.released
}

func (w *worker) Waiting(key string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h := w.hosts[key]; h != nil {
		return h.waiting()
	}
	return 0
}

func (w *worker) Defer(key string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h := w.hosts[key]; h != nil {
		h.deferred = true
		w.keepUntilCheckpoint(h)
	}
	return w.err
}

func (w *worker) SaveKey(key string, state []byte, pausedUntil time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h := w.hosts[key]; h != nil && !h.released {
		h.state = bytes.Clone(state)
		save := &op{kind: opSaveKey, name: h.name, value: string(state)}
		if pause := time.Until(pausedUntil); pause > 0 {
			save.extra = strconv.FormatInt(pause.Milliseconds(), 10)
		}
		w.staged = append(w.staged, save)
		w.keepUntilCheckpoint(h)
	}
	return w.err
}
