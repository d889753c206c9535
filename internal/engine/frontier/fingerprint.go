package frontier

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

// A Fingerprint stands for an identity in a seen set. With 128 bits, the
// chance that any two of a billion URLs share one is about 1.5e-21.
type Fingerprint struct{ hi, lo uint64 }

const fingerprintSize = 16

// A Seed keys the fingerprints of one crawl, so that they differ between crawls.
type Seed uint64

// Bytes returns the fingerprint of an identity.
func (s Seed) Bytes(identity []byte) Fingerprint {
	h := xxh3.Hash128Seed(identity, uint64(s))
	return Fingerprint{h.Hi, h.Lo}
}

// Text is Bytes for a string.
func (s Seed) Text(identity string) Fingerprint {
	h := xxh3.HashString128Seed(identity, uint64(s))
	return Fingerprint{h.Hi, h.Lo}
}

// Request returns the fingerprint of r's identity.
func (s Seed) Request(r *Request) Fingerprint {
	return s.Text(cmp.Or(r.Identity, r.URL))
}

// Claim returns the fingerprint whose presence in a seen set says that owner
// claimed identity. It spares claims a table of their own.
func (s Seed) Claim(identity, owner string) Fingerprint {
	return s.Text("\x00" + identity + "\x00" + owner)
}

// Append appends f's stored form, whose byte order is the order of fingerprints.
func (f Fingerprint) Append(b []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, f.hi), f.lo)
}

func readFingerprint(b []byte) Fingerprint {
	return Fingerprint{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])}
}

func (f Fingerprint) compare(g Fingerprint) int {
	if f.hi != g.hi {
		return cmp.Compare(f.hi, g.hi)
	}
	return cmp.Compare(f.lo, g.lo)
}

// A Cache remembers a fixed number of the most recently used fingerprints.
// The nil Cache holds none.
type Cache [][cacheWays]Fingerprint // most recent first

// A set is two cache lines. With one, so many overflow at half load that a
// page costs a read from disk.
const cacheWays = 8

// NewCache returns a cache that occupies size bytes.
func NewCache(size int) Cache {
	c := make(Cache, max(size/(cacheWays*fingerprintSize), 1))
	preferHugePages(c)
	return c
}

// Has reports whether f is remembered.
func (c Cache) Has(f Fingerprint) bool {
	if len(c) == 0 {
		return false
	}
	set := &c[f.lo%uint64(len(c))]
	for i := range set {
		if set[i] == f {
			set[0], set[i] = f, set[0]
			return true
		}
	}
	return false
}

// Add remembers f, in place of an older fingerprint.
func (c Cache) Add(f Fingerprint) {
	set := &c[f.lo%uint64(len(c))]
	copy(set[1:], set[:])
	set[0] = f
}

// offer remembers f only if that displaces nothing.
func (c Cache) offer(f Fingerprint) {
	set := &c[f.lo%uint64(len(c))]
	if i := slices.Index(set[:], Fingerprint{}); i >= 0 {
		set[i] = f
	}
}

// A filter is a Bloom filter that sets five bits in one word, so that a test
// costs one cache miss. It only saves reads: a false positive loses nothing.
type filter []uint64

func newFilter(size int) filter {
	b := make(filter, size/8)
	preferHugePages(b)
	return b
}

func (b filter) locate(f Fingerprint) (word *uint64, bits uint64) {
	for shift := 0; shift < 30; shift += 6 {
		bits |= 1 << (f.lo >> shift & 63)
	}
	// Indexing by the leading bits makes a sorted run fill the filter in order.
	return &b[f.hi>>32*uint64(len(b))>>32], bits
}

func (b filter) add(f Fingerprint) {
	word, bits := b.locate(f)
	*word |= bits
}

// mayHave is always true of the nil filter.
func (b filter) mayHave(f Fingerprint) bool {
	if b == nil {
		return true
	}
	word, bits := b.locate(f)
	return *word&bits == bits
}
