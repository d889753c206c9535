// Package fetcher makes a task's request, and says what the answer tells of the
// server. No other part of the engine sends anything.
package fetcher

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/guard"
	"github.com/autothrottle/autothrottle/internal/net/lag"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// archiveEncodings leaves out zstd, which replay tools do not decode.
const archiveEncodings = "gzip, br"

// A refusal's reason is looked for in this much of its body.
const errorStart = 16 << 10

// Options configure a [Fetcher].
type Options struct {
	task.Stopper
	Client      *fetch.Client
	Files       *fetch.Client // reads the folder, if there is one
	Credentials *credentials.Keeper
	Lag         *lag.Meter
	Bandwidth   *bandwidth.Limit // over all hosts
	Tally       *result.Tally

	UserAgent       string
	Archive         bool           // answers get an Exchange
	NoAdjust        *regexp.Regexp // URLs whose answers leave the pace alone
	Accepted        task.Statuses
	RefusalStatuses []int
	RefusalText     *regexp.Regexp
}

// A Fetcher is safe for concurrent use. A request is Send, then ReadBody or a stream, then Finish.
type Fetcher struct {
	Options
	common []fetch.Field
}

// New returns a fetcher.
func New(o Options) *Fetcher {
	encodings := fetch.AcceptEncoding
	if o.Archive {
		encodings = archiveEncodings
	}
	return &Fetcher{o, []fetch.Field{
		{Name: "User-Agent", Value: o.UserAgent},
		{Name: "Accept", Value: "text/html,application/xhtml+xml,*/*;q=0.8"},
		{Name: "Accept-Encoding", Value: encodings},
	}}
}

// Send makes t's request, with the conditions of a refresh, and reads the answer's
// header into a. It reports whether that alone shows a refusal, and all there is to know of it.
func (f *Fetcher) Send(t *task.Task, conditions []fetch.Field, a *task.Answer) (refused bool) {
	u, ctx := weburl.WithoutRoute(t.URL), f.Ctx
	fields := append(a.Request.Header[:0], f.common...)
	if referer := task.Referer(t.Referrer(), u); referer != "" && t.Listed == 0 && t.Sitemap == 0 { // no browser comes from a sitemap
		fields = append(fields, fetch.Field{Name: "Referer", Value: referer})
	}
	fields = f.Credentials.Fields(fields, t)
	a.Request = fetch.Request{Method: t.Method(), URL: u, Body: t.Body(), Reads: t.Own != nil && t.Own.Reads, Header: fetch.Override(fields, conditions)}
	if t.Kind == task.Errand {
		ctx, a.Request.Interruptible = t.Waiter.Ctx, true
	}
	a.Request.Waiter = &t.Permit
	f.Lag.Begin()
	a.Err = f.Client.Do(ctx, &a.Request, &a.Response)
	t.Status, t.Sent, t.Latency = a.Status, a.Started, a.Latency
	now := time.Now()
	a.Outcome = autothrottle.Outcome{
		Time: now, Latency: max(a.Latency, 1), LocalDelay: f.Lag.End(now, a.Latency),
		Status: a.Status, Header: a.Header, Path: weburl.Target(u),
		Exempt: t.Own != nil && t.Own.Exempt || t.AsStranger() || f.NoAdjust != nil && f.NoAdjust.MatchString(t.URL),
	}
	if a.Err != nil {
		return false
	}
	f.Credentials.Store(t, a.Header)
	if own := t.Host.Bandwidth; own != nil || f.Bandwidth != nil {
		a.Meter = func(n int) time.Duration { return max(own.Charge(n), f.Bandwidth.Charge(n)) }
	}
	if a.Status < http.StatusBadRequest && len(f.RefusalStatuses) == 0 {
		return false
	}
	a.Outcome.Meaning = f.meaning(t, a)
	return a.Outcome.Refused() && !mayExplain(a)
}

// mayExplain reports whether a is an API's refusal whose body may name a wait, or say that none will help.
func mayExplain(a *task.Answer) bool {
	return a.Status == http.StatusTooManyRequests && strings.Contains(a.ContentType(), "json") && a.Header.Get("Retry-After") == ""
}

