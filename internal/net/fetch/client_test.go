package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func echo(w http.ResponseWriter, r *http.Request) {
	switch body, _ := io.ReadAll(r.Body); r.URL.Path {
	case "/large":
		_, _ = io.WriteString(w, strings.Repeat("x", 3<<20))
	case "/header":
		w.Header().Set("X-Filler", strings.Repeat("x", 2*MaxHeaderSize))
	case "/short":
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "half")
	case "/hang":
		<-r.Context().Done()
	default:
		target := strings.TrimPrefix(r.RequestURI, "http://example.com") // as a proxy sees it
		fmt.Fprint(w, r.Method, " ", r.Host, " ", target, " ", r.Header.Get("X-A"), string(body))
	}
}

// tunnel is a proxy that wants a password, and joins every CONNECT to one server.
func tunnel(to string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic YTpi" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Method != http.MethodConnect {
			echo(w, r)
			return
		}
		server, err := net.Dial("tcp", to)
		if err != nil {
			panic(err)
		}
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		write(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		_, _ = io.Copy(client, server)
	}
}

// eachRoute runs a test against a net/http server on loopback, reached in every way there is.
func eachRoute(t *testing.T, test func(t *testing.T, o Options, origin, proto string, dials *atomic.Int32)) {
	for _, route := range []struct {
		scheme, proto string
		proxied       bool
	}{
		{"http", "HTTP/1.1", false}, {"https", "HTTP/1.1", false}, {"https", "HTTP/2.0", false},
		{"http", "HTTP/1.1", true}, {"https", "HTTP/1.1", true}, {"https", "HTTP/2.0", true},
	} {
		t.Run(fmt.Sprint(route), func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
			server.Config.ErrorLog, server.EnableHTTP2 = log.New(io.Discard, "", 0), route.proto == "HTTP/2.0"
			t.Cleanup(server.Close)
			var o Options
			if route.scheme == "https" {
				server.StartTLS()
				o.TLS = &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
			} else {
				server.Start()
			}
			address := server.Listener.Addr().String()
			if route.proxied {
				proxy := httptest.NewServer(tunnel(address))
				t.Cleanup(proxy.Close)
				address = proxy.Listener.Addr().String()
				o.Proxy = func(*url.URL) (*url.URL, error) { return url.Parse("http://a:b@proxy.test:3128") }
			}
			dials := new(atomic.Int32)
			o.Dial = func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
				dials.Add(1)
				return dialTCP(ctx, netip.MustParseAddrPort(address))
			}
			test(t, o, route.scheme+"://example.com", route.proto, dials)
		})
	}
}

func TestRequestsArriveAsGiven(t *testing.T) {
	eachRoute(t, func(t *testing.T, o Options, origin, proto string, dials *atomic.Int32) {
		c := newClient(t, o)
		for _, target := range []string{"/", "/a%2Fb?c=%20&d", "//double", "/a|b[c]?{d}", "/?"} {
			if resp := wantBody(t, c, origin+target, "GET example.com "+target+" "); resp.Proto != proto {
				t.Errorf("protocol %s", resp.Proto)
			}
		}
		if resp, err := send(c, Request{Method: http.MethodHead, URL: origin + "/"}); err != nil || len(resp.Raw) > 0 {
			t.Errorf("HEAD: body %q, error %v", resp.Raw, err)
		}
		wantBody(t, c, origin+"/large", strings.Repeat("x", 3<<20))
		wantBody(t, c, origin+"/", "GET example.com / ")
		if dials.Load() != 1 {
			t.Errorf("%d connections, want 1", dials.Load())
		}
		resp, err := send(c, Request{Method: http.MethodPost, URL: origin + "/", Header: []Field{{"X-A", "field"}}, Body: []byte("+body")})
		if err != nil || string(resp.Raw) != "POST example.com / field+body" {
			t.Errorf("POST: body %q, error %v", resp.Raw, err)
		}
	})
}

func TestFaultsOnEveryRoute(t *testing.T) {
	eachRoute(t, func(t *testing.T, o Options, origin, _ string, _ *atomic.Int32) {
		o.MaxBodySize = 1 << 20
		c := newClient(t, o)
		for path, cause := range map[string]string{"/large": "body too large", "/short": "cut short", "/header": ""} {
			if _, err := get(c, origin+path); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: error %v, want %q", path, err, cause)
			}
			wantBody(t, c, origin+"/", "GET example.com / ")
		}
		o.Timeout = 50 * time.Millisecond
		if _, err := get(newClient(t, o), origin+"/hang"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error %v, want a time-out", err)
		}
		time.AfterFunc(20*time.Millisecond, c.Close)
		if _, err := get(c, origin+"/hang"); err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error %v after Close", err)
		}
	})
}

