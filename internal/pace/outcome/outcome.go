// Package outcome says what one answer means. It keeps no state: what a host's
// answers add up to is for package health.
package outcome

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// A Kind is the meaning of one answer.
type Kind uint8

// The kinds.
const (
	Served      Kind = iota // a status below 400
	Own                     // the URL's own error, such as a 404, which asking again will not change
	Failed                  // a 500 or a 408: the server is there, and the error may pass
	Unreachable             // no connection, a time-out, or a gateway that says so
	Refused                 // the server wants the request later
	Unavailable             // a 503 with no Retry-After: a refusal, or any passing fault
	Challenged              // a firewall's test in place of the page

	// The suspects: each is how some servers enforce a limit, and on others just what it seems.

	Forbidden // a bare 403
	Dropped   // the connection was closed with no answer
	Stalled   // a 500 that was long in coming, as from a tarpit

	// Ignored is never an answer's own kind. It is what one counts as when it says nothing new of the host.
	Ignored
)

var names = [...]string{"served", "own error", "failed", "unreachable", "refused", "unavailable", "challenged", "forbidden", "dropped", "stalled", "ignored"}

func (k Kind) String() string { return names[k] }

// Refusal reports whether the server has said outright that it wants the request later.
func (k Kind) Refusal() bool { return k == Refused || k == Unavailable }

// Suspect reports whether only an experiment can tell k from a refusal.
func (k Kind) Suspect() bool { return k >= Forbidden && k <= Stalled }

// An Answer is what became of one request. All but Status or Err may be left out.
type Answer struct {
	Status  int
	Header  http.Header
	Err     error // no answer came
	Latency time.Duration
	// Body is the decoded body, or its first MarkupSize bytes and more. Without
	// it, a challenge is known only by its header.
	Body []byte
	// Ordered says that the caller knows of an order to wait, such as a spent
	// quota or the user's own rule.
	Ordered bool
}

// Statuses that net/http has no name for.
const (
	statusShopifyRejection = 430
	statusOverloaded       = 529 // Anthropic's and Qualys's
	// Cloudflare's, for an origin that does not answer.
	statusOriginFirst, statusOriginLast = 520, 524
)

// HAProxy's tarpit holds a request for its connect time-out, commonly 5 s, and then answers 500.
const tarpitLatency = 2 * time.Second

// Classify says what a means.
func Classify(a Answer) Kind {
	switch s := a.Status; {
	case a.Err == nil && Vendor(a) != "":
		return Challenged
	case a.Ordered:
		return Refused
	case a.Err != nil:
		return classifyError(a.Err)
	case s < http.StatusBadRequest:
		return Served
	case s == http.StatusTooManyRequests, s == statusShopifyRejection, s == statusOverloaded, asksToWait(s, a.Header):
		return Refused
	case s == http.StatusServiceUnavailable:
		return Unavailable
	case s == http.StatusForbidden:
		return Forbidden
	case GatewayFailed(s):
		return Unreachable
	case s == http.StatusInternalServerError && a.Latency >= tarpitLatency:
		return Stalled
	case s == http.StatusInternalServerError, s == http.StatusRequestTimeout:
		return Failed
	}
	return Own
}

// GatewayFailed reports whether a status is a gateway's word that it got no answer from the server.
func GatewayFailed(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusGatewayTimeout || status >= statusOriginFirst && status <= statusOriginLast
}

// HeedsRetryAfter is false of the statuses on which a Retry-After orders
// nothing: a page that is not there will not be there later. Fastly and Varnish send it with any error.
func HeedsRetryAfter(status int) bool {
	return status != http.StatusNotFound && status != http.StatusGone
}

func asksToWait(status int, h http.Header) bool {
	if !HeedsRetryAfter(status) {
		return false
	}
	for _, name := range [...]string{"Retry-After", "Retry-After-Ms", "X-Ms-Retry-After-Ms"} {
		for _, value := range h[name] {
			// Fastly, Varnish and Jira put a zero on errors of every kind.
			if status == http.StatusServiceUnavailable || strings.Trim(value, "0., \t") != "" {
				return true
			}
		}
	}
	return false
}

// These are for a client whose own errors would not say as much.
var (
	ErrDropped = errors.New("connection closed without a response")
	ErrCalm    = errors.New("the server sent HTTP/2's ENHANCE_YOUR_CALM")
)

func classifyError(err error) Kind {
	if Calm(err) {
		return Refused
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		if op.Timeout() || op.Op != "read" && op.Op != "write" {
			return Unreachable
		}
		return Dropped
	}
	if errors.Is(err, ErrDropped) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Dropped
	}
	// net/http exports none of these. A reset stream is HTTP/2's way of hanging up.
	for _, text := range [...]string{"connection reset", "server closed idle connection", "stream error: ", "server sent GOAWAY"} {
		if strings.Contains(err.Error(), text) {
			return Dropped
		}
	}
	return Unreachable
}

// Calm reports whether err is HTTP/2's ENHANCE_YOUR_CALM, on a stream or a
// connection. net/http has no exported type for it.
func Calm(err error) bool { return err != nil && strings.Contains(err.Error(), "ENHANCE_YOUR_CALM") }
