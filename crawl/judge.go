package crawl

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A whole site depends on its robots.txt, so an error status from it is retried at least this often.
const robotsRetries = 4

// The judge puts a task's answer to the health of its slot, and turns the advice
// that comes back into a ruling. It decides nothing about hosts by itself.
type judge struct {
	cfg     *Config
	tally   *tally
	warn    func(message string)
	backlog func(*host) backlog
	targets targets
}

// A ruling is what becomes of a task. The zero value means that its answer stands.
type ruling struct {
	again bool
	wait  time.Duration
	first bool
	hold  bool     // its answer, or its end, waits for what the host does next
	end   *verdict // it ends without a page
	hostRuling
}

// A hostRuling is what one answer means for the rest of the host's work.
type hostRuling struct {
	served           bool // the task's URL can be a control
	release, control bool
	siteDown         *verdict // site is given up
	site             *site
}

// tries is the judge's record of one task.
type tries struct {
	attempts health.Request
	counted  bool   // among its host's troubled
	vendor   string // of its latest challenge
}

// hostStanding is what the scheduler needs to know of the latest advice on a slot.
type hostStanding struct {
	troubled          atomic.Int32 // open tasks that have drawn no answer
	failing, hopeless atomic.Bool
}

// meaning is what the user's rules and the body, if it has been read, add to a's status and header.
func (j *judge) meaning(ctx context.Context, t *task, a *answer) autothrottle.Meaning {
	seen := outcome.Answer{Status: a.Status, Header: a.Header}
	html, known := declaresHTML(contentType(a.Header))
	searched := j.cfg.RefusalText != nil && (html || !known || isText(contentType(a.Header)))
	if len(a.Raw) > 0 && (searched || (html || !known) && len(a.Raw) <= outcome.MarkupSize) {
		seen.Body, _ = a.decode(ctx, html) // whoever reads it next meets the error
	}
	t.vendor = outcome.Vendor(seen)
	switch {
	case slices.Contains(j.cfg.RefusalStatuses, a.Status), searched && len(seen.Body) > 0 && j.cfg.RefusalText.Match(seen.Body):
		return autothrottle.Refusal
	case j.cfg.accepts(t) && !outcome.Classify(seen).Refusal():
		return autothrottle.Ordinary
	case t.vendor != "":
		return autothrottle.Challenge
	}
	return autothrottle.ByDefault
}

func isText(contentType string) bool {
	return strings.HasPrefix(contentType, "text/") || strings.Contains(contentType, "json") || strings.Contains(contentType, "xml")
}

