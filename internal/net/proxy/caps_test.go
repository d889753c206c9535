package proxy

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

func TestConcurrencyIsCappedOverAllHosts(t *testing.T) {
	r := newRig(t, secure, func(w http.ResponseWriter, r *http.Request) {
		if hello(w, r); r.URL.Path == "/hold" {
			<-r.Context().Done()
		}
	}, func(c *Config, _ *autothrottle.Settings) {
		c.Key = func(req *http.Request) string { return req.URL.Path }
		c.Caps = Caps{Concurrency: 1, MaxWaiting: 1}
	})
	release := r.begin(http.MethodGet, "/hold", nil)
	r.await("in flight", func() bool { return len(r.caps.places) == 1 })
	r.begin(http.MethodGet, "/second", nil)
	r.await("waiting", func() bool { return r.caps.waiting.Load() == 1 })
	wantRetryAfter(t, r.get("/third"), 1, 60)
	release()
	r.await("answered", func() bool { return r.Counts().Answered == 1 })
	if got := r.get("/fourth"); got.text != "hello" || !r.Counts().Capped {
		t.Errorf("got %q; %+v", got.text, r.Counts())
	}
}

func TestWaitForACapIsLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caps := newLimiter(Caps{Concurrency: 1, Bandwidth: 1, MaxWait: time.Minute})
		if err := caps.enter(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
		for _, want := range []time.Duration{time.Minute, 0} { // for a place, and then for an hour's bytes
			began := time.Now()
			if _, held := retryAfter(caps.enter(t.Context(), "b")); !held || time.Since(began) != want {
				t.Errorf("held: %v, after %v; want %v", held, time.Since(began), want)
			}
			caps.total.Charge(3600)
		}
	})
}

func TestBandwidthIsCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Proxy{caps: newLimiter(Caps{Bandwidth: 10_000, HostBandwidth: func(key string) int64 { return map[string]int64{"slow": 1000}[key] }})}
		for key, want := range map[string]time.Duration{"slow": 100 * time.Second, "other": 10 * time.Second} {
			began := time.Now()
			must(io.Copy(io.Discard, meteredBody{io.NopCloser(io.LimitReader(zeros{}, 100_000)), p, t.Context(), key}))
			if took := time.Since(began); (took - want).Abs() > time.Second {
				t.Errorf("%s took %v, want %v", key, took, want)
			}
		}
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
