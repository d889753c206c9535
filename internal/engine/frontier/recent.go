package frontier

import (
	"math/bits"
	"slices"
)

// A recentSet is an exact set of fingerprints in memory. Its zero value is empty.
//
// Unlike a map, it hashes nothing again and finds a member with one cache miss.
// The leading bits choose the slot, so the slots are nearly in order already.
type recentSet struct {
	slots   []Fingerprint // a power of two of them; a free one holds zero
	used    int
	hasZero bool
}

// slot returns the slot that holds f, or the free one that would.
func (s *recentSet) slot(f Fingerprint) *Fingerprint {
	size := uint64(len(s.slots))
	for i, _ := bits.Mul64(f.hi, size); ; i = (i + 1) & (size - 1) {
		if slot := &s.slots[i]; *slot == f || *slot == (Fingerprint{}) {
			return slot
		}
	}
}

func (s *recentSet) has(f Fingerprint) bool {
	if f == (Fingerprint{}) {
		return s.hasZero
	}
	return s.used > 0 && *s.slot(f) == f
}

func (s *recentSet) add(f Fingerprint) {
	if f == (Fingerprint{}) {
		s.hasZero = true
		return
	}
	if 4*s.used >= 3*len(s.slots) {
		s.grow()
	}
	if slot := s.slot(f); *slot != f {
		*slot = f
		s.used++
	}
}

func (s *recentSet) grow() {
	old := s.slots
	s.slots = make([]Fingerprint, max(2*len(old), 64))
	for _, f := range old {
		if f != (Fingerprint{}) {
			*s.slot(f) = f
		}
	}
}

// drain empties the set, and returns what it held in order.
func (s *recentSet) drain() []Fingerprint {
	all := make([]Fingerprint, 0, s.used+1)
	if s.hasZero {
		all = append(all, Fingerprint{})
	}
	for _, f := range s.slots {
		if f != (Fingerprint{}) {
			all = append(all, f)
		}
	}
	slices.SortFunc(all, Fingerprint.compare)
	clear(s.slots)
	s.used, s.hasZero = 0, false
	return all
}
