package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/http2"
)

const (
	// connectTimeout bounds the look-up, the connection and the TLS handshake together.
	connectTimeout = 30 * time.Second
	// fallbackTimeout is what an address gets when the host has another to try.
	fallbackTimeout = 3 * time.Second
	// streamWindow is how much of an HTTP/2 body may arrive unread, outside the
	// memory budget. It allows 10 MB a second over a round trip of 100 ms.
	streamWindow = 1 << 20
)

func proxyFromEnvironment() func(*url.URL) (*url.URL, error) {
	return httpproxy.FromEnvironment().ProxyFunc()
}

func dialTCP(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	// No keep-alive probes: every wait has a deadline, and idle connections expire.
	dialer := net.Dialer{KeepAlive: -1}
	return dialer.DialContext(ctx, "tcp", address.String())
}

// Endpoint returns the host, without brackets, and the port of a normalised URL.
func Endpoint(u string) (host string, port uint16) {
	origin, authority, _ := splitURL(u)
	host, port = authority, 80
	if strings.HasPrefix(origin, "https:") {
		port = 443
	}
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		n, _ := strconv.ParseUint(host[colon+1:], 10, 16) // valid in a normalised URL
		host, port = host[:colon], uint16(n)
	}
	return strings.Trim(host, "[]"), port
}

// connect opens a connection, reserved for one request.
func (c *Client) connect(ctx context.Context, origin string) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	scheme, authority, _ := strings.Cut(origin, "://")
	proxy, err := c.options.Proxy(&url.URL{Scheme: scheme, Host: authority})
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	cn := &conn{origin: strings.Clone(origin)}
	if proxy != nil {
		err = c.connectProxy(ctx, cn, proxy)
	} else {
		err = c.connectDirect(ctx, cn)
	}
	if err != nil {
		if cn.raw != nil {
			cn.close()
		}
		return nil, err
	}
	return cn, c.pool.add(cn)
}

func (c *Client) connectDirect(ctx context.Context, cn *conn) (err error) {
	host, port := Endpoint(cn.origin)
	cn.raw, cn.address, err = c.dial(ctx, host, port, c.options.Allow)
	if err != nil || !strings.HasPrefix(cn.origin, "https:") {
		return err
	}
	config := Compatible(c.options.TLS)
	if config.NextProtos = []string{"h2", "http/1.1"}; !c.mayUseHTTP2(cn.origin) {
		config.NextProtos = config.NextProtos[1:]
	}
	if config.ServerName == "" {
		config.ServerName = host
	}
	socket := &batchedConn{Conn: cn.raw}
	secure := tls.Client(socket, config)
	cn.raw = secure
	if err := secure.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	if secure.ConnectionState().NegotiatedProtocol != "h2" {
		return nil
	}
	cn.shared = true
	socket.batch()
	return c.manage(ctx, cn, &http.Transport{
		DialTLSContext: func(context.Context, string, string) (net.Conn, error) { return secure, nil },
	})
}

// vet stands in for the check at dialling when another, such as a proxy, resolves
// the name. That one may know names that we do not, so only an address that we can
// see counts against the host.
func (c *Client) vet(ctx context.Context, origin string) error {
	if c.options.Allow == nil {
		return nil
	}
	host, port := Endpoint(origin)
	for _, address := range c.resolver.glance(ctx, host) {
		if err := c.options.Allow(ctx, host, netip.AddrPortFrom(address, port)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) connectProxy(ctx context.Context, cn *conn, proxy *url.URL) error {
	if err := c.vet(ctx, cn.origin); err != nil {
		return err
	}
	return c.manage(ctx, cn, &http.Transport{
		Proxy:           http.ProxyURL(proxy),
		TLSClientConfig: Compatible(c.options.TLS),
		DialContext: func(ctx context.Context, _, address string) (_ net.Conn, err error) {
			host, port := Endpoint("http://" + address)
			cn.raw, _, err = c.dial(ctx, host, port, nil)
			return cn.raw, err
		},
	})
}

// manage has net/http speak on the connection that t opens.
func (c *Client) manage(ctx context.Context, cn *conn, t *http.Transport) (err error) {
	t.ForceAttemptHTTP2, t.DisableCompression, t.MaxResponseHeaderBytes = c.mayUseHTTP2(cn.origin), true, MaxHeaderSize
	t.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow}
	if t.ForceAttemptHTTP2 {
		// The error of a request that a GOAWAY cuts off does not give the reason, and
		// the copy of this package in net/http never calls its CountError.
		h2, err := http2.ConfigureTransports(t) //nolint:staticcheck // for the reason above
		if err != nil {
			return err
		}
		h2.CountError = func(kind string) { //nolint:staticcheck // likewise
			if kind == "recv_goaway_ENHANCE_YOUR_CALM" {
				cn.calmed.Store(true)
			}
		}
	}
	scheme, _, _ := strings.Cut(cn.origin, ":")
	host, port := Endpoint(cn.origin)
	if cn.managed, err = t.NewClientConn(ctx, scheme, net.JoinHostPort(host, strconv.Itoa(int(port)))); err != nil {
		return err
	}
	return cn.managed.Reserve()
}

// Compatible returns a copy of config that reaches the servers that curl and
// browsers do, except where config has chosen otherwise.
func Compatible(config *tls.Config) *tls.Config {
	if config = config.Clone(); config == nil {
		config = new(tls.Config)
	}
	if config.Renegotiation == tls.RenegotiateNever {
		config.Renegotiation = tls.RenegotiateFreelyAsClient
	}
	if config.CipherSuites == nil {
		config.CipherSuites = cipherSuites()
	}
	return config
}

// cipherSuites adds RSA key exchange to Go's own, which it still prefers.
var cipherSuites = sync.OnceValue(func() []uint16 {
	ids := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return ids
})

func (c *Client) mayUseHTTP2(origin string) bool {
	_, refused := c.http1Only.Load(origin)
	return !refused
}

// dial tries the host's addresses in turn. It vets the very address that it
// dials, so a name cannot pass the check and then resolve to another.
func (c *Client) dial(ctx context.Context, host string, port uint16, allow func(context.Context, string, netip.AddrPort) error) (net.Conn, netip.Addr, error) {
	addresses, err := c.resolver.lookup(ctx, host)
	if err != nil {
		return nil, netip.Addr{}, err
	}
	var refused, failed error
	for i, address := range addresses {
		to := netip.AddrPortFrom(address, port)
		if allow != nil {
			if err := allow(ctx, host, to); err != nil {
				refused = err
				continue
			}
		}
		patience := connectTimeout
		if i < len(addresses)-1 {
			patience = fallbackTimeout
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		raw, err := c.options.Dial(attempt, to)
		cancel()
		if err == nil {
			if i > 0 {
				c.resolver.prefer(host, address)
			}
			return raw, address, nil
		}
		if failed == nil {
			failed = err
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			break
		}
	}
	if failed == nil {
		failed = refused
	}
	return nil, netip.Addr{}, failed
}
