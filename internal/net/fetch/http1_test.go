package fetch

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	statusLine = "HTTP/1.1 200 OK\r\n"
	chunked    = statusLine + "Transfer-Encoding: chunked\r\n\r\n"
)

var awkward = map[string]struct {
	wire    string
	hangsUp bool
	status  int
	body    string
	field   string // the value of X-A
	err     string
	kept    bool // the connection serves the next request
}{
	"plain":               {wire: okResponse, status: 200, body: "ok", kept: true},
	"bare line feeds":     {wire: "HTTP/1.1 200 OK\nContent-Length: 2\n\nok", status: 200, body: "ok", kept: true},
	"no reason":           {wire: "HTTP/1.1 404\r\ncontent-length:0\r\n\r\n", status: 404, kept: true},
	"leading blank lines": {wire: "\r\n\r\n" + okResponse, status: 200, body: "ok", kept: true},
	"interim responses":   {wire: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nX-A: no\r\n\r\n" + okResponse, status: 200, body: "ok", kept: true},
	"folded field":        {wire: statusLine + "X-A: b\r\n c\r\nContent-Length: 0\r\n\r\n", status: 200, field: "b   c", kept: true},
	"lines that are no fields": {
		wire: statusLine + "rubbish\r\nbad name: 1\r\n: 2\r\nx-a : b\x00c\r\nContent-Length: 0\r\n\r\n", status: 200, field: "b c", kept: true,
	},
	"long field":       {wire: statusLine + "X-B: " + strings.Repeat("x", 100<<10) + "\r\nContent-Length: 0\r\n\r\n", status: 200, kept: true},
	"repeated length":  {wire: statusLine + "Content-Length: 2, 2\r\nContent-Length: 2\r\n\r\nok", status: 200, body: "ok", kept: true},
	"204":              {wire: "HTTP/1.1 204 None\r\n\r\n", status: 204, kept: true},
	"304 with length":  {wire: "HTTP/1.1 304 Same\r\nContent-Length: 99\r\n\r\n", status: 304, kept: true},
	"1.0 keep-alive":   {wire: "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 2\r\n\r\nok", status: 200, body: "ok", kept: true},
	"chunks":           {wire: chunked + "1\r\no\r\n1;x=y\r\nk\r\n0\r\n\r\n", status: 200, body: "ok", kept: true},
	"chunks, trailer":  {wire: chunked + "2 \r\nok\r\n0\r\nSum: 1\r\n\r\n", status: 200, body: "ok", kept: true},
	"chunks, bare LF":  {wire: chunked + "2\nok\n0\n\n", status: 200, body: "ok", kept: true},
	"chunks, no end":   {wire: chunked + "2\r\nok\r\n0\r\n", hangsUp: true, status: 200, body: "ok"},
	"chunks and count": {wire: statusLine + "Content-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", status: 200, body: "ok"},
	"chunks in 1.0":    {wire: "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", status: 200, body: "ok"},
	"identity":         {wire: statusLine + "Transfer-Encoding: identity\r\nContent-Length: 2\r\n\r\nok", status: 200, body: "ok", kept: true},

	"1.0":               {wire: "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok", status: 200, body: "ok"},
	"close":             {wire: statusLine + "Connection: close\r\nContent-Length: 2\r\n\r\nok", status: 200, body: "ok"},
	"until closed":      {wire: statusLine + "\r\nok", hangsUp: true, status: 200, body: "ok"},
	"unreadable length": {wire: statusLine + "Content-Length: -1\r\n\r\nok", hangsUp: true, status: 200, body: "ok"},
	"more than stated":  {wire: okResponse + " and more", status: 200, body: "ok"},
	"101":               {wire: "HTTP/1.1 101 Switching\r\n\r\n", status: 101},

	"silence":           {hangsUp: true, err: "closed without a response"},
	"not HTTP":          {wire: "SSH-2.0-server\r\n", err: "not HTTP"},
	"bad status":        {wire: "HTTP/1.1 2000 OK\r\n\r\n", err: "not HTTP"},
	"short header":      {wire: statusLine + "X-A: b", hangsUp: true, err: "header cut short"},
	"short body":        {wire: statusLine + "Content-Length: 9\r\n\r\nok", hangsUp: true, err: "cut short after 2 bytes"},
	"short chunk":       {wire: chunked + "9\r\nok", hangsUp: true, err: "cut short"},
	"no last chunk":     {wire: chunked + "2\r\nok\r\n", hangsUp: true, err: "cut short"},
	"bad chunk size":    {wire: chunked + "zz\r\nok\r\n0\r\n\r\n", err: "chunk"},
	"overlong chunk":    {wire: chunked + "1\r\nok\r\n0\r\n\r\n", err: "chunk"},
	"two lengths":       {wire: statusLine + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nok", err: "conflicting"},
	"huge length":       {wire: statusLine + "Content-Length: 9223372036854775807\r\n\r\n", err: "too large"},
	"huge header":       {wire: statusLine + strings.Repeat("X-A: b\r\n", 40_000), err: "header larger"},
	"endless interims":  {wire: strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 11_000), err: "header larger"},
	"endless blank run": {wire: strings.Repeat("\n", 300_000), err: "header larger"},
}

func TestAwkwardResponses(t *testing.T) {
	for name, c := range awkward {
		for how, piece := range map[string]int{"whole": 1 << 20, "in pieces": 1 + len(c.wire)/1000} {
			t.Run(name+", "+how, func(t *testing.T) {
				server := &rawServer{answer: func(w io.Writer, n int) bool {
					if n > 0 {
						return write(w, okResponse)
					}
					for part := range slices.Chunk([]byte(c.wire), piece) {
						write(w, string(part))
					}
					return !c.hangsUp
				}}
				client := newClient(t, Options{Dial: server.dial})
				resp, err := get(client, "http://a.test/")
				if c.err != "" {
					if err == nil || !strings.Contains(err.Error(), c.err) {
						t.Errorf("error %v, want %q", err, c.err)
					}
				} else if err != nil || resp.Status != c.status || string(resp.Raw) != c.body || resp.Header.Get("X-A") != c.field {
					t.Errorf("status %d, header %q, body %q, error %v", resp.Status, resp.Header, resp.Raw, err)
				}
				if name == "more than stated" && how != "whole" {
					return // a pipe cannot hold the surplus; see TestStaleConnection
				}
				wantBody(t, client, "http://a.test/", "ok")
				if kept := server.dials.Load() == 1; kept != c.kept {
					t.Errorf("connection kept: %v", kept)
				}
			})
		}
	}
}

// Whatever comes, we stay within the limits, and agree with net/http where both accept it.
func FuzzResponse(f *testing.F) {
	for _, c := range awkward {
		if len(c.wire) < 1000 {
			f.Add([]byte(c.wire))
		}
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		const limit = 1 << 10
		server := &rawServer{answer: func(w io.Writer, _ int) bool { write(w, string(wire)); return false }}
		ours, err := get(newClient(t, Options{Dial: server.dial, MaxBodySize: limit}), "http://a.test/")
		if err != nil {
			return
		}
		if len(ours.Raw) > limit || ours.Status < 101 || ours.Status > 999 {
			t.Fatalf("status %d with %d bytes", ours.Status, len(ours.Raw))
		}
		for name, values := range ours.Header {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
				t.Fatalf("field %q: %q", name, values)
			}
		}
		_, _ = ours.Decode(context.Background(), true)

		theirs, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(wire)), nil)
		// net/http takes no chunks before HTTP/1.1, and keeps a space as part of a name.
		if err != nil || theirs.StatusCode < 200 || theirs.Proto != "HTTP/1.1" || bytes.Contains(wire, []byte(" :")) {
			return
		}
		defer theirs.Body.Close()
		if body, err := io.ReadAll(theirs.Body); err == nil && (theirs.StatusCode != ours.Status || !bytes.Equal(body, ours.Raw)) {
			t.Fatalf("status %d and body %q; net/http has %d and %q", ours.Status, ours.Raw, theirs.StatusCode, body)
		}
	})
}

