package fetch

import (
	"container/list"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
	"time"
)

// conn is a connection to one origin.
type conn struct {
	origin  string
	address netip.Addr
	raw     net.Conn
	managed *http.ClientConn // set if net/http speaks on raw
	shared  bool             // HTTP/2: several requests at once
	reused  atomic.Bool
	calmed  atomic.Bool // the server has closed it with ENHANCE_YOUR_CALM

	// Guarded by the pool's lock.
	users     int
	offered   bool // is in pool.offered
	idleSince time.Time
	place     *list.Element // in pool.byAge
}

func (c *conn) wasReused() bool { return c.reused.Load() }

// socket returns the connection beneath any TLS.
func (c *conn) socket() net.Conn {
	if secure, ok := c.raw.(*tls.Conn); ok {
		if batched, ok := secure.NetConn().(*batchedConn); ok {
			return batched.Conn
		}
	}
	return c.raw
}

// spoiled reports whether the server has hung up, or has sent bytes that nobody
// asked for, which must not pass for the next response (RFC 9112, section 6.3).
func (c *conn) spoiled() bool {
	if c.managed != nil {
		return false // net/http watches its own
	}
	if secure, ok := c.raw.(*tls.Conn); ok {
		// With its deadline past, a read returns only what TLS already holds.
		_ = secure.SetReadDeadline(time.Unix(1, 0))
		if _, err := secure.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return true
		}
	}
	return socketHasInput(c.socket())
}

// close cuts the connection without a TLS farewell, which could block.
func (c *conn) close() {
	_ = c.socket().Close() // it is not used again
	if c.managed != nil {
		_ = c.managed.Close()
	}
}
