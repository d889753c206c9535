package frontier

import (
	"context"
	"math/bits"
	"slices"
)

// A seenSet is an exact set of fingerprints: the recent ones in memory, and
// the rest in runs. A filter and a cache of bounded size keep most tests off the disk.
type seenSet struct {
	recent    recentSet
	runs      []*run // oldest first
	filter    filter // of every run; nil when it would be too full to help
	cache     Cache  // of fingerprints in runs
	cacheSize int64
	merging   *merge
	probe     [probeSize * fingerprintSize]byte
}

// A merge joins runs in the background, since a large one takes minutes.
type merge struct {
	id     uint64
	inputs []*run
	cancel context.CancelFunc
	done   chan struct{}
	output *run
	err    error
}

// inMemory asks the filter first, which spares a new fingerprint the cache's two lines.
func (s *seenSet) inMemory(f Fingerprint) bool {
	return s.filter.mayHave(f) && s.cache.Has(f) || s.recent.has(f)
}

func (s *seenSet) has(f Fingerprint) (bool, error) {
	if s.inMemory(f) {
		return true, nil
	}
	if !s.filter.mayHave(f) {
		return false, nil
	}
	for _, r := range s.runs {
		found, err := r.has(f, &s.probe)
		if err != nil {
			return false, err
		}
		if found {
			s.cache.Add(f)
			return true, nil
		}
	}
	return false, nil
}

func (s *seenSet) spilled() (total int64) {
	for _, r := range s.runs {
		total += r.Count
	}
	return total
}

func (s *seenSet) open(dir folder, runs []*run, l limits) error {
	s.runs = runs
	for _, r := range runs {
		if err := r.open(dir); err != nil {
			return err
		}
	}
	return s.fit(s.spilled(), l)
}

// fit enlarges the cache and the filter, up to their limits, if they are too small for total fingerprints.
func (s *seenSet) fit(total int64, l limits) error {
	size := min(2*fingerprintSize<<bits.Len64(uint64(total)), int64(l.cache)) // the cache stays under half full
	if total == 0 || size <= s.cacheSize {
		return nil
	}
	s.cache, s.cacheSize, s.filter = NewCache(int(size)), size, nil
	if total > 8*int64(l.filter) { // under a bit each, it would pass nearly everything
		return nil
	}
	s.filter = newFilter(int(int64(l.filter) * size / int64(l.cache)))
	var known int64
	for _, r := range s.runs {
		in := r.reader()
		for ; in.next(); known++ {
			s.note(in.current, known)
		}
		if in.err != nil {
			return in.err
		}
	}
	return nil
}

// note enters the nth fingerprint of the runs. The earliest URLs are nearest the root and linked the most, so they fill the cache.
func (s *seenSet) note(f Fingerprint, n int64) {
	if s.filter != nil {
		s.filter.add(f)
	}
	if n < s.cacheSize/fingerprintSize { // an offer to a full cache is a wasted read
		s.cache.offer(f)
	}
}

// spill moves the recent fingerprints into a new run.
func (s *seenSet) spill(dir folder, id uint64, l limits) error {
	sorted := s.recent.drain()
	if len(sorted) == 0 {
		return nil
	}
	known := s.spilled()
	if err := s.fit(known+int64(len(sorted)), l); err != nil {
		return err
	}
	r, err := writeRun(dir, id, func(emit func(Fingerprint) error) error {
		for _, f := range sorted {
			s.note(f, known)
			if err := emit(f); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.runs = append(s.runs, r)
	return nil
}

// startMerge joins the newest runs while they outweigh the one before them,
// which keeps the number of runs logarithmic.
func (s *seenSet) startMerge(dir folder, id uint64) {
	if s.merging != nil {
		return
	}
	first, newer := len(s.runs), int64(0)
	for i, r := range slices.Backward(s.runs) {
		if r.Count <= newer {
			first = i
		}
		newer += r.Count
	}
	if first == len(s.runs) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	m := &merge{id: id, inputs: slices.Clone(s.runs[first:]), cancel: cancel, done: make(chan struct{})}
	s.merging = m
	go func() {
		defer close(m.done)
		defer cancel()
		m.output, m.err = mergeRuns(ctx, dir, id, m.inputs)
	}()
}

// adoptMerge puts a finished merge in place of its inputs, and returns them.
// They may be deleted once the new list of runs has been committed.
func (s *seenSet) adoptMerge() ([]*run, error) {
	m := s.merging
	if m == nil {
		return nil, nil
	}
	select {
	case <-m.done:
	default:
		return nil, nil
	}
	s.merging = nil
	if m.err != nil {
		return nil, m.err
	}
	first := slices.Index(s.runs, m.inputs[0])
	s.runs = slices.Replace(s.runs, first, first+len(m.inputs), m.output)
	return m.inputs, nil
}

// close empties the set, and leaves its files on disk.
func (s *seenSet) close() {
	if m := s.merging; m != nil {
		m.cancel()
		<-m.done
		if m.output != nil {
			discard(m.output.file)
		}
	}
	closeRuns(s.runs)
	*s = seenSet{}
}

func closeRuns(runs []*run) {
	for _, r := range runs {
		_ = r.file.Close() // whatever was written has been synced
	}
}
