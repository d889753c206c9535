// Package proxy paces the HTTP requests of other programs. It is a forward
// proxy that ends its clients' TLS in order to see the answers, or a gateway
// to one server.
//
// The root package decides when a request leaves and whether it is repeated.
// This one only carries it there and back, unchanged.
package proxy

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle"
)

const (
	// greetingTimeout is how long a new connection may take to say what it wants.
	greetingTimeout = time.Minute
	// An HTTP/2 connection has room for the unread bodies of all its streams, or
	// an upload that waits for its turn would stall the one that it waits for.
	maxStreams, streamWindow = 250, 256 << 10
)

// Config configures a [Proxy].
type Config struct {
	Throttle *autothrottle.Throttle
	// Key chooses a request's slot. Nil means its host's.
	Key func(*http.Request) string
	// NoAdjust matches the URLs whose answers leave the pace alone.
	NoAdjust *regexp.Regexp
	Caps     Caps

	// Exactly one of these is set: Authority for a forward proxy, Upstream for a gateway.
	Authority *Authority
	Upstream  *url.URL

	// Password, if set, is asked of every client: of a forward proxy's in
	// Proxy-Authorization, and of a gateway's as the first segment of the path.
	Password string
	// PublicOnly refuses requests for private addresses.
	PublicOnly bool

	// TLS says which servers to trust. Nil means those that the system does.
	TLS *tls.Config
	// NextProxy returns the proxy through which to reach a URL, or nil. It may be nil.
	NextProxy func(*url.URL) (*url.URL, error)

	// OnFailure is told why a host's request got no answer. The error holds no
	// part of a query, header or body. It may be nil, and is called from many goroutines.
	OnFailure func(host string, err error)
}

// A Proxy serves until it is closed.
type Proxy struct {
	config    Config
	server    http.Server
	tunnels   *tunnelListener
	transport autothrottle.RetryTransport
	caps      *limiter
	delays    crawlDelays
	counts    counters

	cancel context.CancelFunc
	// Each handler holds this for reading, so that Close can wait for them all.
	handling sync.RWMutex
}

// Start serves on listener, which the Proxy will close.
func Start(listener net.Listener, c Config) *Proxy {
	if c.Key == nil {
		c.Key = func(req *http.Request) string { return autothrottle.HostKey(req.URL) }
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Proxy{config: c, cancel: cancel, caps: newLimiter(c.Caps), tunnels: newTunnelListener(listener.Addr())}
	p.transport = autothrottle.RetryTransport{
		Transport:       autothrottle.Transport{Base: newSender(c), Throttle: c.Throttle, LimitWait: true},
		RepeatAnyMethod: true,
		RefusalsOnly:    true, // the client has retries of its own
	}
	p.delays = crawlDelays{throttle: c.Throttle, bySlot: map[string]crawlDelay{}, moved: map[resource][]robotsFile{}}
	p.server = http.Server{
		Handler:                      http.HandlerFunc(p.route),
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ConnContext:                  withTunnel,
		ReadHeaderTimeout:            greetingTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     silent,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: maxStreams * streamWindow,
		},
	}
	for _, l := range []net.Listener{listener, p.tunnels} {
		go func() { _ = p.server.Serve(l) }() // it ends with Close
	}
	return p
}

// silent stands in for the log of net/http, which quotes what passes through.
var silent = log.New(io.Discard, "", 0)

// Close lets the requests under way finish until ctx is done, and then cuts them
// off. Once it returns, the throttle gets no more reports.
func (p *Proxy) Close(ctx context.Context) {
	_ = p.server.Shutdown(ctx)
	p.counts.closing.Store(true)
	p.cancel()
	_ = p.server.Close()
	p.handling.Lock()
	defer p.handling.Unlock()
	p.transport.CloseIdleConnections()
}

// route finds out which server a request is for.
func (p *Proxy) route(w http.ResponseWriter, r *http.Request) {
	p.handling.RLock()
	defer p.handling.RUnlock()
	through, tunnelled := r.Context().Value(tunnelKey{}).(*tunnel)
	forProxy := r.Method == http.MethodConnect || r.URL.IsAbs()
	switch {
	case tunnelled:
		p.forward(w, r, route{scheme: through.scheme, address: through.address, host: r.Host, path: rawPath(r)})
	case p.config.Upstream != nil && forProxy:
		answer(w, http.StatusBadRequest, errors.New("this is a gateway: use its address as a base URL, and not as a proxy"))
	case p.config.Upstream != nil:
		p.serveGateway(w, r)
	case !forProxy:
		answer(w, http.StatusBadRequest, errors.New("this is a proxy: set HTTPS_PROXY and http_proxy to its address, or start it with --upstream"))
	case !p.admits(proxyPassword(r)):
		w.Header().Set("Proxy-Authenticate", `Basic realm="autothrottle"`)
		answer(w, http.StatusProxyAuthRequired, errors.New("this proxy needs its password"))
	case r.Method == http.MethodConnect:
		p.openTunnel(w, r)
	case r.URL.Scheme != "http" && r.URL.Scheme != "https" || r.URL.Hostname() == "":
		answer(w, http.StatusBadRequest, errors.New("this proxy carries only http and https URLs"))
	default:
		p.forward(w, r, route{scheme: r.URL.Scheme, address: r.URL.Host, host: r.Host, path: rawPath(r)})
	}
}

func (p *Proxy) admits(password string) bool {
	return p.config.Password == "" || subtle.ConstantTimeCompare([]byte(password), []byte(p.config.Password)) == 1
}

func proxyPassword(r *http.Request) string {
	basic := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	_, password, _ := basic.BasicAuth()
	return password
}
