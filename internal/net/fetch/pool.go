package fetch

import (
	"container/list"
	"net"
	"slices"
	"sync"
	"time"
)

// idleTimeout is below the time after which many NAT devices silently forget a connection.
const idleTimeout = 50 * time.Second

// freshIdle is below the time after which common servers close an idle connection: gunicorn's 2 s is the shortest.
const freshIdle = 1500 * time.Millisecond

// pool tracks every open connection, and keeps at most maxIdle unused ones.
type pool struct {
	maxIdle int

	mu      sync.Mutex
	offered map[string][]*conn // by origin: idle, or shared
	byAge   list.List          // the busy ones, then the idle ones from newest to oldest
	idle    int
	divider *list.Element // between the busy and the idle
	closed  bool
}

func newPool(maxIdle int) *pool {
	p := &pool{maxIdle: maxIdle, offered: map[string][]*conn{}}
	p.divider = p.byAge.PushBack(nil)
	return p
}

// add registers a new connection, in use by its dialler.
func (p *pool) add(c *conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return net.ErrClosed
	}
	c.users, c.place = 1, p.byAge.PushFront(c)
	if c.shared {
		p.offer(c)
	}
	return nil
}

// take returns the most recently used connection to origin, or nil. It closes those idle for over maxIdle.
func (p *pool) take(origin string, now time.Time, maxIdle time.Duration) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.offered[origin]) > 0 {
		all := p.offered[origin]
		c := all[len(all)-1]
		if c.users == 0 && now.Sub(c.idleSince) > maxIdle || c.managed != nil && c.managed.Reserve() != nil {
			p.retire(c)
			continue
		}
		if c.users++; c.users == 1 {
			p.idle--
			p.byAge.MoveToFront(c.place)
		}
		if !c.shared {
			// The emptied slice stays, for put to reuse.
			p.offered[origin], c.offered = all[:len(all)-1], false
		}
		c.reused.Store(true)
		return c
	}
	return nil
}

// put ends one use of c.
func (p *pool) put(c *conn, keep bool, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if c.users--; c.users == 0 {
		p.idle++
		c.idleSince = now
		p.byAge.MoveAfter(c.place, p.divider)
	}
	switch {
	case !keep || c.shared && !c.offered:
		p.retire(c)
	case !c.shared:
		p.offer(c)
	}
	for p.idle > p.maxIdle {
		p.retire(p.oldest())
	}
}

func (p *pool) offer(c *conn) {
	p.offered[c.origin], c.offered = append(p.offered[c.origin], c), true
}

// oldest returns the connection that has been idle longest. There must be one.
func (p *pool) oldest() *conn {
	c, _ := p.byAge.Back().Value.(*conn)
	return c
}

// retire stops offering c, and closes it unless it is in use.
func (p *pool) retire(c *conn) {
	rest := slices.DeleteFunc(p.offered[c.origin], func(other *conn) bool { return other == c })
	if len(rest) == 0 {
		delete(p.offered, c.origin)
	} else {
		p.offered[c.origin] = rest
	}
	c.offered = false
	if c.users == 0 {
		p.idle--
		p.byAge.Remove(c.place)
		c.close()
	}
}

// forget stops offering the connections to origin.
func (p *pool) forget(origin string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.offered[origin]) > 0 {
		p.retire(p.offered[origin][0])
	}
}

func (p *pool) sweep(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.closed && p.idle > 0 && now.Sub(p.oldest().idleSince) > idleTimeout {
		p.retire(p.oldest())
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.closed = true
	clear(p.offered)
	for e := p.byAge.Front(); e != nil; e = e.Next() {
		if c, ok := e.Value.(*conn); ok {
			c.close()
		}
	}
}
