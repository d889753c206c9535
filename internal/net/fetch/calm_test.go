package fetch

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

func TestEnhanceYourCalmIsNotSentAgain(t *testing.T) {
	const calm = http2.ErrCodeEnhanceYourCalm
	for name, refuse := range map[string]func(*http2.Framer, uint32) error{
		"stream":     func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, calm) },
		"connection": func(f *http2.Framer, id uint32) error { return f.WriteGoAway(id-2, calm, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			server := httptest.NewUnstartedServer(nil)
			server.TLS = &tls.Config{NextProtos: []string{"h2"}}
			server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
				var ok bytes.Buffer
				_ = hpack.NewEncoder(&ok).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
				_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
				framer := http2.NewFramer(conn, conn)
				for err := framer.WriteSettings(); err == nil; {
					var frame http2.Frame
					frame, err = framer.ReadFrame()
					if request, is := frame.(*http2.HeadersFrame); is && requests.Add(1) == 2 {
						err = refuse(framer, request.StreamID)
					} else if is {
						err = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: request.StreamID, BlockFragment: ok.Bytes(), EndHeaders: true, EndStream: true})
					}
				}
			}}
			server.StartTLS()
			t.Cleanup(server.Close)
			c := newClient(t, Options{
				TLS: server.Client().Transport.(*http.Transport).TLSClientConfig,
				Dial: func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
					return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
				},
			})
			wantBody(t, c, "https://example.com/", "")
			_, err := get(c, "https://example.com/")
			if !errors.Is(err, outcome.ErrCalm) || outcome.Classify(outcome.Answer{Err: err}) != outcome.Refused || requests.Load() != 2 {
				t.Errorf("%v after %d requests", err, requests.Load())
			}
		})
	}
}
