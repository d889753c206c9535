package redisjob

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// patience allows for the race detector on an overloaded machine.
const patience = 3 * time.Minute

var testScope = frontier.Scope{"--max-depth": "3"}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func newJob(t testing.TB, client redis.UniversalClient) *Job {
	t.Helper()
	j, err := New(client, "docs", Options{})
	check(t, err)
	return j
}

func join(t testing.TB, client redis.UniversalClient) *worker {
	t.Helper()
	return joinScope(t, client, testScope)
}

func joinScope(t testing.TB, client redis.UniversalClient, scope frontier.Scope) *worker {
	t.Helper()
	f, err := newJob(t, client).Join(t.Context(), scope)
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	return f.(*worker)
}

func status(t testing.TB, client redis.UniversalClient) Status {
	t.Helper()
	s, err := newJob(t, client).Status(t.Context())
	check(t, err)
	return s
}

// awaitNoWorkers allows for a Close that ran out of time, whose lease must expire.
func awaitNoWorkers(t testing.TB, client redis.UniversalClient) {
	t.Helper()
	eventually(t, "the workers have left", func() bool { return len(status(t, client).Workers) == 0 })
}

func take(t testing.TB, w *worker, key string) (r frontier.Request) {
	t.Helper()
	eventually(t, key+" has a request", func() (ok bool) {
		var err error
		r, ok, err = w.Take(key)
		check(t, err)
		return ok
	})
	return r
}

func page(host, n int) frontier.Request {
	key := fmt.Sprintf("h%d.example.com", host)
	return frontier.Request{Key: key, URL: fmt.Sprintf("https://%s/p/%d", key, n)}
}

// A web is a set of sites on which each page links to new pages, to earlier
// ones and to another site. It counts the fetches of each page.
type web struct {
	hosts, pages int

	mu      sync.Mutex
	fetches map[string]int
	total   int
}

func newWeb(hosts, pages int) *web {
	return &web{hosts: hosts, pages: pages, fetches: map[string]int{}}
}

func (s *web) fetch(r frontier.Request) (links []frontier.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetches[r.URL]++
	s.total++
	var host, n int
	if _, err := fmt.Sscanf(r.URL, "https://h%d.example.com/p/%d", &host, &n); err != nil {
		panic(err)
	}
	for i := range 40 {
		link := page(host, 10*n+1+i)
		if i >= 10 || 10*n+1+i >= s.pages {
			link = page(host, (i*7919+n*31)%(n+1))
		}
		if i == 39 {
			link = page((host+1)%s.hosts, n/2)
		}
		link.Depth, link.Referrer = r.Depth+1, r.URL
		links = append(links, link)
	}
	return links
}

func (s *web) fetched() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

func (s *web) verify(t testing.TB, maxRepeats int) {
	t.Helper()
	if len(s.fetches) != s.hosts*s.pages {
		t.Errorf("fetched %d pages, want %d", len(s.fetches), s.hosts*s.pages)
	}
	if repeats := s.total - len(s.fetches); repeats > maxRepeats {
		t.Errorf("fetched %d pages again, want at most %d", repeats, maxRepeats)
	}
}

// crawl drives a frontier as its contract says, asking a key for work only
// after an event, so that a missing event hangs the test. gate, if any, is
// called before each fetch. The result is the number of pages fetched.
func (s *web) crawl(ctx context.Context, f frontier.Frontier, gate func()) (fetched int, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = f.Add(ctx, page(0, 0))
	due := map[string]bool{}
	for err == nil && !f.Done() {
		var news frontier.Changes
		news, err = f.Changes()
		for _, e := range news.Events {
			if due[e.Key] = true; e.Kind == frontier.Lost {
				delete(due, e.Key)
			}
		}
		if len(due) == 0 {
			err = errors.Join(err, f.Checkpoint(nil))
			select {
			case <-f.Wake():
			case <-ctx.Done():
				return fetched, fmt.Errorf("stuck with %+v: %w", f.Counts(), ctx.Err())
			}
		}
		for key := range due {
			if gate != nil {
				gate()
			}
			r, ok, takeErr := f.Take(key)
			if err = errors.Join(err, takeErr); !ok {
				delete(due, key)
				continue
			}
			err = errors.Join(err, f.Finish(r, s.fetch(r)))
			if fetched++; fetched%50 == 0 {
				err = errors.Join(err, f.Checkpoint(nil))
			}
		}
	}
	return fetched, errors.Join(err, f.Close())
}

// crawlTogether starts the workers, and returns a function that waits for them.
func (s *web) crawlTogether(t testing.TB, gate func(), workers ...*worker) (wait func()) {
	var group sync.WaitGroup
	for _, w := range workers {
		group.Go(func() {
			if _, err := s.crawl(t.Context(), w, gate); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
		})
	}
	t.Cleanup(group.Wait)
	return group.Wait
}

// A link is a client hook that plays an unreliable network.
type link struct {
	cut       atomic.Bool
	loseEvery int64 // replies
	commands  atomic.Int64
}

var errCut = errors.New("the test cut the connection")

func (l *link) DialHook(next redis.DialHook) redis.DialHook { return next }

func (l *link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (l *link) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if l.cut.Load() {
			return errCut
		}
		err := next(ctx, cmd)
		if n := l.commands.Add(1); l.loseEvery > 0 && n%l.loseEvery == 0 {
			return errCut
		}
		return err
	}
}