// mayPass reports whether asking again could end differently.
func mayPass(err error) bool {
	_, pastLimit := errors.AsType[fetch.LimitError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !pastLimit && !untrusted && !errors.Is(err, ErrPrivateAddress)
}

// follow makes the coming report of o give t its advice.
func (j *judge) follow(t *task, o *autothrottle.Outcome) {
	r := &t.attempts
	r.Crawling, r.MaxRefusals, r.Retries = true, MaxRefusals, j.retries(t, o.Err)
	r.Control, r.Redirected, r.Hasty = t.control, t.Hops > 0, j.cfg.checksLinks() && !t.Start
	// Many sites have no robots.txt, and say so with a 403.
	r.AtFaceValue = !t.idempotent() || t.robotsFor != nil
	if r.Alone, r.CanControl = false, false; o.Err != nil || o.Status >= http.StatusBadRequest || o.Meaning != autothrottle.ByDefault {
		if !t.counted {
			t.counted = true
			t.host.troubled.Add(1)
		}
		b := j.backlog(t.host)
		r.Alone, r.CanControl = t.robotsFor != nil || b.waiting == 0 && b.open <= int(t.host.troubled.Load()), b.hasControl
	}
	t.permit.Track(r)
}

func (j *judge) retries(t *task, cause error) int {
	switch {
	case t.control, !t.idempotent(), cause != nil && !mayPass(cause):
		return 0
	case t.robotsFor != nil && cause == nil:
		return max(j.cfg.Retries, robotsRetries)
	}
	return j.cfg.Retries
}

func (j *judge) rule(t *task, a *answer) (r ruling) {
	if !a.reported {
		return ruling{}
	}
	advice := &t.attempts.Advice
	if t.robotsFor != nil && advice.Kind == outcome.Own && a.Status > http.StatusInternalServerError {
		t.attempts.Fail()
	}
	r.hostRuling = j.ruleOnHost(t, a)
	switch {
	case t.control:
	case advice.Do == health.Again:
		r.again, r.wait, r.first = true, advice.After, advice.First
		j.countRetry(t, a)
	case advice.Do == health.End && advice.Kind.Refusal():
		r.end = new(t.refusedVerdict())
	case advice.Kind == outcome.Challenged && t.robotsFor != nil && a.Status/100 == 4:
		// RFC 9309 takes it for a site without rules, whose pages will speak for themselves.
	case advice.Do == health.End, advice.Kind == outcome.Challenged:
		r.end = new(t.cause(a))
	case a.outcome.Err != nil && a.Status == 0:
		r.end = &verdict{Broken, a.outcome.Err}
	}
	if !r.again && !isRedirect(&a.Response) {
		j.targets.settle(t, t.temporary && t.turnedAway())
	}
	r.hold = advice.Do == health.Hold && t.queued() && a.err == nil && len(a.Raw) <= maxHeldBody
	return r
}

func (j *judge) ruleOnHost(t *task, a *answer) hostRuling {
	advice, h := &t.attempts.Advice, t.host
	r := hostRuling{release: advice.Release, control: advice.Control, site: t.site}
	if advice.Kind == outcome.Served || advice.Kind == outcome.Own {
		if t.robotsFor == nil {
			t.site.served.Store(true)
		}
		r.served = t.queued() && t.Own == nil && advice.Kind == outcome.Served && !isRedirect(&a.Response)
		h.hopeless.Store(false)
	} else if advice.Hopeless {
		h.hopeless.Store(true)
	}
	if h.failing.Store(advice.Failing && !advice.GiveUp); advice.GiveUp {
		v := t.cause(a)
		r.siteDown = &verdict{v.result, fmt.Errorf("server given up after failing for %v: %w", advice.Lasted.Round(time.Second), v.err)}
	}
	return r
}

func (j *judge) countRetry(t *task, a *answer) {
	if t.attempts.Advice.Refused {
		return
	}
	j.tally.update(func(s *Summary) { s.Retries++ })
	if t.robotsFor != nil && a.outcome.Err == nil && a.Status >= http.StatusBadRequest && t.attempts.Failures() == 1 {
		j.warn(fmt.Sprintf("%s: %v; its pages wait while it is asked for again", t.url, statusError(a.Status)))
	}
}

// ruleOnFailure retries a task whose answer proved to be of no use, or ends it.
func (j *judge) ruleOnFailure(t *task, a *answer, cause error) ruling {
	if r := &t.attempts; a.outcome.Err == nil { // or the slot has advised on it
		r.Retries = j.retries(t, cause)
		if r.Fail(); r.Advice.Do == health.Again {
			j.countRetry(t, a)
			return ruling{again: true, wait: r.Advice.After}
		}
	}
	if errors.Is(cause, ErrPrivateAddress) {
		return ruling{end: &verdict{Forbidden, cause}}
	}
	return ruling{end: &verdict{Broken, cause}}
}

// cause is the verdict that t's latest answer calls for, if there is to be no other.
func (t *task) cause(a *answer) verdict {
	switch kind := t.attempts.Advice.Kind; {
	case kind == outcome.Challenged && t.vendor != "":
		return verdict{Blocked, fmt.Errorf("blocked by a challenge from %s (%w)", t.vendor, statusError(t.Status))}
	case kind == outcome.Challenged, kind == outcome.Forbidden:
		return verdict{Blocked, fmt.Errorf("blocked: %w", statusError(t.Status))}
	case kind.Refusal() && t.Status == 0:
		return verdict{Throttled, outcome.ErrCalm}
	case kind.Refusal() && t.Status < http.StatusBadRequest:
		return verdict{Throttled, fmt.Errorf("%w, which a refusal rule matches", statusError(t.Status))}
	case kind.Refusal():
		return verdict{Throttled, statusError(t.Status)}
	case a != nil && a.outcome.Err != nil:
		return verdict{Broken, a.outcome.Err}
	}
	return verdict{Broken, statusError(t.Status)}
}

func (t *task) refusedVerdict() verdict {
	v := t.cause(nil)
	if n := t.attempts.Refusals(); n > 1 {
		return verdict{Throttled, fmt.Errorf("refused %d times: %w", n, v.err)}
	}
	return verdict{Throttled, fmt.Errorf("refused: %w", v.err)}
}

// hasGivenUp reports whether t has been refused, and is not to be asked for again.
func (j *judge) hasGivenUp(t *task) bool {
	return t.attempts.Advice.Kind.Refusal() && t.host.hopeless.Load()
}

// forget is called when t leaves its slot.
func (j *judge) forget(t *task) {
	if t.counted {
		t.counted = false
		t.host.troubled.Add(-1)
	}
	j.targets.settle(t, false)
}
