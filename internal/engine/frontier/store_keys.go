package frontier

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// A key with work is held, in line, deferred, or only in the index, where
// Store.scan will come to it.

func (q *queue) ready() bool { return q != nil && q.held && !q.deferred && q.waiting > 0 }
func (q *queue) idle() bool  { return q.held && q.taken == 0 && (q.deferred || q.waiting == 0) }

// Changes implements [Frontier].
func (s *Store) Changes() (news Changes, err error) {
	err = s.do(func() error {
		err := s.admit()
		news, s.news = s.news, Changes{}
		return err
	})
	return news, err
}

// Wake implements [Frontier].
func (s *Store) Wake() <-chan struct{} { return s.wake }

// Ready implements [Frontier].
func (s *Store) Ready(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queues[key].ready()
}

// Holds implements [Frontier].
func (s *Store) Holds(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[key]
	return q != nil && q.held
}

// Waiting implements [Frontier].
func (s *Store) Waiting(key string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.queues[key]; q != nil {
		return int(q.waiting)
	}
	return 0
}

// Defer implements [Frontier].
func (s *Store) Defer(key string) error {
	return s.do(func() error {
		q, err := s.queue(key)
		if err != nil || q.deferred {
			return err
		}
		s.change(q)
		q.deferred = true
		s.deferred += q.waiting
		s.idle = append(s.idle, q)
		s.signal()
		return nil
	})
}

func (s *Store) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Store) tell(e Event) {
	s.news.Events = append(s.news.Events, e)
	s.signal()
}

// offer puts q in line to be held, if it has work.
func (s *Store) offer(q *queue) {
	if q.waiting > 0 && !q.held && !q.lined && !q.deferred {
		q.lined = true
		s.line = append(s.line, q)
		s.signal()
	}
}

// admit holds as many keys as there is room for.
func (s *Store) admit() error {
	for s.held < s.limits.keys {
		if len(s.line) == 0 {
			if s.scan == nil {
				return nil
			}
			if err := s.scanForKey(); err != nil {
				return err
			}
			continue
		}
		q := s.line[0]
		s.line, q.lined = s.line[1:], false
		if q.deferred || q.waiting == 0 {
			continue
		}
		state, err := s.get(keyStateTable, q.key)
		if err != nil {
			return err
		}
		q.held = true
		s.held++
		s.news.Events = append(s.news.Events, Event{Kind: Gained, Key: q.key, State: state})
	}
	return nil
}

// scanForKey puts in line the next key that has work in the index alone.
func (s *Store) scanForKey() error {
	var found []byte
	err := s.index.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(keysBucket).Cursor()
		for name, value := cursor.Seek(s.scan); name != nil; name, value = cursor.Next() {
			if s.queues[string(name[1:])] == nil && deferredIn(value) != s.run {
				found = bytes.Clone(name)
				break
			}
		}
		return nil
	})
	if s.scan = found; found == nil || err != nil {
		return err
	}
	_, err = s.queue(string(found[1:]))
	return err
}

func (s *Store) releaseIdle() {
	for _, q := range s.idle {
		if q.idle() {
			s.release(q)
		}
	}
	s.idle = nil
}

func (s *Store) release(q *queue) {
	q.held = false
	s.held--
	s.tell(Event{Kind: Lost, Key: q.key})
}
