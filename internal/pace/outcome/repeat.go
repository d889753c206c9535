package outcome

import (
	"errors"
	"net"
	"net/http"
)

// Idempotent reports whether sending a request twice does no more than sending it
// once: by its method (RFC 9110, section 9.2.2), or by its key.
func Idempotent(method string, header http.Header) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	_, keyed := header["Idempotency-Key"]
	_, xKeyed := header["X-Idempotency-Key"]
	return keyed || xKeyed
}

// ConnectionFailed reports whether err is a connection that could not be made or was
// lost. Unlike a bad certificate or a name that does not exist, that may pass.
func ConnectionFailed(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // a TLS alert
	}
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout() || classifyError(err) == Dropped
}
