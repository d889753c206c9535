package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

func TestStreamDecoded(t *testing.T) {
	text := strings.Repeat("tide ", 1000)
	through := func(open func(io.Writer) io.WriteCloser) string {
		var out bytes.Buffer
		w := open(&out)
		write(w, text)
		w.Close()
		return out.String()
	}
	zipped := through(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
	stream := func(coding, body string, missing int, limit int64) (string, error) {
		server := &rawServer{answer: func(w io.Writer, _ int) bool {
			write(w, fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Encoding: %s\r\nContent-Length: %d\r\n\r\n%s", coding, len(body)+missing, body))
			return false
		}}
		var resp Response
		defer resp.Release()
		client := newClient(t, Options{Dial: server.dial, MaxBodySize: limit})
		if err := client.Do(t.Context(), &Request{Method: http.MethodGet, URL: "http://a.test/"}, &resp); err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(resp.StreamDecoded(t.Context(), nil))
		return string(got), err
	}
	for _, c := range [][2]string{
		{"identity", text}, {"gzip", text}, {"gzip", zipped}, {"gzip", zipped + "some rubbish"},
		{"br", through(func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) })},
		{"deflate", through(func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) })},
		{"zstd", through(func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z })},
	} {
		if got, err := stream(c[0], c[1], 0, 0); got != text || err != nil {
			t.Errorf("%s, %.10q: got %.20q, %v", c[0], c[1], got, err)
		}
	}
	for _, plain := range []string{"x", "a,b\n1,2\n", text, `{"tide": [` + strings.Repeat("1, ", 400) + "2]}", "%PDF-1.7\n" + text, "\x89PNG\r\n\x1a\n\x00" + text} {
		for _, coding := range []string{"br", "deflate", "gzip", "zstd"} {
			var r Response
			newClient(t, Options{}).Recall(&r, http.StatusOK, http.Header{"Content-Encoding": {coding}}, []byte(plain))
			whole, wholeErr := r.Decode(t.Context(), false)
			if got, err := stream(coding, plain, 0, 0); got != plain || string(whole) != plain {
				t.Errorf("%.12q, mislabelled %s: streamed as %.12q (%v), and read whole as %.12q (%v)", plain, coding, got, err, whole, wholeErr)
			}
		}
	}
	for n := range 600 { // short ones often look like text
		for coding, packer := range map[string]string{"br": "br", "deflate": "flate"} {
			plain := fmt.Sprint(n*7919, text[:n])
			if got, err := stream(coding, pack(plain, packer), 0, 0); got != plain {
				t.Errorf("%.12q in %s: got %.12q, %v", plain, coding, got, err)
			}
		}
	}
	if _, err := stream("gzip", zipped, 0, 1000); !errors.Is(err, ErrBodyTooLarge) {
		t.Errorf("a body that unpacks past the limit gave %v", err)
	}
	if _, err := stream("gzip", zipped[:30], 10, 0); err == nil || !strings.HasPrefix(err.Error(), "body cut short") {
		t.Errorf("a body cut short gave %v", err)
	}
}
