package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A rig is a proxy, a server behind it, and a client in front.
type rig struct {
	*Proxy
	t      *testing.T
	site   *httptest.Server
	addr   string
	client *http.Client
	base   string // the client's URL for the site

	mu       sync.Mutex
	failures []error
}

// A way is how a client reaches a server through the proxy.
type way struct {
	name                   string
	secure, http2, gateway bool
}

var (
	plain   = way{name: "http"}
	secure  = way{name: "https", secure: true}
	gateway = way{name: "gateway", secure: true, http2: true, gateway: true}
	ways    = []way{plain, secure, {name: "h2", secure: true, http2: true}, gateway}
)

func eachWay(t *testing.T, test func(*testing.T, way)) {
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

func newRig(t *testing.T, w way, site http.HandlerFunc, options ...func(*Config, *autothrottle.Settings)) *rig {
	t.Helper()
	r := &rig{t: t, site: httptest.NewUnstartedServer(site)}
	r.site.EnableHTTP2, r.site.Config.ErrorLog = w.http2, silent
	c := Config{TLS: &tls.Config{RootCAs: x509.NewCertPool()}, OnFailure: func(_ string, err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failures = append(r.failures, err)
	}}
	if w.secure {
		r.site.StartTLS()
		c.TLS.RootCAs.AddCert(r.site.Certificate())
	} else {
		r.site.Start()
	}
	t.Cleanup(r.site.Close)

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r.addr, r.base = listener.Addr().String(), r.site.URL
	transport := &http.Transport{DisableCompression: true, ForceAttemptHTTP2: w.http2, TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}}
	if w.gateway {
		c.Upstream, r.base = must(url.Parse(r.site.URL)), "http://"+r.addr
	} else {
		c.Authority, transport.Proxy = must(NewAuthority()), http.ProxyURL(&url.URL{Scheme: "http", Host: r.addr})
		transport.TLSClientConfig.RootCAs.AddCert(c.Authority.root)
	}
	r.client = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	settings := autothrottle.Settings{Policy: autothrottle.Fixed, MaxDelay: 10 * time.Millisecond}
	for _, option := range options {
		option(&c, &settings)
	}
	c.Throttle = must(autothrottle.New(autothrottle.Config{Settings: settings}))
	r.Proxy = Start(listener, c)
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		r.Close(t.Context()) // which is done by now
	})
	return r
}

func (r *rig) request(ctx context.Context, method, path string, body io.Reader) *http.Request {
	return must(http.NewRequestWithContext(ctx, method, r.base+path, body))
}

// A reply is a response that has been read.
type reply struct {
	*http.Response
	text string
}

func (r *rig) do(req *http.Request) reply {
	r.t.Helper()
	resp, err := r.client.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	return reply{resp, string(must(io.ReadAll(resp.Body)))}
}

func (r *rig) get(path string) reply {
	r.t.Helper()
	return r.do(r.request(r.t.Context(), http.MethodGet, path, nil))
}

// dial returns a connection to the proxy, on which text has been sent.
func (r *rig) dial(text string) (net.Conn, *bufio.Reader) {
	conn := must(net.Dial("tcp", r.addr))
	r.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	must(io.WriteString(conn, text))
	return conn, bufio.NewReader(conn)
}

func readReply(from *bufio.Reader) reply {
	resp := must(http.ReadResponse(from, nil)) //nolint:bodyclose // it is, below
	defer resp.Body.Close()
	return reply{resp, string(must(io.ReadAll(resp.Body)))}
}

func (r *rig) slot() autothrottle.SlotStatus {
	status, _ := r.config.Throttle.Status("127.0.0.1")
	return status
}

func (r *rig) reported() []error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures
}

func (r *rig) await(what string, ready func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !ready(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("never %s: %+v", what, r.Counts())
		}
	}
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }
