package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle"
)

// flushInterval is the longest that part of a body of known length is held back.
// Flushing every write would send a small answer in two packets.
const flushInterval = 5 * time.Millisecond

// A route is where a request goes.
type route struct {
	scheme, address string // of the server
	host            string // the Host header
	path            string // as it is written on the wire
	gateway         string // for a gateway, the base URL that the client uses
}

// A passage is one client's request on its way through.
type passage struct {
	*Proxy
	route
	w      http.ResponseWriter
	http1  bool
	upload *upload // nil without a body that is still arriving
	cutOff bool    // the client left while the server had the request
	key    string  // of its slot
	placed bool    // it counts against Caps.Concurrency
}

type passageKey struct{}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, to route) {
	p.counts.requests.Add(1)
	x := &passage{Proxy: p, route: to, w: w, http1: r.ProtoMajor == 1}
	reverse := httputil.ReverseProxy{
		Rewrite: x.rewrite, Transport: x, ModifyResponse: x.receive, ErrorHandler: x.fail,
		FlushInterval: flushInterval, BufferPool: &buffers, ErrorLog: silent,
	}
	defer func() {
		x.leavePlace()
		if x.upload != nil {
			x.upload.discard()
		}
	}()
	reverse.ServeHTTP(w, r)
}

func (x *passage) leavePlace() {
	if x.placed {
		x.placed = false
		x.caps.leave()
	}
}

// rawPath is the path as the client wrote it.
func rawPath(r *http.Request) string {
	if r.URL.RawPath != "" {
		return r.URL.RawPath
	}
	return r.URL.EscapedPath()
}

// rewrite addresses the request, and puts back what ReverseProxy has taken out of it.
func (x *passage) rewrite(r *httputil.ProxyRequest) {
	path, _ := url.PathUnescape(x.path) // it has been parsed once
	u := &url.URL{Scheme: x.scheme, Host: x.address, Path: path, RawPath: x.path, RawQuery: r.In.URL.RawQuery, ForceQuery: r.In.URL.ForceQuery}
	r.Out.URL, r.Out.Host = u, x.host
	x.key = x.config.Key(r.Out)
	ctx := autothrottle.WithKey(context.WithValue(r.Out.Context(), passageKey{}, x), x.key)
	if exempt := x.config.NoAdjust; exempt != nil && exempt.MatchString(x.scheme+"://"+x.host+u.RequestURI()) {
		ctx = autothrottle.WithExempt(ctx)
	}
	r.Out = r.Out.WithContext(ctx)
	for _, name := range [...]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, sent := r.In.Header[name]; sent {
			r.Out.Header[name] = values
		}
	}
	// After this upgrade, all further requests on the connection would pass unpaced.
	if strings.EqualFold(r.Out.Header.Get("Upgrade"), "h2c") {
		r.Out.Header.Del("Upgrade")
		r.Out.Header.Del("Connection")
	}
}

// RoundTrip makes the body repeatable, and hands the request to the throttle.
func (x *passage) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	if x.upload, err = keepBody(req); err != nil {
		return nil, errors.Join(errBadUpload, err)
	}
	defer func() {
		if x.http1 && x.upload != nil && x.upload.arriving() {
			// To keep the connection, net/http would first read the rest of the body, and throw it away.
			x.w.Header().Set("Connection", "close")
		}
	}()
	if err := x.caps.enter(req.Context(), x.key); err != nil {
		return nil, err
	}
	x.placed = true
	return x.transport.RoundTrip(req)
}

func (x *passage) receive(resp *http.Response) error {
	x.counts.answered.Add(1)
	if resp.StatusCode == http.StatusSwitchingProtocols {
		x.leavePlace()
		return nil
	}
	// The server of net/http adds these, unless they are present.
	x.w.Header()["Date"], x.w.Header()["Content-Type"] = nil, nil
	if x.http1 && len(resp.Trailer) > 0 {
		resp.Header.Del("Content-Length") // only a chunked body can have trailers
	}
	x.delays.learn(x.key, resp)
	if x.gateway != "" {
		x.pointBack(resp)
	}
	resp.Body = meteredBody{resp.Body, x.Proxy, resp.Request.Context(), x.key}
	return nil
}

var buffers bufferPool

type bufferPool struct{ pool sync.Pool }

const bufferSize = 32 << 10

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
