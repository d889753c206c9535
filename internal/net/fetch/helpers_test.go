package fetch

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var someAddress = netip.MustParseAddr("203.0.113.1")

// newClient fills in what a test leaves out. It never reads the proxy variables or asks DNS.
func newClient(t testing.TB, o Options) *Client {
	o.Timeout, o.MaxBodySize, o.MaxIdle = cmp.Or(o.Timeout, time.Minute), cmp.Or(o.MaxBodySize, 8<<20), cmp.Or(o.MaxIdle, 8)
	if o.Proxy == nil {
		o.Proxy = func(*url.URL) (*url.URL, error) { return nil, nil }
	}
	if o.Resolve == nil {
		o.Resolve = func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{someAddress}, nil }
	}
	c := New(o)
	t.Cleanup(c.Close)
	return c
}

func send(c *Client, req Request) (*Response, error) {
	resp := new(Response)
	err := c.Do(context.Background(), &req, resp)
	if err == nil {
		err = resp.ReadBody(context.Background(), 0, nil)
	}
	return resp, err
}

func get(c *Client, u string) (*Response, error) {
	return send(c, Request{Method: http.MethodGet, URL: u})
}

func wantBody(t *testing.T, c *Client, u, body string) *Response {
	t.Helper()
	resp, err := get(c, u)
	if err != nil || string(resp.Raw) != body {
		t.Errorf("%s: body %.80q, error %v; want %.80q", u, resp.Raw, err, body)
	}
	resp.Release()
	return resp
}

// A rawServer answers over connections in memory.
type rawServer struct {
	// answer writes the response to the nth request of all, from 0. False hangs up.
	answer func(w io.Writer, n int) bool

	requests, dials, open atomic.Int32
}

func (s *rawServer) dial(context.Context, netip.AddrPort) (net.Conn, error) {
	client, server := net.Pipe()
	s.dials.Add(1)
	s.open.Add(1)
	go func() {
		defer server.Close()
		for r := bufio.NewReader(server); ; {
			req, err := http.ReadRequest(r)
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, req.Body)
			if !s.answer(server, int(s.requests.Add(1)-1)) {
				return
			}
		}
	}()
	return &socket{client, sync.OnceFunc(func() { s.open.Add(-1) })}, nil
}

type socket struct {
	net.Conn
	closed func()
}

func (s *socket) Close() error { s.closed(); return s.Conn.Close() }

const okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func write(w io.Writer, text string) bool {
	_, err := io.WriteString(w, text)
	return err == nil
}

func alwaysOK(w io.Writer, _ int) bool { return write(w, okResponse) }
