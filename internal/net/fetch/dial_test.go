package fetch

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
)

func oldServer(t *testing.T, configure func(*httptest.Server)) (*Client, string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { write(w, "ok") }))
	configure(server)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return newClient(t, Options{TLS: &tls.Config{RootCAs: roots}}), server.URL + "/"
}

func TestRSAKeyExchange(t *testing.T) {
	c, u := oldServer(t, func(s *httptest.Server) {
		s.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}}
	})
	wantBody(t, c, u, "ok")
}

func TestHTTP11Required(t *testing.T) {
	for name, refuse := range map[string]func(*http2.Framer, uint32) error{
		"stream":     func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeHTTP11Required) },
		"connection": func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeHTTP11Required, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			c, u := oldServer(t, func(s *httptest.Server) {
				s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
				s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
					in := bufio.NewReader(conn)
					_, _ = in.Discard(len(http2.ClientPreface))
					framer := http2.NewFramer(conn, in)
					for err := framer.WriteSettings(); err == nil; {
						var frame http2.Frame
						if frame, err = framer.ReadFrame(); err == nil && frame.Header().Type == http2.FrameHeaders {
							err = refuse(framer, frame.Header().StreamID)
						}
					}
				}}
			})
			wantBody(t, c, u, "ok")
			wantBody(t, c, u, "ok")
		})
	}
}

func TestSilentDNSDelaysAProxyOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, Options{
			Dial:  (&rawServer{answer: func(w io.Writer, _ int) bool { return write(w, okResponse) }}).dial,
			Proxy: func(*url.URL) (*url.URL, error) { return url.Parse("http://" + someAddress.String()) },
			Allow: func(context.Context, string, netip.AddrPort) error { return nil },
			Resolve: func(ctx context.Context, _ string) ([]netip.Addr, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			},
		})
		began := time.Now()
		for i := range 10 {
			wantBody(t, c, fmt.Sprintf("http://host%d.test/", i), "ok")
		}
		if took := time.Since(began); took > 2*time.Second {
			t.Errorf("ten hosts took %v", took)
		}
	})
}
