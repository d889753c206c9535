package fetch

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/netip"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/budget"
)

// A Response is meant to be reused for one request after another: its zero
// value is ready, and each [Client.Do] overwrites the last one's bytes.
type Response struct {
	Started time.Time
	Address netip.Addr    // zero behind a proxy
	Latency time.Duration // from the request being written to the header, or to the failure
	Proto   string
	Status  int
	Reason  string // the words after the status, which HTTP/2 does not have
	Header  http.Header
	Raw     []byte // the body, still in its content coding

	// Lease covers the body, and whatever the caller builds from it, until Release.
	Lease budget.Lease

	client   *Client
	deadline time.Time

	conn     *conn
	body     io.Reader
	length   int64 // of the body; -1 if unknown
	arrival  arrival
	unwatch  func() bool // set while a context may close conn
	reusable bool        // the connection outlives the body
	stream   *stream

	reader  *bufio.Reader
	limited io.LimitedReader
	scratch []byte
	decoded []byte
}

func (r *Response) reset(c *Client) {
	r.Release()
	now := time.Now()
	*r = Response{
		Started: now, Lease: c.budget.Lease(), client: c, deadline: now.Add(c.options.Timeout),
		Raw: r.Raw[:0], reader: r.reader, scratch: r.scratch[:0], decoded: r.decoded[:0],
	}
}

// Length is the size that the response states for Raw, or -1.
func (r *Response) Length() int64 { return r.length }

// Recall makes resp stand for a response that was received earlier.
func (c *Client) Recall(resp *Response, status int, header http.Header, body []byte) {
	resp.reset(c)
	resp.Status, resp.Header, resp.Raw = status, header, append(resp.Raw, body...)
}

// Size is the memory that the body takes, raw and decoded.
func (r *Response) Size() int { return len(r.Raw) + len(r.decoded) }

// Release ends the use of the response's bytes, and gives up large buffers.
func (r *Response) Release() {
	r.finish(false)
	for _, b := range [...]*[]byte{&r.Raw, &r.decoded, &r.scratch} {
		recycle(b)
	}
	r.Lease.Release()
}

// exchange sends req on cn or, if that is nil, through the caller's Transport.
func (r *Response) exchange(ctx context.Context, cn *conn, req *Request) error {
	var err error
	switch r.conn = cn; {
	case cn == nil:
		err = r.exchangeManaged(ctx, r.client.options.Transport, req)
	case cn.managed != nil:
		r.Address = cn.address
		err = r.exchangeManaged(ctx, cn.managed, req)
	default:
		r.Address = cn.address
		if req.Interruptible {
			r.unwatch = context.AfterFunc(ctx, cn.close)
		}
		err = r.exchangeHTTP1(req)
	}
	if err == nil {
		return nil
	}
	r.finish(false)
	r.Status, r.Header = 0, nil
	if !time.Now().Before(r.deadline) {
		return timeoutError{"a response", r.client.options.Timeout}
	}
	return err
}

// finish hands the connection back. whole says that the body was read to its end.
func (r *Response) finish(whole bool) {
	if r.conn == nil && r.stream == nil {
		return
	}
	keep := whole && r.reusable
	if r.unwatch != nil {
		keep, r.unwatch = r.unwatch() && keep, nil
	}
	if r.stream != nil {
		r.stream.close()
		// One abandoned stream does not spoil an HTTP/2 connection, but one
		// that never answered may be on a dead one.
		keep = keep || r.Proto == "HTTP/2.0"
	} else if keep && r.reader.Buffered() > 0 {
		keep = false
	}
	if r.conn != nil {
		r.client.pool.put(r.conn, keep, time.Now())
	}
	r.conn, r.body, r.stream = nil, nil, nil
}

func (r *Response) setDeadline(t time.Time) {
	if r.stream != nil {
		r.stream.timer.Reset(time.Until(t))
		return
	}
	_ = r.conn.raw.SetDeadline(t) // a closed connection fails the next read anyway
}
