package outcome

import "net/http"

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
