// Package task holds what the parts of a crawl pass to one another: a [Task],
// the [Answer] to its request, and what comes [Next] for it.
package task

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// Kind says why a task exists. It never changes.
type Kind uint8

// The kinds.
const (
	Queued  Kind = iota // a URL from the frontier, which ends in a record
	Robots              // a site's robots.txt
	Errand              // a request that a page in the browser, or a sign-in, waits for
	Control             // a URL that was served, requested again to tell a ban from forbidden pages
)

// State says what a task needs next.
type State uint8

// The states. Only the first two lead to a request.
const (
	New            State = iota // its URL has yet to pass robots.txt and the page limits
	Cleared                     // it has passed them, and waits for its slot
	InFolder                    // a local file answers it
	Dated                       // its date in a sitemap may spare the request
	Held                        // it is finished with the answer that was held back
	AwaitingTarget              // another task was on its way to the URL that it was redirected to
	Ended                       // it is finished with its Ending
)

// A Task is one URL on its way through the crawl, with its redirects and retries.
// It belongs either to the scheduler or to the one worker that carries it.
type Task struct {
	Kind  Kind
	State State
	Entry frontier.Request // as taken from the frontier; other kinds have at most Key, URL and Referrer
	Detail
	URL              string // of the present hop
	Host             *Host
	Permit           autothrottle.Permit
	Leads, DateTried bool   // see the scheduler's Dates
	Charged          string // the host name whose page limit it counts against

	Attempts health.Request
	Troubled bool      // it is counted in Host.Troubled
	Vendor   string    // of the firewall that last challenged it
	Sent     time.Time // its last request
	Latency  time.Duration
	Ending   Ending
	Held     *HeldAnswer

	Temporary   bool               // one of its redirects was temporary
	Moved       bool               // the page that it has Left has gone there for good
	Looping     bool               // its redirects lead through known URLs in a loop
	SteppedBack bool               // it has returned to its first URL because another task was refused at its target
	Targets     []string           // the redirect targets that it has claimed, and that have yet to answer
	Unarchived  []*result.Exchange // to be archived with its record

	Session  int  // the number of the session in which it was last sent
	SignIns  int  // the new sessions that it has called for
	AtSignIn bool // a redirect has sent it to sign in, and none has brought it back

	Rendered bool        // the scripts of its present answer have been run
	Waiter   *Waiter     // of an errand
	Awaited  atomic.Bool // a page in the browser waits for it, or for an errand that it holds up
	Digests
}

// A Host is the part of a slot's work that workers read and change without the scheduler's lock.
type Host struct {
	Key       string
	Bandwidth *bandwidth.Limit
	InFlight  atomic.Int32 // tasks with a permit
	Troubled  atomic.Int32 // open tasks that have failed or been refused
	Failing   atomic.Bool  // several URLs have failed since the last was served
	Hopeless  atomic.Bool  // its refused URLs are given up
}

// A HeldAnswer is a 403 or a challenge, kept until it is known whether it was the page's own or the start of a ban.
type HeldAnswer struct {
	Header http.Header
	Body   []byte // decoded
}

// A Waiter is the page's side of an errand.
type Waiter struct {
	Ctx       context.Context // ends if the page stops waiting
	Cookies   string          // those that the browser has chosen
	Initiator string          // the origin of the document that asks; "" or "null" if it is unknown
	SignIn    bool            // the crawl itself asks, to sign in: its jar applies, and nothing is archived
	Stranger  bool            // but this once it has no cookies, and keeps none
	Done      chan struct{}
	Response  *http.Response
	Err       error
}

// Digests tell a page from others by more than its body. Their JSON names are part of the state's format.
type Digests struct {
	Taken    uint64   `json:"taken,omitzero"`    // see crawl.Page.CompareBy
	Likeness []uint64 `json:"likeness,omitzero"` // see trap.Likeness
}

// FromEntry returns the task for a request of the frontier.
func FromEntry(entry frontier.Request) (*Task, error) {
	d, err := ParseDetail(entry.Payload)
	return &Task{Entry: entry, Detail: d, URL: entry.URL}, err
}

// NeedsRequest reports whether t's next step takes a turn of its slot.
func (t *Task) NeedsRequest() bool { return t.State == New || t.State == Cleared }

// Abandoned reports whether t is an errand that its page no longer waits for.
func (t *Task) Abandoned() bool { return t.Kind == Errand && t.Waiter.Ctx.Err() != nil }

// SignsIn reports whether t is an errand of the crawl's own, to begin a session or to test one.
func (t *Task) SignsIn() bool { return t.Kind == Errand && t.Waiter.SignIn }

// AsStranger reports whether t is such an errand without cookies.
func (t *Task) AsStranger() bool { return t.SignsIn() && t.Waiter.Stranger }

// FirstURL is the URL before any redirect, which the record is for.
func (t *Task) FirstURL() string { return cmp.Or(t.From, t.Entry.URL) }

// HasRoute reports whether t's URL has a fragment, such as #/install, by which a script picks the page.
func (t *Task) HasRoute() bool { return strings.Contains(t.URL, "#") }

// Method is that of the present hop.
func (t *Task) Method() string {
	if t.Own == nil || t.AsGET {
		return http.MethodGet
	}
	return t.Own.Method
}

// Body is that of the present hop's request.
func (t *Task) Body() []byte {
	if t.Own == nil || t.AsGET {
		return nil
	}
	return t.Own.Body
}

// Repeatable reports whether sending the request twice does no harm.
func (t *Task) Repeatable() bool {
	return t.Own == nil || t.Own.Reads || outcome.Idempotent(t.Method(), t.Own.Header)
}

// Record returns t's record, without what only its page can tell.
func (t *Task) Record(e Ending) result.Record {
	return result.Record{
		URL: t.FirstURL(), FinalURL: t.URL, Status: t.Status, Depth: t.Entry.Depth, Latency: t.Latency, Result: e.Result, Err: e.Err,
		Referrer: t.Referrer(), FetchedAt: t.Sent, Asset: t.Asset > 0 && !t.Frame, Posted: t.posted(),
	}
}

// KeepExchange holds back a's exchange until t's record is written. After a stop,
// t begins again at its first URL, and the exchange would be archived twice.
func (t *Task) KeepExchange(a *Answer) {
	if e := a.Exchange; e != nil {
		e.Header, e.Body = e.Header.Clone(), bytes.Clone(e.Body)
		t.Unarchived, a.Exchange = append(t.Unarchived, e), nil
	}
}

// A Stopper lets any part end the crawl, and see that it has ended.
type Stopper struct {
	Ctx    context.Context // ends with the caller's, or with the first failure
	Cancel context.CancelCauseFunc
}

// Fail stops the crawl if err is not nil, and reports whether it was.
func (s Stopper) Fail(err error) bool {
	if err != nil {
		s.Cancel(err)
	}
	return err != nil
}

// Stopped reports whether the crawl has ended.
func (s Stopper) Stopped() bool { return s.Ctx.Err() != nil }
