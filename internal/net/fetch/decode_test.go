package fetch

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

func pack(text string, codings ...string) string {
	for _, coding := range codings {
		var packed bytes.Buffer
		var w io.WriteCloser
		switch coding {
		case "gzip":
			w = gzip.NewWriter(&packed)
		case "zlib":
			w = zlib.NewWriter(&packed)
		case "flate":
			w, _ = flate.NewWriter(&packed, flate.BestSpeed)
		case "br":
			w = brotli.NewWriter(&packed)
		case "zstd":
			w, _ = zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
		}
		write(w, text)
		_ = w.Close()
		text = packed.String()
	}
	return text
}

func TestDecode(t *testing.T) {
	const limit = 100_000
	page, bomb := "<html>"+strings.Repeat("<p>text", 5000), strings.Repeat("x", limit+1)
	cut := func(text string) string { return text[:len(text)-5] }
	for name, c := range map[string]struct {
		header, body string
		unwrap       bool
		want, err    string
	}{
		"gzip":               {header: "GZIP", body: pack(page, "gzip"), want: page},
		"brotli":             {header: "br", body: pack(page, "br"), want: page},
		"zstd":               {header: "zstd", body: pack(page, "zstd"), want: page},
		"deflate":            {header: "deflate", body: pack(page, "zlib"), want: page},
		"bare deflate":       {header: "deflate", body: pack(page, "flate"), want: page},
		"two codings":        {header: "gzip, br", body: pack(page, "gzip", "br"), want: page},
		"two members":        {header: "gzip", body: pack("a", "gzip") + pack("b", "gzip"), want: "ab"},
		"trailing rubbish":   {header: "gzip", body: pack(page, "gzip") + "\n<!-- cached -->", want: page},
		"wrong name":         {header: "br", body: pack(page, "gzip"), want: page},
		"no coding at all":   {header: "UTF-8", body: page, want: page},
		"plain text as gzip": {header: "gzip", body: "User-agent: *\n", want: "User-agent: *\n"},
		"plain page as br":   {header: "br", body: page, want: page},
		"empty":              {header: "gzip"},
		"undeclared page":    {body: pack(page, "gzip"), unwrap: true, want: page},
		"archive":            {body: pack(page, "gzip"), want: pack(page, "gzip")},

		"short gzip":   {header: "gzip", body: cut(pack(page, "gzip")), err: "not valid gzip"},
		"short brotli": {header: "br", body: cut(pack(page, "br")), err: "not valid br"},
		"short zstd":   {header: "zstd", body: cut(pack(page, "zstd")), err: "not valid zstd"},
		"gzip bomb":    {header: "gzip", body: pack(bomb, "gzip"), err: "too large"},
		"brotli bomb":  {header: "br", body: pack(bomb, "br"), err: "too large"},
		"zstd bomb":    {header: "zstd", body: pack(bomb, "zstd"), err: "too large"},
		"onion":        {body: pack(page, "gzip", "gzip", "gzip", "gzip", "gzip"), unwrap: true, err: "times over"},
	} {
		t.Run(name, func(t *testing.T) {
			var r Response
			newClient(t, Options{MaxBodySize: limit}).Recall(&r, http.StatusOK, http.Header{"Content-Encoding": {c.header}}, []byte(c.body))
			got, err := r.Decode(t.Context(), c.unwrap)
			if c.err == "" && (err != nil || string(got) != c.want) || c.err != "" && (err == nil || !strings.Contains(err.Error(), c.err)) {
				t.Errorf("body %.40q, error %v", got, err)
			}
		})
	}
}
