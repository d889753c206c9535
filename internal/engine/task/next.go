package task

import (
	"cmp"
	"context"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/web/robots"
)

// Next is what is to be done with a task. The worker does what it can, and hands the rest to the scheduler.
type Next struct {
	Action Action
	Wait   time.Duration // for Again
	First  bool          // for Again: ahead of the host's other tasks
	Ending Ending        // for End and Defer
	Key    string        // for Move
	Rules  *robots.Rules // for a Robots task that has been Read; nil if the origin has none
	Host   HostNews
}

// An Action is the kind of a [Next].
type Action uint8

// The actions.
const (
	Done        Action = iota // nothing: it has been written, or the crawl has stopped
	Read                      // its answer stands
	End                       // it has no answer to read
	Again                     // request its URL, which may have changed, in the same slot
	Move                      // go on in another slot
	Hold                      // keep its answer until the host has shown whether it was a ban
	AwaitTarget               // look at its redirect again in a moment
	Defer                     // leave its host for a later run
	GiveBack                  // its host has passed to another process of the job
)

// HostNews is what one answer means for the rest of its host's work.
type HostNews struct {
	URL         string  // that was requested
	Referrer    string  // with which
	Answered    bool    // its origin is up
	Served      bool    // URL would do as a control
	Paused      bool    // the slot has begun a pause that is worth saving
	Release     bool    // the held answers were refusals, so their URLs are requested again
	SendControl bool    // a control goes next
	OriginDown  *Ending // for the origin's other URLs, if it is given up
}

// An Ending is the result of a URL that has no page to show. The zero value gives no record at all.
type Ending struct {
	Result result.Result
	Err    error
}

// Error makes an Ending the error of an errand.
func (e Ending) Error() string { return e.Unwrap().Error() }
func (e Ending) Unwrap() error { return cmp.Or(e.Err, context.Canceled) }

// EndAs returns the Next of a task that ends without a page.
func EndAs(r result.Result, err error) Next { return Next{Action: End, Ending: Ending{r, err}} }
