package frontier

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/gofrs/flock"
)

// A Store is a [Frontier] for one process. It works in memory, logs each
// checkpoint to a journal, and spills to an index and to sorted runs of
// fingerprints whenever memory passes a fixed limit.
type Store struct {
	mu      sync.Mutex
	err     error // the first failure, which stops all further work
	limits  limits
	dir     folder
	lock    *flock.Flock
	index   *index
	journal *journal
	state   manifest
	run     uint64 // tells this use of the folder from earlier ones

	seen    seenSet
	queues  map[string]*queue // those held, or used since the last spill
	taken   map[uint64]takenEntry
	records map[string][]byte // put since the last spill; empty if deleted
	memory  int               // an estimate of what a spill would free
	// tied is set while there are changes that only make sense with the next mark.
	tied bool

	held     int
	line     []*queue // in memory, with work, and not held
	idle     []*queue // to let go at the next checkpoint, if still idle
	scan     []byte   // where to look in the index for keys to hold; nil past the end
	deferred int64
	news     Changes
	wake     chan struct{}
}

var _ Frontier = (*Store)(nil)

type takenEntry struct {
	queue *queue
	entry Entry
}

// limits bound a store's memory. Sizes are in bytes.
type limits struct{ memory, cache, filter, keys int }

// The cache holds two million URLs. The filter lets about 2% of new URLs
// through to the disk at ten million.
var defaultLimits = limits{memory: 24 << 20, cache: 32 << 20, filter: 16 << 20, keys: MaxHeldKeys}

// What things count against limits.memory, beyond their own bytes.
const (
	entryCost       = 40
	fingerprintCost = 40
	// A changed key or record may make the spill hold a page of the tree.
	pageCost = 2 << 10
)

var errClosed = errors.New("the crawl's state is closed")

func newStore(dir folder, l limits) *Store {
	return &Store{
		limits:  l,
		dir:     dir,
		state:   manifest{Seed: Seed(rand.Uint64())},
		run:     rand.Uint64() | 1,
		queues:  map[string]*queue{},
		taken:   map[uint64]takenEntry{},
		records: map[string][]byte{},
		wake:    make(chan struct{}, 1),
	}
}

// Temporary returns a store that keeps nothing. If it outgrows memory, it
// spills to a temporary folder, which Close removes.
func Temporary() *Store { return newStore(folder{temporary: true}, defaultLimits) }

// Open returns the store in dir as of its last checkpoint, or a new one if dir
// is missing or empty.
func Open(dir string) (*Store, error) { return open(dir, defaultLimits) }

func open(dir string, l limits) (*Store, error) {
	s := newStore(folder{path: dir}, l)
	if err := s.fail(s.recover()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// fail records a failure of storage, if err is one, and returns the first.
func (s *Store) fail(err error) error {
	switch {
	case err == nil || s.err != nil:
	case s.dir.temporary:
		s.err = fmt.Errorf("temporary folder for waiting URLs: %w", err)
	default:
		s.err = fmt.Errorf("state folder %s: %w", s.dir.path, err)
	}
	return s.err
}

// do runs a step that uses storage, unless storage has already failed.
func (s *Store) do(step func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	return s.fail(step())
}

// Checkpoint implements [Frontier].
func (s *Store) Checkpoint(mark []byte) error {
	return s.do(func() error {
		if !bytes.Equal(mark, s.state.Mark) {
			s.state.Mark = bytes.Clone(mark)
			s.journal.log(opMark, string(mark), nil)
		}
		s.tied = false
		s.releaseIdle()
		if s.full() {
			return s.spill()
		}
		return s.journal.commit()
	})
}

// full also bounds the journal, and with it the time that Open takes.
func (s *Store) full() bool {
	return s.memory > s.limits.memory || s.journal != nil && s.journal.size > int64(s.limits.memory)
}

// Mark returns the mark of the last checkpoint, or nil if this pass has none.
func (s *Store) Mark() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.state.Mark)
}

// Pass returns how many times StartPass has been called on this state.
func (s *Store) Pass() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Pass
}

// Counts implements [Frontier].
func (s *Store) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Counts{Finished: s.state.Finished, Pending: s.state.Unfinished - s.deferred, Deferred: s.deferred}
}

// Done implements [Frontier].
func (s *Store) Done() bool { return s.Counts().Pending == 0 }

// Close implements [Frontier].
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(s.err, errClosed) {
		return nil
	}
	s.err = errClosed
	s.seen.close()
	err := errors.Join(s.journal.close(), s.index.close())
	if s.lock != nil {
		err = errors.Join(err, s.lock.Unlock())
	}
	if s.dir.temporary && s.dir.path != "" {
		err = errors.Join(err, os.RemoveAll(s.dir.path))
	}
	return err
}
