package crawl

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// Finished URLs between checkpoints. The first bounds what a crash costs; the
// second, without a state, only how late memory is spilled.
const (
	checkpointEvery          = 50
	checkpointEveryTemporary = 500
)

// maxUnwritten is how many results may wait for the ledger before no more
// requests leave. They cost memory, and a crash loses them.
const maxUnwritten = 32

// A result is all that a finished task leaves behind.
type result struct {
	record   *Record // nil if it was dropped, or goes on in another slot
	exchange *Exchange
	found    []frontier.Request
	links    linkNotes
	memos    []storedMemo
}

// The ledger makes the serial callbacks and the checkpoints. One lock covers a
// URL's output and its leaving the frontier, so a checkpoint holds both or neither.
type ledger struct {
	stopper
	cfg      *Config
	frontier frontier.Frontier
	tally    *tally
	hosts    hostBook
	cookies  cookies
	links    *linkReport // nil outside a link check

	unwritten atomic.Int32

	mu            sync.Mutex
	pass          passState
	savedPass     passState
	unsaved       int   // URLs finished since the last checkpoint
	broken        error // output may be half written, so the last checkpoint must stand
	startErr      error
	finishedByAll int64
}

// A hostBook keeps what a checkpoint holds of each host. It hears of a finished
// task before the next checkpoint, so that its page counts match the output.
type hostBook interface {
	finished(*task, *result)
	saveHosts() error
}

func (l *ledger) backlogged() bool { return l.unwritten.Load() >= maxUnwritten }

// check reports whether a write worked, and stops the crawl if not.
func (l *ledger) check(err error) bool {
	if l.fail(err) && l.broken == nil {
		l.broken = err
	}
	return l.broken == nil
}

func (l *ledger) warn(message string) {
	if l.cfg.OnWarning != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.cfg.OnWarning(message)
	}
}

// archive passes on an exchange that has no record to go with.
func (l *ledger) archive(e *Exchange) {
	if e == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		l.check(l.cfg.OnExchange(e))
	}
}

// add queues URLs that were found on no page.
func (l *ledger) add(found []frontier.Request) { l.fail(l.frontier.Add(l.ctx, found...)) }

func (l *ledger) finish(t *task, r *result) {
	l.unwritten.Add(1)
	defer l.unwritten.Add(-1)
	l.mu.Lock()
	defer l.mu.Unlock()
	isPage := r.record != nil && r.record.Result != Forbidden && t.Sitemap == 0 && t.Asset == 0
	t.entry.NotPage = !isPage
	// After a stop, the result may be one that the stop has cut short.
	if l.ctx.Err() != nil || !l.check(l.write(t, r)) {
		return
	}
	if isPage {
		l.pass.Pages++
	}
	l.hosts.finished(t, r)
	if l.unsaved++; l.unsaved >= l.checkpointInterval() {
		l.check(l.save())
	}
}

func (l *ledger) checkpointInterval() int {
	if l.cfg.durable() {
		return checkpointEvery
	}
	return checkpointEveryTemporary
}

func (l *ledger) write(t *task, r *result) error {
	for _, e := range t.unarchived {
		if err := l.cfg.OnExchange(e); err != nil {
			return err
		}
	}
	if r.exchange != nil {
		if err := l.cfg.OnExchange(r.exchange); err != nil {
			return err
		}
	}
	if r.record != nil {
		if err := l.emit(r.record, t.Start); err != nil {
			return err
		}
		if l.links != nil {
			if err := l.links.note(r.record, r.links); err != nil {
				return err
			}
		}
	}
	for _, m := range r.memos {
		if err := l.frontier.Put(memoTable, m.key, m.value); err != nil {
			return err
		}
	}
	return l.frontier.Finish(t.entry, r.found)
}

func (l *ledger) emit(record *Record, isStart bool) error {
	l.tally.record(record)
	if record.unanswered() {
		l.pass.Unanswered++
		l.tally.update(func(s *Summary) { s.Unanswered++ })
	}
	switch {
	case !isStart || record.Result == Redirected:
	case record.Result == Fetched, record.Bytes > 0 && record.Status < 300:
		l.pass.Reached = true
	case l.startErr == nil:
		l.startErr = fmt.Errorf("%w: %s: %w", ErrNoStart, record.URL, cmp.Or[error](record.Err, statusError(record.Status)))
	}
	if l.cfg.OnRecord == nil {
		return nil
	}
	return l.cfg.OnRecord(*record)
}

// startError says why no start URL could be fetched, if none could.
func (l *ledger) startError() error {
	// In a job, another worker may have had better luck.
	if l.pass.Reached || l.cfg.Job != nil && l.finishedByAll > int64(l.tally.summary().Records) {
		return nil
	}
	return l.startErr
}

func (l *ledger) checkpoint() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		l.check(l.save())
	}
}

func (l *ledger) save() error {
	var mark []byte
	if l.cfg.durable() && l.cfg.Checkpoint != nil {
		var err error
		if mark, err = l.cfg.Checkpoint(); err != nil {
			return err
		}
	}
	if err := l.hosts.saveHosts(); err != nil {
		return err
	}
	if err := l.cookies.save(); err != nil {
		return err
	}
	if err := l.savePass(); err != nil {
		return err
	}
	l.unsaved = 0
	return l.frontier.Checkpoint(mark)
}

// close makes the last checkpoint and reports. finished says that the crawl
// has come to its own end.
func (l *ledger) close(finished bool, left deferrals) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.frontier.Counts()
	l.finishedByAll = counts.Finished
	l.tally.update(func(s *Summary) { s.Queued, s.Deferred = int(counts.Pending), int(counts.Deferred) })
	if l.broken != nil {
		return l.broken
	}
	if finished && counts.Pending > 0 {
		l.tally.cut(LimitPages, int(counts.Pending))
	}
	l.pass.Finished, l.pass.Deferred = finished && counts.Deferred == 0, finished && counts.Deferred > 0
	switch err := l.save(); {
	case err != nil:
		return err
	case l.links != nil:
		return l.links.report(l.cfg.OnBadLink)
	case finished && l.cfg.State != "" && counts.Deferred > 0:
		return l.reportDeferred(left)
	case l.cfg.Job != nil:
		l.tally.update(func(s *Summary) { s.Unanswered += s.Deferred })
		l.warnDeferred(left)
	}
	return nil
}
