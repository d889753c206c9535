package proxy

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/guard"
	"github.com/autothrottle/autothrottle/internal/redact"
)

const (
	connectTimeout = 30 * time.Second
	idleTimeout    = 90 * time.Second
	maxIdle        = 256
	// Apache does not accept a spare connection until it is used, or half a minute has passed. On recent
	// Linux, a keep-alive probe in that time makes the server drop our first request until then.
	keepAlive = 45 * time.Second
)

// A sender is the transport below the throttle. It sets no limit on the time
// for an answer, which is the client's to choose.
type sender struct {
	direct, proxied *http.Transport
	nextProxy       func(*url.URL) (*url.URL, error)
	publicOnly      bool
}

func newSender(c Config) *sender {
	transport := func(dialer net.Dialer) *http.Transport {
		dialer.Timeout, dialer.KeepAlive = connectTimeout, keepAlive
		return &http.Transport{
			DialContext: dialer.DialContext, TLSClientConfig: fetch.Compatible(c.TLS), TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2: true, DisableCompression: true, MaxResponseHeaderBytes: fetch.MaxHeaderSize,
			MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout, ExpectContinueTimeout: time.Second,
		}
	}
	var dialer net.Dialer
	if c.PublicOnly {
		// It vets the very address that it dials, so a name cannot pass the check and then resolve to another.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			to, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return vet(to.Addr())
		}
	}
	s := &sender{direct: transport(dialer), proxied: transport(net.Dialer{}), nextProxy: c.NextProxy, publicOnly: c.PublicOnly}
	s.proxied.Proxy = func(req *http.Request) (*url.URL, error) { return c.NextProxy(req.URL) }
	s.proxied.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
		if resp.StatusCode == http.StatusOK {
			return nil
		}
		return &net.OpError{Op: "proxyconnect", Net: "tcp", Err: fmt.Errorf("the proxy in HTTPS_PROXY answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	}
	return s
}

func (s *sender) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	transport, err := s.choose(ctx, req.URL)
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	resp, err := transport.RoundTrip(withExactPath(req, transport == s.proxied))
	if x, ok := ctx.Value(passageKey{}).(*passage); ok {
		x.cutOff = err != nil && ctx.Err() != nil
	}
	if err != nil && quoted.MatchString(err.Error()) {
		err = unquotedError{err}
	}
	return resp, err
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)+"`)

// An unquotedError leaves out what net/http quotes of a malformed message, since errors reach logs and traces.
type unquotedError struct{ error }

func (e unquotedError) Error() string { return quoted.ReplaceAllString(e.error.Error(), redact.Mark) }
func (e unquotedError) Unwrap() error { return e.error }

func (s *sender) choose(ctx context.Context, u *url.URL) (*http.Transport, error) {
	if s.nextProxy == nil {
		return s.direct, nil
	}
	if next, err := s.nextProxy(u); next == nil {
		return s.direct, err
	}
	if !s.publicOnly {
		return s.proxied, nil
	}
	// The next proxy may know names that we do not, so only an address that we can see counts against the host.
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	return s.proxied, vet(addresses...)
}

func vet(addresses ...netip.Addr) error {
	if i := slices.IndexFunc(addresses, guard.IsPrivate); i >= 0 {
		return fmt.Errorf("%w: %v", guard.ErrPrivateAddress, addresses[i].Unmap())
	}
	return nil
}

// withExactPath keeps net/http from escaping a path anew because it holds a
// character such as | or {, which would also turn its %2F into a slash.
func withExactPath(req *http.Request, proxied bool) *http.Request {
	u := *req.URL
	if u.RawPath == "" || u.RawPath == u.EscapedPath() {
		return req
	}
	if u.Opaque = u.RawPath; proxied && u.Scheme == "http" || strings.HasPrefix(u.RawPath, "//") {
		u.Opaque = "//" + req.Host + u.RawPath // which is sent as a whole URL
	}
	exact := *req
	exact.URL = &u
	return &exact
}

func (s *sender) CloseIdleConnections() {
	s.direct.CloseIdleConnections()
	s.proxied.CloseIdleConnections()
}
