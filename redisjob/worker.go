package redisjob

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// A worker is one process's view of a job. The crawler's calls work on memory,
// and one goroutine exchanges batches with Redis.
//
// Links are sent as soon as they are found, since adding one twice is
// harmless. A finish waits for the checkpoint, and follows its links in one
// ordered outbox. So Redis never forgets a request before it has its links.
type worker struct {
	job     *Job
	scope   frontier.Scope
	seed    frontier.Seed
	wake    chan struct{}
	kick    chan struct{} // asks for an exchange ahead of the tick
	stopped chan struct{}
	cancel  context.CancelFunc
	created atomic.Int64 // on Redis's clock, which tells the job from a later one of its name

	// These belong to the exchanging goroutine.
	id, nextID string
	batches    int64     // confirmed under this ID
	began      time.Time // when the job was created, on our clock
	notesRead  int
	shaky      []confirmedOps

	mu          sync.Mutex
	err         error
	closing     bool
	exchanged   chan struct{} // closed and replaced after each exchange
	renewed     time.Time     // when the last confirmed batch was sent
	leased      bool          // the crawler has been told that it holds the hosts
	cache       frontier.Cache
	hosts       map[string]*host
	taken       map[uint64]takenEntry
	tickets     uint64
	serial      uint64
	staged      []*op          // wait for the next checkpoint
	outbox      []*op          // stay until Redis has confirmed them
	records     map[string]*op // puts that are staged or in the outbox
	notes       map[string]bool
	unconfirmed int // finishes that are staged or in the outbox
	checkpoints uint64
	counts      frontier.Counts
	pageLimit   pageLimit
	news        frontier.Changes
}

type takenEntry struct {
	host  *host
	entry string
}

const (
	// maxUnconfirmed stops a worker from running ahead of Redis, and so bounds
	// the pages that its crash makes others fetch again.
	maxUnconfirmed = 200
	// maxOutbox is the backlog at which Add waits for Redis.
	maxOutbox = 10_000
	// closeTimeout leaves a crawler time to exit within 2 s of Ctrl-C.
	closeTimeout = time.Second
)

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *worker) Seen(identity []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cache.Has(w.seed.Bytes(identity))
}

func (w *worker) Add(ctx context.Context, requests ...frontier.Request) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer notify(w.kick)
	for i := range requests {
		for len(w.outbox) >= maxOutbox && w.err == nil {
			if err := w.awaitExchange(ctx); err != nil {
				return err
			}
		}
		w.add(&requests[i], true)
	}
	return w.err
}

func (w *worker) awaitExchange(ctx context.Context) error {
	exchanged := w.exchanged
	w.mu.Unlock()
	defer w.mu.Lock()
	notify(w.kick)
	select {
	case <-exchanged:
	case <-w.stopped:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (w *worker) add(r *frontier.Request, orphan bool) {
	var fingerprint []byte
	if !r.Repeat {
		f := w.seed.Request(r)
		if w.cache.Has(f) {
			return
		}
		w.cache.Add(f)
		fingerprint = f.Append(nil)
	}
	w.serial++
	entry := string(frontier.NewEntry(r, w.serial))
	w.outbox = append(w.outbox, &op{kind: opAdd, name: r.Key, value: entry, extra: string(fingerprint), orphan: orphan})
	if h := w.hosts[r.Key]; h != nil && len(h.buffer) > 0 && entry < h.buffer[len(h.buffer)-1] {
		h.overtaken = true
		notify(w.kick)
	}
}

func (w *worker) Take(key string) (frontier.Request, bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ready(key) {
		return frontier.Request{}, false, w.err
	}
	h := w.hosts[key]
	entry := h.buffer[0]
	r, err := frontier.Entry(entry).Request(h.name)
	if err != nil {
		return r, false, w.job.wrap(err)
	}
	h.buffer = h.buffer[1:]
	h.out[entry] = true
	h.taken++
	w.pageLimit.recent++
	w.tickets++
	r.Ticket = w.tickets
	w.taken[r.Ticket] = takenEntry{h, entry}
	if h.needsFill(w.bufferSize()) {
		notify(w.kick)
	}
	return r, true, nil
}

func (w *worker) Finish(r frontier.Request, links []frontier.Request) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t, ok := w.settle(r); ok {
		for i := range links {
			w.add(&links[i], false)
		}
		finish := &op{kind: opFinish, name: t.host.name, value: t.entry}
		if r.NotPage {
			finish.extra = notPage
		} else {
			w.pageLimit.written++
		}
		w.staged = append(w.staged, finish)
		w.unconfirmed++
		if len(t.host.buffer) == 0 && len(links) > 0 {
			notify(w.kick)
		}
	}
	return w.err
}

func (w *worker) Return(r frontier.Request) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t, ok := w.settle(r); ok {
		h := t.host
		delete(h.out, t.entry)
		at, _ := slices.BinarySearch(h.buffer, t.entry)
		h.buffer = slices.Insert(h.buffer, at, t.entry)
		w.tellIfReady(h)
	}
	return w.err
}

// settle reports false for a request taken under a lease that was lost since.
// The host's next holder fetches it again.
func (w *worker) settle(r frontier.Request) (takenEntry, bool) {
	t, ok := w.taken[r.Ticket]
	if ok {
		delete(w.taken, r.Ticket)
		t.host.taken--
		w.keepUntilCheckpoint(t.host)
	}
	return t, ok
}

func (w *worker) Checkpoint([]byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checkpoints++
	if len(w.staged) > 0 {
		for _, o := range w.staged[1:] {
			o.tied = true
		}
		w.outbox, w.staged = append(w.outbox, w.staged...), nil
		notify(w.kick)
	}
	return w.err
}

func (w *worker) Counts() frontier.Counts {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts
}

func (w *worker) Done() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.done()
}

func (w *worker) done() bool {
	adds := func(o *op) bool { return o.kind == opAdd }
	return w.leased && (w.counts.Pending == 0 || w.pageLimit.exhausted()) && !slices.ContainsFunc(w.outbox, adds)
}

func (w *worker) Close() error {
	w.mu.Lock()
	w.closing = true
	w.mu.Unlock()
	notify(w.kick)
	select {
	case <-w.stopped:
	case <-time.After(closeTimeout):
	}
	w.cancel()

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = w.job.wrap(errors.New("this worker has left"))
	}
	if len(w.outbox) > 0 && !errors.Is(w.err, ErrDamaged) && !errors.Is(w.err, ErrNotFound) {
		w.job.log.Warn("left the job before Redis had confirmed the last pages; they will be fetched again", "job", w.job.name)
	}
	return nil
}
