// Package worker carries a task from the scheduler through the fetcher, the
// decision to retry and the reader, to the writer.
package worker

import (
	"errors"
	"net/http"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/fetcher"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/history"
	"github.com/autothrottle/autothrottle/internal/engine/reader"
	"github.com/autothrottle/autothrottle/internal/engine/rendering"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/retry"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/session"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/writer"
)

// Options are the parts that the workers of a crawl share.
type Options struct {
	task.Stopper
	Scheduler *scheduler.Scheduler
	Fetcher   *fetcher.Fetcher
	Retry     *retry.Decider
	Readers   *reader.Shared
	Writer    *writer.Writer
	History   *history.History
	Session   *session.Guard
	Browser   *rendering.Browser // nil if nothing is rendered

	SlowReading bool // the caller's code or a browser reads the pages, and the slot should not wait for it
}

// A Worker carries one task after another, with the same buffers.
type Worker struct {
	*Options
	reader  *reader.Reader
	answer  task.Answer
	earlier *history.Entry // in a refresh, what the last pass found at the task's URL
}

// New returns a worker, for one goroutine.
func New(o *Options) *Worker { return &Worker{Options: o, reader: o.Readers.New()} }

// Run takes t as far as it can go, and returns what is left for the scheduler to do.
func (w *Worker) Run(t *task.Task) task.Next {
	next := w.fetch(t)
	news := next.Host
	if next = w.Session.Check(t, &w.answer, next); next.Action == task.Read && !w.Stopped() {
		next = w.read(t)
	}
	if next = w.Session.Review(t, &w.answer, next); w.Stopped() {
		next = task.Next{} // the frontier hands the task out again in the next run
	} else {
		next = w.write(t, next)
	}
	w.reader.Reset(w.answer.Size())
	w.answer.Reset()
	w.earlier, next.Host = nil, news
	return next
}

// fetch gets t's answer from wherever its state says.
func (w *Worker) fetch(t *task.Task) task.Next {
	a := &w.answer
	switch t.State {
	case task.InFolder:
		if w.Fetcher.OpenFile(t, a); a.Err == nil {
			a.Err = a.ReadBody(w.Ctx, w.reader.Prefix(t, a), nil)
		}
		return task.Next{Action: task.Read}
	case task.Dated:
		if w.recall(t); !w.earlier.Unmoved(t) {
			return task.Next{Action: task.Again}
		}
		return task.Next{Action: task.Read}
	case task.AwaitingTarget:
		return w.Retry.Approach(t, a)
	case task.Held, task.Ended:
		if t.State == task.Ended || t.Held == nil {
			return task.Next{Action: task.End, Ending: t.Ending}
		}
		w.recall(t)
		w.Fetcher.Reuse(t, t.Status, t.Held, a)
		return task.Next{Action: task.Read}
	}
	instead, sent := w.send(t)
	t.Host.InFlight.Add(-1)
	if t.Permit.Release(); !sent {
		if instead.Action == task.Again {
			w.Session.SignIn(t)
		}
		return instead
	}
	if w.SlowReading {
		w.Scheduler.SlotFreed(t.Host.Key)
	}
	return w.Retry.Decide(t, a)
}

func (w *Worker) recall(t *task.Task) {
	var err error
	w.earlier, err = w.History.Recall(t)
	w.Fail(err)
}

// send spends t's permit, and reports whether there is an answer to act on.
func (w *Worker) send(t *task.Task) (instead task.Next, sent bool) {
	err := t.Permit.Wait(w.Ctx)
	if _, paused := errors.AsType[*autothrottle.PausedError](err); paused {
		return task.Next{Action: task.Defer, Ending: task.Ending{Result: result.Deferred, Err: err}}, false
	} else if w.Fail(err) {
		return task.Next{}, false
	}
	if !w.Scheduler.StillOurs(t) {
		return task.Next{Action: task.GiveBack}, false
	}
	if w.Fetcher.Credentials.LeavesAlone(t) {
		w.Fetcher.Tally.Cut(result.LimitActions, 1)
		return task.Next{Action: task.End}, false
	}
	if !w.Session.Admits(t) {
		return task.Next{Action: task.Again, First: true}, false
	}
	if w.recall(t); w.Stopped() {
		return task.Next{}, false
	}
	if kept := w.Browser.Kept(t); kept != nil {
		w.Fetcher.Reuse(t, http.StatusOK, kept, &w.answer)
	} else {
		w.request(t, &w.answer)
	}
	if t.Abandoned() && w.answer.Err != nil {
		return task.Next{Action: task.End}, false // we cut it off, which says nothing of the server
	}
	return task.Next{}, !w.Stopped()
}

