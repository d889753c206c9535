package redisjob

import (
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

// holdAt returns a gate that stops a crawl at so many pages, until it is opened.
func holdAt(t *testing.T, s *web, pages int) (gate, open func()) {
	opened := make(chan struct{})
	return func() {
		if s.fetched() >= pages {
			select {
			case <-opened:
			case <-t.Context().Done():
			}
		}
	}, func() { close(opened) }
}

func TestDeadWorkersHostsAreTakenOver(t *testing.T) {
	t.Parallel()
	server, s := redistest.Start(t, redistest.Options{}), newWeb(1, 1000)
	doomed := join(t, server.Client())
	check(t, doomed.Add(t.Context(), page(0, 0)))
	for range 120 {
		r := take(t, doomed, page(0, 0).Key)
		check(t, doomed.Finish(r, s.fetch(r)))
		if s.fetched() == 100 {
			check(t, doomed.Checkpoint(nil))
		}
	}
	eventually(t, "the checkpoint is confirmed", func() bool { return doomed.Counts().Finished == 100 })
	doomed.cancel()
	<-doomed.stopped

	// As if 15 s had passed, one exchange by a live worker is enough.
	client := server.Client()
	heir := newJob(t, client).newWorker(testScope)
	check(t, errors.Join(heir.join(t.Context(), true), heir.exchange(t.Context())))
	if heir.Holds(page(0, 0).Key) && time.Since(doomed.renewed) < trustedLease {
		t.Error("the host was taken while its worker still trusted its lease")
	}
	check(t, client.ZIncrBy(t.Context(), heir.job.key("workers"), -15_000, doomed.id).Err())
	check(t, client.ZIncrBy(t.Context(), heir.job.key("workers"), 60_000, heir.id).Err()) // however slow this test is
	if check(t, heir.exchange(t.Context())); !heir.Holds(page(0, 0).Key) {
		t.Error("the host was not taken over")
	}
	check(t, heir.job.run(t.Context(), leaveScript, heir.id).Err())

	s.crawlTogether(t, nil, join(t, client))()
	s.verify(t, 20)
}

func TestOutageOfRedisCostsNoLease(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	j := newJob(t, client)
	holder, other := j.newWorker(testScope), j.newWorker(testScope)
	check(t, errors.Join(holder.join(t.Context(), true), holder.Add(t.Context(), page(0, 0)), holder.exchange(t.Context())))
	check(t, other.join(t.Context(), true))
	for _, w := range []*worker{holder, other} {
		check(t, client.ZIncrBy(t.Context(), j.key("workers"), -60_000, w.id).Err())
	}
	if check(t, other.exchange(t.Context())); other.Holds(page(0, 0).Key) {
		t.Error("the first worker back took the other's host")
	}
}

func TestLateCopyOfABatchGainsNoHost(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	j := newJob(t, client)
	w, other := j.newWorker(testScope), j.newWorker(testScope)
	check(t, errors.Join(w.join(t.Context(), true), other.join(t.Context(), true)))
	late := w.nextBatch()
	check(t, errors.Join(w.exchange(t.Context()), other.Add(t.Context(), page(0, 0), page(1, 0)), other.exchange(t.Context())))
	check(t, j.run(t.Context(), syncScript, late.args...).Err())
	check(t, j.run(t.Context(), leaveScript, other.id).Err())
	if check(t, w.exchange(t.Context())); !w.Holds(page(0, 0).Key) || !w.Holds(page(1, 0).Key) {
		t.Error("Redis has given the worker a host that it does not know of")
	}
}

func TestStalledWorkerIsFencedAndRejoins(t *testing.T) {
	t.Parallel()
	server, network := redistest.Start(t, redistest.Options{}), new(link)
	client, flaky := server.Client(), server.Client()
	flaky.AddHook(network)
	stalled, key := join(t, flaky), page(0, 0).Key
	check(t, stalled.Add(t.Context(), page(0, 0)))
	first := take(t, stalled, key)

	// Age the lease on both sides, rather than wait for it.
	network.cut.Store(true)
	eventually(t, "the worker stops by its own clock", func() bool {
		stalled.mu.Lock()
		stalled.renewed = time.Now().Add(-trustedLease - time.Millisecond)
		stalled.mu.Unlock()
		time.Sleep(tick) // in case an exchange was under way
		return !stalled.Holds(key)
	})
	old := client.ZRange(t.Context(), stalled.job.key("workers"), 0, 0).Val()[0]
	check(t, client.ZIncrBy(t.Context(), stalled.job.key("workers"), -10_000, old).Err())
	heir := join(t, client)
	second := take(t, heir, key)

	// The stalled worker's finish must not remove what the heir is fetching.
	check(t, errors.Join(stalled.Finish(first, nil), stalled.Checkpoint(nil)))
	network.cut.Store(false)
	eventually(t, "it has rejoined", func() bool { return len(status(t, client).Workers) == 2 })
	if got := status(t, client); got.Finished != 0 || got.Pending != 1 || stalled.Holds(key) {
		t.Errorf("the stalled worker was not fenced: %+v", got)
	}
	s := newWeb(4, 200)
	check(t, heir.Finish(second, s.fetch(second)))
	check(t, heir.Checkpoint(nil))
	s.crawlTogether(t, nil, stalled, heir)()
	s.verify(t, 0)
}

func TestLostRepliesRepeatNothing(t *testing.T) {
	t.Parallel()
	server, s := redistest.Start(t, redistest.Options{}), newWeb(5, 100)
	client := server.Client()
	flaky := server.Client()
	check(t, flaky.Ping(t.Context()).Err())
	flaky.AddHook(&link{loseEvery: 4})
	s.crawlTogether(t, nil, join(t, flaky))()
	s.verify(t, 0)
	if got := status(t, client); got.Finished != 500 || got.Pending != 0 {
		t.Errorf("status %+v, want 500 finished", got)
	}
}

func TestJobOutlastsARestart(t *testing.T) {
	t.Parallel()
	server, s := redistest.Start(t, redistest.Options{AppendOnly: true}), newWeb(6, 300)
	gate, open := holdAt(t, s, 600)
	wait := s.crawlTogether(t, gate, join(t, server.Client()), join(t, server.Client()))
	eventually(t, "the crawl is under way", func() bool { return s.fetched() >= 600 })
	server.Kill()
	open()
	server.Restart()
	wait()
	s.verify(t, s.hosts*s.pages) // a busy disk may have lost any recent write
}

// snapshot returns a function that takes the job back to its present state, as
// a restart does when the end of the append-only file is lost.
func snapshot(t *testing.T, client *redis.Client) (rollBack func()) {
	keys := newJob(t, client).keys
	dumps, err := client.Eval(t.Context(),
		`local d = {} for i, k in ipairs(KEYS) do d[i] = redis.call('DUMP', k) or '' end return d`, keys).Slice()
	check(t, err)
	return func() {
		check(t, client.Eval(t.Context(), `redis.call('DEL', unpack(KEYS))
			for i, k in ipairs(KEYS) do if ARGV[i] ~= '' then redis.call('RESTORE', k, 0, ARGV[i]) end end return 1`,
			keys, dumps...).Err())
	}
}

func TestLostWritesLoseNoPage(t *testing.T) {
	t.Parallel()
	server, s := redistest.Start(t, redistest.Options{}), newWeb(6, 300)
	early, openEarly := holdAt(t, s, 30)
	late, openLate := holdAt(t, s, 700)
	wait := s.crawlTogether(t, func() { early(); late() }, join(t, server.Client()), join(t, server.Client()))
	eventually(t, "the crawl is under way", func() bool { return s.fetched() >= 30 })
	rollBack := snapshot(t, server.Client())
	openEarly()
	eventually(t, "it has gone further", func() bool { return s.fetched() >= 700 })
	rollBack()
	openLate()
	wait()
	s.verify(t, 702+2*maxUnconfirmed)
}

func TestLostStartURLsAreSentAgain(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	w := join(t, client)
	rollBack := snapshot(t, client)
	check(t, errors.Join(w.Announce("scope"), w.Add(t.Context(), page(0, 0))))
	take(t, w, page(0, 0).Key)
	rollBack()
	if r := take(t, w, page(0, 0).Key); r.URL != page(0, 0).URL {
		t.Errorf("took %q", r.URL)
	}
	if notes := client.LRange(t.Context(), w.job.key("notes"), 0, -1).Val(); len(notes) != 1 {
		t.Errorf("notes %q, want the one announced", notes)
	}
}

func TestWorkerStopsWhenAnOldJobVanishes(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	w := newJob(t, client).newWorker(testScope)
	check(t, newJob(t, client).newWorker(testScope).join(t.Context(), true))
	check(t, client.HIncrBy(t.Context(), w.job.key("meta"), "created", -time.Hour.Milliseconds()).Err())
	check(t, errors.Join(w.join(t.Context(), true), w.exchange(t.Context()), client.FlushAll(t.Context()).Err()))
	if err := w.exchange(t.Context()); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
	if keys := client.Keys(t.Context(), "*").Val(); len(keys) > 0 {
		t.Errorf("it left %q", keys)
	}
}
