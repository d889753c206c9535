package crawl

import (
	"container/list"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/schedule"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
)

// schedulerParts is what a scheduler needs.
type schedulerParts struct {
	stopper
	cfg       *Config
	frontier  frontier.Frontier
	judge     *judge
	tally     *tally
	bandwidth *bandwidth.Limit // over all hosts

	maxWorkers int
	newWorker  func() func(*task) step // each runs on one goroutine
	backlogged func() bool             // too much output waits to be written
	inFolder   func(u string) bool
	onNote     func(note string)
}

// The scheduler decides which task goes when. It takes URLs from the frontier,
// matches hosts that are due with free workers, and takes each task back with
// the step that its worker has chosen.
//
// It has no loop of its own: whoever changes something calls dispatch, so a
// worker that has finished a page usually takes the next without waking another
// goroutine. Its lock is its own. Methods that other parts call take it; the
// rest expect it to be held.
type scheduler struct {
	schedulerParts
	drained  chan struct{} // no task is open
	saveSoon chan struct{}
	workers  sync.WaitGroup

	mu      sync.Mutex
	active  bool
	queue   *schedule.Queue // the hosts with a task ready to send
	urgent  *schedule.Queue // those whose task an open page waits for
	hosts   map[string]*host
	dormant list.List // of *host without work, newest first
	unsaved []*host
	chores  []*task // need a record, but no request
	open    int     // tasks, wherever they are
	pass    int     // counts refreshes

	busy    int          // workers with a task
	aside   int          // those of them whose page is open, and waits for errands
	errands int          // open tasks that are errands
	idle    []chan *task // of workers without a task; the last has the warmest buffers

	timer   *time.Timer
	timerAt time.Time // zero if it is not running

	// The page budget: a task reserves a page when it is taken.
	pages, reserved int
	starved         map[*host]bool

	left deferrals
}

func newScheduler(parts schedulerParts, pass passState) *scheduler {
	return &scheduler{
		schedulerParts: parts, pass: pass.Number, pages: pass.Pages,
		queue: schedule.New(parts.cfg.Throttle), urgent: schedule.New(parts.cfg.Throttle),
		hosts: map[string]*host{}, starved: map[*host]bool{},
		left:    deferrals{causes: map[string]error{}, lastStatus: map[string]int{}},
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
func (s *scheduler) drive() (finished bool, left deferrals) {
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
	for _, tasks := range s.idle {
		close(tasks)
	}
	s.idle = nil
	s.mu.Unlock()
	s.workers.Wait()
	return finished, s.left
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

// work is one worker's goroutine.
func (s *scheduler) work(t *task) {
	run, tasks := s.newWorker(), make(chan *task, 1)
	for t != nil {
		t = s.next(t, run(t), tasks)
	}
}

// next takes back a task and frees its worker. It returns the worker's next
// task, waiting on tasks if need be, or nil when the crawl is over.
func (s *scheduler) next(t *task, next step, tasks chan *task) *task {
	s.mu.Lock()
	now, h := time.Now(), t.host
	s.busy--
	h.working--
	if t.queued() {
		h.carried--
		h.rendered = t.rendered || h.rendered && next.move != 0 // one that is not finished says nothing
	}
	if t.verdict == nil { // it has had its slot's turn
		s.markUnsaved(h)
		s.wake(now, h)
	}
	s.apply(now, t, next)
	s.applyChanges(now)
	s.stage(now, h)
	t = s.dispatch(now, true)
	wait := t == nil && s.active
	if wait {
		s.idle = append(s.idle, tasks)
	}
	s.mu.Unlock()
	if wait {
		return <-tasks
	}
	return t
}

func (s *scheduler) wake(now time.Time, h *host) {
	s.queue.Wake(now, h.key)
	s.urgent.Wake(now, h.key)
}

// slotFreed lets h's next request leave while a worker is still busy with the last.
func (s *scheduler) slotFreed(h *host) { s.change(func(now time.Time) { s.wake(now, h) }) }

// dispatch starts every task that is due and has a worker. If the caller is a
// free worker, it gets the first.
func (s *scheduler) dispatch(now time.Time, callerIsFree bool) (own *task) {
	if s.active && len(s.starved) > 0 {
		s.feedStarved(now)
	}
	for s.active && s.busy-s.aside < s.maxWorkers && !s.backlogged() && s.ctx.Err() == nil {
		t := s.pick(now)
		if t == nil {
			break
		}
		s.busy++
		t.host.working++
		if t.queued() {
			t.host.carried++
		}
		switch last := len(s.idle) - 1; {
		case callerIsFree && own == nil:
			own = t
		case last >= 0:
			s.idle[last] <- t
			s.idle = s.idle[:last]
		default:
			s.workers.Go(func() { s.work(t) })
		}
	}
	return own
}

// pick returns a task that can start now, or sets the timer for the next.
func (s *scheduler) pick(now time.Time) *task {
	for len(s.chores) == 0 {
		if free := s.bandwidth.FreeAt(); free.After(now) {
			s.wakeAt(now, free)
			return nil
		}
		grant, granted := s.grant(now, s.urgent)
		// The place of a worker that has stood aside is for its page's errands alone.
		if !granted && s.busy < s.maxWorkers {
			grant, granted = s.grant(now, s.queue)
		}
		if !granted {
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

func (s *scheduler) grant(now time.Time, q *schedule.Queue) (schedule.Grant, bool) {
	grant, granted := q.Next(now)
	if due, waiting := q.Due(); waiting && !granted {
		s.wakeAt(now, due)
	}
	return grant, granted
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

// catchUp applies the frontier's news.
func (s *scheduler) catchUp() { s.change(s.applyChanges) }

func (s *scheduler) applyChanges(now time.Time) {
	changes, err := s.frontier.Changes()
	if s.fail(err) {
		return
	}
	for _, note := range changes.Notes {
		s.onNote(note)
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

func (s *scheduler) fillProgress(p *Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.active {
		return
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
}
