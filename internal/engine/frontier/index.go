package frontier

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The index's buckets. docs/design/state-format.md describes what they hold.
var (
	metaBucket    = []byte("meta")
	keysBucket    = []byte("keys")
	chunksBucket  = []byte("chunks")
	takenBucket   = []byte("taken")
	recordsBucket = []byte("records")

	manifestKey = []byte("manifest")
)

var errUnreadable = fmt.Errorf("%s is cut short or overwritten: %w", indexFile, errDamaged)

// A manifest is the root of a store's state. Committing one is what makes a
// spill happen.
type manifest struct {
	Seed       Seed   `json:"seed,string"`
	Pass       int    `json:"pass"`
	Serial     uint64 `json:"serial"` // the last given to an entry or a file
	Finished   int64  `json:"finished"`
	Unfinished int64  `json:"unfinished"`
	Journal    uint64 `json:"journal"`
	Runs       []*run `json:"runs"`
	Mark       []byte `json:"mark"`
}

func (m *manifest) nextSerial() uint64 {
	m.Serial++
	return m.Serial
}

func (m *manifest) write(tx *bolt.Tx) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put(manifestKey, text)
}

// An index is the B+tree that memory is spilled to. The nil index, of a store
// that has never spilled, reads as empty.
type index struct {
	db      *bolt.DB
	touches int
}

// openIndex opens dir's index, after creating it with m if there is none.
func openIndex(dir folder, m *manifest) (*index, error) {
	path := dir.file(indexFile)
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist) && dir.hasHistory():
		return nil, fmt.Errorf("%s is missing: %w", indexFile, errDamaged)
	case errors.Is(err, fs.ErrNotExist):
		if err := createIndex(dir, m); err != nil {
			return nil, err
		}
	case err == nil && info.Size() == 0: // which bbolt would take for a new file
		return nil, errUnreadable
	}
	x, err := openTree(dir, path)
	if err != nil {
		return nil, err
	}
	err = x.view(func(tx *bolt.Tx) error {
		if info, err := os.Stat(path); err != nil || info.Size() < tx.Size() {
			return errUnreadable
		}
		return json.Unmarshal(tx.Bucket(metaBucket).Get(manifestKey), m)
	})
	if err != nil {
		return nil, errors.Join(err, x.close())
	}
	return x, nil
}

// createIndex builds under another name, so that no crash leaves half an index.
func createIndex(dir folder, m *manifest) error {
	draft := dir.file(indexFile + ".new")
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	x, err := openTree(dir, draft)
	if err != nil {
		return err
	}
	err = x.update(func(tx *bolt.Tx) error {
		if err := emptyBuckets(tx, metaBucket, keysBucket, chunksBucket, takenBucket, recordsBucket); err != nil {
			return err
		}
		return m.write(tx)
	})
	if err := errors.Join(err, x.close()); err != nil {
		return err
	}
	return os.Rename(draft, dir.file(indexFile))
}

func openTree(dir folder, path string) (*index, error) {
	x := new(index)
	err := guard(func() (err error) {
		x.db, err = bolt.Open(path, 0o600, &bolt.Options{
			Timeout:      time.Second,
			NoSync:       dir.temporary,
			NoGrowSync:   dir.temporary,
			FreelistType: bolt.FreelistMapType,
		})
		return err
	})
	_, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		return x, nil
	case fromSystem, errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s: %w", indexFile, err)
	}
	return nil, errUnreadable
}

func emptyBuckets(tx *bolt.Tx, names ...[]byte) error {
	for _, name := range names {
		if tx.Bucket(name) != nil {
			if err := tx.DeleteBucket(name); err != nil {
				return err
			}
		}
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return nil
}

func (x *index) view(read func(*bolt.Tx) error) error {
	if x == nil {
		return nil
	}
	return guard(func() error {
		return x.db.View(func(tx *bolt.Tx) error {
			err := read(tx)
			if err == nil {
				x.touch(tx)
			}
			return err
		})
	})
}

func (x *index) update(write func(*bolt.Tx) error) error {
	return guard(func() error { return x.db.Update(write) })
}

// touch notes an access to the tree. The file is mapped, and each access can
// make another 64 kB of it resident, so now and then it is all given back.
func (x *index) touch(tx *bolt.Tx) {
	if x.touches++; x.touches%256 == 0 {
		releaseMapping(tx)
	}
}

func (x *index) close() error {
	if x == nil {
		return nil
	}
	return x.db.Close()
}

// guard turns the panic or fault that bbolt meets in a damaged file into an error.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errUnreadable
		}
	}()
	return f()
}
