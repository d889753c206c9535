package frontier

import (
	"context"
	"errors"
	"strings"

	bolt "go.etcd.io/bbolt"
)

var errNotTaken = errors.New("a request was finished or returned that is not taken")

// Seen implements [Frontier].
func (s *Store) Seen(identity []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen.inMemory(s.state.Seed.Bytes(identity))
}

// Add implements [Frontier].
func (s *Store) Add(_ context.Context, requests ...Request) error {
	return s.do(func() error {
		for i := range requests {
			if err := s.add(&requests[i]); err != nil {
				return err
			}
			// A long list need not wait for a checkpoint: start URLs are
			// as true under the old mark as under the next.
			if s.full() && !s.tied {
				if err := s.spill(); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *Store) add(r *Request) error {
	if !r.Repeat {
		if isNew, err := s.see(s.state.Seed.Request(r)); !isNew {
			return err
		}
	}
	q, err := s.queue(r.Key)
	if err != nil {
		return err
	}
	e := NewEntry(r, s.state.nextSerial())
	s.journal.log(opAdd, r.Key, e)
	s.state.Unfinished++
	s.push(q, e)
	return nil
}

// see puts f in the seen set, and reports whether it was new.
func (s *Store) see(f Fingerprint) (bool, error) {
	if known, err := s.seen.has(f); known || err != nil {
		return false, err
	}
	s.remember(f)
	s.journal.log(opSee, "", f.Append(make([]byte, 0, fingerprintSize)))
	return true, nil
}

func (s *Store) remember(f Fingerprint) {
	s.seen.recent.add(f)
	s.memory += fingerprintCost
}

// Claim implements [Frontier].
func (s *Store) Claim(_ context.Context, identity, owner string) (granted bool, err error) {
	err = s.do(func() (err error) {
		claim := s.state.Seed.Claim(identity, owner)
		if granted, err = s.see(s.state.Seed.Text(identity)); granted {
			_, err = s.see(claim)
		} else if err == nil {
			granted, err = s.seen.has(claim)
		}
		return err
	})
	return granted, err
}

// Take implements [Frontier].
func (s *Store) Take(key string) (r Request, ok bool, err error) {
	err = s.do(func() (err error) {
		q := s.queues[key]
		if !q.ready() {
			return nil
		}
		for q.next != nil && (q.entries.first() == nil || compareEntries(q.next, q.entries.first()) < 0) {
			if err := s.loadChunk(q); err != nil {
				return err
			}
		}
		if q.entries.first() == nil {
			return errDamaged
		}
		e := q.entries.pop()
		s.change(q)
		s.memory -= entryCost + len(e)
		q.waiting--
		q.taken++
		s.taken[e.serial()] = takenEntry{q, e}
		r, err = e.Request(q.key)
		r.Ticket, ok = e.serial(), err == nil
		return err
	})
	return r, ok, err
}

// Finish implements [Frontier].
func (s *Store) Finish(r Request, links []Request) error {
	return s.do(func() error {
		t, err := s.settle(r)
		if err != nil {
			return err
		}
		s.tied = true
		s.journal.log(opFinish, t.queue.key, t.entry.place())
		s.state.Finished++
		s.state.Unfinished--
		for i := range links {
			if err := s.add(&links[i]); err != nil {
				return err
			}
		}
		if s.state.Unfinished == s.deferred {
			s.signal()
		}
		return nil
	})
}

// Return implements [Frontier].
func (s *Store) Return(r Request) error {
	return s.do(func() error {
		t, err := s.settle(r)
		if err == nil {
			s.push(t.queue, t.entry)
		}
		return err
	})
}

func (s *Store) settle(r Request) (takenEntry, error) {
	t, ok := s.taken[r.Ticket]
	if !ok {
		return t, errNotTaken
	}
	delete(s.taken, r.Ticket)
	if t.queue.taken--; t.queue.idle() {
		s.idle = append(s.idle, t.queue)
	}
	return t, nil
}

// queue returns key's queue, bringing it into memory if need be.
func (s *Store) queue(key string) (*queue, error) {
	if q := s.queues[key]; q != nil {
		return q, nil
	}
	// The key is often a slice of a larger string, which the queue must not pin.
	q := &queue{key: strings.Clone(key), prefix: chunkPrefix(key)}
	s.queues[q.key] = q
	err := s.index.view(func(tx *bolt.Tx) error {
		q.open(tx, s.run)
		return nil
	})
	s.offer(q)
	return q, err
}

func (s *Store) push(q *queue, e Entry) {
	s.change(q)
	s.memory += entryCost + len(e)
	q.entries.push(e)
	q.waiting++
	switch {
	case q.deferred:
		s.deferred++
		s.signal()
	case !q.held:
		s.offer(q)
	case q.waiting == 1:
		s.tell(Event{Kind: Ready, Key: q.key})
	}
}

func (s *Store) loadChunk(q *queue) error {
	s.change(q)
	return s.index.view(func(tx *bolt.Tx) error {
		cost, err := q.loadChunk(tx)
		s.memory += cost
		return err
	})
}

func (s *Store) change(q *queue) {
	if !q.dirty {
		q.dirty = true
		s.memory += pageCost
	}
}
