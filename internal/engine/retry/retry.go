// Package retry decides whether a task needs another request, and for which URL:
// after a refusal, a failure or a redirect. What a host's answers add up to is
// for its slot to say, whose advice it takes. Only package session overrules it, for an
// answer that was meant for a stranger.
package retry

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/net/guard"
	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

const (
	// MaxRefusals is how often one URL is requested while it is refused.
	MaxRefusals = 20
	// A whole site depends on its robots.txt, so an error status from it is retried at least this often.
	robotsRetries = 4
	// maxHeldBody bounds an answer that is held back. A larger one stands at once.
	maxHeldBody = 64 << 10
)

// Options configure a [Decider].
type Options struct {
	task.Stopper
	Frontier frontier.Frontier // to claim the targets of redirects
	Scope    *scope.Scope
	Targets  *Targets
	Tally    *result.Tally
	KeyOf    func(u string) string
	Acts     func(u []byte) bool                    // requesting u may act on the user's account
	SignsIn  func(t *task.Task, target string) bool // is told of each redirect, and says that it ends at a sign-in form
	Backlog  func(key string) (open, waiting int, hasControl bool)
	Warn     func(message string)

	ServedEarlier func(t *task.Task) bool // see [health.Request]

	Retries  int
	Patience func(key string) time.Duration // with an outage of a host that has been serving
	Accepted task.Statuses
	Hasty    bool // a challenge from a host that has served nothing is final, except for a start URL
	Routes   bool // a fragment such as #/install is part of a URL
}

// A Decider is safe for concurrent use.
type Decider struct {
	Options
	loops trap.Handovers
}

// New returns a decider.
func New(o Options) *Decider { return &Decider{Options: o} }

// Report tells t's slot of a's Outcome, and leaves the slot's advice in t.
func (d *Decider) Report(t *task.Task, a *task.Answer) {
	r, o := &t.Attempts, &a.Outcome
	r.Crawling, r.MaxRefusals, r.Retries = true, MaxRefusals, d.retries(t, o.Err)
	r.Control, r.Redirected, r.Hasty = t.Kind == task.Control, t.Hops > 0, d.Hasty && !t.Start
	r.Unsafe = !t.Repeatable()
	// Many sites have no robots.txt, and say so with a 403.
	r.AtFaceValue = r.Unsafe || t.Kind == task.Robots || t.SignsIn()
	if r.Alone, r.CanControl = false, false; o.Err != nil || o.Status >= http.StatusBadRequest || o.Meaning != autothrottle.ByDefault {
		if !t.Troubled {
			t.Troubled = true
			t.Host.Troubled.Add(1)
		}
		r.Patience, r.ServedEarlier = d.Patience(t.Host.Key), d.Retries > 0 && d.ServedEarlier(t)
		open, waiting, hasControl := d.Backlog(t.Host.Key)
		r.Alone, r.CanControl = t.Kind == task.Robots || waiting == 0 && open <= int(t.Host.Troubled.Load()), hasControl
	}
	t.Permit.Track(r)
	a.Reported, a.Paused = true, t.Permit.Report(*o).PausedUntil.Sub(o.Time) > time.Second
	if r.Advice.Refused {
		d.Tally.Update(func(s *result.Summary) { s.Refusals++ })
	}
}

// retries is how often t may be repeated after a failure with this cause, which is nil for an error status.
func (d *Decider) retries(t *task.Task, cause error) int {
	switch {
	case t.Kind == task.Control, t.State == task.InFolder, !t.Repeatable(), cause != nil && !mayPass(cause):
		return 0
	case t.Kind == task.Robots && cause == nil:
		return max(d.Retries, robotsRetries)
	}
	return d.Retries
}

