package fetch

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/autothrottle/autothrottle/internal/net/inflate"
)

// AcceptEncoding names the codings that Decode undoes.
const AcceptEncoding = "gzip, br, zstd"

const (
	maxCodings = 4
	// ErrTooManyCodings stops a body that unpacks to itself.
	ErrTooManyCodings LimitError = "body compressed more than 4 times over"

	// RFC 9659 caps the window of the zstd content coding at 8 MiB.
	maxZstdWindow = 8 << 20
	// maxWindow is what a brotli or zstd decoder may allocate, however short its input.
	maxWindow = 16 << 20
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
		if err := r.inflate(ctx, coding, body); errors.Is(err, ErrBodyTooLarge) {
			return r.decoded, err
		} else if err != nil {
			return r.decoded, fmt.Errorf("body is not valid %s: %w", coding, err)
		}
		body = r.decoded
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

// sniffLength is how much of a body sniffCoding looks at.
const sniffLength = 512

// sniffCoding returns the coding that a body is in, or "" for none, from its start. It alone
// decides whether to believe the header, for bodies in memory and for streams alike.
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
	}
	// Brotli and bare deflate have no signature, and by chance may look like some other file.
	start := body[:min(len(body), sniffLength)]
	if looks := http.DetectContentType(start); looks == "application/octet-stream" || !strings.HasPrefix(looks, "text/html") && unpacks(start, declared) {
		return declared
	}
	return ""
}

// trying lets one trial at a time have a decoder, whose window is outside the memory budget.
var trying sync.Mutex

// unpacks reports whether start could be the start of a body in brotli or bare deflate.
func unpacks(start []byte, coding string) bool {
	trying.Lock()
	defer trying.Unlock()
	var from io.Reader
	switch coding {
	case "br":
		from = brotli.NewReader(bytes.NewReader(start))
	case "deflate":
		from = flate.NewReader(bytes.NewReader(start))
	default:
		return false
	}
	n, err := io.Copy(io.Discard, io.LimitReader(from, keptBuffer))
	return err == nil && (n > 0 || len(start) < sniffLength) || n > 0 && len(start) == sniffLength && errors.Is(err, io.ErrUnexpectedEOF)
}

// Decompressors are costly to make, and few are in use at once.
var (
	gzipHeaders   = sync.Pool{New: func() any { return new(gzip.Reader) }}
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
func (r *Response) inflate(ctx context.Context, coding string, packed []byte) (err error) {
	r.decoded = r.decoded[:0]
	switch coding {
	case "deflate":
		_, err = r.undeflate(ctx, packed)
	case "zlib":
		rest, err := r.undeflate(ctx, packed[2:]) // the header has been sniffed
		return checkTrailer(err, rest, binary.BigEndian.AppendUint32(nil, adler32.Checksum(r.decoded)))
	case "br":
		err = r.drain(ctx, &brotliReaders, packed)
	case "zstd":
		err = r.drain(ctx, &zstdReaders, packed)
	default:
		// Member by member, because some servers append rubbish after the last.
		for more := true; more && err == nil; more = sniffCoding(packed, "") == "gzip" {
			packed, err = r.gunzip(ctx, packed)
		}
	}
	return err
}

func (r *Response) gunzip(ctx context.Context, packed []byte) (rest []byte, err error) {
	header, _ := gzipHeaders.Get().(*gzip.Reader)
	defer gzipHeaders.Put(header)
	source, start := bytes.NewReader(packed), len(r.decoded)
	defer source.Reset(nil) // or the pool would keep the body
	if err := header.Reset(source); err != nil {
		return nil, err
	}
	rest, err = r.undeflate(ctx, packed[len(packed)-source.Len():])
	member := r.decoded[start:]
	trailer := binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(len(member))<<32|uint64(crc32.ChecksumIEEE(member)))
	return rest[min(len(trailer), len(rest)):], checkTrailer(err, rest, trailer)
}

func checkTrailer(err error, rest, want []byte) error {
	switch {
	case err != nil, bytes.HasPrefix(rest, want):
		return err
	case len(rest) < len(want):
		return io.ErrUnexpectedEOF
	}
	return errors.New("wrong checksum")
}

func (r *Response) undeflate(ctx context.Context, packed []byte) (rest []byte, err error) {
	r.decoded, rest, err = inflate.Append(r.decoded, packed, func(out []byte) ([]byte, error) { return r.growDecoded(ctx, out) })
	if int64(len(r.decoded)) > r.client.options.MaxBodySize {
		err = r.tooLarge()
	}
	return rest, err
}

func (r *Response) growDecoded(ctx context.Context, out []byte) ([]byte, error) {
	limit := r.client.options.MaxBodySize
	if int64(len(out)) > limit {
		return out, r.tooLarge()
	}
	size := min(doubled(out), limit+inflate.Room)
	if size > keptBuffer {
		if err := r.Lease.Take(ctx, size-charged(out)); err != nil {
			return out, err
		}
	}
	return r.resized(out, size), nil
}

func (r *Response) drain(ctx context.Context, pool *sync.Pool, packed []byte) (err error) {
	if err := r.Lease.Take(ctx, maxWindow); err != nil {
		return err
	}
	defer r.Lease.Return(maxWindow)
	from, _ := pool.Get().(decompressor)
	defer pool.Put(from)
	source := bytes.NewReader(packed)
	defer source.Reset(nil) // or the pool would keep the body
	if err := from.Reset(source); err != nil {
		return err
	}
	limit := r.client.options.MaxBodySize
	for {
		if len(r.decoded) == cap(r.decoded) {
			if r.decoded, err = r.growDecoded(ctx, r.decoded); err != nil {
				return err
			}
		}
		n, err := from.Read(r.decoded[len(r.decoded):cap(r.decoded)])
		r.decoded = r.decoded[:len(r.decoded)+n]
		switch {
		case int64(len(r.decoded)) > limit:
			return r.tooLarge()
		case err == io.EOF: //nolint:errorlint // a wrapped one is a cut stream
			return nil
		case err != nil:
			return err
		}
	}
}
