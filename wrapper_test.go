package autothrottle_test

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"

	"github.com/autothrottle/autothrottle"
)

func TestAPolicyThatWrapsAdaptiveBehavesAsAdaptive(t *testing.T) {
	type wrapper struct{ autothrottle.Policy }
	wrapped := func(s autothrottle.Settings) autothrottle.Policy { return wrapper{autothrottle.Adaptive(s)} }
	tokens := header("X-Ratelimit-Limit-Tokens", "900000", "X-Ratelimit-Remaining-Tokens", "899000", "X-Ratelimit-Reset-Tokens", "1s")
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		bare, inside := drive(t, autothrottle.Settings{}), drive(t, autothrottle.Settings{Policy: wrapped})
		for n := range 300 {
			o := autothrottle.Outcome{Latency: 20*ms + ms*100*(1<<random.IntN(3)), Path: "/" + strconv.Itoa(random.IntN(5)), Exempt: random.IntN(10) == 0}
			if random.IntN(8) == 0 {
				o.Status = []int{http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusForbidden, http.StatusBadGateway}[random.IntN(4)]
			}
			switch n {
			case 100:
				if bare.Reconfigure(autothrottle.Settings{MaxConcurrency: 4}, nil) != nil ||
					inside.Reconfigure(autothrottle.Settings{MaxConcurrency: 4, Policy: wrapped}, nil) != nil {
					t.Fatal("not reconfigured")
				}
			case 150:
				bare.Restore(bare.now, key, autothrottle.SlotState{Concurrency: 3, Limit: 7})
				inside.Restore(inside.now, key, autothrottle.SlotState{Concurrency: 3, Limit: 7})
			case 200:
				o.Header = tokens
			}
			if want, got := bare.exchange(o).New, inside.exchange(o).New; got != want {
				t.Fatalf("seed %d, request %d: the pace is %+v, not %+v", seed, n, got, want)
			}
		}
	}
}
