package health

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A Request follows one URL through its attempts. Whoever may ask again keeps it,
// passes it to Permit.Track before each report, and then does as its Advice says.
type Request struct {
	Retries     int  // how often it is asked again after a failure
	MaxRefusals int  // how many refusals end it
	AtFaceValue bool // a bare 403 or other suspect is taken for what it says, and not tested
	// Unsafe marks a request that is not idempotent. It is repeated only if the server declined it.
	Unsafe     bool
	Redirected bool // this attempt is at the end of a redirect

	// Crawling says that no caller waits for the answer, and that the asker can Hold it.
	Crawling bool
	// Control marks a request for a URL that has been served, sent only to see whether it
	// still is. CanControl says that the asker could send one.
	Control, CanControl bool
	// Hasty makes a challenge final if the host has never served a page.
	Hasty bool
	// Alone says that every URL left on the host has already been refused or has failed.
	Alone bool
	// Patience is how long an outage is waited out, once a control has failed too.
	// Meanwhile no retry is used up. Zero gives a host up after about a minute.
	Patience time.Duration
	// ServedEarlier says that the host served before this Host was made, and that
	// the asker could send a control from then. It counts only in an outage.
	ServedEarlier bool

	Advice Advice
	began  time.Time // when the request left whose redirect led to this one
	urlTrouble
}

// A urlTrouble is what has gone wrong with one URL.
type urlTrouble struct {
	troubles           int // attempts that drew no answer
	refusals, failures int
	first              time.Time    // of its first trouble
	doubted            outcome.Kind // the suspect that it last drew
	answersBefore      int          // how many answers the host had given at this URL's latest trouble
	passedOver         int          // how often its trouble came again after others were served
}

// An Action is what to do with a URL.
type Action uint8

// The actions.
const (
	Accept Action = iota // the answer stands
	Again                // ask again, After a wait and when the slot allows
	Hold                 // keep the answer. It stands once the host has no other work, unless a Release comes first
	End                  // it is still refused, and is not asked again
)

// Advice is all that follows from one attempt: for its request, for the host's
// other requests, and for the policy.
type Advice struct {
	Kind    outcome.Kind
	Do      Action
	After   time.Duration
	Refused bool // the answer was taken for a refusal
	First   bool // ask for it before any other
	Yield   bool // let URLs that have not been in trouble go first, or a few would take every turn

	// For the policy.

	// CountsAs is Served if the latency is a measure of the server, Failed if the server may
	// be overloaded, Refused if the request came too soon, and otherwise Ignored.
	CountsAs outcome.Kind
	Wait     time.Duration // that the server has ordered
	// Upheld says that the refusals so far came from a limit. Retracted says
	// that those since the last such advice did not.
	Upheld, Retracted bool
	Shut              bool // the host has answered none of several attempts in a row
	Unqueued          bool // a caller made the request, and it found no queue
	Revived           bool // the host is back after an outage

	// For the host's other requests.

	Pause    time.Duration // for which the host is to be left alone
	PathOnly bool          // the ordered wait is for the path alone: see [Host.Held]
	Failing  bool          // more than one URL has drawn no answer since the last that did
	Release  bool          // ask again for the URLs that are held
	Control  bool          // send a control next
	Hopeless bool          // end all the URLs that have been refused
	GiveUp   bool          // end all of its URLs, as the host has given no answer for as long as Lasted
	Lasted   time.Duration
}

const (
	firstRetry, longestRetry = 500 * time.Millisecond, 30 * time.Second

	// The host pauses after a refusal, so the URL itself waits only a little, and is in line
	// when the pause ends. After so many refusals it may be the URL's fault, and it waits longer.
	quickRefusals, longestOwnWait = 5, 2 * time.Second

	// When only refused URLs are left, each further attempt would double the wait for a
	// few pages. They end after this long, and this many attempts or half of MaxRefusals.
	lastRefusals, lastPatience = 5, 12 * time.Second
)

// Troubled reports whether an attempt has drawn no answer.
func (r *Request) Troubled() bool { return r.troubles > 0 }

// Attempt numbers the request's next attempt, from 1.
func (r *Request) Attempt() int {
	if r == nil {
		return 1
	}
	return r.troubles + 1
}

// Refusals counts the attempts that were taken for refusals.
func (r *Request) Refusals() int { return r.refusals }

// Failures counts the retries that have been used.
func (r *Request) Failures() int { return r.failures }

// Fail advises on an answer that proved, after its report, not to be whole.
func (r *Request) Fail() {
	r.Advice = Advice{Kind: outcome.Failed}
	r.troubles++
	r.retry(&r.Advice)
}

// Repeat advises on a refusal that says nothing of the host, such as for a quota of its own.
func (r *Request) Repeat(declined bool) {
	if r == nil {
		return
	}
	r.troubles, r.refusals = r.troubles+1, r.refusals+1
	if r.Advice = (Advice{Kind: outcome.Refused, Refused: true, Do: Again}); r.refusals >= r.MaxRefusals || r.Unsafe && !declined {
		r.Advice.Do = End
	}
}

func (r *Request) retry(a *Advice) {
	if r.failures < r.Retries && !r.Unsafe {
		a.Do, a.After = Again, min(doubled(firstRetry, r.failures), longestRetry)
		r.failures++
	}
}

// Callers share a reserve, so that retries cannot multiply the load on a failing host:
// this many at once, and then one for every five answers. A crawl's are bounded by its pace.
const retryReserve, retriesPerAnswer = 20, 0.2

// retry advises on a failure.
func (c *advisor) retry() {
	fromReserve := c.Awaited && c.state != Down // a host that is down gets only probes in any case
	if fromReserve && c.retriesSpent+1 > retryReserve {
		return
	}
	if c.r.retry(&c.Advice); fromReserve && c.Do == Again {
		c.retriesSpent++
	}
}

// withhold takes back the advice to repeat a request that the server may have acted on.
func (a *Advice) withhold(e *Event) {
	switch {
	case e.Declined, a.Do == Accept, a.Do == End:
	case a.Refused:
		a.Do = End
	default:
		a.Do = Accept
	}
}

func (c *advisor) adviseRefused() {
	m, a := c.m, &c.Advice
	a.Refused, a.Do = true, Again
	a.Yield = m.refusals > 1 && (c.spell.manyURLs || c.somePages && m.passedOver > 0)
	if c.r.Crawling {
		if a.After = firstBackoff; m.refusals > quickRefusals {
			a.After = min(firstBackoff*time.Duration(m.refusals), longestOwnWait)
		}
	}
	tried := c.spell.attempts >= lastRefusals || m.refusals >= c.r.MaxRefusals/2
	waited := c.At.Sub(m.first) >= lastPatience || c.spell.attempts > 0 && c.At.Sub(c.spell.first) >= lastPatience
	if a.Hopeless = c.r.Alone && tried && waited; a.Hopeless || m.refusals >= c.r.MaxRefusals {
		a.Do = End
	}
}
