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
func write(o destinations, mark []byte, paths ...string) []byte {
	w := must(openWriter(o, mark))
	for _, path := range paths {
		check(w.writeRecord(new(multiline(path))))
	}
	mark = must(w.checkpoint())
	check(w.close())
	return mark
}

func TestATornFileIsMendedWhereverItEnds(t *testing.T) {
	for _, name := range []string{"pages.jsonl", "pages.csv"} {
		o := destinations{records: filepath.Join(t.TempDir(), name)}
		mark := write(o, nil, "/1")
		saved := len(read(o.records))
		write(o, mark, "/2")
		whole := read(o.records)
		if want := render(name, columns{}, multiline("/1"), multiline("/2")); whole != want {
			t.Fatalf("got:\n%swant:\n%s", whole, want)
		}
		for end := saved; end < len(whole); end++ {
			for _, resume := range [][]byte{mark, nil} {
				check(os.WriteFile(o.records, []byte(whole[:end]), 0o600))
				o.shared = resume == nil
				whole := whole
				if o.shared && end == len(whole)-1 { // it lacks only its newline, and may be anyone's
					whole += whole[saved:]
				}
				w := must(openWriter(o, resume))
				check(errors.Join(w.writeRecord(new(multiline("/2"))), w.close()))
				if got := read(o.records); got != whole {
					t.Fatalf("%s cut at %d, with mark %s:\n%s", name, end, resume, got)
				}
			}
		}
	}
}

func TestAVersion1MarkResumesAMovedFile(t *testing.T) {
	const mark = `{"version":1,"files":{"/old/pages.jsonl":{"layout":"JSON Lines","size":9,"tail":3421780262}}}`
	o := destinations{records: filepath.Join(t.TempDir(), "moved.jsonl")}
	check(os.WriteFile(o.records, []byte("123456789 torn"), 0o600))
	write(o, []byte(mark))
	if got := read(o.records); got != "123456789" {
		t.Errorf("got %q, want the first 9 bytes", got)
	}
}

func TestAnEarlierNameIsStillKnown(t *testing.T) {
	dir := t.TempDir()
	a, b := destinations{records: filepath.Join(dir, "a.csv")}, destinations{records: filepath.Join(dir, "b.csv")}
	write(a, write(b, write(a, nil, "/1"), "/2"), "/3")
	if got, want := read(a.records), render("a.csv", columns{}, multiline("/1"), multiline("/3")); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestARefusalChangesNoFile(t *testing.T) {
	for want, spoil := range map[string]func(o *destinations, mark *[]byte){
		"no longer holds": func(o *destinations, _ *[]byte) {
			check(os.WriteFile(o.records, bytes.Repeat([]byte("mine\n"), 99), 0o600))
		},
		"cannot go on as":  func(o *destinations, _ *[]byte) { o.columns.markdown = true },
		"would replace it": func(_ *destinations, mark *[]byte) { *mark = write(destinations{stdout: io.Discard}, nil, "/1") },
		"in format 2":      func(_ *destinations, mark *[]byte) { *mark = []byte(`{"version":2}`) },
		"its first line":   func(o *destinations, mark *[]byte) { o.shared, o.columns.change, *mark = true, true, nil },
		"a.warc":           func(o *destinations, mark *[]byte) { o.warc, *mark = filepath.Join(o.records, "a.warc"), nil },
	} {
		o := destinations{records: filepath.Join(t.TempDir(), "pages.csv")}
		mark := write(o, nil, "/1")
		spoil(&o, &mark)
		before := read(o.records)
		if _, err := openWriter(o, mark); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if read(o.records) != before {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

func TestTwoCrawlsCannotShareAFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no flock")
	}
	o := destinations{records: filepath.Join(t.TempDir(), "pages.jsonl")}
	first := must(openWriter(o, nil))
	defer first.close()
	if _, err := openWriter(o, nil); err == nil || !strings.Contains(err.Error(), "another crawl") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestEveryRecordSoonReachesAPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pipe bytes.Buffer
		w := must(openWriter(destinations{stdout: &pipe}, nil))
		defer w.close()
		for n := 1; n <= 3; n++ {
			check(w.writeRecord(new(page("/"))))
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
	o := destinations{records: filepath.Join(t.TempDir(), "pages.jsonl")}
	mark := write(o, nil, "/1")
	before := read(o.records)
	w := must(openWriter(o, mark))
	w.records.w = fullDisk{w.records.w}
	var err error
	for n := 0; err == nil; n++ {
		err = w.writeRecord(new(page(fmt.Sprint("/", n))))
	}
	if _, checkpointErr := w.checkpoint(); !errors.Is(err, errFull) || !errors.Is(checkpointErr, errFull) || !errors.Is(w.close(), errFull) {
		t.Errorf("write gave %v and checkpoint %v; want every call to fail", err, checkpointErr)
	}
	if got := read(o.records); got != before {
		t.Errorf("the file ends in %q", got[len(before):])
	}
}

func TestALastLineThatIsNotOursStays(t *testing.T) {
	heading := render("a.csv", columns{})
	for name, mine := range map[string]string{"a.jsonl": `{"mine":1}` + "\n" + `{"mine":2}`, "b.jsonl": `{"mine":`, "a.csv": heading + "my note"} {
		o := destinations{records: filepath.Join(t.TempDir(), name), shared: true}
		check(os.WriteFile(o.records, []byte(mine), 0o600))
		write(o, nil, "/1")
		if got, want := read(o.records), mine+"\n"+strings.TrimPrefix(render(name, columns{}, multiline("/1")), heading); got != want {
			t.Errorf("got:\n%swant:\n%s", got, want)
		}
	}
}

func TestFilesAreLeftAloneUntilAPageIsFetched(t *testing.T) {
	dir := t.TempDir()
	o := destinations{records: filepath.Join(dir, "a.csv"), warc: filepath.Join(dir, "a.warc")}
	write(o, nil, "/1")
	records, archive := read(o.records), read(o.warc)
	failure := crawl.Record{URL: "https://a.test/", Status: 502, Result: crawl.Broken}
	fail := func(mark []byte) *writer {
		w := must(openWriter(o, mark))
		check(errors.Join(w.writeExchange(exchange(502, "")), w.writeRecord(&failure)))
		return w
	}
	w := fail(nil)
	mark := must(w.checkpoint())
	if check(w.close()); read(o.records) != records || read(o.warc) != archive || len(w.warnings()) != 2 {
		t.Fatalf("the files were changed, or no warning says that they were not: %q", w.warnings())
	}
	w = fail(mark)
	check(errors.Join(w.writeRecord(new(page("/2"))), w.close()))
	if got, want := read(o.records), render("a.csv", columns{}, failure, page("/2")); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	if types, _ := validate(t, o.warc); len(types) != 3 {
		t.Errorf("the archive holds %v", types)
	}
}

func TestAnIntactCrawlCutsNothing(t *testing.T) {
	o := destinations{records: filepath.Join(t.TempDir(), "a.jsonl")}
	mark := write(o, nil, "/1")
	write(o, mark, "/another")
	o.pass.Intact = true
	write(o, mark, "/2")
	if got, want := read(o.records), render("a.jsonl", columns{}, multiline("/1"), multiline("/another"), multiline("/2")); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