func TestStaleConnection(t *testing.T) {
	for name, stale := range map[string]string{"closed": "", "408": "HTTP/1.1 408 Idle\r\n\r\n", "tail of the last body": "</html>" + okResponse} {
		t.Run(name, func(t *testing.T) {
			server := &rawServer{answer: func(w io.Writer, n int) bool {
				if n == 1 {
					write(w, stale)
					return false
				}
				return write(w, okResponse)
			}}
			client := newClient(t, Options{Dial: server.dial})
			wantBody(t, client, "http://a.test/", "ok")
			wantBody(t, client, "http://a.test/", "ok")
		})
	}
}

func TestPostIsNeverSentTwice(t *testing.T) {
	server := &rawServer{answer: func(w io.Writer, n int) bool { return n == 0 && write(w, okResponse) }}
	client := newClient(t, Options{Dial: server.dial})
	wantBody(t, client, "http://a.test/", "ok")
	if _, err := send(client, Request{Method: http.MethodPost, URL: "http://a.test/"}); err == nil || server.requests.Load() != 2 {
		t.Errorf("error %v after %d requests", err, server.requests.Load())
	}
}

func TestPostsShareAConnection(t *testing.T) {
	server := &rawServer{answer: alwaysOK}
	client := newClient(t, Options{Dial: server.dial})
	for range 5 {
		if _, err := send(client, Request{Method: http.MethodPost, URL: "http://a.test/"}); err != nil {
			t.Fatal(err)
		}
	}
	if n := server.dials.Load(); n != 1 {
		t.Errorf("%d connections were made", n)
	}
}

