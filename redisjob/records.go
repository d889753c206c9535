package redisjob

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

func recordName(table frontier.Table, key string) string { return string(table) + "\x00" + key }

func (w *worker) Put(table frontier.Table, key string, value []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	put := &op{kind: opPut, name: recordName(table, key), value: string(value)}
	w.records[put.name] = put
	w.staged = append(w.staged, put)
	return w.err
}

func (w *worker) Get(ctx context.Context, table frontier.Table, key string) (value []byte, err error) {
	name := recordName(table, key)
	w.mu.Lock()
	put := w.records[name]
	w.mu.Unlock()
	if put != nil {
		return append([]byte(nil), put.value...), nil
	}
	err = w.persist(ctx, func() (err error) {
		if value, err = w.job.client.HGet(ctx, w.job.key("records"), name).Bytes(); errors.Is(err, redis.Nil) {
			value, err = nil, nil
		}
		return err
	})
	return value, err
}

func (w *worker) Claim(ctx context.Context, identity, owner string) (granted bool, err error) {
	target, claim := w.seed.Text(identity).Append(nil), w.seed.Claim(identity, owner).Append(nil)
	err = w.persist(ctx, func() (err error) {
		granted, err = w.job.run(ctx, claimScript, target, claim, w.created.Load()).Bool()
		return err
	})
	return granted, err
}

// persist repeats a command while Redis is away, until the worker gives up.
func (w *worker) persist(ctx context.Context, command func() error) error {
	for {
		err := command()
		if err == nil || !sleep(ctx, retryInterval) {
			return w.job.wrap(err)
		}
		w.mu.Lock()
		err = w.err
		w.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (w *worker) Announce(note string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.learn(note) {
		w.outbox = append(w.outbox, w.noteOp(note))
	}
	return w.err
}

// learn passes a note to the crawler, and reports whether it was new.
func (w *worker) learn(note string) bool {
	if w.notes[note] {
		return false
	}
	w.notes[note] = true
	w.news.Notes = append(w.news.Notes, note)
	notify(w.wake)
	return true
}

// noteOp uses the seen set to store each note once, as a claim on no URL.
func (w *worker) noteOp(note string) *op {
	return &op{kind: opNote, name: note, extra: string(w.seed.Claim("", note).Append(nil))}
}
