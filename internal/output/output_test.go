package output

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func read(path string) string { return string(must(os.ReadFile(path))) }

// multiline is a page whose CSV row takes two lines.
func multiline(path string) crawl.Record {
	r := page(path)
	r.Title = "two\n\"lines\""
	return r
}

// write continues from a mark with some pages, and returns the next mark.
func write(o Options, mark []byte, paths ...string) []byte {
	w := must(Open(o, mark))
	for _, path := range paths {
		check(w.WriteRecord(multiline(path)))
	}
	mark = must(w.Checkpoint())
	check(w.Close())
	return mark
}

func TestATornFileIsMendedWhereverItEnds(t *testing.T) {
	for _, name := range []string{"pages.jsonl", "pages.csv"} {
		o := Options{Records: filepath.Join(t.TempDir(), name)}
		mark := write(o, nil, "/1")
		saved := len(read(o.Records))
		write(o, mark, "/2")
		whole := read(o.Records)
		if want := render(name, Columns{}, multiline("/1"), multiline("/2")); whole != want {
			t.Fatalf("got:\n%swant:\n%s", whole, want)
		}
		for end := saved; end < len(whole); end++ {
			for _, resume := range [][]byte{mark, nil} {
				check(os.WriteFile(o.Records, []byte(whole[:end]), 0o600))
				o.KeepRecords = resume == nil
				w := must(Open(o, resume))
				check(errors.Join(w.WriteRecord(multiline("/2")), w.Close()))
				if got := read(o.Records); got != whole {
					t.Fatalf("%s cut at %d, with mark %s:\n%s", name, end, resume, got)
				}
			}
		}
	}
}

func TestAVersion1MarkResumesAMovedFile(t *testing.T) {
	const mark = `{"version":1,"files":{"/old/pages.jsonl":{"layout":"JSON Lines","size":9,"tail":3421780262}}}`
	o := Options{Records: filepath.Join(t.TempDir(), "moved.jsonl")}
	check(os.WriteFile(o.Records, []byte("123456789 torn"), 0o600))
	write(o, []byte(mark))
	if got := read(o.Records); got != "123456789" {
		t.Errorf("got %q, want the first 9 bytes", got)
	}
}

func TestAnEarlierNameIsStillKnown(t *testing.T) {
	dir := t.TempDir()
	a, b := Options{Records: filepath.Join(dir, "a.csv")}, Options{Records: filepath.Join(dir, "b.csv")}
	write(a, write(b, write(a, nil, "/1"), "/2"), "/3")
	if got, want := read(a.Records), render("a.csv", Columns{}, multiline("/1"), multiline("/3")); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestARefusalChangesNoFile(t *testing.T) {
	for want, spoil := range map[string]func(o *Options, mark *[]byte){
		"no longer holds":  func(o *Options, _ *[]byte) { check(os.WriteFile(o.Records, bytes.Repeat([]byte("mine\n"), 99), 0o600)) },
		"cannot go on as":  func(o *Options, _ *[]byte) { o.Columns.Markdown = true },
		"would replace it": func(_ *Options, mark *[]byte) { *mark = write(Options{Stdout: io.Discard}, nil) },
		"in format 2":      func(_ *Options, mark *[]byte) { *mark = []byte(`{"version":2}`) },
		"its first line":   func(o *Options, mark *[]byte) { o.KeepRecords, o.Columns.Change, *mark = true, true, nil },
		"a.warc":           func(o *Options, mark *[]byte) { o.WARC, *mark = filepath.Join(o.Records, "a.warc"), nil },
	} {
		o := Options{Records: filepath.Join(t.TempDir(), "pages.csv")}
		mark := write(o, nil, "/1")
		spoil(&o, &mark)
		before := read(o.Records)
		if _, err := Open(o, mark); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if read(o.Records) != before {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

func TestTwoCrawlsCannotShareAFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no flock")
	}
	o := Options{Records: filepath.Join(t.TempDir(), "pages.jsonl")}
	first := must(Open(o, nil))
	defer first.Close()
	if _, err := Open(o, nil); err == nil || !strings.Contains(err.Error(), "another crawl") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestEveryRecordSoonReachesAPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pipe bytes.Buffer
		w := must(Open(Options{Stdout: &pipe}, nil))
		defer w.Close()
		for n := 1; n <= 3; n++ {
			check(w.WriteRecord(page("/")))
			time.Sleep(flushDelay)
			synctest.Wait()
			if got := strings.Count(pipe.String(), "\n"); got != n {
				t.Fatalf("%d lines, want %d", got, n)
			}
		}
	})
}

var errFull = errors.New("disk full")

// A fullDisk takes half of each write.
type fullDisk struct{ io.Writer }

func (d fullDisk) Write(p []byte) (int, error) { return must(d.Writer.Write(p[:len(p)/2+1])), errFull }

func TestAFullDiskLeavesNoTornLine(t *testing.T) {
	o := Options{Records: filepath.Join(t.TempDir(), "pages.jsonl")}
	mark := write(o, nil, "/1")
	before := read(o.Records)
	w := must(Open(o, mark))
	w.records.w = fullDisk{w.records.w}
	var err error
	for n := 0; err == nil; n++ {
		err = w.WriteRecord(page(fmt.Sprint("/", n)))
	}
	if _, checkpointErr := w.Checkpoint(); !errors.Is(err, errFull) || !errors.Is(checkpointErr, errFull) || !errors.Is(w.Close(), errFull) {
		t.Errorf("write gave %v and checkpoint %v; want every call to fail", err, checkpointErr)
	}
	if got := read(o.Records); got != before {
		t.Errorf("the file ends in %q", got[len(before):])
	}
}
