// Package scheduler decides which task goes when. It takes URLs from the frontier,
// checks them against robots.txt and the page limits, matches hosts that are due
// with free workers, and takes each task back with what is to happen next.
//
// It has no loop of its own: whoever changes something calls dispatch, so a worker
// that has finished a page usually takes the next without waking another goroutine.
// Exported methods take the scheduler's lock, and the others expect it to be held.
package scheduler

import (
	"container/list"
	"maps"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/schedule"
	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
)

// Options configure a [Scheduler].
type Options struct {
	task.Stopper
	Frontier frontier.Frontier
	Throttle *autothrottle.Throttle
	Scope    *scope.Scope
	Keys     Keys
	Tally    *result.Tally
	Start    task.Detail // of every start URL

	Workers       int
	Bandwidth     *bandwidth.Limit // over all hosts
	HostBandwidth func(key string) int64
	MaxPages      int                   // a Shared frontier keeps this limit itself
	MaxHostPages  func(name string) int // zero means no limit
	Pass, Pages   int                   // the number of this crawl or refresh, and its pages so far

	ReadRobots, ObeyRobots bool // robots.txt may be read for its sitemaps alone
	Durable, Shared        bool // the frontier outlives the process; other processes use it too

	// Dates has a host's sitemaps read before its pages, so that those are queued with their dates. With TrustDates,
	// a worker is shown each page that has one before it gets a turn. With Narrowed, a URL may have left the scope while it waited.
	Dates, TrustDates, Narrowed bool
	// More is asked when nothing is left, and reports whether it may have added some. It is given the slots that are deferred.
	More func(deferred map[string]error) (bool, error)

	GivenUp func(*task.Task) (task.Ending, bool) // asked before a task is sent again
	Closed  func(*task.Task)                     // told when a task leaves its slot
}

// A Worker carries one task after another, on one goroutine.
type Worker interface{ Run(*task.Task) task.Next }

// A Scheduler is safe for concurrent use.
type Scheduler struct {
	Options
	// SaveSoon receives when there is progress to save that no finished page will bring.
	SaveSoon chan struct{}
	drained  chan struct{} // no task is open
	running  sync.WaitGroup

	mu         sync.Mutex
	active     bool
	newWorker  func() Worker
	backlogged func() bool
	queue      *schedule.Queue // the hosts with a task ready to send
	urgent     *schedule.Queue // those whose task a page in the browser waits for
	hosts      map[string]*host
	dormant    list.List // of *host without work, newest first
	unsaved    []*host
	chores     []*task.Task // need a worker, but no request
	open       int          // tasks, wherever they are
	errands    int          // those of them that are errands

	busy  int               // workers with a task
	aside int               // those of them whose page is in the browser
	idle  []chan *task.Task // of workers without a task; the last has the warmest buffers

	timer   *time.Timer
	timerAt time.Time // zero if it is not running

	reserved int            // open tasks that may yet count towards MaxPages
	starved  map[*host]bool // hosts that wait for one of those to prove no page
	left     Deferred
}

// Deferred is what is known of the URLs that are left for a later run.
type Deferred struct {
	Causes     map[string]error // by slot
	LastStatus map[string]int   // by URL
}

