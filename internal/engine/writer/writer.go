// Package writer makes the callbacks that run one at a time, and the checkpoints. One lock
// covers a URL's output and its leaving the frontier, so a checkpoint holds both or neither.
package writer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/history"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/redact"
)

// Finished URLs between checkpoints. The first bounds what a crash costs; the
// second, without a state, only how late memory is spilled.
const checkpointEvery, checkpointEveryTemporary = 50, 500

// maxUnwritten is how many tasks may wait for the writer before no more requests
// leave. They cost memory, and a crash loses them.
const maxUnwritten = 32

// Options configure a [Writer].
type Options struct {
	task.Stopper
	Frontier        frontier.Frontier
	Scheduler       *scheduler.Scheduler
	History         *history.History
	Credentials     *credentials.Keeper
	Tally           *result.Tally
	Durable, Shared bool // the frontier outlives the process; other processes use it too

	OnRecord   func(*result.Record) error
	OnExchange func(*result.Exchange) error
	OnWarning  func(message string)
	Checkpoint func() (mark []byte, err error) // may be nil
}

// Output is all that a finished task leaves behind.
type Output struct {
	Record   *result.Record // nil if it was dropped, or goes on in another slot
	Exchange *result.Exchange
	Found    []frontier.Request
	History  []history.Update
}

// A Writer is safe for concurrent use.
type Writer struct {
	Options
	unwritten atomic.Int32

	mu       sync.Mutex
	unsaved  int   // URLs finished since the last checkpoint
	marked   bool  // this run has made a checkpoint
	broken   error // output may be half written, so the last checkpoint must stand
	helped   bool  // other processes of the job have finished URLs, and may have had better luck
	startErr error // of the first start URL that failed
}

// New returns a writer.
func New(o Options) *Writer { return &Writer{Options: o} }

// Backlogged reports whether so much waits to be written that no more requests should leave.
func (w *Writer) Backlogged() bool { return w.unwritten.Load() >= maxUnwritten }

// check reports whether a write worked, and stops the crawl if not.
func (w *Writer) check(err error) bool {
	if w.Fail(err) && w.broken == nil {
		w.broken = err
	}
	return w.broken == nil
}

// Warn passes on trouble that belongs to no record.
func (w *Writer) Warn(message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.OnWarning(message)
}

// Archive passes on an exchange that has no record to go with. e may be nil.
func (w *Writer) Archive(e *result.Exchange) {
	if e == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken == nil {
		w.check(w.OnExchange(e))
	}
}

// Finish writes a queued task's output, and takes it off the frontier.
func (w *Writer) Finish(t *task.Task, out *Output) {
	w.unwritten.Add(1)
	defer w.unwritten.Add(-1)
	w.mu.Lock()
	defer w.mu.Unlock()
	t.Entry.NotPage = out.Record == nil || out.Record.Result == result.Forbidden || t.Sitemap > 0 || t.Asset > 0
	// After a stop, the output may be one that the stop has cut short.
	if w.Stopped() || !w.check(w.write(t, out)) {
		return
	}
	w.Scheduler.Finished(t, out.Record != nil, out.Found) // before any checkpoint, so that its page counts match the output
	if w.unsaved++; w.unsaved >= checkpointEveryTemporary || w.Durable && w.unsaved >= checkpointEvery {
		w.check(w.save())
	}
}

func (w *Writer) write(t *task.Task, out *Output) error {
	if out.Exchange != nil {
		t.Unarchived = append(t.Unarchived, out.Exchange)
	}
	for _, e := range t.Unarchived {
		if err := w.OnExchange(e); err != nil {
			return err
		}
	}
	if out.Record != nil {
		if err := w.emit(t, out.Record); err != nil {
			return err
		}
	}
	if err := w.History.Put(out.History); err != nil {
		return err
	}
	return w.Frontier.Finish(t.Entry, out.Found)
}

func (w *Writer) emit(t *task.Task, record *result.Record) error {
	record.Err = redact.Error(record.Err)
	if w.Tally.Count(record); w.History.Count(t, record, !t.Entry.NotPage) && w.startErr == nil {
		w.startErr = fmt.Errorf("%w: %s: %w", result.ErrNoStart, record.URL, cmp.Or[error](record.Err, result.StatusError(record.Status)))
	}
	return w.OnRecord(record)
}

// Save makes a checkpoint.
func (w *Writer) Save() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken == nil {
		w.check(w.save())
	}
}

func (w *Writer) save() (err error) {
	var mark []byte
	if w.marked && w.History.Barren() {
		mark = w.History.Mark() // the next run begins the pass again, and its output with it
	} else if w.marked = true; w.Durable && w.Checkpoint != nil {
		if mark, err = w.Checkpoint(); err != nil {
			return err
		}
	}
	if err := cmp.Or(w.Scheduler.Save(), w.Credentials.Save(w.OnWarning), w.History.Save()); err != nil {
		return err
	}
	w.unsaved = 0
	return w.Frontier.Checkpoint(mark)
}

// Close makes the last checkpoint, and reports the URLs that are left for a later run.
// finished says that the crawl has come to its own end.
func (w *Writer) Close(finished bool, left scheduler.Deferred) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	counts := w.Frontier.Counts()
	w.Tally.Update(func(s *result.Summary) { s.Queued, s.Deferred = int(counts.Pending), int(counts.Deferred) })
	if w.broken != nil {
		return w.broken
	}
	if finished && counts.Pending > 0 {
		w.Tally.Cut(result.LimitPages, int(counts.Pending))
	}
	w.helped = w.Shared && counts.Finished > int64(w.Tally.Summary().Records)
	w.History.End(finished, counts.Deferred > 0)
	switch err := w.save(); {
	case err != nil:
		return err
	case w.Shared: // its output cannot be cut back when a later run fetches the URLs, so they get no records
		w.Tally.Update(func(s *result.Summary) { s.Unanswered += s.Deferred })
		if counts.Deferred > 0 {
			w.Tally.Shortfall(result.ShortfallDeferred, int(counts.Deferred))
		}
		for _, key := range slices.Sorted(maps.Keys(left.Causes)) {
			w.OnWarning(fmt.Sprintf("%s: %v; its URLs stay in the job for a later run", key, left.Causes[key]))
		}
	case finished && counts.Deferred > 0:
		// These records come after the last checkpoint, so the next run cuts them off and fetches the URLs.
		return w.History.EachDeferred(left, w.emit)
	}
	return nil
}

// StartError says, after Close, why no start URL could be fetched, if none could.
func (w *Writer) StartError() error {
	if w.History.Reached() || w.helped {
		return nil
	}
	return w.startErr
}
