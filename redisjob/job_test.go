package redisjob

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

func TestWorkersFetchEachPageOnce(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) redis.UniversalClient{
		"server": func(t *testing.T) redis.UniversalClient { return redistest.Start(t, redistest.Options{}).Client() },
		"password and TLS": func(t *testing.T) redis.UniversalClient {
			return redistest.Start(t, redistest.Options{Password: "secret", TLS: true}).Client()
		},
		"cluster": func(t *testing.T) redis.UniversalClient {
			return redistest.StartCluster(t, redistest.Options{Password: "secret"}).Client()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, s := start(t), newWeb(12, 200)
			s.crawlTogether(t, nil, join(t, client), join(t, client), join(t, client))()
			s.verify(t, 0)
			awaitNoWorkers(t, client)
			got := status(t, client)
			if diff := cmp.Diff(Status{Created: got.Created, Finished: 2400, Done: true}, got); diff != "" {
				t.Error(diff)
			}
			check(t, newJob(t, client).Delete(t.Context()))
		})
	}
}

func TestHostsAreSharedFairly(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	first := join(t, client)
	for host := range 7 {
		check(t, first.Add(t.Context(), page(host, 0)))
	}
	sharesBecome := func(want ...int) {
		t.Helper()
		eventually(t, fmt.Sprint("the shares are ", want), func() bool {
			var got []int
			for _, w := range status(t, client).Workers {
				got = append(got, w.Hosts)
			}
			slices.Sort(got)
			return slices.Equal(got, want)
		})
	}
	sharesBecome(7)
	join(t, client)
	sharesBecome(3, 4)
	join(t, client)
	sharesBecome(2, 2, 3)
	check(t, first.Close())
	sharesBecome(3, 4)
}

func TestHostIsNotPassedOnWhileBeingFetched(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	first := join(t, client)
	check(t, first.Add(t.Context(), page(0, 0), page(1, 0)))
	requests := []frontier.Request{take(t, first, page(0, 0).Key), take(t, first, page(1, 0).Key)}
	second := join(t, client)
	gained := func() []frontier.Event {
		news, err := second.Changes()
		check(t, err)
		return news.Events
	}
	for _, r := range requests {
		time.Sleep(2 * tick)
		if events := gained(); len(events) > 0 {
			t.Fatalf("%v before the first worker's checkpoint", events)
		}
		check(t, first.Return(r))
		check(t, first.SaveKey(r.Key, []byte("pace of "+r.Key), time.Now().Add(time.Hour)))
	}
	check(t, first.Checkpoint(nil))
	var events []frontier.Event
	eventually(t, "a host moves", func() bool { events = gained(); return len(events) > 0 })
	if e := events[0]; e.Kind != frontier.Gained || string(e.State) != "pace of "+e.Key || first.Holds(e.Key) {
		t.Errorf("got %+v, want the host with its pace", e)
	}
	if paused := status(t, client).Paused; len(paused) != 2 || paused[0].Remaining.Round(10*time.Minute) != time.Hour {
		t.Errorf("paused: %v, want two for an hour", paused)
	}
}

func TestOrderAndContent(t *testing.T) {
	t.Parallel()
	w := join(t, redistest.Start(t, redistest.Options{}).Client())
	want := []frontier.Request{
		{Key: "k", URL: "urgent", Priority: 5, Depth: 9, Referrer: "r", Payload: []byte{0, 255}},
		{Key: "k", URL: "z"},
		{Key: "k", URL: "a"},
		{Key: "k", URL: "deep", Depth: 1},
		{Key: "k", URL: "z", Priority: -1},
	}
	again := want[4]
	again.Repeat = true
	check(t, w.Add(t.Context(), want[3], want[1], want[2], want[4], again, want[0]))
	for _, r := range want {
		got := take(t, w, "k")
		r.Ticket = got.Ticket
		if diff := cmp.Diff(r, got); diff != "" {
			t.Error(diff)
		}
	}
	if !w.Seen([]byte("deep")) || w.Seen([]byte("other")) || w.Ready("k") || w.Waiting("k") != 0 {
		t.Error("the seen set or the queue holds something else")
	}
}

func TestLongListsAreBatched(t *testing.T) {
	t.Parallel()
	w := join(t, redistest.Start(t, redistest.Options{}).Client())
	requests := make([]frontier.Request, maxOutbox+maxBatchOps)
	for i := range requests {
		requests[i] = page(i, 0)
	}
	check(t, w.Add(t.Context(), requests...))
	eventually(t, "all are queued, and the most that may be are held", func() bool {
		s := status(t, w.job.client)
		return s.Hosts == len(requests) && len(s.Workers) == 1 && s.Workers[0].Hosts == frontier.MaxHeldKeys
	})
}

func TestTakeWaitsForConfirmation(t *testing.T) {
	t.Parallel()
	w, key := join(t, redistest.Start(t, redistest.Options{}).Client()), page(0, 0).Key
	for n := range maxUnconfirmed + 50 {
		check(t, w.Add(t.Context(), page(0, n)))
	}
	for range maxUnconfirmed {
		check(t, w.Finish(take(t, w, key), nil))
	}
	if time.Sleep(tick); w.Ready(key) {
		t.Error("it runs ahead of Redis without bound")
	}
	check(t, w.Checkpoint(nil))
	take(t, w, key)
}

