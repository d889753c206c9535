package fetch

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// stream is a request that net/http carries. Its timer stands in for a
// connection's deadline, since the connection may be shared.
type stream struct {
	timer  *time.Timer
	cancel context.CancelFunc
	body   io.Closer
}

func (s *stream) close() {
	s.timer.Stop()
	if s.body != nil {
		_ = s.body.Close() // nothing is left to learn from it
	}
	s.cancel()
}

// exchangeManaged sends a request over HTTP/2, through a proxy or through the caller's Transport.
func (r *Response) exchangeManaged(ctx context.Context, via http.RoundTripper, req *Request) error {
	ctx, cancel := context.WithCancel(ctx)
	r.stream = &stream{timer: time.AfterFunc(time.Until(r.deadline), cancel), cancel: cancel}

	began := time.Now()
	var written atomic.Int64 // after began; set from the connection's goroutine
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { written.Store(int64(time.Since(began))) },
	})
	resp, err := via.RoundTrip(standardRequest(req).WithContext(ctx)) //nolint:bodyclose // closed with the stream
	writing := time.Duration(written.Load())
	r.Latency = time.Since(began) - writing
	switch {
	case err == nil:
	case strings.Contains(err.Error(), "headers exceeded"), strings.Contains(err.Error(), "header list larger"):
		return ErrHeaderTooLarge // net/http has no typed error for it
	case outcome.Calm(err), r.conn != nil && r.conn.calmed.Load():
		return outcome.ErrCalm // a refusal, and so not to be sent again at once
	case r.conn != nil && r.conn.wasReused():
		return staleError{err}
	default:
		return err
	}
	r.Proto, r.Status, r.Header = resp.Proto, resp.StatusCode, resp.Header
	if resp.ProtoMajor == 1 {
		_, r.Reason, _ = strings.Cut(resp.Status, " ")
	}
	r.body, r.stream.body = resp.Body, resp.Body
	r.reusable, r.length = !resp.Close, resp.ContentLength
	if r.length == 0 && r.conn == nil {
		r.length = -1 // a response built by hand often leaves its length unset
	}
	if req.Method == http.MethodHead || r.Status == http.StatusNotModified {
		r.length = 0
	}
	return nil
}

func standardRequest(req *Request) *http.Request {
	origin, authority, target := splitURL(req.URL)
	u, err := url.Parse(req.URL)
	if err != nil || u.RequestURI() != target {
		// net/url refuses or respells some URLs that browsers send as they are.
		scheme, _, _ := strings.Cut(origin, ":")
		u = &url.URL{Scheme: scheme, Host: authority, Opaque: "//" + authority + target}
		if scheme == "https" && !strings.HasPrefix(target, "//") { // only a plain proxy needs the whole URL
			u.Opaque = target
		}
	}
	out := &http.Request{Method: req.Method, URL: u, Header: req.SentHeader()}
	out.Host = out.Header.Get("Host")
	out.Header.Del("Host")
	if len(req.Body) > 0 {
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(req.Body)), int64(len(req.Body))
	}
	return out
}
