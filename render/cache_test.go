package render

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// An origin answers every request alike, after a second, and counts them.
type origin struct {
	header            http.Header
	full, conditional int
}

func (o *origin) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(time.Second)
	if req.Header.Get("If-None-Match") != "" {
		o.conditional++
		return &http.Response{StatusCode: http.StatusNotModified, Body: http.NoBody}, nil
	}
	o.full++
	return &http.Response{StatusCode: http.StatusOK, Header: o.header, Body: io.NopCloser(strings.NewReader("code"))}, nil
}

func ask(t *testing.T, c *cache, o *origin, path, language string) {
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://a.test/"+path, nil)
	req.Header.Set("Accept-Language", language)
	if r, err := c.get(o, req, ""); err != nil || r.status != http.StatusOK || string(r.body) != "code" {
		t.Errorf("got %v, %v", r, err)
	}
}

func TestCacheObeysHeaders(t *testing.T) {
	for _, c := range []struct {
		header            http.Header
		full, conditional int
	}{
		{http.Header{}, 1, 0},
		{http.Header{"Cache-Control": {"public, Max-Age=99999999999999999999999"}}, 1, 0},
		{http.Header{"Cache-Control": {"max-age=30"}}, 2, 0},
		{http.Header{"Cache-Control": {"max-age=90"}, "Age": {"80"}}, 2, 0},
		{http.Header{"Cache-Control": {"max-age=90"}, "Expires": {"0"}}, 1, 0},
		{http.Header{"Expires": {"0"}}, 3, 0},
		{http.Header{"Cache-Control": {"no-cache, max-age=90"}, "Etag": {`"1"`}}, 1, 2},
		{http.Header{"Cache-Control": {"no-store"}, "Etag": {`"1"`}}, 3, 0},
		{http.Header{"Vary": {"Accept-Encoding, Accept-Language"}}, 2, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			cache, o := newCache(cacheSize), &origin{header: c.header}
			var tabs sync.WaitGroup
			for range 2 {
				tabs.Go(func() { ask(t, cache, o, "", "en") })
			}
			tabs.Wait()
			time.Sleep(time.Minute)
			if ask(t, cache, o, "", "fr"); o.full != c.full || o.conditional != c.conditional {
				t.Errorf("%v: %d full and %d conditional requests, want %d and %d", c.header, o.full, o.conditional, c.full, c.conditional)
			}
		})
	}
}

func TestCacheDropsWhatIsLeastUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, o := newCache(20<<10), new(origin)
		for n := range 50 {
			ask(t, cache, o, "always", "")
			ask(t, cache, o, fmt.Sprint(n), "")
		}
		if o.full != 51 || len(cache.entries) != 4 {
			t.Errorf("%d requests and %d entries, want 51 and 4", o.full, len(cache.entries))
		}
	})
}
