package crawl_test

import (
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestDeferredHostDoesNotHoldUpRefreshes(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("first"), page("second"), page("third"))
		w.on("b.test/", html(`<a href="/late">late</a>`, "Etag", `"1"`), status(304))
		w.on("b.test/late", status(429, "Retry-After", "86400"), page("late"))
		cfg := crawl.Config{State: t.TempDir()}
		w.crawl(cfg, "a.test/", "b.test/").want("b.test/late", crawl.Deferred, 429)

		cfg.Refresh = true
		o := w.crawl(cfg, "a.test/", "b.test/")
		equal(t, "change", o.want("a.test/", crawl.Fetched, 200).Change, crawl.Changed)
		o.want("b.test/", crawl.Deferred, 0)

		time.Sleep(25 * time.Hour)
		o = w.crawl(cfg, "a.test/", "b.test/")
		equal(t, "change", o.want("a.test/", crawl.Fetched, 200).Change, crawl.Changed)
		equal(t, "change", o.want("b.test/late", crawl.Fetched, 200).Change, crawl.Added)
	})
}
