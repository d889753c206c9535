package autothrottle_test

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

// A wiredServer is reached over connections that take time to open, and sends its bodies over one link.
type wiredServer struct {
	handshake, perBody time.Duration

	mu       sync.Mutex
	idle     int
	arrivals []time.Time
	linkFree time.Time
}

func (s *wiredServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	reused := s.idle > 0
	s.idle = max(s.idle-1, 0)
	s.mu.Unlock()
	if !reused {
		time.Sleep(s.handshake)
	}
	trace := httptrace.ContextClientTrace(req.Context())
	if trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Reused: reused})
	}
	trace.WroteHeaders()
	s.mu.Lock()
	s.arrivals = append(s.arrivals, time.Now())
	s.mu.Unlock()
	time.Sleep(50 * ms)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle++
	s.linkFree = time.Now().Add(max(time.Until(s.linkFree), 0) + s.perBody)
	body := io.MultiReader(emptyUntil(s.linkFree), strings.NewReader(largePage))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body), ContentLength: int64(len(largePage))}, nil
}

var largePage = strings.Repeat("x", 100_000)

type emptyUntil time.Time

func (e emptyUntil) Read([]byte) (int, error) {
	time.Sleep(time.Until(time.Time(e)))
	return 0, io.EOF
}

// fetchAll has eight callers fetch so many pages each, and returns the pace before the last of them ended.
func (s *wiredServer) fetchAll(t *testing.T, each int) (last autothrottle.Pace) {
	throttle, _ := autothrottle.New(autothrottle.Config{OnDecision: func(d autothrottle.Decision) {
		if d.Waited > 0 {
			last = d.New
		}
	}})
	transport := &autothrottle.Transport{Base: s, Throttle: throttle}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range each {
				req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://site.test/", nil)
				resp, err := transport.RoundTrip(req)
				if err != nil {
					t.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				_ = resp.Body.Close()
			}
		})
	}
	callers.Wait()
	return last
}

func TestABurstWaitsForItsNewConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &wiredServer{handshake: 90 * ms}
		server.fetchAll(t, 4)
		// The first requests to arrive together follow a lone one that has long been answered.
		for i := 1; i+1 < len(server.arrivals); i++ {
			if at := server.arrivals; at[i].Equal(at[i+1]) {
				if gap := at[i].Sub(at[i-1]); gap < 50*ms+server.handshake {
					t.Errorf("a request arrived %v before the rest of its burst", gap)
				}
				return
			}
		}
		t.Error("no burst")
	})
}

func TestTransportLearnsThatItsLinkIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if pace := (&wiredServer{perBody: 100 * ms}).fetchAll(t, 30); pace.Concurrency != 2 {
			t.Errorf("%+v", pace)
		}
	})
}
