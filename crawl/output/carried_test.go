package output

import (
	"path/filepath"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestARetryTakesOutCarriedRows(t *testing.T) {
	for _, name := range []string{"pages.jsonl", "pages.csv"} {
		o := destinations{records: filepath.Join(t.TempDir(), name), pass: crawl.Pass{Refresh: true}}
		w := must(openWriter(o, nil))
		for i, path := range []string{"/1", "/2", "/3", "/4", "/5"} {
			r := multiline(path)
			if i != 1 && i != 4 {
				r.Result, r.Status = crawl.Broken, 500
			}
			check(w.writeRecord(&r))
		}
		mark := must(w.checkpoint())
		check(w.close())

		o.pass.Retry = true
		want := render(name, columns{}, multiline("/2"), multiline("/5"), multiline("/1"))
		for _, run := range []string{"the retry", "the same after a crash"} {
			if write(o, mark, "/1"); read(o.records) != want {
				t.Errorf("%s: got:\n%swant:\n%s", run, read(o.records), want)
			}
		}
	}
}
