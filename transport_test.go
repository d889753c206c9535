package autothrottle_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

// pipes is a listener made of net.Pipe, so that real HTTP runs in virtual time.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

const dialTime = 300 * ms

// A rig is a Transport in front of a handler, with the decisions that it made.
type rig struct {
	autothrottle.RetryTransport
	client http.Client

	mu        sync.Mutex
	decisions []autothrottle.Decision
}

func newRig(t *testing.T, s autothrottle.Settings, http2 bool, handler http.HandlerFunc) *rig {
	var protocols http.Protocols
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	listener, server := make(pipes), &http.Server{Handler: handler, Protocols: &protocols}
	go func() { _ = server.Serve(listener) }()

	r := &rig{}
	r.Throttle = mustNew(t, autothrottle.Config{Settings: s, OnDecision: func(d autothrottle.Decision) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.decisions = append(r.decisions, d)
	}})
	r.Base = &http.Transport{Protocols: &protocols, DialContext: func(context.Context, string, string) (net.Conn, error) {
		time.Sleep(dialTime)
		near, far := net.Pipe()
		listener <- far
		return near, nil
	}}
	r.client.Transport = &r.Transport
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		server.Close()
	})
	return r
}

func (r *rig) open(ctx context.Context, address string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	return r.client.Do(req)
}

func (r *rig) get(ctx context.Context, address string) error {
	resp, err := r.open(ctx, address)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func (r *rig) inFlight() int {
	synctest.Wait()
	status, _ := r.Throttle.Status(key)
	return status.InFlight
}

const site = "http://" + key

// slowly answers after one time, and ends the body after another.
func slowly(headers, body time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, wait := range []time.Duration{headers, body} {
			select {
			case <-time.After(wait):
			case <-r.Context().Done():
				return
			}
			_, _ = io.WriteString(w, "text")
			w.(http.Flusher).Flush()
		}
	}
}

func TestLatencyRunsFromWritingToHeaders(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, fixed(5*time.Second), http2, slowly(120*ms, time.Second))
			for range 2 {
				if err := r.get(t.Context(), site); err != nil {
					t.Fatal(err)
				}
			}
			if first, second := r.decisions[0], r.decisions[1]; first.Latency != 120*ms || second.Latency != 120*ms || second.Waited == 0 {
				t.Errorf("HTTP/2 %v: latencies %v and %v, after waiting %v", http2, first.Latency, second.Latency, second.Waited)
			}
		})
	}
}

func TestARequestIsInFlightUntilItsBodyEnds(t *testing.T) {
	for name, end := range map[string]func(io.ReadCloser, context.CancelFunc){
		"read":      func(body io.ReadCloser, _ context.CancelFunc) { _, _ = io.ReadAll(body) },
		"closed":    func(body io.ReadCloser, _ context.CancelFunc) { body.Close() },
		"cancelled": func(_ io.ReadCloser, cancel context.CancelFunc) { cancel() },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, fixed(0), false, slowly(ms, time.Second))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			resp, err := r.open(ctx, site)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			before := r.inFlight()
			end(resp.Body, cancel)
			if after := r.inFlight(); before != 1 || after != 0 {
				t.Errorf("%s: %d in flight, then %d", name, before, after)
			}
		})
	}
}

func TestTimeoutStartsWhenTheRequestLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fixed(time.Minute), false, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/hang" {
				slowly(time.Hour, 0)(w, req)
			}
		})
		r.Timeout = time.Second
		if err := errors.Join(r.get(t.Context(), site), r.get(t.Context(), site)); err != nil {
			t.Fatalf("the wait for the slot was counted: %v", err)
		}
		err := r.get(t.Context(), site+"/hang")
		if last := r.decisions[len(r.decisions)-1]; !errors.Is(err, context.DeadlineExceeded) || last.Err == nil || last.Latency != time.Second {
			t.Errorf("got %v, and the policy saw %+v", err, last.Observation)
		}
	})
}

func TestOnlyTheServersFailuresReachThePolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fixed(time.Minute), false, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/reset" {
				panic(http.ErrAbortHandler)
			}
			slowly(time.Hour, 0)(w, req)
		})
		cancelled, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(errors.New("a reason of the caller's own")) })
		hurried, stop := context.WithTimeout(t.Context(), 5*time.Second)
		defer stop()
		if r.get(cancelled, site) == nil || !errors.As(r.get(hurried, site), new(*autothrottle.DeadlineError)) || r.get(t.Context(), site+"/reset") == nil {
			t.Fatal("a request did not fail as it should")
		}
		if len(r.decisions) != 1 || r.decisions[0].Path != "/reset" || r.decisions[0].Err == nil || r.inFlight() != 0 {
			t.Errorf("decisions %+v, %d in flight", r.decisions, r.inFlight())
		}
	})
}

func TestKeysExemptionsAndRedirects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fixed(0), false, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/moved" {
				http.Redirect(w, req, "http://other.example/", http.StatusFound)
			}
		})
		err := r.get(t.Context(), "http://EXAMPLE.com.:8080/moved")
		r.Key = func(req *http.Request) string { return req.URL.Path }
		err = errors.Join(err, r.get(t.Context(), site+"/by-path"), r.get(autothrottle.WithExempt(autothrottle.WithKey(t.Context(), "mine")), site))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, d := range r.decisions {
			if got = append(got, d.Key); d.Exempt != (d.Key == "mine") {
				t.Errorf("%s: exempt is %v", d.Key, d.Exempt)
			}
		}
		if want := []string{key, "other.example", "/by-path", "mine"}; !slices.Equal(got, want) {
			t.Errorf("keys %v, want %v", got, want)
		}
	})
}

type closeCounter struct {
	io.Reader
	closed int
}

func (c *closeCounter) Close() error { c.closed++; return nil }

func TestARequestThatNeverLeavesHasItsBodyClosed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	body := &closeCounter{Reader: strings.NewReader("text")}
	req := (&http.Request{URL: &url.URL{Host: key}, Body: body}).WithContext(ctx)
	if _, err := new(autothrottle.Transport).RoundTrip(req); err == nil || body.closed != 1 { //nolint:bodyclose // there is no response
		t.Errorf("error %v, closed %d times", err, body.closed)
	}
}

func TestRetryTransport(t *testing.T) {
	for name, c := range map[string]struct {
		method             string
		body               io.Reader
		header             http.Header
		refusals, requests int
	}{
		"GET":                      {"GET", nil, nil, 2, 3},
		"PUT":                      {"PUT", strings.NewReader("text"), nil, 2, 3},
		"POST":                     {"POST", strings.NewReader("text"), nil, 2, 1},
		"POST with a key":          {"POST", strings.NewReader("text"), header("Idempotency-Key", "1"), 2, 3},
		"a body that is read once": {"PUT", io.MultiReader(strings.NewReader("text")), nil, 2, 1},
		"refused for ever":         {"GET", nil, nil, 99, 9},
	} {
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			r := newRig(t, fixed(0), false, func(w http.ResponseWriter, req *http.Request) {
				if body, _ := io.ReadAll(req.Body); c.body != nil && string(body) != "text" {
					t.Errorf("%s: the body was %q", name, body)
				}
				if requests++; requests <= c.refusals {
					w.Header().Set("Retry-After", "3")
					http.Error(w, "later", http.StatusTooManyRequests)
				}
			})
			req, _ := http.NewRequest(c.method, site, c.body)
			if c.header != nil {
				req.Header = c.header
			}
			start := time.Now()
			resp, err := r.RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			pauses := int(time.Since(start) / (3 * time.Second))
			if requests != c.requests || pauses != requests-1 || (resp.StatusCode == http.StatusOK) != (requests > c.refusals) || r.inFlight() != 0 {
				t.Errorf("%s: status %d after %d requests and %d pauses", name, resp.StatusCode, requests, pauses)
			}
		})
	}
}
