package crawl

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/fetch"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second

	// A whole site depends on its robots.txt, so an error status from it is
	// retried at least this often.
	robotsRetries = 4
)

// Cloudflare's statuses for an origin server that does not answer.
const (
	statusConnectTimeout = 522
	statusOriginTimeout  = 524
)

func isGatewayFailure(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusGatewayTimeout ||
		status == statusConnectTimeout || status == statusOriginTimeout
}

// retryStatus holds Scrapy's list, but for the refusals.
func retryStatus(t *task, status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusInternalServerError || isGatewayFailure(status) ||
		t.robotsFor != nil && status > http.StatusInternalServerError
}

// mayPass reports whether asking again could end differently.
func mayPass(err error) bool {
	_, pastLimit := errors.AsType[fetch.LimitError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !pastLimit && !untrusted && !errors.Is(err, ErrPrivateAddress)
}

// noteHealth tells the scheduler whether the server is there.
func (w *worker) noteHealth(t *task, networkErr error) {
	switch resp := &w.response; {
	case networkErr != nil && resp.Status == 0:
		w.scheduler.noteFailure(t, resp.Started, verdict{Broken, networkErr})
	case isGatewayFailure(resp.Status):
		w.scheduler.noteFailure(t, resp.Started, verdict{Broken, statusError(resp.Status)})
	case resp.Status != 0:
		w.scheduler.noteAnswer(t)
	}
}

// retry reports whether t will be sent again after a failure.
func (w *worker) retry(t *task, cause error) bool {
	retries := w.cfg.Retries
	if _, answered := errors.AsType[statusError](cause); answered && t.robotsFor != nil {
		retries = max(retries, robotsRetries)
		if t.failures == 0 {
			w.ledger.warn(fmt.Sprintf("%s: %v; its pages wait while it is asked for again", t.url, cause))
		}
	}
	if t.failures >= retries || !t.idempotent() || !mayPass(cause) {
		return false
	}
	wait := min(firstBackoff<<min(t.failures, 16), maxBackoff)
	t.failures++
	w.tally.update(func(s *Summary) { s.Retries++ })
	w.ledger.archive(w.exchange)
	w.scheduler.again(t, wait)
	return true
}

// failed retries t or, if that is no use, ends it.
func (w *worker) failed(t *task, cause error) {
	switch {
	case w.ctx.Err() != nil, w.retry(t, cause):
	case errors.Is(cause, ErrPrivateAddress):
		w.end(t, verdict{Forbidden, cause})
	default:
		w.end(t, verdict{Broken, cause})
	}
}
