package frontier

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	keyStateTable Table = ".keys"
	notesTable    Table = ".notes"
)

// Scan reads a batch at a time, so that its visitor runs without the lock.
const (
	scanBatchRecords = 256
	scanBatchBytes   = 1 << 20
)

func recordName(table Table, key string) string { return string(table) + "\x00" + key }

// Get implements [Frontier].
func (s *Store) Get(_ context.Context, table Table, key string) (value []byte, err error) {
	err = s.do(func() (err error) {
		value, err = s.get(table, key)
		return err
	})
	return value, err
}

func (s *Store) get(table Table, key string) ([]byte, error) {
	name := recordName(table, key)
	if value, ok := s.records[name]; ok {
		return append([]byte(nil), value...), nil
	}
	var value []byte
	err := s.index.view(func(tx *bolt.Tx) error {
		value = bytes.Clone(tx.Bucket(recordsBucket).Get([]byte(name)))
		return nil
	})
	return value, err
}

// Put implements [Frontier]. The table and key together take at most 32 kB.
func (s *Store) Put(table Table, key string, value []byte) error {
	name := recordName(table, key)
	if len(name) > bolt.MaxKeySize {
		return fmt.Errorf("a key of %d bytes is too long for the crawl's state", len(key))
	}
	return s.do(func() error {
		s.tied = true
		s.put(name, value)
		return nil
	})
}

func (s *Store) put(name string, value []byte) {
	s.journal.log(opPut, name, value)
	old, ok := s.records[name]
	if !ok {
		s.memory += pageCost + len(name)
	}
	s.memory += len(value) - len(old)
	s.records[name] = bytes.Clone(value)
}

// SaveKey implements [Frontier].
func (s *Store) SaveKey(key string, state []byte, _ time.Time) error {
	return s.Put(keyStateTable, key, state)
}

// Announce implements [Frontier].
func (s *Store) Announce(note string) error {
	return s.do(func() error {
		// Named by fingerprint, and with a first byte, to allow any length.
		key := string(s.state.Seed.Text(note).Append(nil))
		if known, err := s.get(notesTable, key); known != nil || err != nil {
			return err
		}
		s.put(recordName(notesTable, key), []byte("/"+note))
		s.news.Notes = append(s.news.Notes, note)
		s.signal()
		return nil
	})
}

// Scan visits, in order, the records of table whose keys start with prefix.
// The visitor may use the store, and its first error ends the scan.
func (s *Store) Scan(table Table, prefix string, visit func(key string, value []byte) error) error {
	prefix = recordName(table, prefix)
	for from := prefix; from != ""; {
		var batch map[string][]byte
		err := s.do(func() (err error) {
			batch, from, err = s.readRecords(prefix, from)
			return err
		})
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(batch)) {
			if value := batch[name]; len(value) > 0 {
				if err := visit(name[len(table)+1:], value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// readRecords returns the records from one name up to next, which is empty at the end.
func (s *Store) readRecords(prefix, from string) (batch map[string][]byte, next string, err error) {
	batch = map[string][]byte{}
	err = s.index.view(func(tx *bolt.Tx) error {
		cursor, size := tx.Bucket(recordsBucket).Cursor(), 0
		for name, value := cursor.Seek([]byte(from)); bytes.HasPrefix(name, []byte(prefix)); name, value = cursor.Next() {
			if len(batch) == scanBatchRecords || size > scanBatchBytes {
				next = string(name)
				break
			}
			batch[string(name)] = bytes.Clone(value)
			size += len(value)
			s.index.touch(tx)
		}
		return nil
	})
	for name, value := range s.records {
		if strings.HasPrefix(name, prefix) && name >= from && (next == "" || name < next) {
			batch[name] = bytes.Clone(value)
		}
	}
	return batch, next, err
}

// Reached reports whether an identity has been seen in this pass. Unlike Seen, it is exact.
func (s *Store) Reached(identity string) (reached bool, err error) {
	err = s.do(func() (err error) {
		reached, err = s.seen.has(s.state.Seed.Text(identity))
		return err
	})
	return reached, err
}