func TestDeferredHostWaitsForTheNextRun(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	w, key := join(t, client), page(0, 0).Key
	check(t, w.Add(t.Context(), page(0, 0), page(0, 1), page(1, 0)))
	r := take(t, w, key)
	check(t, errors.Join(w.Defer(key), w.Finish(r, []frontier.Request{page(0, 2)}), w.Checkpoint(nil)))
	eventually(t, "the host is deferred", func() bool { return w.Counts().Deferred == 2 })
	check(t, errors.Join(w.Finish(take(t, w, page(1, 0).Key), []frontier.Request{page(0, 3)}), w.Checkpoint(nil)))
	eventually(t, "the job is done", w.Done)
	if got, want := w.Counts(), (frontier.Counts{Finished: 2, Deferred: 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	check(t, w.Close())
	awaitNoWorkers(t, client)
	next := join(t, client)
	if got, want := next.Counts(), (frontier.Counts{Finished: 2, Pending: 3}); got != want {
		t.Errorf("on joining, got %+v, want %+v", got, want)
	}
	take(t, next, key)
}

func TestNotesRecordsAndClaimsAreShared(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	a, b := join(t, client), join(t, client)
	get := func(w *worker) string {
		value, err := w.Get(t.Context(), "t", "k")
		check(t, err)
		return string(value)
	}
	check(t, errors.Join(a.Announce("note"), a.Announce("note"), a.Put("t", "k", []byte("v"))))
	if get(a) != "v" || get(b) != "" {
		t.Errorf("before the checkpoint the record is %q and %q", get(a), get(b))
	}
	check(t, a.Checkpoint(nil))
	eventually(t, "the record is shared", func() bool { return get(b) == "v" })
	check(t, b.Add(t.Context(), page(0, 0)))
	eventually(t, "b has had a reply since", func() bool { return b.Counts().Pending == 1 })
	if news, _ := b.Changes(); !slices.Equal(news.Notes, []string{"note"}) {
		t.Errorf("notes %q", news.Notes)
	}
	for _, c := range []struct {
		target, owner string
		want          bool
	}{{"new", "x", true}, {"new", "x", true}, {"new", "y", false}, {page(0, 0).URL, "x", false}} {
		if got, err := a.Claim(t.Context(), c.target, c.owner); got != c.want || err != nil {
			t.Errorf("claim %+v: got %v, %v", c, got, err)
		}
	}
}

func TestOtherScopeIsRefused(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	join(t, client)
	_, err := newJob(t, client).Join(t.Context(), frontier.Scope{"--max-depth": "4"})
	if !errors.Is(err, ErrScope) || !strings.Contains(err.Error(), `--max-depth is "4" here and "3" in the job`) {
		t.Errorf("got %v", err)
	}
	if workers := status(t, client).Workers; len(workers) != 1 {
		t.Errorf("workers: %v", workers)
	}
}

func TestDelete(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	check(t, client.Set(t.Context(), "other", 1, 0).Err())
	w := join(t, client)
	check(t, w.Add(t.Context(), page(0, 0)))
	if err := w.job.Delete(t.Context()); !errors.Is(err, ErrBusy) {
		t.Errorf("with a worker: %v", err)
	}
	take(t, w, page(0, 0).Key)
	check(t, w.Close())
	eventually(t, "the job is deleted", func() bool { return w.job.Delete(t.Context()) == nil })
	if keys := client.Keys(t.Context(), "*").Val(); !slices.Equal(keys, []string{"other"}) {
		t.Errorf("keys left: %q", keys)
	}
	_, err := w.job.Status(t.Context())
	if !errors.Is(err, ErrNotFound) || !errors.Is(w.job.Delete(t.Context()), ErrNotFound) {
		t.Errorf("after deletion: %v", err)
	}
}

func TestEvictionPolicyIsWarnedOf(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	check(t, client.ConfigSet(t.Context(), "maxmemory", "1gb").Err())
	for policy, want := range map[string]bool{"noeviction": false, "volatile-lru": false, "allkeys-lru": true} {
		check(t, client.ConfigSet(t.Context(), "maxmemory-policy", policy).Err())
		var log strings.Builder
		j, err := New(client, "docs", Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		check(t, err)
		w, err := j.Join(t.Context(), testScope)
		check(t, err)
		check(t, w.Close())
		<-w.(*worker).stopped
		if strings.Contains(log.String(), "maxmemory-policy") != want {
			t.Errorf("%s: logged %q", policy, &log)
		}
	}
}

func TestBadNames(t *testing.T) {
	for _, name := range []string{"", "a}b", "{a", "a\x1b[0m", strings.Repeat("n", maxNameLength+1)} {
		if _, err := New(nil, name, Options{}); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestAJobThatNotedItsFirstWorkersDownloadIsJoined(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	for _, scope := range []frontier.Scope{{"assets": "true", "download": "true"}, {"assets": "true"}} {
		worker, err := newJob(t, client).Join(t.Context(), scope)
		if err != nil {
			t.Fatal(err)
		}
		defer worker.Close()
	}
}
