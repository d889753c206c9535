package redisjob

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

var _ frontier.Job = (*Job)(nil)

// cacheSize is room for a million of the URLs that a worker has sent, which it
// then need not send again.
const cacheSize = 16 << 20

// Join is called by the crawler, to enter the job as a new worker. It fails
// with [ErrScope], or at once if Redis cannot be reached.
func (j *Job) Join(ctx context.Context, scope frontier.Scope) (frontier.Frontier, error) {
	w := j.newWorker(scope)
	if err := w.join(ctx, true); err != nil {
		return nil, j.wrap(err)
	}
	j.warnOfEviction(ctx)
	ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go w.run(ctx)
	return w, nil
}

func (j *Job) newWorker(scope frontier.Scope) *worker {
	w := &worker{
		job:       j,
		scope:     frontier.Scope{},
		seed:      frontier.Seed(xxh3.HashString(j.name)),
		cache:     frontier.NewCache(cacheSize),
		hosts:     map[string]*host{},
		taken:     map[uint64]takenEntry{},
		records:   map[string]*op{},
		notes:     map[string]bool{},
		wake:      make(chan struct{}, 1),
		kick:      make(chan struct{}, 1),
		stopped:   make(chan struct{}),
		exchanged: make(chan struct{}),
	}
	maps.Copy(w.scope, scope)
	w.pageLimit.limit, _ = strconv.Atoi(scope[frontier.PageLimit]) // 0 if it is absent
	return w
}

// join enters the job under a new ID, which fences off whatever the worker
// sent under its old one.
func (w *worker) join(ctx context.Context, mayCreate bool) error {
	if w.nextID == "" { // kept until it succeeds, so that a retry leaves no ghost
		name, _ := os.Hostname() // only a label
		w.nextID = fmt.Sprintf("%s-%d-%08x", name, os.Getpid(), rand.Uint32())
	}
	scope, err := json.Marshal(w.scope)
	if err != nil {
		return err
	}
	values, err := w.job.run(ctx, joinScript, w.nextID, w.id, scope, mayCreate, w.pageLimit.limit, w.created.Load()).Slice()
	if err != nil {
		return err
	}
	r := reply(values)
	if stored := r.text(0); stored != string(scope) {
		// The first releases noted whether the first worker downloaded, which is each worker's own affair.
		if _, tried := w.scope["download"]; !tried && strings.Contains(stored, `"download":"true"`) {
			w.scope["download"] = "true"
			return w.join(ctx, mayCreate)
		}
		return scopeError(stored, w.scope)
	}
	w.id, w.nextID, w.batches = w.nextID, "", 0
	w.created.Store(r.number(2))
	w.began = time.Now().Add(-r.duration(3))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts, w.pageLimit.spent = r.counts(1), r.pages(1)
	return nil
}

// warnOfEviction says so if the server is set up as a cache, which would drop
// a whole queue or seen set without a word.
func (j *Job) warnOfEviction(ctx context.Context) {
	info := redis.NewInfoCmd(ctx, "info", "memory")
	_ = j.client.Process(ctx, info) // a hosted server may not tell
	policy := info.Item("Memory", "maxmemory_policy")
	if strings.HasPrefix(policy, "allkeys-") && info.Item("Memory", "maxmemory") != "0" {
		j.log.Warn("Redis will discard parts of the job when its memory is full; set maxmemory-policy to noeviction", "job", j.name, "policy", policy)
	}
}

func scopeError(stored string, ours frontier.Scope) error {
	var theirs frontier.Scope
	if err := json.Unmarshal([]byte(stored), &theirs); err != nil {
		return fmt.Errorf("%w, which cannot be read: %w", ErrScope, err)
	}
	both := maps.Clone(ours)
	maps.Copy(both, theirs)
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if ours[name] != theirs[name] {
			differences = append(differences, fmt.Sprintf("%s is %q here and %q in the job", name, ours[name], theirs[name]))
		}
	}
	return fmt.Errorf("%w: %s", ErrScope, strings.Join(differences, "; "))
}
