package autothrottle

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	// An error's reason is looked for in this much of its body.
	errorStart = 16 << 10
	// A body that is slower than this is not waited for.
	peekTime = 500 * time.Millisecond
)

// startOf returns the start of a body, decoded, and leaves the body as it came.
func startOf(resp *http.Response) []byte {
	start, _ := peek(resp, errorStart)
	// net/http leaves the decoding to a caller who has set Accept-Encoding.
	if strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") {
		if decoder, err := gzip.NewReader(bytes.NewReader(start)); err == nil {
			start, _ = io.ReadAll(io.LimitReader(decoder, errorStart)) // it may have been cut off
		}
	}
	return start
}

// peek reads up to limit bytes of a body, and leaves them to be read again.
func peek(resp *http.Response, limit int) (start []byte, whole bool) {
	if resp.Body == nil || resp.Body == http.NoBody {
		return nil, true
	}
	b := &peekedBody{ReadCloser: resp.Body}
	resp.Body = b
	late := time.NewTimer(peekTime)
	defer late.Stop()
	for b.err == nil && len(b.start) < limit {
		pending, data := make(chan chunk, 1), make([]byte, min(limit-len(b.start), len(b.start)+1024))
		go func() {
			n, err := b.ReadCloser.Read(data)
			pending <- chunk{data[:n], err}
		}()
		select {
		case c := <-pending:
			b.start, b.err = append(b.start, c.data...), c.err
		case <-late.C:
			b.pending = pending
			return b.start, false
		}
	}
	return b.start, b.err == io.EOF //nolint:errorlint // a Reader returns it unwrapped
}

type chunk struct {
	data []byte
	err  error
}

// A peekedBody gives what has been read of a body, and then the rest.
type peekedBody struct {
	io.ReadCloser
	start   []byte
	err     error
	pending chan chunk // a read that is still under way
}

func (b *peekedBody) Read(p []byte) (int, error) {
	if len(b.start) == 0 && b.pending != nil {
		c := <-b.pending
		b.start, b.err, b.pending = c.data, c.err, nil
	}
	if len(b.start) > 0 {
		n := copy(p, b.start)
		b.start = b.start[n:]
		return n, nil
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.ReadCloser.Read(p)
}
