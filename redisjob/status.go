package redisjob

import (
	"context"
	"slices"
	"strings"
	"time"
)

// Status is a job's progress at one instant.
type Status struct {
	Created  time.Time
	Finished int64 // requests whose output has been written
	Pending  int64 // requests waiting or being fetched
	Deferred int64 // requests left for a later run
	Hosts    int   // hosts that are leased or wait for a worker
	Done     bool  // the job has begun, and nothing is pending or its page limit is reached
	Workers  []Worker
	Paused   []Pause // the 1,000 longest, longest first
}

// A Worker is a process whose lease is running.
type Worker struct {
	ID       string // host name, process ID and a random suffix
	Hosts    int
	Finished int64
	LastSeen time.Duration // how long ago
}

// A Pause is a host that no worker will fetch from for a while.
type Pause struct {
	Host      string
	Remaining time.Duration
}

const maxPausesShown = 1000

// Status reads the job's progress. It fails with [ErrNotFound] and [ErrDamaged].
func (j *Job) Status(ctx context.Context) (Status, error) {
	values, err := j.run(ctx, statusScript, maxPausesShown).Slice()
	if err != nil {
		return Status{}, j.wrap(err)
	}
	r := reply(values)
	counts, pages := r.counts(1), pageLimit{limit: int(r.number(5)), spent: r.pages(1)}
	s := Status{
		Created:  time.UnixMilli(r.number(0)),
		Finished: counts.Finished,
		Pending:  counts.Pending,
		Deferred: counts.Deferred,
		Hosts:    int(r.number(2)),
		Done:     counts.Pending == 0 && counts.Finished+counts.Deferred > 0 || pages.exhausted(),
	}
	for _, w := range r.rows(3) {
		s.Workers = append(s.Workers, Worker{ID: w.text(0), Hosts: int(w.number(1)), Finished: w.number(2), LastSeen: w.duration(3)})
	}
	slices.SortFunc(s.Workers, func(a, b Worker) int { return strings.Compare(a.ID, b.ID) })
	for _, p := range r.rows(4) {
		s.Paused = append(s.Paused, Pause{Host: p.text(0), Remaining: p.duration(1)})
	}
	return s, nil
}
