package redisjob

import (
	"errors"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

func TestEvictedKeyStopsTheJob(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	for _, key := range []string{"meta", "seen", "queue", "owners", "held", "workers", "batches", "notes", "records"} {
		job := newJob(t, client)
		w := job.newWorker(testScope)
		check(t, errors.Join(w.join(t.Context(), true), w.Add(t.Context(), page(0, 0)), w.Announce("note")))
		check(t, errors.Join(w.Put("t", "k", []byte("v")), w.Checkpoint(nil), w.exchange(t.Context())))
		check(t, client.Del(t.Context(), job.key(key)).Err())

		_, statusErr := job.Status(t.Context())
		_, joinErr := job.Join(t.Context(), testScope)
		for _, err := range []error{job.wrap(w.exchange(t.Context())), statusErr, joinErr} {
			if !errors.Is(err, ErrDamaged) {
				t.Errorf("without %s: error %v", key, err)
			}
		}
		check(t, job.Delete(t.Context()))
	}
}

func TestEvictedLoadsAreCountedAgain(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	job := newJob(t, client)
	w := job.newWorker(testScope)
	check(t, errors.Join(w.join(t.Context(), true), w.Add(t.Context(), page(0, 0)), w.exchange(t.Context())))
	check(t, errors.Join(client.Del(t.Context(), job.key("loads")).Err(), w.exchange(t.Context())))
	if load := client.HGet(t.Context(), job.key("loads"), w.id).Val(); load != "1" {
		t.Errorf("load %q, so that the worker's share is no host", load)
	}
}

func TestOldWorkerStaysOutOfANamesake(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{}).Client()
	job := newJob(t, client)
	old := job.newWorker(testScope)
	check(t, errors.Join(old.join(t.Context(), true), old.Add(t.Context(), page(0, 0)), old.exchange(t.Context())))
	time.Sleep(2 * time.Millisecond) // a job is known by the millisecond of its creation
	check(t, client.FlushAll(t.Context()).Err())
	check(t, job.newWorker(testScope).join(t.Context(), true))

	_, err := old.Claim(t.Context(), "http://a.test/to", "http://a.test/from")
	check(t, err)
	if err := old.exchange(t.Context()); !errors.Is(err, ErrNotFound) {
		t.Errorf("error %v, want that its job is gone", err)
	}
	if s := status(t, client); len(s.Workers) > 1 || s.Pending > 0 || client.Exists(t.Context(), job.key("seen")).Val() > 0 {
		t.Errorf("the new job was touched: %+v", s)
	}
}
