package frontier

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

// A model is what a store must hold, kept in the most obvious way.
type model struct {
	unfinished []Request // oldest first
	seen       map[string]bool
	records    map[string]string
	finished   int64
	mark       string
}

func (m model) clone() model {
	m.unfinished, m.seen, m.records = slices.Clone(m.unfinished), maps.Clone(m.seen), maps.Clone(m.records)
	return m
}

func (m *model) add(links []Request) {
	for _, r := range links {
		if !m.seen[r.URL] {
			m.seen[r.URL] = true
			m.unfinished = append(m.unfinished, r)
		}
	}
}

// A trial applies random calls to a store and a model, and compares them.
type trial struct {
	t                *testing.T
	random           *rand.Rand
	dir              string
	store            *Store
	now, checkpoint  model
	taken            []Request
	held, deferred   map[string]bool
	promisedAnEvent  map[string]bool // keys for which Take has said no
	spills, restarts int
}

func TestStoreMatchesModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			x := &trial{t: t, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir()}
			x.checkpoint = model{seen: map[string]bool{}, records: map[string]string{}}
			x.restart()
			first := x.links(5)
			check(t, x.store.Add(t.Context(), first...))
			x.now.add(first)
			x.commit()
			for range 2500 {
				x.step()
			}
			if x.spills < 10 || x.restarts < 3 {
				t.Errorf("only %d spills and %d restarts were tried", x.spills, x.restarts)
			}
			x.restart()
			if got, want := len(drainURLs(t, x.store)), len(x.now.unfinished); got != want {
				t.Errorf("drained %d requests, want %d", got, want)
			}
		})
	}
}

func (x *trial) host() string { return fmt.Sprintf("h%d.test", x.random.IntN(5)) }

func (x *trial) links(n int) (links []Request) {
	for range n {
		r := page(x.host(), x.random.IntN(600))
		r.Depth, r.Priority = x.random.IntN(3), x.random.IntN(3)-1
		r.Referrer, r.Payload = strings.Repeat("r", x.random.IntN(200)), []byte{byte(n)}
		links = append(links, r)
	}
	return links
}

func (x *trial) step() {
	switch n := x.random.IntN(1000); {
	case n < 480:
		x.take(x.host())
	case n < 800:
		x.settle(n < 740)
	case n < 880:
		x.record()
	case n < 990:
		x.commit()
	case n < 994:
		key := x.host()
		x.deferred[key] = true
		check(x.t, x.store.Defer(key))
	default:
		x.restart()
	}
	want := Counts{Finished: x.now.finished}
	for _, r := range x.now.unfinished {
		if x.deferred[r.Key] && !x.isTaken(r) {
			want.Deferred++
		} else {
			want.Pending++
		}
	}
	x.equal("counts", want, x.store.Counts())
}

func (x *trial) equal(what string, want, got any) {
	x.t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		x.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (x *trial) isTaken(r Request) bool {
	return slices.ContainsFunc(x.taken, func(t Request) bool { return t.URL == r.URL })
}

func (x *trial) take(key string) {
	news, err := x.store.Changes()
	check(x.t, err)
	for _, e := range news.Events {
		x.equal("held before "+fmt.Sprint(e), e.Kind != Gained, x.held[e.Key])
		delete(x.promisedAnEvent, e.Key)
		if x.held[e.Key] = true; e.Kind == Lost {
			delete(x.held, e.Key)
		}
	}
	var waiting []Request
	for _, r := range x.now.unfinished {
		if r.Key == key && !x.isTaken(r) && !x.deferred[key] {
			waiting = append(waiting, r)
		}
	}
	if len(x.held) > tinyLimits.keys || len(waiting) > 0 && !x.held[key] && len(x.held) < tinyLimits.keys {
		x.t.Fatalf("%s has %d waiting, and %v are held", key, len(waiting), x.held)
	}
	got, ok, err := x.store.Take(key)
	check(x.t, err)
	x.equal("Take succeeds", x.held[key] && len(waiting) > 0, ok)
	if !ok {
		x.promisedAnEvent[key] = true
		return
	}
	x.equal("ready without an event", false, x.promisedAnEvent[key])
	want := slices.MinFunc(waiting, func(a, b Request) int { return cmp.Or(b.Priority-a.Priority, a.Depth-b.Depth) })
	want.Ticket = got.Ticket
	x.equal("request", want, got)
	x.equal("queue length", len(waiting)-1, x.store.Waiting(key))
	x.taken = append(x.taken, got)
}

func (x *trial) settle(finish bool) {
	if len(x.taken) == 0 {
		return
	}
	i := x.random.IntN(len(x.taken))
	r := x.taken[i]
	x.taken = slices.Delete(x.taken, i, i+1)
	if !finish {
		check(x.t, x.store.Return(r))
		return
	}
	links := x.links(x.random.IntN(6))
	for _, link := range links {
		if x.store.Seen([]byte(link.URL)) && !x.now.seen[link.URL] {
			x.t.Fatalf("%s is said to be seen", link.URL)
		}
	}
	check(x.t, x.store.Finish(r, links))
	x.now.unfinished = slices.DeleteFunc(x.now.unfinished, func(u Request) bool { return u.URL == r.URL })
	x.now.finished++
	x.now.add(links)
}

func (x *trial) record() {
	key, value := fmt.Sprint(x.random.IntN(30)), strings.Repeat("v", x.random.IntN(4))
	got, err := x.store.Get(context.Background(), "t", key)
	check(x.t, err)
	x.equal("record", x.now.records[key], string(got))
	check(x.t, x.store.Put("t", key, []byte(value)))
	if x.now.records[key] = value; value == "" {
		delete(x.now.records, key)
	}
	all := map[string]string{}
	check(x.t, x.store.Scan("t", "", func(key string, value []byte) error {
		all[key] = string(value)
		return nil
	}))
	x.equal("records", x.now.records, all)
}

func (x *trial) commit() {
	if x.store.full() {
		x.spills++
	}
	x.now.mark = fmt.Sprint(x.random.Int())
	check(x.t, x.store.Checkpoint([]byte(x.now.mark)))
	x.checkpoint = x.now.clone()
}

// restart is as good as a crash, since Close commits nothing.
func (x *trial) restart() {
	if x.store != nil {
		check(x.t, x.store.Close())
	}
	x.restarts++
	x.store, x.now, x.taken = openForTest(x.t, x.dir, tinyLimits), x.checkpoint.clone(), nil
	x.held, x.deferred, x.promisedAnEvent = map[string]bool{}, map[string]bool{}, map[string]bool{}
	x.equal("mark", x.now.mark, string(x.store.Mark()))
}
