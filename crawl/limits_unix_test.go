//go:build unix

package crawl_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestWideCrawlStaysWithinTheFileLimit(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	low := limit
	low.Cur = 200
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &low); err != nil {
		t.Skip("cannot lower the limit on open files:", err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }()

	inWeb(t, func(t *testing.T, w *web) {
		for _, host := range numbered("h%d.test", 300) {
			w.tree(host, 2, time.Second)
		}
		equal(t, "fetched", w.crawl(crawl.Config{}, numbered("h%d.test/0", 300)...).Results[crawl.Fetched], 600)
		if w.peak > 100 {
			t.Errorf("%d connections at once leave too few of 200 files for the rest", w.peak)
		}
	})
}