// ReadBody reads the body into a, or only so many bytes of it if prefix is not zero.
func (f *Fetcher) ReadBody(a *task.Answer, prefix int64) {
	if a.Err = a.ReadBody(f.Ctx, prefix, a.Meter); a.Err == nil && f.Archive && (prefix == 0 || int64(len(a.Raw)) < prefix) {
		a.Exchange = &result.Exchange{
			Time: a.Started, Address: a.Address,
			Method: a.Request.Method, URL: a.Request.URL, RequestHeader: a.Request.SentHeader(), RequestBody: a.Request.Body,
			Proto: a.Proto, Status: a.Status, Header: a.Header, Body: a.Raw,
		}
	}
}

// Finish completes a's Outcome, and reports whether the slot has yet to hear of it.
func (f *Fetcher) Finish(t *task.Task, a *task.Answer) bool {
	if f.Stopped() {
		return false
	}
	f.Tally.Update(func(s *result.Summary) {
		s.Requests++
		s.Bytes += a.Received()
	})
	o := &a.Outcome
	o.Size, o.Transfer = a.Received(), time.Since(o.Time)
	_, pastLimit := errors.AsType[fetch.LimitError](a.Err)
	switch {
	case a.Reported, t.Abandoned(), errors.Is(a.Err, guard.ErrPrivateAddress), a.Status == 0 && pastLimit:
		return false // a header past its limit says nothing of the server's load
	case mayExplain(a): // it is a refusal even if its body was cut short
		body, _ := a.Body(f.Ctx)
		o.Body = body[:min(len(body), errorStart)]
	case a.Err != nil && !pastLimit && !a.IsRedirect():
		o.Err, o.Status = a.Err, 0
	default:
		o.Meaning = f.meaning(t, a)
		// A static file is no measure of the pages' latency.
		o.Exempt = o.Exempt || t.Kind == task.Robots && a.Status < http.StatusInternalServerError && !o.Refused()
	}
	return true
}

// meaning is what the user's rules and the body, if it has been read, add to a's status and header.
func (f *Fetcher) meaning(t *task.Task, a *task.Answer) autothrottle.Meaning {
	seen := outcome.Answer{Status: a.Status, Header: a.Header}
	isHTML, known := task.DeclaresHTML(a.ContentType())
	searched := f.Searches(a)
	if len(a.Raw) > 0 && (searched || (isHTML || !known) && len(a.Raw) <= outcome.MarkupSize) {
		seen.Body, _ = a.Body(f.Ctx) // whoever reads it next meets the error
	}
	t.Vendor = outcome.Vendor(seen)
	switch {
	case t.AsStranger(): // a site may turn away all who have no cookie, at any pace
		return autothrottle.Final
	case slices.Contains(f.RefusalStatuses, a.Status), searched && len(seen.Body) > 0 && f.RefusalText.Match(seen.Body):
		return autothrottle.Refusal
	case f.Accepted.Accept(t) && !outcome.Classify(seen).Refusal():
		return autothrottle.Ordinary
	case t.Vendor != "":
		return autothrottle.Challenge
	}
	return autothrottle.ByDefault
}

// Searches reports whether a's body is searched for RefusalText, and so must be read whole.
func (f *Fetcher) Searches(a *task.Answer) bool {
	if f.RefusalText == nil {
		return false
	}
	declared := a.ContentType()
	isHTML, known := task.DeclaresHTML(declared)
	return isHTML || !known || strings.HasPrefix(declared, "text/") || strings.Contains(declared, "json") || strings.Contains(declared, "xml")
}

// OpenFile is Send for a task that the folder answers.
func (f *Fetcher) OpenFile(t *task.Task, a *task.Answer) {
	a.Request = fetch.Request{Method: t.Method(), URL: weburl.WithoutRoute(t.URL)}
	a.Err = f.Files.Do(f.Ctx, &a.Request, &a.Response)
	t.Status = a.Status
}

// Reuse makes a stand for an answer that was kept.
func (f *Fetcher) Reuse(t *task.Task, status int, kept *task.HeldAnswer, a *task.Answer) {
	f.Client.Recall(&a.Response, status, kept.Header.Clone(), kept.Body)
	t.Status, t.Sent, a.Reused = status, cmp.Or(t.Sent, a.Started), true
}
