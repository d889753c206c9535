package redisgate

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

// Redis has its own clock, so these tests run in real time. They assert only
// what a slow machine cannot break: order, counts, and that nothing is early.
const (
	host     = "example.com"
	patience = 30 * time.Second
)

// A process has what a real one would: its own client, Gate and Throttle.
type process struct {
	*autothrottle.Throttle
	t       testing.TB
	gate    *Gate
	client  redis.UniversalClient
	outages chan error
}

func startRedis(t *testing.T) *redistest.Server {
	t.Parallel()
	return redistest.Start(t, redistest.Options{})
}

func join(t testing.TB, client redis.UniversalClient, s autothrottle.Settings) *process {
	t.Helper()
	p := &process{t: t, client: client, outages: make(chan error, 100)}
	p.gate = New(client, Options{OutageDelay: 200 * time.Millisecond, OnOutage: func(err error) { p.outages <- err }})
	t.Cleanup(p.gate.Close)
	if s.Policy == nil {
		s.Policy = autothrottle.Fixed
	}
	var err error
	if p.Throttle, err = autothrottle.New(autothrottle.Config{Settings: s, Gate: p.gate}); err != nil {
		t.Fatal(err)
	}
	return p
}

func joinThree(t *testing.T, server *redistest.Server, s autothrottle.Settings) []*process {
	return []*process{join(t, server.Client(), s), join(t, server.Client(), s), join(t, server.Client(), s)}
}

func (p *process) try(key string) (autothrottle.Permit, error) {
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	return p.Acquire(ctx, key)
}

// acquire may be called from any goroutine.
func (p *process) acquire() *autothrottle.Permit {
	permit, err := p.try(host)
	if err != nil {
		p.t.Errorf("Acquire: %v", err)
	}
	return &permit
}

func (p *process) request() { p.acquire().Done(autothrottle.Outcome{}) }

// later acquires in the background.
func (p *process) later() <-chan error {
	done := make(chan error, 1)
	go func() {
		permit, err := p.Acquire(p.t.Context(), host)
		permit.Release()
		done <- err
	}()
	return done
}

func (p *process) status() autothrottle.SlotStatus {
	status, _ := p.Status(host)
	return status
}

func (p *process) waitingAtGate() bool {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	m := p.gate.members[slotName{p.Throttle, host}]
	if m == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waiters.Len() > 0
}

// together has each process make n requests at once, and returns how long all took.
func together(processes []*process, n int) time.Duration {
	began := time.Now()
	var all sync.WaitGroup
	for _, p := range processes {
		for range n {
			all.Go(p.request)
		}
	}
	all.Wait()
	return time.Since(began)
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func atLeast(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if got < want {
		t.Errorf("%s took %v, want at least %v", what, got, want)
	}
}

func stateKey(key string) string { return "autothrottle:pace:v1:{host:" + key + "}:state" }

func awaitSharedPause(t *testing.T, client redis.UniversalClient) {
	t.Helper()
	eventually(t, "Redis knows of the pause", func() bool {
		until, _ := client.HGet(t.Context(), stateKey(host), "paused").Int64()
		return until > 0
	})
}

// A spy is a policy whose pace the test sets, and which keeps what it is told.
type spy struct {
	pace    atomic.Pointer[autothrottle.Pace]
	seen    chan autothrottle.Observation
	resumed chan autothrottle.Pace
}

func newSpy(p autothrottle.Pace) *spy {
	s := &spy{seen: make(chan autothrottle.Observation, 1000), resumed: make(chan autothrottle.Pace, 100)}
	s.pace.Store(&p)
	return s
}

func (s *spy) settings() autothrottle.Settings {
	return autothrottle.Settings{Policy: func(autothrottle.Settings) autothrottle.Policy { return s }}
}

func (s *spy) Pace() autothrottle.Pace { return *s.pace.Load() }

func (s *spy) Observe(o autothrottle.Observation) autothrottle.Pace {
	s.seen <- o
	return s.Pace()
}

func (s *spy) Resume(_ time.Time, p autothrottle.Pace) {
	s.pace.Store(&p)
	s.resumed <- p
}
