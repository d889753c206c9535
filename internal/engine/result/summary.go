package result

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// A Summary is crawl.Summary, which explains the fields. The two convert, so they cannot differ.
type Summary struct {
	Elapsed                               time.Duration
	Records, Earlier                      int
	Results                               map[Result]int
	Changes                               map[Change]int
	Requests, Rendered, Retries, Refusals int
	Bytes                                 int64
	Queued, Deferred                      int
	Cut                                   map[Limit]int
	Notices                               map[Notice]int
	Unanswered                            int
	Incomplete                            map[Shortfall]int
}

// A Shortfall says, in words that follow a count of URLs, why a crawl is incomplete.
type Shortfall string

// The shortfalls, which package crawl explains.
const (
	ShortfallDeferred            = Shortfall(Deferred)
	ShortfallThrottled           = Shortfall(Throttled)
	ShortfallBlocked             = Shortfall(Blocked)
	ShortfallSignedOut Shortfall = "signed out"
	ShortfallDown      Shortfall = "not requested, as their server stayed down"
	ShortfallList      Shortfall = "failed, and broke off a list"
	ShortfallTime      Shortfall = "left at the time limit"
)

// Limit names a reason for leaving URLs out of a crawl, in words for people.
type Limit string

// The limits.
const (
	LimitDepth     Limit = "depth limit"
	LimitPages     Limit = "page limit"
	LimitHostPages Limit = "page limit of a host"
	LimitRepeats   Limit = "repeating path"
	LimitEndless   Limit = "endless series, such as a calendar"
	LimitCopies    Limit = "copies of a page, as with session numbers"
	LimitImports   Limit = "style sheets nested too deep"
	LimitParent    Limit = "outside the start URL's folder"
	LimitActions   Limit = "may act on your account, as log out and delete do"
	LimitNoFollow  Limit = "nofollow"
)

// A Notice says, in words for people, why a page may not be what the user wanted.
// Each is declared by the part that counts it.
type Notice string

// A Tally builds the Summary. It is safe for concurrent use, and its zero value is empty.
type Tally struct {
	Rendering atomic.Int32 // pages that are with the Renderer now

	mu    sync.Mutex
	began time.Time
	sum   Summary
}

// Update calls change under the tally's lock.
func (t *Tally) Update(change func(*Summary)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.sum)
}

// Time starts the clock, and returns a function that stops it.
func (t *Tally) Time() (stop func()) {
	t.Update(func(*Summary) { t.began = time.Now() })
	return func() { t.Update(func(s *Summary) { s.Elapsed = max(time.Since(t.began), 1) }) }
}

// Cut counts n links or URLs that a limit has left out.
func (t *Tally) Cut(limit Limit, n int) { t.Update(func(s *Summary) { Add(&s.Cut, limit, n) }) }

// Shortfall counts n URLs that leave the crawl incomplete. Count does that for a record.
func (t *Tally) Shortfall(shortfall Shortfall, n int) {
	t.Update(func(s *Summary) { Add(&s.Incomplete, shortfall, n) })
}

// Notice counts one page.
func (t *Tally) Notice(n Notice) { t.Update(func(s *Summary) { Add(&s.Notices, n, 1) }) }

// Count counts a record.
func (t *Tally) Count(r *Record) {
	t.Update(func(s *Summary) {
		s.Records++
		if Add(&s.Results, r.Result, 1); r.Change != "" {
			Add(&s.Changes, r.Change, 1)
		}
		if r.Unanswered() {
			s.Unanswered++
		}
		if shortfall := r.Shortfall(); shortfall != "" {
			Add(&s.Incomplete, shortfall, 1)
		}
	})
}

// Add adds to a count in a map that may be nil.
func Add[K comparable](counts *map[K]int, key K, n int) {
	if *counts == nil {
		*counts = map[K]int{}
	}
	(*counts)[key] += n
}

// Summary returns a copy of the counts so far.
func (t *Tally) Summary() Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.sum
	s.Results, s.Changes, s.Cut, s.Notices = maps.Clone(s.Results), maps.Clone(s.Changes), maps.Clone(s.Cut), maps.Clone(s.Notices)
	if s.Incomplete = maps.Clone(s.Incomplete); s.Elapsed == 0 && !t.began.IsZero() {
		s.Elapsed = time.Since(t.began)
	}
	return s
}
