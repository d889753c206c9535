package cachehit

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestIn(t *testing.T) {
	for fields, want := range map[string]bool{
		"Cache-Status: ExampleCache; hit; ttl=376":              true,
		"Cache-Status: Origin; hit, \"CDN\"; fwd=uri-miss":      true,
		"Cache-Status: hit; fwd=uri-miss":                       false,
		"Cache-Status: ExampleCache; hit; ttl=-412":             false,
		"Cache-Status: ExampleCache; fwd=stale; fwd-status=304": false,
		"CF-Cache-Status: HIT":                                  true,
		"CF-Cache-Status: DYNAMIC":                              false,
		"CF-Cache-Status: DYNAMIC|Age: 30":                      true,
		"CF-Cache-Status: UPDATING|Age: 30":                     false,
		"X-Cache: MISS, HIT":                                    true,
		"X-Cache: MISS, MISS|Age: 0":                            false,
		"X-Cache: Hit from cloudfront":                          true,
		"X-Cache: RefreshHit from cloudfront":                   false,
		"X-Cache: MISS from hit":                                false,
		"X-Cache: TCP_MEM_HIT from a23-1":                       true,
		"X-Cache: TCP_REFRESH_HIT from a23-1":                   false,
		"X-Cache-Status: STALE":                                 false,
		"X-LiteSpeed-Cache: hit,private":                        true,
		"X-Rack-Cache: fresh":                                   true,
		"Cache-Status: edge; hit=?1":                            true,
		"Cache-Status: edge; hit=?0":                            false,
		"Cache-Status: edge; fwd=miss; key=\"/a_hit_song\"":     false,
		"Cache-Status: edge; hit; key=\"/a_stale_loaf\"":        true,
		"X-Cache-Status: hit-front":                             true,
		"X-Cache: HIT-STALE|Age: 30":                            false,
		"X-Cache-Status: EXPIRED":                               false,
		"CF-Cache-Status: REVALIDATED|Age: 30":                  false,
		"X-Cache: MISS|Age: 3":                                  false, // the time that the origin took
		"X-Symfony-Cache: GET /a: fresh":                        true,
		"X-Symfony-Cache: GET /a-fresh-start: miss, store":      false,
		"Age: 0":      false,
		"Age: 4":      true,
		"Age: 12":     true,
		"Age: soon":   false,
		"Server: hit": false,
	} {
		h := http.Header{}
		for field := range strings.SplitSeq(fields, "|") {
			name, value, _ := strings.Cut(field, ": ")
			h.Add(name, value)
		}
		if got := In(h, 2500*time.Millisecond); got != want {
			t.Errorf("%s: got %v", fields, got)
		}
		if n := testing.AllocsPerRun(1, func() { In(h, 0) }); n > 0 {
			t.Errorf("%s: %v allocations", fields, n)
		}
	}
}
