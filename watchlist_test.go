package autothrottle_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

// canned answers every request at once, with a short body.
type canned struct{}

func (canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, ContentLength: 2, Body: io.NopCloser(strings.NewReader("hi"))}, nil
}

// heldFor leaves a body open, and returns how long after the request the next could leave.
func heldFor(t *testing.T, transport *autothrottle.Transport, key string) time.Duration {
	t.Helper()
	ctx, cancel := context.WithTimeout(autothrottle.WithKey(t.Context(), key), time.Minute)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, site, nil)
	start := time.Now()
	for range 2 {
		resp, err := transport.RoundTrip(req)
		if err != nil {
			t.Error(err)
			break
		}
		defer resp.Body.Close()
	}
	return time.Since(start)
}

// This runs on the real clock, the only one whose timer is shared. No stall can make it fail.
func TestEachOpenBodyGetsItsWholeGraceAndNoneIsForgotten(t *testing.T) {
	t.Parallel()
	transport := &autothrottle.Transport{Base: canned{}}
	var hosts sync.WaitGroup
	for _, after := range []time.Duration{0, 130 * ms, 260 * ms, 490 * ms} {
		hosts.Go(func() {
			time.Sleep(after)
			if took := heldFor(t, transport, after.String()); took < 500*ms {
				t.Errorf("opened after %v, it held its place for only %v", after, took)
			}
		})
	}
	hosts.Wait()
}

func TestATransportOutlivesABubble(t *testing.T) {
	t.Parallel()
	transport := &autothrottle.Transport{Base: canned{}}
	for _, key := range []string{"first", "second"} {
		synctest.Test(t, func(t *testing.T) {
			if took := heldFor(t, transport, key); took != 500*ms {
				t.Errorf("in the %s bubble, a body held its place for %v", key, took)
			}
		})
	}
	heldFor(t, transport, "after them")
}

func TestASlowReportLeavesABodyItsGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const report = 450 * ms
		throttle := mustNew(t, autothrottle.Config{OnDecision: func(autothrottle.Decision) { time.Sleep(report) }})
		if took := heldFor(t, &autothrottle.Transport{Base: canned{}, Throttle: throttle}, key); took != 500*ms+2*report {
			t.Errorf("two requests took %v", took)
		}
	})
}
