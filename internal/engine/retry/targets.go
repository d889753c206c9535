package retry

import (
	"sync"

	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// maxTargets bounds the memory of Targets, which then begins afresh.
const maxTargets = 4096

// Targets holds the URLs that redirects have led to, and that have not yet proved to be pages.
// Its zero value is empty.
//
// Some servers refuse a request by redirecting it to a page that says so. It is then the
// first URL that must be requested again. And a second URL that is redirected to the same
// page must not pass for a mere alias of the first.
type Targets struct {
	claiming sync.Mutex // held from looking here to noting a claim, and so taken before mu
	mu       sync.Mutex
	refused  map[string]bool // false while a task is on its way there
}

// look returns what is known of t's URL. If it was refused, and t is to try it, that is noted at once.
func (g *Targets) look(t *task.Task) (refused, known bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if refused, known = g.refused[t.URL]; refused && !mayStepBack(t) {
		g.refused[t.URL], t.Targets = false, append(t.Targets, t.URL)
	}
	return refused, known
}

// note records that t is on its way to a URL that it has claimed.
func (g *Targets) note(t *task.Task) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.refused == nil || len(g.refused) >= maxTargets {
		g.refused = map[string]bool{}
	}
	g.refused[t.URL], t.Targets = false, append(t.Targets, t.URL)
}

// settle records how t's redirects have ended.
func (g *Targets) settle(t *task.Task, refused bool) {
	if len(t.Targets) == 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, u := range t.Targets {
		if delete(g.refused, u); refused {
			g.refused[u] = true
		}
	}
	t.Targets = nil
}

// Forget is called when t leaves its slot.
func (g *Targets) Forget(t *task.Task) {
	if t.Troubled {
		t.Troubled = false
		t.Host.Troubled.Add(-1)
	}
	g.settle(t, false)
}

// mayStepBack reports whether t has waited for another task to try its target, so that a refusal
// there counts for t too. That is only once, or a page that is always refused would never be reached.
func mayStepBack(t *task.Task) bool {
	return t.State == task.AwaitingTarget && !t.SteppedBack && !t.AsGET && t.Repeatable() && t.Hops == 1
}

// setAside marks exchanges, which may be nil, as not their URLs' answers.
func setAside(exchanges ...*result.Exchange) {
	for _, e := range exchanges {
		if e != nil {
			e.SetAside = true
		}
	}
}

func turnedAway(t *task.Task) bool {
	kind := t.Attempts.Advice.Kind
	return kind.Refusal() || kind == outcome.Forbidden || kind == outcome.Challenged
}

// claimTarget reports whether t goes on to the URL that it has been redirected to, and otherwise what it does.
func (d *Decider) claimTarget(t *task.Task, a *task.Answer) (instead task.Next, ours bool) {
	if t.Temporary {
		d.Targets.claiming.Lock()
		defer d.Targets.claiming.Unlock()
	}
	switch refused, known := d.Targets.look(t); {
	case refused && mayStepBack(t):
		setAside(t.Unarchived...)
		t.URL, t.Hops, t.Temporary, t.SteppedBack = t.From, 0, false, true
		return task.Next{Action: task.Again}, false
	case refused:
		return task.Next{}, true
	case known && t.Temporary && len(t.Targets) == 0: // with targets of its own, two tasks could wait for each other
		t.KeepExchange(a)
		return task.Next{Action: task.AwaitTarget}, false
	}
	ours, err := d.claim(t)
	if err == nil && !ours && t.Start {
		err = d.Scope.Widen(t)
	}
	if d.Fail(err) {
		return task.Next{}, false
	} else if ours {
		d.Targets.note(t)
	}
	return task.EndAs(result.Redirected, nil), ours
}

// rewind makes the next request one for t's first URL, if t was turned away at the end
// of a redirect. Where the redirect will surely come again, that is every other time.
func (d *Decider) rewind(t *task.Task, again task.Next) task.Next {
	if t.Hops == 0 || t.AsGET || !t.Repeatable() || !turnedAway(t) {
		return again
	}
	key, refusals := d.KeyOf(t.From), t.Attempts.Refusals()
	sameSlot := key == t.Host.Key
	// Through the frontier, only the count of hops is left to bound the attempts.
	if (!sameSlot || !t.Temporary) && (refusals == 0 || refusals%2 == 1 || t.Hops >= MaxRedirects/2) {
		return again
	}
	if len(t.Targets) == 0 {
		d.Targets.note(t)
	}
	d.Targets.settle(t, true)
	setAside(t.Unarchived...)
	t.URL, t.State, t.Temporary = t.From, task.New, false
	if sameSlot || t.Kind == task.Robots {
		t.Hops = 0
	}
	if sameSlot && t.Kind != task.Robots {
		return again
	}
	t.From = ""
	return task.Next{Action: task.Move, Key: key}
}
