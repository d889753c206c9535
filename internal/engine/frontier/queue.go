package frontier

import (
	"bytes"
	"container/heap"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
	bolt "go.etcd.io/bbolt"
)

// A queue is one key's requests. Those added or loaded since the last spill
// are in memory. The rest are in the index, in sorted chunks named by the
// place of their first entry; a chunk is loaded when that place comes up.
type queue struct {
	key     string
	prefix  []byte // of its chunks' names
	entries entrySet
	next    Entry // the place of the first chunk not loaded, or nil
	loaded  [][]byte
	waiting int64 // in memory and in chunks
	taken   int

	dirty    bool // differs from the index
	held     bool
	lined    bool // waits in Store.line to be held
	deferred bool
}

// The first chunk of a backlog is small, since it is what a paused or slow
// host keeps in memory. Later ones double, to compress better.
const (
	firstChunkSize = 512
	maxChunkSize   = 16 << 10
)

// open reads q's length and first chunk name. run identifies this use of the
// store, which a deferral does not outlast.
func (q *queue) open(tx *bolt.Tx, run uint64) {
	if value := tx.Bucket(keysBucket).Get(storedKey(q.key)); value != nil {
		q.waiting = int64(binary.BigEndian.Uint64(value))
		q.deferred = deferredIn(value) == run
		name, _ := tx.Bucket(chunksBucket).Cursor().Seek(q.prefix)
		q.setNext(name)
	}
}

// storedKey has a first byte because the tree takes no empty key.
func storedKey(key string) []byte { return []byte("/" + key) }

// chunkPrefix sorts chunks by key, and ends in a byte that no host name holds.
func chunkPrefix(key string) []byte { return []byte(key + "\x00") }

func deferredIn(value []byte) uint64 { return binary.BigEndian.Uint64(value[8:]) }

func (q *queue) setNext(chunkName []byte) {
	q.next = nil
	if place, ok := bytes.CutPrefix(chunkName, q.prefix); ok {
		q.next = bytes.Clone(place)
	}
}

// loadChunk moves the next chunk into memory and returns the memory it takes.
func (q *queue) loadChunk(tx *bolt.Tx) (cost int, err error) {
	name := slices.Concat(q.prefix, q.next)
	cursor := tx.Bucket(chunksBucket).Cursor()
	_, packed := cursor.Seek(name)
	entries, err := unpackChunk(packed)
	if err != nil {
		return 0, err
	}
	for _, e := range entries {
		q.entries.push(e)
		cost += entryCost + len(e)
	}
	q.loaded = append(q.loaded, name)
	following, _ := cursor.Next()
	q.setNext(following)
	return cost, nil
}

func unpackChunk(packed []byte) (entries []Entry, err error) {
	chunk, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, errDamaged
	}
	for len(chunk) > 0 {
		var e Entry
		if e, chunk, _ = cutField(chunk); len(e) < placeSize {
			return nil, errDamaged
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// spill replaces the loaded chunks with what is left in memory.
func (q *queue) spill(tx *bolt.Tx, run uint64) error {
	chunks := tx.Bucket(chunksBucket)
	chunks.FillPercent = 0.9 // chunks are mostly added in order
	for _, name := range q.loaded {
		if err := chunks.Delete(name); err != nil {
			return err
		}
	}
	entries := q.entries.drain()
	var chunk, packed []byte
	for rest, size := entries, firstChunkSize; len(rest) > 0; size = min(2*size, maxChunkSize) {
		name := slices.Concat(q.prefix, rest[0].place())
		for chunk = chunk[:0]; len(rest) > 0 && len(chunk) < size; rest = rest[1:] {
			chunk = appendField(chunk, rest[0])
		}
		packed = s2.EncodeSnappy(packed[:cap(packed)], chunk)
		if err := chunks.Put(name, bytes.Clone(packed)); err != nil {
			return err
		}
	}
	if len(entries) > 0 && (q.next == nil || compareEntries(entries[0], q.next) < 0) {
		q.next = bytes.Clone(entries[0].place())
	}
	q.loaded, q.dirty = nil, false

	keys := tx.Bucket(keysBucket)
	if q.waiting == 0 && !q.deferred {
		return keys.Delete(storedKey(q.key))
	}
	if !q.deferred {
		run = 0
	}
	return keys.Put(storedKey(q.key), binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(q.waiting)), run))
}

// An entrySet gives out entries in the order of fetching. Most come in that order, and wait
// in line. Only the others need the heap, where each step is a cache miss.
type entrySet struct {
	line  []Entry
	early entryHeap
}

func (s *entrySet) push(e Entry) {
	if n := len(s.line); n == 0 || compareEntries(s.line[n-1], e) < 0 {
		s.line = append(s.line, e)
		return
	}
	s.early = append(s.early, e) // heap.Push would allocate
	heap.Fix(&s.early, len(s.early)-1)
}

// first is nil if the set is empty. Every early entry goes before the last in line, so that the line empties last.
func (s *entrySet) first() Entry {
	switch {
	case len(s.line) == 0:
		return nil
	case len(s.early) > 0 && compareEntries(s.early[0], s.line[0]) <= 0:
		return s.early[0]
	}
	return s.line[0]
}

func (s *entrySet) pop() Entry {
	e := s.first()
	if len(s.early) > 0 && compareEntries(s.early[0], e) == 0 {
		heap.Pop(&s.early)
	} else {
		s.line[0], s.line = nil, s.line[1:]
	}
	return e
}

// drain empties the set, and returns what it held in order.
func (s *entrySet) drain() []Entry {
	all := slices.Concat(s.early, entryHeap(s.line))
	slices.SortFunc(all, compareEntries)
	*s = entrySet{}
	return all
}

type entryHeap []Entry

func (h entryHeap) Len() int           { return len(h) }
func (h entryHeap) Less(i, j int) bool { return compareEntries(h[i], h[j]) < 0 }
func (h entryHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *entryHeap) Push(e any)        { *h = append(*h, e.(Entry)) }

func (h *entryHeap) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
