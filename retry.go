package autothrottle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

const (
	// How often a request is repeated, unless MaxRetries is set: after refusals, and of those after failures.
	defaultMaxRetries, defaultFailureRetries = 8, 4
	// Reading this much of a refusal's body lets its connection be used again.
	maxDrain = 16 << 10
	// A response up to this size is kept while its repeat waits, in case that comes too late.
	maxKept = 256 << 10
)

// A RetryTransport is a [Transport] that asks again. The zero value is ready to use.
//
// After a refusal (see [Outcome.Refused]) it asks again once the slot allows. If
// the refusal came at the end of a redirect within one origin, it asks again for
// the first URL. A [Final] one goes to the caller at once.
//
// After a failed connection, a 408, a 502 or a 504 it waits half a second, and
// twice as long each further time. A slot's callers share a reserve of 20 such
// retries, and earn one back for every five answers.
//
// Some servers enforce a limit with a bare 403, a dropped connection or a late
// 500. Such a request is repeated to find out. If it is then served, or if
// the host turns away everything, the signal is taken for a refusal. Should that
// last, the callers get it after at most a minute, and from then on at once.
//
// It repeats only what is safe to repeat: an idempotent method or a request with
// an Idempotency-Key header, and with no body or a GetBody.
type RetryTransport struct {
	Transport

	// MaxRetries bounds how often one request is asked again; after that the
	// caller gets the last answer. Zero means 8, of which 4 may follow failures.
	MaxRetries int

	// RepeatAnyMethod also repeats a POST or a PATCH, but only after a 429. Set
	// it for an API that does no work for a request which it answers so.
	RepeatAnyMethod bool

	// RepeatServerErrors takes every request for safe to repeat, and repeats it after a
	// 500 too, as the SDKs of language models do. Set it only if work done twice does no harm.
	RepeatServerErrors bool

	// RefusalsOnly leaves failures to the caller, as for one that has retries of its own.
	RefusalsOnly bool
}

// RoundTrip implements [http.RoundTripper]. If a repeat would come too late for the
// request's deadline, it returns the last answer, as it does under LimitWait for one whose
// Retry-After is too long. Otherwise, a request that gets no turn has the error of [Throttle.Acquire].
func (t *RetryTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, safe := req.Context(), t.RepeatServerErrors || outcome.Idempotent(req.Method, req.Header)
	retries := cmp.Or(t.MaxRetries, defaultMaxRetries)
	if !safe && !t.RepeatAnyMethod || req.Body != nil && req.Body != http.NoBody && req.GetBody == nil {
		retries, safe = 0, false
	}
	tries := health.Request{MaxRefusals: retries + 1, Unsafe: !safe, AtFaceValue: !safe}
	notice := func(status int, err error, timedOut bool) {
		if tries.Retries = 0; !timedOut && t.repeatsFailure(status, err) {
			tries.Retries = cmp.Or(t.MaxRetries, defaultFailureRetries)
		}
	}
	var kept lastAnswer
	for first, attempt := chainStart(req), req; ; {
		permit, err := t.acquire(inLine(ctx, tries.Advice.First), attempt)
		if err != nil {
			return kept.inPlaceOf(err)
		}
		tries.Advice, tries.Redirected = health.Advice{}, first != req && attempt == req
		permit.Track(&tries)
		resp, err := t.send(attempt, permit, notice)
		if err == nil && first != req && attempt == first && leadsOn(resp, first, req) {
			discard(resp)
			attempt = req
			continue
		}
		if err == nil && first == req {
			resp.Request = req
		}
		advice := &tries.Advice
		if retries--; retries < 0 || advice.Do != health.Again || outOfTime(ctx, advice.After) {
			return resp, err
		}
		if attempt = first; req.GetBody != nil {
			body, lost := req.GetBody()
			if lost != nil {
				return resp, err
			}
			attempt = req.Clone(ctx)
			attempt.Body = body
		}
		kept = keep(ctx, resp, err, t.LimitWait)
		if err := sleep(ctx, advice.After); err != nil {
			closeBody(attempt)
			return kept.inPlaceOf(err)
		}
	}
}

func (t *RetryTransport) repeatsFailure(status int, err error) bool {
	switch {
	case t.RefusalsOnly:
		return false
	case err != nil:
		return outcome.ConnectionFailed(err)
	}
	return status == http.StatusRequestTimeout || outcome.GatewayFailed(status) || t.RepeatServerErrors && status == http.StatusInternalServerError
}

// A lastAnswer is what an attempt came to, kept while its repeat waits. It holds no connection or permit.
type lastAnswer struct {
	resp *http.Response
	err  error
	// namesWait is set under LimitWait if resp has a Retry-After, and so says more than a PausedError.
	namesWait bool
}

// keep closes the body of resp, and keeps a copy if there is a deadline or a limit to miss.
func keep(ctx context.Context, resp *http.Response, err error, limitWait bool) lastAnswer {
	if err != nil {
		return lastAnswer{err: err}
	}
	namesWait := limitWait && resp.Header.Get("Retry-After") != ""
	if _, set := ctx.Deadline(); !set && !namesWait {
		discard(resp)
		return lastAnswer{}
	}
	body, whole := peek(resp, maxKept)
	if resp.Body != nil {
		_ = resp.Body.Close()
	}
	if resp.Body = io.NopCloser(bytes.NewReader(body)); !whole {
		return lastAnswer{}
	}
	return lastAnswer{resp: resp, namesWait: namesWait}
}

// inPlaceOf returns the answer if err only says that there is no time for a repeat.
func (a lastAnswer) inPlaceOf(err error) (*http.Response, error) {
	if _, paused := errors.AsType[*PausedError](err); paused && a.namesWait {
		return a.resp, nil
	}
	_, unavailable := errors.AsType[*UnavailableError](err)
	if a.resp == nil && a.err == nil || unavailable || !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	return a.resp, a.err
}

// inLine returns the context to wait with. If first, it passes those who have the same priority.
func inLine(ctx context.Context, first bool) context.Context {
	if !first {
		return ctx
	}
	priority, _ := ctx.Value(priorityKey{}).(int)
	return WithPriority(ctx, max(priority, priority+1))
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
		peek(resp, maxDrain)
	}
	_ = resp.Body.Close()
}