func TestConcurrentRequests(t *testing.T) {
	eachRoute(t, func(t *testing.T, o Options, origin, _ string, dials *atomic.Int32) {
		c := newClient(t, o)
		var all sync.WaitGroup
		for worker := range 6 {
			all.Go(func() {
				for i := range 30 {
					target := fmt.Sprintf("/%d/%d", worker, i)
					wantBody(t, c, origin+target, "GET example.com "+target+" ")
				}
			})
		}
		all.Wait()
		if dials.Load() > 12 {
			t.Errorf("%d connections for 6 workers", dials.Load())
		}
	})
}

func TestUntrustedCertificate(t *testing.T) {
	eachRoute(t, func(t *testing.T, o Options, origin, _ string, _ *atomic.Int32) {
		if o.TLS == nil {
			return
		}
		if _, err := get(newClient(t, o), "https://other.test/"); !errors.As(err, new(*tls.CertificateVerificationError)) {
			t.Errorf("error %v for a certificate of %s", err, origin)
		}
	})
}

func TestAllowIsAskedOnEveryRoute(t *testing.T) {
	eachRoute(t, func(t *testing.T, o Options, origin, _ string, dials *atomic.Int32) {
		refusal := errors.New("not there")
		o.Allow = func(context.Context, string, netip.AddrPort) error { return refusal }
		if _, err := get(newClient(t, o), origin+"/"); !errors.Is(err, refusal) || dials.Load() != 0 {
			t.Errorf("error %v after %d connections", err, dials.Load())
		}
	})
}

func TestProxyVariables(t *testing.T) {
	for _, name := range []string{"http_proxy", "no_proxy", "REQUEST_METHOD"} {
		t.Setenv(name, "")
	}
	t.Setenv("HTTP_PROXY", "proxy.test:3128")
	t.Setenv("NO_PROXY", "direct.test")
	server, port := &rawServer{answer: alwaysOK}, uint16(0)
	c := newClient(t, Options{Proxy: proxyFromEnvironment(), Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		port = to.Port()
		return server.dial(ctx, to)
	}})
	for host, want := range map[string]uint16{"a.test": 3128, "www.direct.test": 80} {
		if wantBody(t, c, "http://"+host+"/", "ok"); port != want {
			t.Errorf("%s was reached through port %d, want %d", host, port, want)
		}
	}
}

func TestLatencyLeavesOutConnectingAndTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &rawServer{answer: func(w io.Writer, _ int) bool {
			time.Sleep(time.Second)
			write(w, strings.TrimSuffix(okResponse, "ok"))
			time.Sleep(3 * time.Second)
			return write(w, "ok")
		}}
		c := newClient(t, Options{Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			time.Sleep(5 * time.Second)
			return server.dial(ctx, to)
		}})
		if resp := wantBody(t, c, "http://a.test/", "ok"); resp.Latency != time.Second {
			t.Errorf("latency %v, want 1s", resp.Latency)
		}
	})
}

func TestIdleConnectionsAreBoundedAndExpire(t *testing.T) {
	server := &rawServer{answer: alwaysOK}
	c := newClient(t, Options{Dial: server.dial, MaxIdle: 3})
	for i := range 20 {
		wantBody(t, c, fmt.Sprintf("http://h%d.test/", i), "ok")
	}
	wantBody(t, c, "http://h17.test/", "ok")
	if server.open.Load() != 3 || server.dials.Load() != 20 {
		t.Errorf("%d open of %d dialled, want 3 of 20", server.open.Load(), server.dials.Load())
	}
	c.Sweep(time.Now().Add(idleTimeout + time.Second))
	if server.open.Load() != 0 || len(c.pool.offered) != 0 {
		t.Errorf("%d open and %d origins after the sweep", server.open.Load(), len(c.pool.offered))
	}
}

func TestLookupsAreBoundedAndCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, Options{Resolve: func(context.Context, string) ([]netip.Addr, error) {
			time.Sleep(time.Second)
			return []netip.Addr{someAddress}, nil
		}})
		for _, want := range []time.Duration{3 * time.Second, 0} {
			began := time.Now()
			var all sync.WaitGroup
			for i := range 3 * MaxLookups {
				all.Go(func() { _, _ = c.Resolve(t.Context(), fmt.Sprint("h", i)) })
			}
			all.Wait()
			if took := time.Since(began); took != want {
				t.Errorf("took %v, want %v", took, want)
			}
		}
	})
}

func TestDeadAddressCostsOneAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &rawServer{answer: func(w io.Writer, _ int) bool { write(w, statusLine+"\r\nok"); return false }}
		c := newClient(t, Options{
			Resolve: func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2"), someAddress}, nil
			},
			Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
				if to.Addr().Is6() {
					<-ctx.Done()
					return nil, ctx.Err()
				}
				return server.dial(ctx, to)
			},
		})
		began := time.Now()
		wantBody(t, c, "http://a.test/", "ok")
		wantBody(t, c, "http://a.test/", "ok")
		if took := time.Since(began); took != fallbackTimeout {
			t.Errorf("took %v, want %v", took, fallbackTimeout)
		}
	})
}