func (w *Worker) request(t *task.Task, a *task.Answer) {
	defer rendering.Attempt(t)()
	if w.Fetcher.Send(t, w.earlier.Conditions(t), a) {
		w.Retry.Report(t, a) // before the body, so that nothing else leaves meanwhile
	}
	switch {
	case a.Err != nil:
	case w.reader.Streams(t, a) && !w.Fetcher.Searches(a) && a.ReserveDecoders():
		a.Err = w.reader.Stream(t, a)
	default:
		w.Fetcher.ReadBody(a, w.reader.Prefix(t, a))
		w.Fetcher.Credentials.Screen(t, a)
		w.earlier.MarkOriginal(a.Exchange)
	}
	if w.Fetcher.Finish(t, a) {
		w.Retry.Report(t, a)
	}
}

// read acts on an answer that stands. It returns Read if nothing more is needed.
func (w *Worker) read(t *task.Task) (next task.Next) {
	a := &w.answer
	var err error
	switch next.Action = task.Read; {
	case t.Kind == task.Robots:
		if moved, ok := w.Retry.RedirectRobots(t, a); ok {
			return moved
		} else if a.Status >= http.StatusInternalServerError {
			return task.EndAs(result.Forbidden, result.StatusError(a.Status))
		}
		next.Rules, err = w.reader.ReadRobots(t, a)
	case t.SignsIn():
		err = w.Session.Answer(t, a)
	case t.Kind == task.Errand:
		err = w.Browser.Answer(t, a)
	case t.State == task.Dated, a.Status == http.StatusNotModified && w.earlier.Reusable():
		w.reader.Reuse(t, w.earlier)
	case a.IsRedirect():
		return w.redirect(t, a.Header.Get("Location"))
	default:
		err = w.reader.Read(t, a, w.earlier)
	}
	switch detour, isDetour := errors.AsType[rendering.Detour](err); {
	case err == nil, w.Stopped():
		return next
	case errors.Is(err, result.ErrSignedOut):
		return task.EndAs(result.SignedOut, err)
	case !isDetour:
		return w.Retry.Failed(t, a, err)
	case detour.Deferred != nil:
		return task.Next{Action: task.Defer, Ending: task.Ending{Result: result.Deferred, Err: detour.Deferred}}
	default:
		return w.redirect(t, detour.Location)
	}
}

func (w *Worker) redirect(t *task.Task, location string) task.Next {
	return w.Retry.Redirect(t, &w.answer, location, func(target string) {
		w.reader.SawRedirect(t, target, location)
		w.earlier.Redirected(t, target)
	})
}

// write hands the writer what t has come to. A queued task that leaves its slot is then Done.
func (w *Worker) write(t *task.Task, next task.Next) task.Next {
	a, over := &w.answer, next.Action == task.Read || next.Action == task.End
	if t.Kind != task.Queued || !over && next.Action != task.Move {
		if w.Writer.Archive(a.Exchange); t.Kind == task.Errand && over {
			rendering.EndErrand(t, next.Ending)
		}
		return next
	}
	out := writer.Output{Exchange: a.Exchange}
	if over {
		reading := w.reader.Finish(t, a, next.Ending)
		updates, err := w.History.Remember(t, a, w.earlier, reading)
		out.Record, out.Found, out.History = reading.Record, reading.Found, updates
		w.Fail(err)
	} else { // another slot may be another process's, so it goes through the frontier
		out.Found = []frontier.Request{{
			Key: next.Key, URL: t.URL, Referrer: t.Referrer(), Depth: t.Entry.Depth, Priority: t.Entry.Priority, Payload: t.Payload(), Repeat: true,
		}}
	}
	w.Writer.Finish(t, &out)
	return task.Next{}
}
