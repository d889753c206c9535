package fetch

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// A Decoded is a body as it arrives, without its content codings.
type Decoded struct {
	response *Response
	from     io.Reader
	// Size is how much has been read.
	Size int64
	// Err is why the body is not whole, once a Read has shown it.
	Err error
}

// ReserveDecoders reports whether the memory budget has room for StreamDecoded.
func (r *Response) ReserveDecoders() bool {
	var size int64
	for _, coding := range knownCodings(r.Header["Content-Encoding"]) {
		if coding == "br" || coding == "zstd" {
			size += maxWindow
		}
	}
	return size == 0 || r.Lease.Arrive(size)
}

// StreamDecoded is Stream and Decode in one, for a body that need not fit in memory.
func (r *Response) StreamDecoded(ctx context.Context, meter Meter) *Decoded {
	d := &Decoded{response: r, from: r.Stream(ctx, meter)}
	codings := knownCodings(r.Header["Content-Encoding"])
	if len(codings) > maxCodings {
		d.Err = ErrTooManyCodings
	}
	for _, declared := range slices.Backward(codings) {
		if d.Err != nil {
			break
		}
		var err error
		if d.from, err = decoder(bufio.NewReader(d.from), declared); err != nil {
			d.fail(err)
		}
	}
	return d
}

func decoder(packed *bufio.Reader, declared string) (io.Reader, error) {
	start, _ := packed.Peek(sniffLength) // the next Read repeats any error
	if len(start) == 0 {
		return packed, nil
	}
	switch sniffCoding(start, declared) {
	case "":
		return packed, nil
	case "deflate":
		return flate.NewReader(packed), nil
	case "zlib":
		return zlib.NewReader(packed)
	case "br":
		return brotli.NewReader(packed), nil
	case "zstd": // with a concurrency of 1 there is no goroutine to close
		return zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	return gzip.NewReader(packed)
}

func (d *Decoded) Read(p []byte) (int, error) {
	if d.Err != nil {
		return 0, d.Err
	}
	n, err := d.from.Read(p)
	switch d.Size += int64(n); {
	case d.Size > d.response.client.options.MaxBodySize:
		d.Err = d.response.tooLarge()
	case errors.Is(err, gzip.ErrHeader):
		err = io.EOF // some servers append rubbish after the last member
	case err != nil && err != io.EOF:
		d.fail(err)
	}
	return n, cmp.Or(d.Err, err)
}

// fail blames the connection, if that is what failed the decoder.
func (d *Decoded) fail(err error) {
	if d.Err = d.response.arrival.err; d.Err == nil || d.Err == io.EOF { //nolint:errorlint // as io.Reader has it
		d.Err = fmt.Errorf("body is not validly compressed: %w", err)
	}
}