// mayPass reports whether asking again could end differently.
func mayPass(err error) bool {
	_, pastLimit := errors.AsType[fetch.LimitError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !pastLimit && !untrusted && !errors.Is(err, guard.ErrPrivateAddress)
}

// Decide says what becomes of t, now that its request is over.
func (d *Decider) Decide(t *task.Task, a *task.Answer) (next task.Next) {
	advice, news := &t.Attempts.Advice, task.HostNews{}
	if a.Reported {
		if t.Kind == task.Robots && advice.Kind == outcome.Own && a.Status > http.StatusInternalServerError {
			t.Attempts.Fail()
		}
		news = hostNews(t, a)
		if last := len(t.Unarchived) - 1; t.Held != nil && last >= 0 { // the answer that was held back has proved a refusal
			setAside(t.Unarchived[last])
		}
		t.Held = nil
	}
	next.Action = task.Read
	switch {
	case t.Kind == task.Control:
		next.Action = task.End
	case !a.Reported, d.Accepted.Accept(t):
	case advice.Do == health.Again:
		next = d.again(t, a)
	case advice.Do == health.End && advice.Kind.Refusal():
		next = task.Next{Action: task.End, Ending: refused(t)}
	case advice.Kind == outcome.Challenged && t.Kind == task.Robots && a.Status/100 == 4:
		// RFC 9309 takes it for a site without rules, whose pages will speak for themselves.
	case advice.Do == health.End, advice.Kind == outcome.Challenged:
		next = task.Next{Action: task.End, Ending: cause(t, a.Outcome.Err)}
	case a.Outcome.Err != nil && a.Status == 0:
		next = task.EndAs(result.Broken, a.Outcome.Err)
	}
	if next.Action == task.End { // a refusal, a challenge or a control, which a later run or attempt may cure
		setAside(a.Exchange)
	}
	if a.Reported && (next.Action == task.Read || next.Action == task.End) {
		if !a.IsRedirect() {
			d.Targets.settle(t, t.Temporary && turnedAway(t))
		}
		if advice.Do == health.Hold && d.hold(t, a, next.Ending) {
			next = task.Next{Action: task.Hold}
		}
	}
	next.Host = news
	return next
}

func hostNews(t *task.Task, a *task.Answer) task.HostNews {
	advice := &t.Attempts.Advice
	news := task.HostNews{URL: t.URL, Referrer: t.Referrer(), Paused: a.Paused, Release: advice.Release, SendControl: advice.Control}
	if advice.Kind == outcome.Served || advice.Kind == outcome.Own {
		news.Answered = t.Kind != task.Robots
		news.Served = t.Kind == task.Queued && t.Own == nil && advice.Kind == outcome.Served && !a.IsRedirect()
		t.Host.Hopeless.Store(false)
	} else if advice.Hopeless {
		t.Host.Hopeless.Store(true)
	}
	if t.Host.Failing.Store(advice.Failing && !advice.GiveUp); advice.GiveUp {
		news.OriginDown = new(cause(t, a.Outcome.Err))
		news.OriginDown.Err = fmt.Errorf("server given up after failing for %v: %w", advice.Lasted.Round(time.Second), news.OriginDown.Err)
	}
	return news
}

func (d *Decider) again(t *task.Task, a *task.Answer) task.Next {
	advice := &t.Attempts.Advice
	if setAside(a.Exchange); !advice.Refused {
		d.Tally.Update(func(s *result.Summary) { s.Retries++ })
		if t.Kind == task.Robots && a.Outcome.Err == nil && a.Status >= http.StatusBadRequest && t.Attempts.Failures() == 1 {
			d.Warn(fmt.Sprintf("%s: %v; its pages wait while it is asked for again", t.URL, result.StatusError(a.Status)))
		}
	}
	return d.rewind(t, task.Next{Action: task.Again, Wait: advice.After, First: advice.First})
}

// hold keeps a 403 or a challenge that may be the page's own, or the first of a ban. The
// URL is requested again only if the host then proves to have a limit. Otherwise it is
// finished with this answer or, if that is not to be read, with ending.
func (d *Decider) hold(t *task.Task, a *task.Answer, ending task.Ending) bool {
	if t.Kind != task.Queued || a.Err != nil || len(a.Raw) > maxHeldBody {
		return false
	}
	if t.Ending = ending; ending.Result == "" {
		body, err := a.Body(d.Ctx)
		if err != nil || len(body) > maxHeldBody {
			return false
		}
		t.Held = &task.HeldAnswer{Header: a.DecodedHeader(), Body: bytes.Clone(body)}
	}
	t.KeepExchange(a)
	return true
}

// Failed is Decide for an answer that was to be read, and proved not to be whole.
func (d *Decider) Failed(t *task.Task, a *task.Answer, err error) task.Next {
	if r := &t.Attempts; a.Outcome.Err == nil { // or the slot has advised on it
		r.Retries = d.retries(t, err)
		if r.Fail(); r.Advice.Do == health.Again {
			return d.again(t, a)
		}
	}
	if errors.Is(err, guard.ErrPrivateAddress) || errors.Is(err, folder.ErrUnreadable) {
		return task.EndAs(result.Forbidden, err)
	}
	return task.EndAs(result.Broken, err)
}

// GivenUp reports whether t, which waits to be sent again, is to end because its host refuses all that is left.
func GivenUp(t *task.Task) (task.Ending, bool) {
	if t.State == task.Cleared && t.Attempts.Advice.Kind.Refusal() && t.Host.Hopeless.Load() {
		return refused(t), true
	}
	return task.Ending{}, false
}

// cause is the ending that t's latest answer calls for. err is why none came, if so.
func cause(t *task.Task, err error) task.Ending {
	status := result.StatusError(t.Status)
	switch kind := t.Attempts.Advice.Kind; {
	case kind == outcome.Challenged && t.Vendor != "":
		return task.Ending{Result: result.Blocked, Err: fmt.Errorf("blocked by a challenge from %s (%w)", t.Vendor, status)}
	case kind == outcome.Challenged, kind == outcome.Forbidden:
		return task.Ending{Result: result.Blocked, Err: fmt.Errorf("blocked: %w", status)}
	case kind.Refusal() && t.Status == 0:
		return task.Ending{Result: result.Throttled, Err: outcome.ErrCalm}
	case kind.Refusal() && t.Status < http.StatusBadRequest:
		return task.Ending{Result: result.Throttled, Err: fmt.Errorf("%w, which a refusal rule matches", status)}
	case kind.Refusal():
		return task.Ending{Result: result.Throttled, Err: status}
	}
	return task.Ending{Result: result.Broken, Err: cmp.Or[error](err, status)}
}

func refused(t *task.Task) task.Ending {
	times := ""
	if n := t.Attempts.Refusals(); n > 1 {
		times = fmt.Sprintf(" %d times", n)
	}
	return task.Ending{Result: result.Throttled, Err: fmt.Errorf("refused%s: %w", times, cause(t, nil).Err)}
}
