package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// A tunnel is a client's connection after its CONNECT. Nothing is dialled for it:
// the requests inside are served like any others, and all go to its address.
type tunnel struct {
	net.Conn
	reader          io.Reader
	scheme, address string
}

func (t *tunnel) Read(p []byte) (int, error) { return t.reader.Read(p) }

type tunnelKey struct{}

func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if t, ok := conn.(*tunnel); ok {
		return context.WithValue(ctx, tunnelKey{}, t)
	}
	return ctx
}

func (p *Proxy) openTunnel(w http.ResponseWriter, r *http.Request) {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil || host == "" {
		answer(w, http.StatusBadRequest, errors.New("CONNECT needs HOST:PORT"))
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		answer(w, http.StatusInternalServerError, err)
		return
	}
	p.counts.tunnels.Add(1)
	keepOpen := context.AfterFunc(r.Context(), func() { _ = conn.Close() }) // unless it is handed over
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout))
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // the read meets the same error
	if _, err := buffered.Peek(1); err != nil {
		return
	}
	start, _ := buffered.Peek(buffered.Reader.Buffered())
	t := &tunnel{Conn: conn, reader: io.MultiReader(bytes.NewReader(start), conn), scheme: "http", address: r.Host}

	// Node sends plain HTTP through a tunnel too, and a browser its ws: URLs.
	const tlsHandshake = 22
	inner := net.Conn(t)
	if start[0] == tlsHandshake {
		secure := tls.Server(t, &tls.Config{
			NextProtos: []string{"h2", "http/1.1", "http/1.0"},
			// The name is the one that the server's certificate is checked for, whatever the client asks for here.
			GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.config.Authority.certificate(host) },
			SessionTicketsDisabled: true,
		})
		if err := secure.Handshake(); err != nil {
			if !errors.Is(err, io.EOF) && r.Context().Err() == nil {
				p.report(host, ErrDistrusted)
			}
			return
		}
		t.scheme, inner = "https", secure
	}
	_ = conn.SetDeadline(time.Time{})
	select {
	case p.tunnels.opened <- inner:
		keepOpen()
	case <-p.tunnels.closed:
	}
}

// A tunnelListener hands tunnels to the HTTP server as new connections.
type tunnelListener struct {
	addr   net.Addr
	opened chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newTunnelListener(addr net.Addr) *tunnelListener {
	return &tunnelListener{addr: addr, opened: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *tunnelListener) Addr() net.Addr { return l.addr }

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.opened:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}
