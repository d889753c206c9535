//go:build unix

package fetch

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A server that answers one request twice must not shift every later answer to the wrong URL.
func TestUnaskedResponseIsNotTakenForTheNext(t *testing.T) {
	long := strings.Repeat("x", 4*readBuffer) // its end is read past the buffer
	for _, c := range []struct {
		name         string
		secure, late bool
	}{{"plain", false, false}, {"plain and late", false, true}, {"TLS", true, false}, {"TLS and late", true, true}} {
		t.Run(c.name, func(t *testing.T) {
			read, written := make(chan struct{}), make(chan struct{})
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/next" {
					write(w, "next")
					return
				}
				raw, _, err := http.NewResponseController(w).Hijack()
				if err != nil {
					t.Error(err)
					return
				}
				defer raw.Close()
				rest := statusLine + "Content-Length: " + strconv.Itoa(len(long)) + "\r\n\r\n" + long
				if c.late {
					write(raw, rest)
					<-read
					rest = ""
				}
				write(raw, rest+okResponse)
				close(written)
				_, _ = io.Copy(io.Discard, raw)
			}))
			defer server.Close()
			var o Options
			if c.secure {
				server.StartTLS()
				o.TLS = &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
			} else {
				server.Start()
			}
			client := newClient(t, o)
			wantBody(t, client, server.URL+"/", long)
			close(read)
			<-written
			time.Sleep(50 * time.Millisecond) // loopback may deliver after the write returns
			wantBody(t, client, server.URL+"/next", "next")
		})
	}
}
