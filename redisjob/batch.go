package redisjob

import (
	"slices"
	"strconv"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// An opKind selects a function of lua/sync.lua.
type opKind string

const (
	opAdd     opKind = "A" // host, entry, fingerprint or nothing
	opFinish  opKind = "F" // host, entry, notPage or nothing
	opSaveKey opKind = "S" // host, state, pause in milliseconds or nothing
	opPut     opKind = "P" // record name, value
	opNote    opKind = "N" // note, nothing, fingerprint
	opRelease opKind = "R" // host
	opDefer   opKind = "D" // host
	opFill    opKind = "Q" // host, number of entries to read
)

type op struct {
	kind               opKind
	name, value, extra string
	tied               bool // to the one before it, by a checkpoint
	orphan             bool // a start URL: no page would bring it back if Redis lost it
}

// A batch is what one exchange sends. It is sent unchanged until Redis answers.
type batch struct {
	ops  []*op // the front of the outbox
	args []any
}

// Redis serves nobody else while it runs a script, so a batch is kept to some
// ten milliseconds of work.
const (
	maxBatchOps   = 2000
	maxBatchFills = 500
)

type confirmedOps struct {
	at  time.Time
	ops []*op
}

// shakyFor is how long Redis may still lose a write that it has confirmed.
// With appendfsync everysec that is one second, or two on a busy disk.
const shakyFor = 3 * time.Second

func (w *worker) nextBatch() *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.releaseIdle()
	n := min(len(w.outbox), maxBatchOps)
	for n < len(w.outbox) && w.outbox[n].tied {
		n++
	}
	b := &batch{ops: slices.Clone(w.outbox[:n]), args: make([]any, 0, 4*n+8)}
	b.args = append(b.args, w.id, w.batches+1, w.notesRead, frontier.MaxHeldKeys, w.pagesWanted())
	for _, o := range b.ops {
		b.args = append(b.args, string(o.kind), o.name, o.value, o.extra)
	}
	fills, size := 0, w.bufferSize()
	for _, h := range w.hosts {
		if h.needsFill(size) && fills < maxBatchFills && !w.closing {
			fills++
			h.overtaken = h.overtaken && n < len(w.outbox)
			b.args = append(b.args, string(opFill), h.name, strconv.Itoa(len(h.out)+size), "")
		}
	}
	return b
}

// absorb applies the reply to a batch that was sent at the given time.
func (w *worker) absorb(b *batch, r reply, sent time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches++
	w.confirm(b.ops, sent)
	// Serial numbers follow Redis's clock, so that every worker's links queue
	// in roughly the order in which they were found.
	w.serial = max(w.serial, uint64(r.number(0))<<16)
	w.counts = r.counts(1)
	w.pageLimit.spent, w.pageLimit.promised = r.pages(1), int(r.number(7))
	notes := r.list(3)
	for i := range notes {
		w.learn(notes.text(i))
	}
	w.notesRead += len(notes)
	w.renewed = sent
	w.setLeased(true)
	w.updateHosts(r.rows(4), r.rows(5), r.rows(6))
	w.shedSurplus(int(r.number(2)))
	w.releaseIdle()

	more, size := len(w.outbox) >= maxBatchOps || w.closing, w.bufferSize()
	for _, h := range w.hosts {
		w.tellIfReady(h)
		more = more || h.released || h.needsFill(size)
	}
	if more || len(w.outbox) > 0 && w.counts.Pending == 0 {
		notify(w.kick)
	}
	if w.done() {
		notify(w.wake)
	}
	close(w.exchanged)
	w.exchanged = make(chan struct{})
}

func (w *worker) confirm(ops []*op, at time.Time) {
	w.outbox = slices.Delete(w.outbox, 0, len(ops))
	for _, o := range ops {
		switch o.kind {
		case opFinish:
			w.unconfirmed--
			if o.extra != notPage {
				w.pageLimit.written--
			}
			delete(w.hosts[o.name].out, o.value)
		case opRelease, opDefer:
			delete(w.hosts, o.name)
		case opPut:
			if w.records[o.name] == o {
				delete(w.records, o.name)
			}
		default:
		}
	}
	w.shaky = slices.DeleteFunc(w.shaky, func(c confirmedOps) bool { return at.Sub(c.at) > shakyFor })
	if kept := orphans(ops); len(kept) > 0 {
		w.shaky = append(w.shaky, confirmedOps{time.Now(), kept})
	}
}

func orphans(ops []*op) []*op {
	return slices.DeleteFunc(slices.Clone(ops), func(o *op) bool { return !o.orphan })
}

func (w *worker) updateHosts(gained, lengths, fills []reply) {
	for _, row := range gained {
		if name := row.text(0); w.hosts[name] == nil {
			h := &host{name: name, state: []byte(row.text(1)), out: map[string]bool{}}
			w.hosts[name] = h
			w.tell(frontier.Gained, h)
		}
	}
	for _, row := range lengths {
		if h := w.hosts[row.text(0)]; h != nil {
			h.length = int(row.number(1))
		}
	}
	for _, row := range fills {
		h, members := w.hosts[row.text(0)], row.list(1)
		h.buffer = make([]string, 0, len(members))
		for i := range members {
			if entry := members.text(i)[len(h.name)+1:]; !h.out[entry] {
				h.buffer = append(h.buffer, entry)
			}
		}
	}
}

// forget drops all that the worker believed under its old ID. Its unconfirmed
// requests are still queued in Redis, and fetching them again finds their
// links again, provided that the cache no longer calls those seen.
func (w *worker) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setLeased(false)
	var again []*op
	for note := range w.notes {
		again = append(again, w.noteOp(note))
	}
	for _, c := range w.shaky {
		again = append(again, c.ops...)
	}
	w.outbox = append(again, orphans(w.outbox)...)
	w.staged, w.shaky, w.unconfirmed, w.notesRead = nil, nil, 0, 0
	w.pageLimit.promised, w.pageLimit.written = 0, 0
	clear(w.cache)
	clear(w.hosts)
	clear(w.taken)
	clear(w.records)
}
