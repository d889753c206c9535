package crawl

import (
	"container/list"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle/internal/frontier"
	"github.com/autothrottle/autothrottle/internal/schedule"
)

// The scheduler matches hosts that are due with free workers. It has no loop
// of its own: whoever changes something calls dispatch, so a worker that has
// finished a page usually takes the next without waking another goroutine.
//
// Its methods expect the lock to be held, unless they take it first thing.
type scheduler struct {
	*run
	drained  chan struct{} // no task is open
	saveSoon chan struct{}
	workers  sync.WaitGroup

	mu      sync.Mutex
	active  bool
	queue   *schedule.Queue // the hosts with a task ready to send
	hosts   map[string]*host
	dormant list.List // of *host without work, newest first
	unsaved []*host
	chores  []*task // need a record, but no request
	open    int     // tasks, wherever they are
	pass    int     // counts refreshes

	maxWorkers, busy int
	idle             []*worker // the last has the warmest buffers

	timer   *time.Timer
	timerAt time.Time // zero if it is not running

	// The page budget: a task reserves a page when it is taken.
	pages, reserved int
	starved         map[*host]bool

	// With State, what the records of deferred URLs will say.
	deferredKeys map[string]error
	lastStatus   map[string]int // by URL
}

func newScheduler(r *run, maxWorkers int) *scheduler {
	return &scheduler{
		run: r, maxWorkers: maxWorkers, queue: schedule.New(r.cfg.Throttle),
		hosts: map[string]*host{}, starved: map[*host]bool{},
		deferredKeys: map[string]error{}, lastStatus: map[string]int{},
		drained: make(chan struct{}, 1), saveSoon: make(chan struct{}, 1),
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// drive returns when the workers have stopped, and reports whether that is
// because nothing is left to do.
func (s *scheduler) drive() (finished bool) {
	s.change(func(time.Time) { s.active = true })
	for s.ctx.Err() == nil && !finished {
		s.change(func(now time.Time) {
			s.applyChanges(now)
			s.feedStarved(now)
			if s.open == 0 {
				finished = s.budgetSpent() || s.frontier.Done()
			}
		})
		if !finished {
			select {
			case <-s.ctx.Done():
			case <-s.drained:
			case <-s.frontier.Wake():
			}
		}
	}

	s.mu.Lock()
	s.active = false
	if s.timer != nil {
		s.timer.Stop()
	}
	for _, w := range s.idle {
		close(w.tasks)
	}
	s.idle = nil
	s.mu.Unlock()
	s.workers.Wait()
	return finished
}

// change runs f under the lock, and starts whatever it has made due.
func (s *scheduler) change(f func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	f(now)
	s.dispatch(now, false)
}

// after is change, later.
func (s *scheduler) after(d time.Duration, f func(now time.Time)) {
	time.AfterFunc(d, func() {
		s.change(func(now time.Time) {
			if s.active {
				f(now)
			}
		})
	})
}

// next frees a worker that has run a task of h. It returns the worker's next
// task, waiting for one if need be, or nil when the crawl is over.
func (s *scheduler) next(w *worker, h *host) *task {
	s.mu.Lock()
	now := time.Now()
	s.busy--
	h.working--
	if w.sent {
		s.markUnsaved(h)
		s.queue.Wake(now, h.key)
	}
	if w.paused {
		signal(s.saveSoon)
	}
	s.applyChanges(now)
	s.stage(now, h)
	t := s.dispatch(now, true)
	wait := t == nil && s.active
	if wait {
		s.idle = append(s.idle, w)
	}
	s.mu.Unlock()
	if wait {
		return <-w.tasks
	}
	return t
}

// dispatch starts every task that is due and has a worker. If the caller is a
// free worker, it gets the first.
func (s *scheduler) dispatch(now time.Time, callerIsFree bool) (own *task) {
	if s.active && len(s.starved) > 0 {
		s.feedStarved(now)
	}
	for s.active && s.busy < s.maxWorkers && s.ledger.unwritten.Load() < maxUnwritten && s.ctx.Err() == nil {
		t := s.pick(now)
		if t == nil {
			break
		}
		s.busy++
		t.host.working++
		switch last := len(s.idle) - 1; {
		case callerIsFree && own == nil:
			own = t
		case last >= 0:
			s.idle[last].tasks <- t
			s.idle = s.idle[:last]
		default:
			s.workers.Go(func() { newWorker(s.run).work(t) })
		}
	}
	return own
}

// pick returns a task that can start now, or sets the timer for the next.
func (s *scheduler) pick(now time.Time) *task {
	for len(s.chores) == 0 {
		if free := s.bandwidth.freeAt(); free.After(now) {
			s.wakeAt(now, free)
			return nil
		}
		grant, granted := s.queue.Next(now)
		if !granted {
			if due, waiting := s.queue.Due(); waiting {
				s.wakeAt(now, due)
			}
			return nil
		}
		h := s.hosts[grant.Key]
		if grant.Err != nil {
			s.deferHost(now, h, grant.Err)
			continue
		}
		t := shift(&h.ready)
		t.permit = grant.Permit
		h.inFlight.Add(1)
		s.stage(now, h)
		return t
	}
	return shift(&s.chores)
}

// shift removes the first task, and keeps the memory of a list that it empties.
func shift(tasks *[]*task) *task {
	all := *tasks
	first := all[0]
	all[0] = nil
	if *tasks = all[1:]; len(all) == 1 {
		*tasks = all[:0]
	}
	return first
}

func (s *scheduler) wakeAt(now, at time.Time) {
	if !s.timerAt.IsZero() && !at.Before(s.timerAt) {
		return
	}
	s.timerAt = at
	if s.timer == nil {
		s.timer = time.AfterFunc(at.Sub(now), func() { s.change(func(time.Time) { s.timerAt = time.Time{} }) })
		return
	}
	s.timer.Reset(at.Sub(now))
}

func (s *scheduler) applyChanges(now time.Time) {
	changes, err := s.frontier.Changes()
	if s.fail(err) {
		return
	}
	for _, note := range changes.Notes {
		s.applyNote(note)
	}
	for _, event := range changes.Events {
		h := s.host(event.Key)
		switch event.Kind {
		case frontier.Gained:
			h.held = true
			s.restore(now, h, event.State)
		case frontier.Lost:
			h.held = false
		case frontier.Ready:
		}
		s.stage(now, h)
	}
}

func (s *scheduler) progress() Progress {
	p := Progress{Summary: s.tally.summary()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.active {
		return p
	}
	for _, h := range s.hosts {
		if h.resting != nil {
			continue
		}
		queued, inFlight := s.frontier.Waiting(h.key)+max(h.open-h.working, 0), int(h.inFlight.Load())
		p.InFlight += inFlight
		if queued > 0 || h.working > 0 {
			p.Hosts = append(p.Hosts, HostProgress{Key: h.key, Records: h.records, Queued: queued, InFlight: inFlight})
		}
	}
	p.Queued = max(int(s.frontier.Counts().Pending)-p.InFlight, 0)
	return p
}

// end freezes the summary.
func (s *scheduler) end() {
	s.tally.update(func(sum *Summary) { sum.Elapsed = max(time.Since(s.tally.began), 1) })
}
