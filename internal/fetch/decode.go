package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// AcceptEncoding names the codings that Decode undoes.
const AcceptEncoding = "gzip, br, zstd"

const (
	maxCodings = 4
	// ErrTooManyCodings stops a body that unpacks to itself.
	ErrTooManyCodings LimitError = "body compressed more than 4 times over"

	// RFC 9659 caps the window of the zstd content coding at 8 MiB.
	maxZstdWindow = 8 << 20
)

// Decode returns the body without its content codings. It goes by the bytes
// where the Content-Encoding header is plainly wrong. With unwrap, it also
// undoes gzip and zstd that no header declares, which suits a body that should
// be text. The result lasts as long as Raw. After an error it holds what could
// be decoded.
func (r *Response) Decode(ctx context.Context, unwrap bool) ([]byte, error) {
	codings, body := knownCodings(r.Header["Content-Encoding"]), r.Raw
	for layers := 0; len(body) > 0; {
		declared := ""
		if n := len(codings); n > 0 {
			declared, codings = codings[n-1], codings[:n-1]
		}
		coding := sniffCoding(body, declared)
		if declared == "" && (!unwrap || coding == "") {
			break
		}
		if coding == "" {
			continue
		}
		if layers++; layers > maxCodings {
			return nil, ErrTooManyCodings
		}
		if layers > 1 {
			r.decoded = nil // it is the input now
		}
		err := r.inflate(ctx, coding, body)
		switch {
		case err == nil:
			body = r.decoded
		case errors.Is(err, ErrBodyTooLarge):
			return r.decoded, err
		case len(r.decoded) > 0 || !strings.HasPrefix(http.DetectContentType(body), "text/"):
			return r.decoded, fmt.Errorf("body is not valid %s: %w", coding, err)
		}
	}
	return body, nil
}

// knownCodings returns the codings in a header that Decode can undo.
func knownCodings(values []string) (codings []string) {
	for _, value := range values {
		for name := range strings.SplitSeq(strings.ToLower(value), ",") {
			if name = strings.TrimSpace(name); slices.Contains([]string{"gzip", "x-gzip", "deflate", "br", "zstd"}, name) {
				codings = append(codings, name)
			}
		}
	}
	return codings
}

// sniffCoding returns the coding that body is in, or "" for none. Brotli and
// bare deflate have no signature, so for them the header is believed.
func sniffCoding(body []byte, declared string) string {
	switch {
	case bytes.HasPrefix(body, []byte("\x1f\x8b\x08")):
		return "gzip"
	case bytes.HasPrefix(body, []byte("\x28\xb5\x2f\xfd")):
		return "zstd"
	case declared == "":
		return ""
	case len(body) > 2 && body[0] == 0x78 && (0x7800+int(body[1]))%31 == 0 && declared != "br":
		return "zlib"
	case strings.HasPrefix(http.DetectContentType(body), "text/html"):
		return ""
	}
	return declared
}

// Decompressors are costly to make, and few are in use at once.
var (
	gzipReaders   = sync.Pool{New: func() any { return new(gzip.Reader) }}
	brotliReaders = sync.Pool{New: func() any { return brotli.NewReader(nil) }}
	zstdReaders   = sync.Pool{New: func() any {
		// The options are valid, and with a concurrency of 1 there is no goroutine to close.
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
		return d
	}}
)

type decompressor interface {
	io.Reader
	Reset(io.Reader) error
}

// inflate decompresses packed into r.decoded.
func (r *Response) inflate(ctx context.Context, coding string, packed []byte) error {
	r.decoded = r.decoded[:0]
	source := bytes.NewReader(packed)
	pool := &gzipReaders
	switch coding {
	case "deflate":
		return r.drain(ctx, flate.NewReader(source))
	case "zlib":
		z, err := zlib.NewReader(source)
		if err != nil {
			return err
		}
		return r.drain(ctx, z)
	case "br":
		pool = &brotliReaders
	case "zstd":
		pool = &zstdReaders
	}
	d, _ := pool.Get().(decompressor)
	defer pool.Put(d)
	if err := d.Reset(source); err != nil {
		return err
	}
	z, isGzip := d.(*gzip.Reader)
	if !isGzip {
		return r.drain(ctx, d)
	}
	// Member by member, because some servers append rubbish after the last.
	for {
		z.Multistream(false)
		if err := r.drain(ctx, z); err != nil {
			return err
		}
		if sniffCoding(packed[len(packed)-source.Len():], "") != "gzip" {
			return nil
		}
		if err := z.Reset(source); err != nil {
			return err
		}
	}
}

func (r *Response) drain(ctx context.Context, from io.Reader) error {
	limit := r.client.options.MaxBodySize
	for {
		if len(r.decoded) == cap(r.decoded) {
			if err := r.grow(ctx, &r.decoded, -1, limit); err != nil {
				return err
			}
		}
		n, err := from.Read(r.decoded[len(r.decoded):cap(r.decoded)])
		r.decoded = r.decoded[:len(r.decoded)+n]
		switch {
		case int64(len(r.decoded)) > limit:
			return r.tooLarge()
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}
