package frontier

import (
	"maps"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"
)

// StartPass begins the crawl again, for a refresh. It forgets the seen set,
// the queues, the counts and the mark, keeps records, notes and the keys'
// states, and commits. No request may be taken.
func (s *Store) StartPass() error {
	return s.do(func() error {
		for _, q := range s.queues {
			if q.held {
				s.release(q)
			}
		}
		clear(s.queues)
		clear(s.taken)
		s.seen.close()
		s.idle, s.deferred, s.tied = nil, 0, false
		s.state = manifest{Seed: s.state.Seed, Pass: s.state.Pass + 1, Serial: s.state.Serial}
		return s.spill(keysBucket, chunksBucket)
	})
}

// spill moves everything in memory to disk, after emptying the given buckets,
// and starts a new journal. New files count only once the index's transaction
// has named them, so a crash at any point leaves the old state or the new.
func (s *Store) spill(empty ...[]byte) error {
	if s.index == nil {
		if err := s.createTemporary(); err != nil {
			return err
		}
	}
	merged, err := s.seen.adoptMerge()
	if err != nil {
		return err
	}
	closeRuns(merged)
	// The whole crawl waits for a spill, so the run is written beside the index.
	var seen errgroup.Group
	runID := s.state.nextSerial()
	seen.Go(func() error { return s.seen.spill(s.dir, runID, s.limits) })
	defer func() { _ = seen.Wait() }() // after an earlier error
	if err := s.replaceJournal(); err != nil {
		return err
	}
	mergeID := s.state.nextSerial()
	err = s.index.update(func(tx *bolt.Tx) error {
		if err := emptyBuckets(tx, append(empty, takenBucket)...); err != nil {
			return err
		}
		if err := s.writeQueues(tx); err != nil {
			return err
		}
		if err := s.writeRecords(tx); err != nil {
			return err
		}
		if err := seen.Wait(); err != nil {
			return err
		}
		s.state.Runs = s.seen.runs
		return s.state.write(tx)
	})
	if err != nil {
		return err
	}
	maps.DeleteFunc(s.queues, func(_ string, q *queue) bool { return !q.held })
	clear(s.records)
	s.memory, s.line, s.scan = 0, nil, storedKey("")
	s.seen.startMerge(s.dir, mergeID)
	return s.dir.sweep(&s.state, s.seen.merging)
}

func (s *Store) createTemporary() (err error) {
	if s.dir.path, err = os.MkdirTemp("", "autothrottle-"); err == nil {
		s.index, err = openIndex(s.dir, &s.state)
	}
	return err
}

func (s *Store) replaceJournal() error {
	if s.journal == nil {
		return nil
	}
	s.state.Journal = s.state.nextSerial()
	file, err := s.dir.create(s.dir.journal(s.state.Journal))
	if err != nil {
		return err
	}
	_ = s.journal.file.Close() // its frames are about to be superseded
	s.journal = newJournal(file)
	return s.dir.sync(file)
}

// writeQueues and writeRecords go in key order. The tree splits its nodes only
// on commit, so any other order makes insertion quadratic.
func (s *Store) writeQueues(tx *bolt.Tx) error {
	for _, key := range slices.Sorted(maps.Keys(s.queues)) {
		if q := s.queues[key]; q.dirty {
			if err := q.spill(tx, s.run); err != nil {
				return err
			}
			s.index.touch(tx)
		}
	}
	for _, serial := range slices.Sorted(maps.Keys(s.taken)) {
		t := s.taken[serial]
		if err := tx.Bucket(takenBucket).Put(t.entry[8:placeSize], append(appendField(nil, t.queue.key), t.entry...)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) writeRecords(tx *bolt.Tx) (err error) {
	records := tx.Bucket(recordsBucket)
	records.FillPercent = 0.8 // a site's neighbouring URLs mostly come together
	for _, name := range slices.Sorted(maps.Keys(s.records)) {
		if value := s.records[name]; len(value) > 0 {
			err = records.Put([]byte(name), value)
		} else {
			err = records.Delete([]byte(name))
		}
		if err != nil {
			return err
		}
		s.index.touch(tx)
	}
	return nil
}
