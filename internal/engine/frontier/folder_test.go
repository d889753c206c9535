package frontier

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	files := map[string]string{}
	for _, e := range entries {
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		check(t, err)
		files[e.Name()] = string(data)
	}
	return files
}

func TestOpenLeavesOtherFoldersAlone(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  error
	}{
		"other files":         {map[string]string{"index.db": "mine", "seen-0000000000000001": "mine"}, ErrNotState},
		"another FORMAT":      {map[string]string{"FORMAT": "A4, double-sided\n"}, ErrNotState},
		"an empty FORMAT too": {map[string]string{"FORMAT": "", "notes.txt": "mine"}, ErrNotState},
		"a newer format":      {map[string]string{"FORMAT": "autothrottle state format 3\n"}, ErrNewerFormat},
	} {
		dir := t.TempDir()
		for file, text := range c.files {
			check(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
		}
		if _, err := Open(dir); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		equal(t, name, c.files, contents(t, dir))
	}
}

func TestFolderHasOneUser(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "state")
	first := openForTest(t, dir, tinyLimits)
	if _, err := Open(dir); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v, want ErrLocked", err)
	}
	check(t, first.Close())
	openForTest(t, dir, tinyLimits)
}

func TestTornJournalFallsBackToACheckpoint(t *testing.T) {
	dir := t.TempDir()
	s := openForTest(t, dir, defaultLimits)
	check(t, errors.Join(s.Add(t.Context(), page("h", 0)), s.Checkpoint([]byte("one"))))
	path, first := s.journal.file.Name(), int(s.journal.size)
	check(t, errors.Join(s.Add(t.Context(), page("h", 1)), s.Checkpoint([]byte("two")), s.Close()))
	whole, err := os.ReadFile(path)
	check(t, err)
	for size := first; size < len(whole)-1; size += 7 {
		// A kill cuts the file short; a power cut can leave zeros instead.
		for _, zeros := range []int{0, len(whole) - size} {
			check(t, os.WriteFile(path, append(whole[:size:size], make([]byte, zeros)...), 0o600))
			s = openForTest(t, dir, defaultLimits)
			equal(t, "state", []any{"one", Counts{Pending: 1}}, []any{string(s.Mark()), s.Counts()})
			check(t, errors.Join(s.Checkpoint([]byte("three")), s.Close()))
			s = openForTest(t, dir, defaultLimits)
			equal(t, "mark written after the tear", "three", string(s.Mark()))
			check(t, s.Close())
		}
	}
}

const fixture = "testdata/format1"

var writeFixture = flag.Bool("write-fixture", false, "create the fixture of a new format; an existing one is never rewritten")

func copyFixture(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(fixture)))
	return dir
}

// createFixture leaves something in every bucket, in a run and in the journal.
func createFixture(t *testing.T) {
	check(t, os.Mkdir(fixture, 0o750))
	s := openForTest(t, fixture, defaultLimits)
	post := Request{Key: "b", URL: "https://b/form", Identity: "POST", Depth: 2, Priority: 7, Referrer: "https://a/", Payload: []byte("q=1")}
	check(t, errors.Join(s.Add(t.Context(), page("a", 0), page("a", 1), page("a", 2), post),
		s.Announce("note"), s.SaveKey("b", []byte("pace"), time.Time{}), s.Put("t", "spilled", []byte("1"))))
	_, err := s.Changes()
	_, _, err0 := s.Take("a")
	check(t, errors.Join(err, err0, s.spill()))
	r, _, err := s.Take("a")
	check(t, errors.Join(err, s.Finish(r, []Request{page("a", 3)}), s.Put("t", "logged", []byte("2")), s.Checkpoint([]byte("mark"))))
}

func TestFormat1StillOpens(t *testing.T) {
	if *writeFixture {
		createFixture(t)
	}
	s := openForTest(t, copyFixture(t), defaultLimits)
	check(t, s.Add(t.Context(), page("a", 1), page("a", 3)))
	equal(t, "mark and counts", []any{"mark", Counts{Finished: 1, Pending: 4}}, []any{string(s.Mark()), s.Counts()})
	equal(t, "records", []string{"logged", "spilled"}, keysOf(t, func(visit func(string, []byte) error) error { return s.Scan("t", "", visit) }))
	news, err := s.Changes()
	check(t, err)
	equal(t, "news", Changes{[]string{"note"}, []Event{{Gained, "a", nil}, {Gained, "b", []byte("pace")}}}, news)
	var got []Request
	for _, key := range []string{"a", "a", "a", "b"} {
		r, _, err := s.Take(key)
		check(t, err)
		r.Ticket = 0
		got = append(got, r)
	}
	post := Request{Key: "b", URL: "https://b/form", Depth: 2, Priority: 7, Referrer: "https://a/", Payload: []byte("q=1")}
	equal(t, "requests", []Request{page("a", 0), page("a", 2), page("a", 3), post}, got)
}

func TestDamageIsAnError(t *testing.T) {
	runs, err := filepath.Glob(fixture + "/seen-*")
	check(t, err)
	cutTo := func(size int) func([]byte) []byte { return func(b []byte) []byte { return b[:size] } }
	for name, c := range map[string]struct {
		file   string
		damage func([]byte) []byte
	}{
		"empty index": {indexFile, cutTo(0)},
		"short index": {indexFile, cutTo(8192)},
		"zeroed tree": {indexFile, func(b []byte) []byte { clear(b[8192:]); return b }},
		"short run":   {filepath.Base(runs[0]), cutTo(16)},
	} {
		dir := copyFixture(t)
		path := filepath.Join(dir, c.file)
		data, err := os.ReadFile(path)
		check(t, errors.Join(err, os.WriteFile(path, c.damage(data), 0o600)))
		if _, err := Open(dir); !errors.Is(err, errDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLostOrCutIndexIsNamed(t *testing.T) {
	for _, size := range []int64{-1, 0, 100, 4096, 9000, 16384} {
		dir := t.TempDir()
		s := openForTest(t, dir, defaultLimits)
		check(t, errors.Join(s.Add(t.Context(), page("a", 1)), s.Checkpoint(nil), s.Close()))
		if path := filepath.Join(dir, indexFile); size < 0 {
			check(t, os.Remove(path))
		} else {
			check(t, os.Truncate(path, size))
		}
		if _, err := Open(dir); !errors.Is(err, errDamaged) || !strings.Contains(err.Error(), indexFile) {
			t.Errorf("size %d: error %v", size, err)
		}
	}
}