// New returns a scheduler that takes URLs, and starts no worker until Run.
func New(o Options) *Scheduler {
	return &Scheduler{
		Options: o, queue: schedule.New(o.Throttle), urgent: schedule.New(o.Throttle),
		hosts: map[string]*host{}, starved: map[*host]bool{}, left: Deferred{map[string]error{}, map[string]int{}},
		drained: make(chan struct{}, 1), SaveSoon: make(chan struct{}, 1),
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run hands tasks to workers, except while their output is backlogged. It returns when
// they have stopped, and reports whether that is because nothing is left to do.
func (s *Scheduler) Run(newWorker func() Worker, backlogged func() bool) (finished bool, left Deferred) {
	s.change(func(time.Time) { s.active, s.newWorker, s.backlogged = true, newWorker, backlogged })
	for !s.Stopped() && !finished {
		var deferred map[string]error
		s.change(func(now time.Time) {
			s.applyChanges(now)
			s.feedStarved(now)
			finished = s.open == 0 && (s.atPageLimit() || s.Frontier.Done())
			if finished && s.Frontier.Done() && !s.atPageLimit() {
				deferred = maps.Clone(s.left.Causes)
			}
		})
		if deferred != nil {
			more, err := s.More(deferred)
			finished = !s.Fail(err) && !more
		} else if !finished {
			select {
			case <-s.Ctx.Done():
			case <-s.drained:
			case <-s.Frontier.Wake():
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
	s.running.Wait()
	return finished, s.left
}

// change takes the lock, runs f, and starts whatever that has made due.
func (s *Scheduler) change(f func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	f(now)
	s.dispatch(now, false)
}

// after is change, later.
func (s *Scheduler) after(d time.Duration, f func(now time.Time)) {
	time.AfterFunc(d, func() {
		s.change(func(now time.Time) {
			if s.active {
				f(now)
			}
		})
	})
}

// work is one worker's goroutine. It holds the lock only between tasks.
func (s *Scheduler) work(t *task.Task) {
	w, tasks := s.newWorker(), make(chan *task.Task, 1)
	for t != nil {
		hadTurn := t.NeedsRequest()
		next := w.Run(t)

		s.mu.Lock()
		now := time.Now()
		s.takeBack(now, t, hadTurn, next)
		t = s.dispatch(now, true)
		wait := t == nil && s.active
		if wait {
			s.idle = append(s.idle, tasks)
		}
		s.mu.Unlock()
		if wait {
			t = <-tasks
		}
	}
}

func (s *Scheduler) wake(now time.Time, key string) {
	s.queue.Wake(now, key)
	s.urgent.Wake(now, key)
}

// SlotFreed lets a slot's next request leave while a worker is still busy with the last.
func (s *Scheduler) SlotFreed(key string) { s.change(func(now time.Time) { s.wake(now, key) }) }

// dispatch starts every task that is due and has a worker. If the caller is a free worker, it gets the first.
func (s *Scheduler) dispatch(now time.Time, callerIsFree bool) (own *task.Task) {
	if s.active && len(s.starved) > 0 {
		s.feedStarved(now)
	}
	for s.active && s.busy-s.aside < s.Workers && !s.backlogged() && !s.Stopped() {
		t := s.pick(now)
		if t == nil {
			break
		}
		h := s.hostOf(t)
		s.busy++
		if h.working++; t.Kind == task.Queued {
			h.carried++
		}
		switch last := len(s.idle) - 1; {
		case callerIsFree && own == nil:
			own = t
		case last >= 0:
			s.idle[last] <- t
			s.idle = s.idle[:last]
		default:
			s.running.Go(func() { s.work(t) })
		}
	}
	return own
}

// pick returns a task that can start now, or sets the timer for the next.
func (s *Scheduler) pick(now time.Time) *task.Task {
	for len(s.chores) == 0 {
		if free := s.Bandwidth.FreeAt(); free.After(now) {
			s.wakeAt(now, free)
			return nil
		}
		grant, granted := s.grant(now, s.urgent)
		// The place of a worker that has stood aside is for errands alone.
		if !granted && s.busy < s.Workers {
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
		t.Permit = grant.Permit
		h.InFlight.Add(1)
		s.stage(now, h)
		return t
	}
	return shift(&s.chores)
}

func (s *Scheduler) grant(now time.Time, q *schedule.Queue) (schedule.Grant, bool) {
	grant, granted := q.Next(now)
	if due, waiting := q.Due(); waiting && !granted {
		s.wakeAt(now, due)
	}
	return grant, granted
}

// shift removes the first task, and keeps the memory of a list that it empties.
func shift(tasks *[]*task.Task) *task.Task {
	all := *tasks
	first := all[0]
	all[0] = nil
	if *tasks = all[1:]; len(all) == 1 {
		*tasks = all[:0]
	}
	return first
}

func (s *Scheduler) wakeAt(now, at time.Time) {
	if !s.timerAt.IsZero() && !at.Before(s.timerAt) {
		return
	}
	if s.timerAt = at; s.timer == nil {
		s.timer = time.AfterFunc(at.Sub(now), func() { s.change(func(time.Time) { s.timerAt = time.Time{} }) })
		return
	}
	s.timer.Reset(at.Sub(now))
}

// CatchUp applies the frontier's news, such as the hosts that earlier runs added to the scope.
func (s *Scheduler) CatchUp() { s.change(s.applyChanges) }

func (s *Scheduler) applyChanges(now time.Time) {
	changes, err := s.Frontier.Changes()
	if s.Fail(err) {
		return
	}
	for _, note := range changes.Notes {
		s.Scope.Apply(note)
	}
	for _, event := range changes.Events {
		h := s.host(event.Key)
		switch event.Kind {
		case frontier.Gained:
			h.ours = true
			s.restore(now, h, event.State)
		case frontier.Lost:
			h.ours = false
		case frontier.Ready:
		}
		s.stage(now, h)
	}
}

// Progress calls visit for each slot that has work. It returns how many URLs wait in all, unless Run is not running.
func (s *Scheduler) Progress(visit func(key string, records, queued, inFlight int)) (waiting int, running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.active {
		return 0, false
	}
	waiting = int(s.Frontier.Counts().Pending)
	for _, h := range s.hosts {
		if h.resting != nil {
			continue
		}
		queued, inFlight := s.Frontier.Waiting(h.Key)+max(h.open-h.working, 0), int(h.InFlight.Load())
		if waiting -= inFlight; queued > 0 || h.working > 0 {
			visit(h.Key, h.records, queued, inFlight)
		}
	}
	return max(waiting, 0), true
}
