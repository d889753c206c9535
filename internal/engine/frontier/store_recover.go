package frontier

import (
	"bytes"
	"os"

	bolt "go.etcd.io/bbolt"
)

// recover rebuilds the state of the last checkpoint from the folder.
func (s *Store) recover() (err error) {
	if s.lock, err = s.dir.acquire(); err != nil {
		return err
	}
	if s.index, err = openIndex(s.dir, &s.state); err != nil {
		return err
	}
	s.scan = storedKey("")
	if err := s.seen.open(s.dir, s.state.Runs, s.limits); err != nil {
		return err
	}
	if err := s.requeueTaken(); err != nil {
		return err
	}
	if err := s.replayJournal(); err != nil {
		return err
	}
	if err := s.dir.sweep(&s.state, nil); err != nil {
		return err
	}
	if err := s.dir.upgrade(); err != nil {
		return err
	}
	s.signal()
	return s.Scan(notesTable, "", func(_ string, note []byte) error {
		s.news.Notes = append(s.news.Notes, string(note[1:]))
		return nil
	})
}

// requeueTaken puts back the requests that were being fetched at the last spill.
func (s *Store) requeueTaken() error {
	var values [][]byte
	err := s.index.view(func(tx *bolt.Tx) error {
		return tx.Bucket(takenBucket).ForEach(func(_, value []byte) error {
			values = append(values, bytes.Clone(value))
			return nil
		})
	})
	if err != nil {
		return err
	}
	for _, value := range values {
		key, e, _ := cutField(value)
		if err := s.requeue(string(key), e); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) requeue(key string, e Entry) error {
	if len(e) < placeSize {
		return errDamaged
	}
	q, err := s.queue(key)
	if err == nil {
		s.state.Serial = max(s.state.Serial, e.serial())
		s.push(q, e)
	}
	return err
}

func (s *Store) replayJournal() error {
	file, err := os.OpenFile(s.dir.journal(s.state.Journal), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// s.journal stays nil meanwhile, so that nothing is logged twice.
	j, finished := newJournal(file), map[uint64]bool{}
	err = j.replay(func(kind op, a, b []byte) error {
		switch {
		case kind == opSee && len(b) == fingerprintSize:
			s.remember(readFingerprint(b))
		case kind == opAdd:
			s.state.Unfinished++
			return s.requeue(string(a), b)
		case kind == opFinish && len(b) == placeSize:
			finished[Entry(b).serial()] = true
			return s.replayFinish(string(a), b)
		case kind == opPut:
			s.put(string(a), b)
		case kind == opMark:
			s.state.Mark = append([]byte(nil), a...)
		default:
			return errDamaged
		}
		return nil
	})
	s.journal = j
	for _, q := range s.queues {
		for _, e := range q.entries.drain() {
			if !finished[e.serial()] {
				q.entries.push(e)
			}
		}
	}
	if err != nil {
		return err
	}
	return s.dir.sync(file)
}

// replayFinish brings a finished entry into memory, for replayJournal to drop.
func (s *Store) replayFinish(key string, place Entry) error {
	q, err := s.queue(key)
	for err == nil && q.next != nil && compareEntries(q.next, place) <= 0 {
		err = s.loadChunk(q)
	}
	q.waiting--
	s.state.Finished++
	s.state.Unfinished--
	return err
}
