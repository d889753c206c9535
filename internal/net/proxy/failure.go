package proxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/guard"
)

// ErrDistrusted is the failure of a client's TLS handshake with the proxy.
var ErrDistrusted = errors.New("a client broke off TLS, so it probably does not trust the proxy's certificate")

var errBadUpload = errors.New("the request's body did not arrive whole")

// fail answers a request for which the server has given none.
func (x *passage) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		if !x.cutOff && !errors.Is(err, errBadUpload) && !x.counts.closing.Load() {
			x.counts.gaveUp.Add(1)
		}
		panic(http.ErrAbortHandler) // or a client that has only stopped writing would get an empty 200
	}
	if wait, held := retryAfter(err); held {
		x.counts.turnedAway.Add(1)
		setRetryAfter(w, wait)
		answer(w, http.StatusTooManyRequests, err)
		return
	}
	x.counts.failed.Add(1)
	status := http.StatusBadGateway
	down, isDown := errors.AsType[*autothrottle.UnavailableError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch timeout, _ := errors.AsType[net.Error](err); {
	case errors.Is(err, errBadUpload):
		answer(w, http.StatusBadRequest, err)
		return
	case errors.Is(err, guard.ErrPrivateAddress):
		status = http.StatusForbidden
	case isDown && !untrusted: // waiting mends no certificate
		status = http.StatusServiceUnavailable
		setRetryAfter(w, time.Until(down.RetryAt))
	case timeout != nil && timeout.Timeout():
		status = http.StatusGatewayTimeout
	}
	if !isDown { // its cause has been reported
		x.report((&url.URL{Host: x.address}).Hostname(), err)
	}
	answer(w, status, err)
}

// retryAfter reports whether the throttle has held a request back, and when to try again.
func retryAfter(err error) (wait time.Duration, held bool) {
	if paused, ok := errors.AsType[*autothrottle.PausedError](err); ok {
		return time.Until(paused.Until), true
	}
	if host, ok := errors.AsType[*autothrottle.UnavailableError](err); ok && host.Refusing {
		return time.Until(host.RetryAt), true
	}
	_, full := errors.AsType[*autothrottle.QueueFullError](err)
	return time.Second, full
}

func setRetryAfter(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", strconv.FormatFloat(max(math.Ceil(wait.Seconds()), 1), 'f', 0, 64))
}

func (p *Proxy) report(host string, err error) {
	if p.config.OnFailure != nil {
		p.config.OnFailure(host, err)
	}
}

// answer sends an answer of the proxy's own. Proxy-Status (RFC 9209) tells it from a server's.
func answer(w http.ResponseWriter, status int, why error) {
	w.Header().Set("Proxy-Status", "autothrottle")
	http.Error(w, fmt.Sprint("autothrottle: ", strings.TrimPrefix(why.Error(), "autothrottle: ")), status)
}
