package crawl_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

// A journal is an output file that is cut back to the last checkpoint on resuming.
type journal struct {
	urls []string
	room int // records until a write fails; negative for no end
}

var errFull = errors.New("disk full")

func (j *journal) config(state string, start ...string) crawl.Config {
	return crawl.Config{
		Start: start, State: state, Throttle: fixed(0, 8),
		OnRecord: func(r crawl.Record) error {
			if j.room--; j.room == -1 {
				return errFull
			}
			j.urls = append(j.urls, r.URL)
			return nil
		},
		Checkpoint: func() ([]byte, error) { return strconv.AppendInt(nil, int64(len(j.urls)), 10), nil },
		Resume: func(mark []byte) error {
			n, _ := strconv.Atoi(string(mark))
			j.urls = j.urls[:n]
			return nil
		},
	}
}

func (j *journal) wantEachOnce(t *testing.T, n int) {
	t.Helper()
	equal(t, "records", len(j.urls), n)
	equal(t, "different URLs", len(slices.Compact(slices.Sorted(slices.Values(j.urls)))), n)
}

func TestResumingLeavesEachPageOnce(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("old.test/", redirect("//a.test/0"))
		w.tree("a.test", 600, 10*time.Millisecond)
		state, out := t.TempDir(), new(journal)
		for _, room := range []int{0, 77, 130} {
			out.room = room
			equal(t, "error", w.try(t.Context(), out.config(state, "old.test/")).err, errFull)
		}
		out.room = -1
		ctx, cancel := context.WithTimeout(t.Context(), 155*time.Millisecond)
		defer cancel()
		equal(t, "error", w.try(ctx, out.config(state, "old.test/")).err, context.DeadlineExceeded)
		equal(t, "error", w.try(t.Context(), out.config(state, "old.test/")).err, nil)
		out.wantEachOnce(t, 600)
		if n := len(w.asked("a.test/*")); n > 600+3*60 {
			t.Errorf("%d requests for 600 pages", n)
		}

		again := w.try(t.Context(), out.config(state, "old.test/"))
		equal(t, "requests after the end", again.Requests, 0)
		equal(t, "earlier pages", again.Earlier, 600)
		out.wantEachOnce(t, 600)
	})
}

func TestDeferredHostIsFetchedAfterItsPause(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.tree("a.test", 30, time.Millisecond)
		w.on("a.test/1", status(429, "Retry-After", "3600"), page("one", numbered("/1%d", 10)...))
		w.on("a.test/2", page("two", numbered("/2%d", 10)...))
		state, out := t.TempDir(), &journal{room: -1}
		run := func() *outcome {
			cfg := out.config(state, "a.test/0")
			cfg.Throttle = fixed(0, 1)
			o := w.try(t.Context(), cfg)
			equal(t, "error", o.err, nil)
			return o
		}
		first := run()
		first.want("a.test/1", crawl.Deferred, 429)
		equal(t, "deferred", first.Deferred, 10)
		out.wantEachOnce(t, 11)

		equal(t, "requests during the pause", run().Requests, 0)
		time.Sleep(55 * time.Minute)
		between(t, "the rest of the pause", run().Elapsed, 299*time.Second, 301*time.Second)
		out.wantEachOnce(t, 30)
	})
}

func TestServerThatGoesDownIsKeptForTheNextRun(t *testing.T) {
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", page("home", numbered("/%d", 100)...))
		w.on("a.test", status(503))
		cfg := crawl.Config{State: t.TempDir()}
		equal(t, "deferred", w.crawl(cfg, "a.test/").Deferred, 100)
		w.on("a.test", page("back"))
		equal(t, "fetched", w.crawl(cfg, "a.test/").Results[crawl.Fetched], 100)
	})
}

func TestPageBudgetsCountEarlierRuns(t *testing.T) {
	inWeb(t, func(_ *testing.T, w *web) {
		w.tree("a.test", 100, 0)
		cfg := crawl.Config{State: w.t.TempDir(), MaxPages: 10, MaxHostPages: 40}
		w.crawl(cfg, "a.test/0")
		cfg.MaxPages = 25
		w.crawl(cfg, "a.test/0")
		w.wantAsked("a.test/*", 25)
		cfg.MaxPages = 0
		w.crawl(cfg, "a.test/0")
		w.wantAsked("a.test/*", 40)
	})
}

func TestRefresh(t *testing.T) {
	validated := func(name, value, condition string, then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(condition) == value {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			w.Header().Set(name, value)
			then(w, r)
		}
	}
	tagged := func(tag string, then http.HandlerFunc) http.HandlerFunc {
		return validated("ETag", tag, "If-None-Match", then)
	}
	inWeb(t, func(t *testing.T, w *web) {
		w.on("a.test/", tagged(`"1"`, page("home", "/dated", "/same", "/edited", "/removed", "/dir", "/flaky")))
		w.on("a.test/dated", validated("Last-Modified", "Sat, 01 Jan 2000 00:00:00 GMT", "If-Modified-Since", page("dated")))
		w.on("a.test/same", page("same"))
		w.on("a.test/edited", tagged(`"1"`, page("old")), tagged(`"2"`, page("new", "/added")))
		w.on("a.test/removed", page("removed"), status(410))
		w.on("a.test/added", page("added"))
		w.on("a.test/dir", redirect("/dir/"))
		w.on("a.test/dir/", tagged(`W/"1"`, page("dir")))
		w.on("a.test/flaky", page("flaky"), status(500), page("flaky"))
		cfg := crawl.Config{State: t.TempDir(), Retries: -1}
		w.crawl(cfg, "a.test/")

		cfg.Refresh = true
		o := w.crawl(cfg, "a.test/")
		for path, change := range map[string]crawl.Change{
			"": crawl.Unchanged, "dated": crawl.Unchanged, "same": crawl.Unchanged, "dir": crawl.Unchanged,
			"edited": crawl.Changed, "removed": crawl.Gone, "added": crawl.Added, "flaky": "",
		} {
			equal(t, "change of /"+path, o.records["a.test/"+path].Change, change)
		}
		equal(t, "title", o.want("a.test/", crawl.Fetched, 200).Title, "home")
		o.want("a.test/dated", crawl.Fetched, 200)
		o.want("a.test/dir", crawl.Fetched, 200)

		equal(t, "unchanged in the next refresh", w.crawl(cfg, "a.test/").Changes[crawl.Unchanged], 8)
	})
	for _, narrow := range []crawl.Config{{MaxPages: 2}, {MaxDepth: 1}} {
		inWeb(t, func(t *testing.T, w *web) {
			w.on("a.test/", tagged(`"1"`, page("home", "/1")))
			w.on("a.test/1", tagged(`"1"`, page("one", "/2")))
			w.on("a.test/2", tagged(`"1"`, page("left out at first")))
			narrow.State = t.TempDir()
			w.crawl(narrow, "a.test/")
			narrow.Refresh = true
			w.crawl(narrow, "a.test/").want("a.test/1", crawl.Fetched, 200)

			wide := crawl.Config{State: narrow.State, Refresh: true}
			o := w.crawl(wide, "a.test/")
			equal(t, "change of /1", o.records["a.test/1"].Change, crawl.Unchanged)
			equal(t, "change of /2", o.records["a.test/2"].Change, crawl.Added)
			w.crawl(wide, "a.test/").want("a.test/2", crawl.Fetched, 200)
		})
	}
}
