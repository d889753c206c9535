package autothrottle

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

const (
	defaultMaxRetries = 8
	// Reading this much of a refusal's body lets its connection be used again.
	maxDrain = 16 << 10
)

// A RetryTransport is a [Transport] that asks again when a request is refused
// (see [Outcome.Refused]), once the slot allows. If the refusal came at the end
// of a redirect within one origin, it asks again for the first URL.
//
// Some servers enforce a limit with a bare 403, a dropped connection or a late
// 500. Such a request is repeated once, after 1.5 s. If it is then served, or if
// the host turns away everything, the signal is taken for a refusal. Should that
// last, the callers get it after at most a minute, and from then on at once.
//
// It repeats only what is safe to repeat: an idempotent method or a request with
// an Idempotency-Key header, and with no body or a GetBody. The zero value is
// ready to use.
type RetryTransport struct {
	Transport

	// MaxRetries bounds how often one request is asked again; after that the
	// caller gets the refusal. Zero means 8.
	MaxRetries int

	// RepeatAnyMethod also repeats a POST or a PATCH, but only after a 429. Set
	// it for an API that does no work for a request which it answers so.
	RepeatAnyMethod bool
}

// RoundTrip implements [http.RoundTripper]. If the server orders a wait beyond
// MaxWait or the request's deadline, the error is that of [Throttle.Acquire].
func (t *RetryTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	retries, safe := cmp.Or(t.MaxRetries, defaultMaxRetries), repeatable(req, false)
	tries := health.Request{MaxRefusals: retries + 1, AtFaceValue: !safe}
	first, attempt := chainStart(req), req
	for {
		sent := attempt
		if tries.Advice.First {
			sent = ahead(attempt)
		}
		tries.Advice, tries.Redirected = health.Advice{}, first != req && attempt == req
		resp, err := t.send(sent, &tries)
		if err == nil && first != req && attempt == first && leadsOn(resp, first, req) {
			discard(resp)
			attempt = req
			continue
		}
		advice := &tries.Advice
		allowed := safe || err == nil && resp.StatusCode == http.StatusTooManyRequests && repeatable(req, t.RepeatAnyMethod)
		if retries--; retries < 0 || !allowed || advice.Do != health.Again || outOfTime(req.Context(), advice.After) {
			if err == nil && first == req {
				resp.Request = req
			}
			return resp, err
		}
		if err == nil {
			discard(resp)
		}
		if err := sleep(req.Context(), advice.After); err != nil {
			return nil, err
		}
		if attempt = first; req.GetBody != nil {
			attempt = req.Clone(req.Context())
			if attempt.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// ahead returns a copy of req that passes those who wait with the same priority.
func ahead(req *http.Request) *http.Request {
	priority, _ := req.Context().Value(priorityKey{}).(int)
	return req.WithContext(WithPriority(req.Context(), max(priority, priority+1)))
}

// chainStart returns the request without a body that led to req by redirects within one origin, or req.
func chainStart(req *http.Request) *http.Request {
	first := req
	for first.Response != nil && first.Response.Request != nil {
		earlier := first.Response.Request
		if earlier.Method != req.Method || earlier.GetBody != nil || earlier.URL.Host != req.URL.Host || earlier.URL.Scheme != req.URL.Scheme {
			break
		}
		first = earlier
	}
	return first
}

// leadsOn reports whether first's response redirects to last again. Any other redirect
// is made absolute, as the client will take it for last's.
func leadsOn(resp *http.Response, first, last *http.Request) bool {
	resp.Request = first
	target, err := resp.Location()
	if err != nil || resp.StatusCode < http.StatusMultipleChoices || resp.StatusCode >= http.StatusBadRequest {
		return false
	}
	resp.Header.Set("Location", target.String())
	return target.String() == last.URL.String()
}

// outOfTime reports whether a wait would probably cost the caller the answer that it has.
func outOfTime(ctx context.Context, wait time.Duration) bool {
	deadline, set := ctx.Deadline()
	return set && wait > 0 && time.Until(deadline) < 2*wait
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func discard(resp *http.Response) {
	if resp.Body == nil {
		return
	}
	if resp.ContentLength >= 0 && resp.ContentLength <= maxDrain {
		_, _ = io.CopyN(io.Discard, resp.Body, maxDrain)
	}
	_ = resp.Body.Close()
}

func repeatable(req *http.Request, anyMethod bool) bool {
	if req.Body != nil && req.Body != http.NoBody && req.GetBody == nil {
		return false
	}
	return anyMethod || outcome.Idempotent(req.Method, req.Header)
}
