// Package redisgate lets unrelated processes be one polite client. Through
// Redis or Valkey they share each host's pace, in-flight cap, pauses and
// learned limit, and take turns.
//
// Each process keeps its own [autothrottle.Throttle]. For each key, the policy
// of the process that has been active longest sees every process's responses
// and sets the pace for all. The strictest MinDelay, MaxRate, MaxConcurrency
// and Crawl-delay among the active processes hold for all together.
//
// While Redis cannot be reached, requests go on at a cautious local pace: see
// [Options.OutageDelay].
package redisgate

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle"
)

// ErrClosed is the error of a request that meets a closed [Gate].
var ErrClosed = errors.New("redisgate: the gate is closed")

// Options configure a [Gate]. The zero value needs no tuning.
type Options struct {
	// OnOutage is called with the cause when Redis is lost, and with nil when
	// it is back. Calls come one at a time, should return soon, and must not
	// close the Gate. Nil logs both with [slog.Default].
	OnOutage func(error)

	// OutageDelay is the least gap between this process's requests for one key
	// while Redis is lost. They also go one at a time, and at no more than half
	// of the process's even share of the last shared pace. Zero means a second.
	OutageDelay time.Duration
}

// A Gate is an [autothrottle.Gate] on Redis: set it as [autothrottle.Config.Gate].
// It is safe for concurrent use, also by several Throttles.
type Gate struct {
	client      redis.UniversalClient
	id          string
	outageDelay time.Duration
	lease       time.Duration
	health      health

	closing chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex // taken before a member's
	closed  bool
	joined  int
	members map[slotName]*member
	byID    map[string]*member
}

type slotName struct {
	throttle *autothrottle.Throttle
	key      string
}

// defaultLease is how long a silent process keeps its places in flight, and an
// idle one its say in the pace.
const defaultLease = 5 * time.Second

// closeTimeout keeps a Redis that hangs from holding up an exit.
const closeTimeout = time.Second

// New returns a Gate, which must be closed. It does not wait for Redis.
//
// Give the client ContextTimeoutEnabled, or a Redis that hangs is noticed only
// after the client's own time-outs, and requests wait meanwhile.
func New(client redis.UniversalClient, o Options) *Gate {
	g := &Gate{
		client: client, id: rand.Text()[:16], outageDelay: o.OutageDelay, lease: defaultLease,
		health:  health{notify: o.OnOutage},
		closing: make(chan struct{}),
		members: make(map[slotName]*member), byID: make(map[string]*member),
	}
	if g.outageDelay <= 0 {
		g.outageDelay = time.Second
	}
	if g.health.notify == nil {
		g.health.notify = logOutage
	}
	go g.listen()
	return g
}

// Enter implements [autothrottle.Gate]; the Throttle calls it. Its errors are
// those of [autothrottle.Throttle.Acquire] and [ErrClosed], never Redis's.
func (g *Gate) Enter(ctx context.Context, t *autothrottle.Throttle, key string) (autothrottle.Pass, error) {
	w := &waiter{answer: make(chan error, 1)}
	w.deadline, _ = ctx.Deadline()
	m, err := g.enqueue(slotName{t, key}, w)
	if err != nil {
		return nil, err
	}
	select {
	case err := <-w.answer:
		if err != nil {
			return nil, err
		}
		return pass{m}, nil
	case <-ctx.Done():
		m.withdraw(w)
		return nil, ctx.Err()
	}
}

func (g *Gate) enqueue(name slotName, w *waiter) (*member, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, ErrClosed
	}
	m := g.members[name]
	if m == nil {
		g.joined++
		m = &member{gate: g, slotName: name, id: g.id + "." + strconv.Itoa(g.joined), woken: make(chan struct{}, 1)}
		g.members[name], g.byID[m.id] = m, m
		defer g.running.Go(m.run)
	}
	m.enqueue(w)
	return m, nil
}

// retire forgets m, unless a request has just come for it.
func (g *Gate) retire(m *member) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m.busy() {
		return false
	}
	delete(g.members, m.slotName)
	delete(g.byID, m.id)
	return true
}

// Close tells Redis of the last responses, gives up this process's turns, and
// fails waiting requests with [ErrClosed]. It leaves the client open. Requests
// still in flight keep their places until their lease runs out. It waits at
// most a second for Redis.
func (g *Gate) Close() {
	g.mu.Lock()
	if !g.closed {
		g.closed = true
		for _, m := range g.members {
			m.fail(func(*waiter) error { return ErrClosed })
		}
		close(g.closing)
	}
	g.mu.Unlock()
	g.health.silence()

	left := make(chan struct{})
	go func() {
		g.running.Wait()
		close(left)
	}()
	select {
	case <-left:
	case <-time.After(closeTimeout):
	}
}

// listen wakes the members that another process has made room or news for. A
// lost message costs only time, since members also poll.
func (g *Gate) listen() {
	subscription := g.client.Subscribe(context.Background(), wakeChannel+g.id)
	defer subscription.Close()
	messages := subscription.Channel()
	for {
		select {
		case <-g.closing:
			return
		case message, open := <-messages:
			if !open {
				return
			}
			g.mu.Lock()
			if m := g.byID[message.Payload]; m != nil {
				m.wake()
			}
			g.mu.Unlock()
		}
	}
}

func logOutage(err error) {
	if err != nil {
		slog.Warn("autothrottle: Redis is lost; slowing to a cautious local pace", "error", err)
		return
	}
	slog.Info("autothrottle: Redis is back; sharing the pace again")
}
