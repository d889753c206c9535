package frontier

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRecentSetMatchesAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set recentSet
	for range 3 {
		want := map[Fingerprint]bool{}
		for range 3000 {
			// The extremes collide, wrap around the end, and include zero.
			his := []uint64{0, math.MaxUint64, random.Uint64()}
			f := Fingerprint{his[random.IntN(len(his))], random.Uint64N(100)}
			if set.has(f) != want[f] {
				t.Fatalf("has(%v) is not %v", f, want[f])
			}
			set.add(f)
			want[f] = true
		}
		if got := set.drain(); !slices.Equal(got, slices.SortedFunc(maps.Keys(want), Fingerprint.compare)) {
			t.Fatalf("drained %d fingerprints, not the %d added in order", len(got), len(want))
		}
	}
}
