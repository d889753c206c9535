package autothrottle_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

// drip sends a piece of the body every 100 ms for ten seconds, at /long only.
func drip(piece int, stated bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/long" {
			return
		}
		if stated {
			w.Header().Set("Content-Length", strconv.Itoa(100*piece))
		}
		for range 100 {
			_, _ = w.Write(make([]byte, piece))
			w.(http.Flusher).Flush()
			select {
			case <-time.After(100 * ms):
			case <-r.Context().Done():
				return
			}
		}
	}
}

func TestOnlyADownloadHoldsThePolicysOnePlace(t *testing.T) {
	for name, c := range map[string]struct {
		piece, cap   int
		stated, read bool
		holds        time.Duration
	}{
		"left open":               {piece: 10, stated: true, holds: 500 * ms},
		"a stream":                {piece: 10, read: true, holds: 3 * time.Second},
		"a slow download":         {piece: 10, stated: true, read: true, holds: 10 * time.Second},
		"a download of no length": {piece: 16 << 10, read: true, holds: 10 * time.Second},
		"a stream at the cap":     {piece: 10, cap: 1, read: true, holds: 10 * time.Second},
	} {
		for _, http2 := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, autothrottle.Settings{MaxConcurrency: c.cap}, http2, drip(c.piece, c.stated))
				resp, err := r.open(t.Context(), site+"/long")
				if err != nil {
					t.Fatal(err)
				}
				var reader sync.WaitGroup
				if c.read {
					reader.Go(func() { _, _ = io.Copy(io.Discard, resp.Body) })
				}
				start := time.Now()
				if err, took := r.get(t.Context(), site), time.Since(start); err != nil || took < c.holds-100*ms || took > c.holds+dialTime {
					t.Errorf("%s, HTTP/2 %v: the next request took %v: %v", name, http2, took, err)
				}
				reader.Wait()
				resp.Body.Close()
				if n := r.inFlight(); n != 0 {
					t.Errorf("%s, HTTP/2 %v: %d in flight", name, http2, n)
				}

				// The policy's number holds again.
				first, _, _ := r.Throttle.TryAcquire(time.Now().Add(time.Second), key)
				if _, turn, _ := r.Throttle.TryAcquire(time.Now().Add(2*time.Second), key); turn.Granted {
					t.Errorf("%s, HTTP/2 %v: a place was freed twice", name, http2)
				}
				first.Release()
			})
		}
	}
}

func TestABodyWithNothingLeftIsNotInFlight(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		for _, c := range []struct{ method, body string }{{"HEAD", "text"}, {"GET", ""}, {"GET", "text"}} {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, fixed(0), http2, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.body) })
				req, _ := http.NewRequest(c.method, site, nil)
				resp, err := r.client.Do(req)
				if err != nil {
					t.Fatal(err)
				}
				defer resp.Body.Close()
				if c.method == "GET" {
					_, err = io.ReadFull(resp.Body, make([]byte, len(c.body)))
				}
				if n := r.inFlight(); n != 0 || err != nil {
					t.Errorf("%+v, HTTP/2 %v: %d in flight: %v", c, http2, n, err)
				}
			})
		}
	}
}

type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(100 * ms)
	return r.Reader.Read(p)
}

func TestAnUploadIsNotLatency(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		for _, c := range []struct{ expect, accept bool }{{false, true}, {true, true}, {true, false}} {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, fixed(0), http2, func(w http.ResponseWriter, req *http.Request) {
					status := http.StatusRequestEntityTooLarge
					if c.accept {
						_, _ = io.Copy(io.Discard, req.Body)
						status = http.StatusCreated
					}
					time.Sleep(120 * ms)
					w.WriteHeader(status)
				})
				r.Base.(*http.Transport).ExpectContinueTimeout = time.Second
				req, _ := http.NewRequest(http.MethodPut, site, slowReader{strings.NewReader(strings.Repeat("x", 1<<20))})
				if c.expect {
					req.Header.Set("Expect", "100-continue")
				}
				resp, err := r.client.Do(req)
				if err != nil {
					t.Fatal(err)
				}
				resp.Body.Close()
				if got := r.decisions[0].Latency; got != 120*ms {
					t.Errorf("%+v, HTTP/2 %v: latency %v", c, http2, got)
				}
				time.Sleep(time.Second) // the server lingers over a body that it did not read
			})
		}
	}
}

// answerAfter sleeps: under -race, channel timers that fire at once in many
// goroutines of one bubble can crash the detector.
func answerAfter(latency time.Duration) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) { time.Sleep(latency) }
}

func TestABurstIsNotJudgedByTheOpeningDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, autothrottle.Settings{}, true, answerAfter(50*ms))
		r.client.Timeout = 10 * time.Second
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() {
				if err := r.get(t.Context(), site); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
	})
}

func TestAnOverfullQueueStillGetsAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fixed(0), true, answerAfter(500*ms))
		r.client.Timeout = 5 * time.Second
		var callers sync.WaitGroup
		var answered atomic.Int32
		for i := range 1800 { // twice what the slot can carry, for a minute
			callers.Go(func() {
				time.Sleep(time.Duration(i) * time.Minute / 1800)
				switch err := r.get(t.Context(), site); {
				case err == nil:
					answered.Add(1)
				case !errors.As(err, new(*autothrottle.DeadlineError)):
					t.Errorf("request %d: %v", i, err)
				}
			})
		}
		callers.Wait()
		if n := answered.Load(); n < 16*60 {
			t.Errorf("%d answers", n)
		}
	})
}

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
