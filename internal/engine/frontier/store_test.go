package frontier

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func equal(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func keysOf(t *testing.T, scan func(visit func(string, []byte) error) error) (keys []string) {
	t.Helper()
	check(t, scan(func(key string, _ []byte) error {
		keys = append(keys, key)
		return nil
	}))
	return keys
}

func TestIdentityRepeatAndClaim(t *testing.T) {
	dir := t.TempDir()
	s := openForTest(t, dir, defaultLimits)
	check(t, s.Add(t.Context(),
		Request{URL: "a"}, Request{URL: "a"},
		Request{URL: "a", Identity: "POST a"}, Request{URL: "b", Identity: "POST a"},
		Request{URL: "c", Repeat: true}, Request{URL: "c"}, Request{URL: "c", Repeat: true}))
	claim := func(identity, owner string) bool {
		granted, err := s.Claim(t.Context(), identity, owner)
		check(t, err)
		return granted
	}
	equal(t, "claims", []bool{false, true, false}, []bool{claim("a", "x"), claim("d", "x"), claim("d", "y")})
	check(t, errors.Join(s.Checkpoint(nil), s.Close()))

	s = openForTest(t, dir, defaultLimits)
	equal(t, "claims after a restart", []bool{false, true}, []bool{claim("d", "y"), claim("d", "x")})
	check(t, s.Add(t.Context(), Request{URL: "d"}))
	equal(t, "queue", []string{"a", "a", "c", "c", "c"}, drainURLs(t, s))
}

func TestSeenDoesNotAllocate(t *testing.T) {
	s, url := Temporary(), []byte(page("h", 1).URL)
	check(t, s.Add(t.Context(), page("h", 1)))
	equal(t, "seen", true, s.Seen(url))
	equal(t, "allocations", 0.0, testing.AllocsPerRun(100, func() { s.Seen(url) }))
}

func TestRunFindsExactlyItsFingerprints(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, hi := range map[string]func() uint64{
		"uniform": random.Uint64,
		"skewed":  func() uint64 { return random.Uint64() >> random.IntN(64) },
	} {
		all := make([]Fingerprint, 6000)
		for i := range all {
			all[i] = Fingerprint{hi(), random.Uint64()}
		}
		slices.SortFunc(all, Fingerprint.compare)
		r, err := writeRun(folder{path: t.TempDir(), temporary: true}, 1, func(emit func(Fingerprint) error) (err error) {
			for i := 1; i < len(all)-1; i += 2 {
				err = errors.Join(err, emit(all[i]))
			}
			return err
		})
		check(t, err)
		for i, f := range all {
			found, err := r.has(f, new([probeSize * fingerprintSize]byte))
			if want := i%2 == 1 && i < len(all)-1; found != want || err != nil {
				t.Fatalf("%s: fingerprint %d: got %v, %v", name, i, found, err)
			}
		}
		discard(r.file)
	}
}

func TestTemporaryFolderComesLateAndIsRemoved(t *testing.T) {
	parent := t.TempDir()
	for _, variable := range []string{"TMPDIR", "TMP"} {
		t.Setenv(variable, parent)
	}
	folders := func() int {
		entries, err := os.ReadDir(parent)
		check(t, err)
		return len(entries)
	}
	s := newStore(folder{temporary: true}, limits{memory: 64 << 10, cache: 64, filter: 1024, keys: 20})
	check(t, errors.Join(s.Add(t.Context(), page("h", 0)), s.Checkpoint(nil)))
	equal(t, "folders of a small crawl", 0, folders())

	const hosts = 2000
	for n := range hosts {
		check(t, s.Add(t.Context(), page(fmt.Sprint("h", n), 0), page(fmt.Sprint("h", n), 1)))
		if len(s.queues) > 50 {
			t.Fatalf("%d queues are in memory", len(s.queues))
		}
	}
	equal(t, "folders of a large crawl", 1, folders())
	equal(t, "requests", 2*hosts+1, len(drainURLs(t, s)))
	check(t, s.Close())
	equal(t, "folders after Close", 0, folders())
}

func TestRunsAreMerged(t *testing.T) {
	s := openForTest(t, t.TempDir(), defaultLimits)
	for n := range 40 {
		check(t, errors.Join(s.Add(t.Context(), page("h", n)), s.spill()))
		if m := s.seen.merging; m != nil {
			<-m.done
		}
	}
	files, err := os.ReadDir(s.dir.path)
	check(t, err)
	if len(files) > 12 {
		t.Errorf("40 spills left %d files", len(files))
	}
	for n := range 41 {
		check(t, s.Add(t.Context(), page("h", n)))
	}
	equal(t, "counts", Counts{Pending: 41}, s.Counts())
}

func TestTablesGrowWithTheSeenSet(t *testing.T) {
	dir, l := t.TempDir(), limits{memory: 1 << 20, cache: 256 << 10, filter: 128 << 10, keys: 1}
	s, added := openForTest(t, dir, l), 0
	for _, c := range []struct{ urls, cache int }{{3, 128}, {100, 4 << 10}, {120, 4 << 10}, {1000, 32 << 10}, {9000, l.cache}} {
		for ; added < c.urls; added++ {
			check(t, s.Add(t.Context(), page("h", added)))
		}
		check(t, s.spill())
		equal(t, "cache", c.cache, len(s.seen.cache)*cacheWays*fingerprintSize)
		equal(t, "filter", c.cache/2, len(s.seen.filter)*8)
		for n := range added {
			check(t, s.Add(t.Context(), page("h", n)))
		}
		equal(t, "counts", Counts{Pending: int64(added)}, s.Counts())
	}
}

func TestRefreshPass(t *testing.T) {
	dir, l := t.TempDir(), tinyLimits
	l.memory = 200 * pageCost
	s := openForTest(t, dir, l)
	var gone []string
	for n := range 3 * scanBatchRecords {
		r := page("h", n)
		check(t, errors.Join(s.Add(t.Context(), r), s.Put("pages", r.URL, []byte("etag")), s.Checkpoint([]byte("first"))))
		if n >= 10 {
			gone = append(gone, r.URL)
		}
	}
	check(t, errors.Join(s.SaveKey("h", []byte("pace"), time.Time{}), s.Announce("scope"), s.Put("pagesx", "other", []byte("v"))))
	check(t, errors.Join(s.StartPass(), s.Close()))

	s = openForTest(t, dir, l)
	equal(t, "pass, mark and counts", []any{1, []byte(nil), Counts{}}, []any{s.Pass(), s.Mark(), s.Counts()})
	for n := range 10 {
		check(t, s.Add(t.Context(), page("h", n)))
	}
	check(t, s.Announce("scope"))
	news, err := s.Changes()
	check(t, err)
	equal(t, "news", Changes{[]string{"scope"}, []Event{{Gained, "h", []byte("pace")}}}, news)
	slices.Sort(gone)
	equal(t, "unreached", gone, keysOf(t, func(visit func(string, []byte) error) error {
		return s.Scan("pages", "", func(key string, value []byte) error {
			if reached, err := s.Reached(key); reached || err != nil {
				return err
			}
			return errors.Join(visit(key, value), s.Put("pages", key, nil), s.Checkpoint(nil))
		})
	}))
	equal(t, "left under a prefix", []string{page("h", 7).URL}, keysOf(t, func(visit func(string, []byte) error) error {
		return s.Scan("pages", page("h", 7).URL, visit)
	}))
}

func TestOverlongRecordKeyIsNotFatal(t *testing.T) {
	s := openForTest(t, t.TempDir(), tinyLimits)
	if s.Put("t", strings.Repeat("k", 40_000), []byte("v")) == nil {
		t.Error("the key was accepted")
	}
	check(t, s.spill())
}
