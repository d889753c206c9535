package crawl

import (
	"sync"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// Some servers refuse a request by redirecting it to a page that says so. It is
// then the first URL that is asked for again. And a second URL that is redirected
// to the same page must not pass for a mere alias of the first.

const (
	maxTargets = 4096
	targetPoll = 100 * time.Millisecond
)

// targets holds the URLs that redirects have led to, and that have not yet proved to be pages.
type targets struct {
	claiming sync.Mutex // held from looking here to noting a claim, and so taken before mu
	mu       sync.Mutex
	state    map[string]targetState
}

type targetState uint8

const (
	targetAsked   targetState = iota + 1 // a task is on its way there
	targetRefused                        // the next that is sent there has it
)

// awaitsTarget marks a task that looks again at where it has been redirected to.
var awaitsTarget = new(verdict)

// approach returns what was known of t's URL, and takes it if it was refused.
func (g *targets) approach(t *task) targetState {
	g.mu.Lock()
	defer g.mu.Unlock()
	state := g.state[t.url]
	if state == targetRefused && !t.mayStepBack() {
		g.state[t.url], t.targets = targetAsked, append(t.targets, t.url)
	}
	return state
}

// note records that t is on its way to a URL that it has claimed.
func (g *targets) note(t *task) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.state == nil || len(g.state) >= maxTargets {
		g.state = map[string]targetState{}
	}
	g.state[t.url], t.targets = targetAsked, append(t.targets, t.url)
}

// settle records where t's redirects have ended.
func (g *targets) settle(t *task, refused bool) {
	if len(t.targets) == 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, u := range t.targets {
		if delete(g.state, u); refused {
			g.state[u] = targetRefused
		}
	}
	t.targets = nil
}

// mayStepBack reports whether t has waited for another's news of its target, which
// then counts for t too. That is only once, or a page that is always refused would never be reached.
func (t *task) mayStepBack() bool {
	return t.verdict == awaitsTarget && !t.steppedBack && !t.AsGET && t.idempotent() && t.Hops == 1
}

// claimTarget reports whether t goes on to the URL that it has been redirected to.
// If t's next step is not zero, that is not yet known.
func (w *worker) claimTarget(t *task) (ours bool, next step, err error) {
	g := &w.judge.targets
	if t.temporary {
		g.claiming.Lock()
		defer g.claiming.Unlock()
	}
	switch g.approach(t) {
	case targetRefused:
		if t.mayStepBack() {
			t.url, t.Hops, t.temporary, t.steppedBack = t.From, 0, false, true
			return false, step{move: askAgain}, nil
		}
		return true, step{}, nil
	case targetAsked:
		if t.temporary && len(t.targets) == 0 { // or two could wait for each other
			t.keepHop(w.answer.exchange)
			return false, step{move: awaitTarget}, nil
		}
	}
	if ours, err = w.redirects.follow(t); ours {
		g.note(t)
	}
	return ours, step{}, err
}

func (t *task) turnedAway() bool {
	kind := t.attempts.Advice.Kind
	return kind.Refusal() || kind == outcome.Forbidden || kind == outcome.Challenged
}

// rewind sends t back to its first URL, if it was turned away at the end of a
// redirect. Where the redirect will surely come again, that is every other time.
func (w *worker) rewind(t *task, r ruling) (next step, rewound bool) {
	if t.Hops == 0 || t.AsGET || !t.idempotent() || !t.turnedAway() {
		return step{}, false
	}
	first := t.From
	if t.robotsFor != nil {
		first = t.robotsFor.origin + "/robots.txt"
	}
	key := w.keys.of(first)
	sameSlot, refusals := key == t.host.key, t.attempts.Refusals()
	// Through the frontier, only the count of hops is left to bound the attempts.
	if (!sameSlot || !t.temporary) && (refusals == 0 || refusals%2 == 1 || t.Hops >= MaxRedirects/2) {
		return step{}, false
	}
	if len(t.targets) == 0 {
		w.judge.targets.note(t)
	}
	w.judge.targets.settle(t, true)
	t.url, t.From, t.site, t.vetted, t.temporary = first, "", nil, false, false
	switch {
	case t.robotsFor != nil:
		t.Hops = 0
		return step{move: robotsMoved, key: key}, true
	case sameSlot:
		t.From, t.Hops = first, 0
		return step{move: askAgain, wait: r.wait, first: r.first}, true
	}
	w.ledger.finish(t, &result{found: []frontier.Request{{
		Key: key, URL: first, Depth: t.entry.Depth, Priority: t.entry.Priority, Payload: t.payload(), Repeat: true,
	}}})
	return step{}, true
}
