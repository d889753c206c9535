package crawl_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/crawl/output"
)

// A pagedAPI serves its ids three at a time, and fails now and then.
type pagedAPI struct {
	mu      sync.Mutex
	random  *rand.Rand
	style   string // the parameter: page, offset or cursor
	pastEnd int    // the status; zero repeats the last page
	ids     []int
	night   int // cursors are good for one
	flaky   bool
}

func (a *pagedAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	given, night, isCursor := strings.Cut(r.FormValue(a.style), "@")
	from, _ := strconv.Atoi(given)
	if a.style == "page" {
		from = 3 * max(from-1, 0)
	}
	switch {
	case a.flaky && a.random.IntN(4) == 0:
		w.WriteHeader([]int{429, 500, 502}[a.random.IntN(3)])
		return
	case isCursor && night != strconv.Itoa(a.night):
		w.WriteHeader(http.StatusBadRequest)
		return
	case from >= len(a.ids) && a.pastEnd >= 400:
		w.WriteHeader(a.pastEnd)
		return
	case from >= len(a.ids) && a.pastEnd == 0:
		from = (len(a.ids) - 1) / 3 * 3
	}
	answer := map[string]any{"items": a.ids[min(from, len(a.ids)):min(from+3, len(a.ids))], "next": nil}
	if from+3 < len(a.ids) && a.style == "cursor" {
		answer["next"] = fmt.Sprint(from+3, "@", a.night)
	}
	body, _ := json.Marshal(answer)
	if w.Header().Set("Etag", strconv.Quote(fmt.Sprintf("%x", body))); r.Header.Get("If-None-Match") == w.Header().Get("Etag") {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	data(string(body))(w, r)
}

// Whatever stops and failures come between, each night's file ends with each of that night's rows, once.
func TestListsGiveEveryRowOnce(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inWeb(t, func(t *testing.T, w *web) {
				random, dir := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
				api := &pagedAPI{random: rand.New(rand.NewPCG(seed, 2)), style: []string{"page", "offset", "cursor"}[seed%3], pastEnd: []int{0, 200, 400, 404}[random.IntN(4)]}
				w.on("a.test", api.ServeHTTP)
				cfg := crawl.Config{
					Start: []string{"http://a.test/list"}, Network: w.network(), State: filepath.Join(dir, "state"), IgnoreRobots: true, Retries: 9,
					Next: []string{map[string]string{"page": "page=+1", "offset": "offset=+3", "cursor": "cursor=$.next"}[api.style]},
				}
				if random.IntN(2) == 0 {
					cfg.Data = []byte("q=tide")
				}
				file := filepath.Join(dir, "rows.jsonl")
				for night := range 4 {
					api.mu.Lock()
					if api.night, api.flaky = night, random.IntN(2) == 0; night == 0 || random.IntN(3) > 0 {
						api.ids = random.Perm(1 + random.IntN(14))
					}
					want := strings.Trim(fmt.Sprint(api.ids), "[]")
					api.mu.Unlock()
					for cfg.Refresh = night > 0; ; {
						ctx, stop := context.WithCancel(t.Context())
						cfg.OnRecord = func(crawl.Record) error {
							if random.IntN(4) == 0 {
								stop()
							}
							return nil
						}
						c, err := output.New(cfg, output.Options{Records: file, Each: "$.items[*]"})
						if err == nil {
							_, err = c.Run(ctx)
						}
						if stop(); err == nil {
							break
						} else if !errors.Is(err, context.Canceled) {
							t.Fatal(err)
						}
					}
					written, _ := os.ReadFile(file)
					equal(t, fmt.Sprint("rows by ", api.style, " on night ", night), strings.Join(strings.Fields(string(written)), " "), want)
				}
			})
		})
	}
}