// deaf is a connection whose server has answered and stopped reading.
type deaf struct{ net.Conn }

func (deaf) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestAnswerBeforeTheBodyIsSent(t *testing.T) {
	client := newClient(t, Options{Dial: func(context.Context, netip.AddrPort) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go write(theirs, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
		return deaf{ours}, nil
	}})
	resp, err := send(client, Request{Method: http.MethodPost, URL: "http://a.test/", Body: []byte("long")})
	if err != nil || resp.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("status %d, error %v", resp.Status, err)
	}
}

func TestCompressingTransferCoding(t *testing.T) {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	if !write(z, "ok") || z.Close() != nil {
		t.Fatal("cannot compress")
	}
	for _, rest := range []string{
		fmt.Sprintf("gzip, chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", packed.Len(), &packed),
		"gzip\r\nContent-Length: 2\r\n\r\n" + packed.String(),
	} {
		server := &rawServer{answer: func(w io.Writer, _ int) bool { write(w, statusLine+"Transfer-Encoding: "+rest); return false }}
		resp, err := get(newClient(t, Options{Dial: server.dial}), "http://a.test/")
		if err != nil {
			t.Fatal(err)
		}
		if body, err := resp.Decode(t.Context(), false); string(body) != "ok" || err != nil {
			t.Errorf("%q: body %q, error %v", rest, body, err)
		}
	}
}

func TestTimeLimits(t *testing.T) {
	every := func(gap time.Duration, start, part string) func(io.Writer, int) bool {
		return func(w io.Writer, _ int) bool {
			for ok := write(w, start); ok; ok = write(w, part) {
				time.Sleep(gap)
			}
			return false
		}
	}
	for name, c := range map[string]struct {
		answer func(io.Writer, int) bool
		want   error
		after  time.Duration
	}{
		"dripping header": {every(7*time.Second, statusLine, "X: y\r\n"), context.DeadlineExceeded, time.Minute},
		"dripping body":   {every(3*time.Second, statusLine+"\r\n", "x"), ErrDrip, DripWindow},
		"dripping chunks": {every(3*time.Second, chunked, "1\r\nx\r\n"), ErrDrip, DripWindow},
		"stalled body":    {every(time.Hour, statusLine+"\r\nx", "x"), context.DeadlineExceeded, DripWindow},
		"steady body":     {every(7*time.Second, statusLine+"\r\n", strings.Repeat("x", 4096)), context.DeadlineExceeded, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				_, err := get(newClient(t, Options{Dial: (&rawServer{answer: c.answer}).dial}), "http://a.test/")
				if took := time.Since(began); !errors.Is(err, c.want) || took != c.after {
					t.Errorf("error %v after %v, want %v after %v", err, took, c.want, c.after)
				}
				time.Sleep(time.Hour) // for the server to notice
			})
		})
	}
}

// BenchmarkHTTP1 compares our HTTP/1.1 with net/http's, against a server that costs next to nothing.
func BenchmarkHTTP1(b *testing.B) {
	const size = 30_000
	response := fmt.Appendf(nil, "%sContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%s", statusLine, size, megabyte[:size])
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for request := make([]byte, 4096); ; {
					if _, err := conn.Read(request); err != nil {
						return
					}
					_, _ = conn.Write(response) // a failure shows in the next read
				}
			}()
		}
	}()
	standard := &http.Transport{DisableCompression: true, ReadBufferSize: readBuffer}
	defer standard.CloseIdleConnections()
	for name, transport := range map[string]http.RoundTripper{"own": nil, "standard": standard} {
		b.Run(name, func(b *testing.B) {
			c, req := newClient(b, Options{Transport: transport}), &Request{Method: http.MethodGet, URL: "http://" + listener.Addr().String() + "/"}
			b.ReportAllocs()
			var resp Response
			for b.Loop() {
				if err := c.Do(b.Context(), req, &resp); err != nil || resp.ReadBody(b.Context(), 0, nil) != nil || len(resp.Raw) != size {
					b.Fatalf("%d bytes, error %v", len(resp.Raw), err)
				}
			}
		})
	}
}
