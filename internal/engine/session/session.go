// Package session tells when a crawl is signed out, and signs it in through a form.
//
// A site shows that a session has ended in one of two ways. It leads to a sign-in form,
// which is plain. Or it answers as it does to any stranger: with a 404 for a private page,
// or a public page without the private links. Such an answer is only doubted, and settled
// by asking again for a witness: a page that was served while the session was alive.
package session

import (
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/history"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/retry"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/form"
	"github.com/autothrottle/autothrottle/internal/web/shell"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	// maxSignIns is how many new sessions one URL may call for.
	maxSignIns = 3
	// maxFruitless is how many sign-ins in a row may fail to open the page that called for
	// them. Such pages are closed to the account, and a site may lock one that signs in without end.
	maxFruitless = 3
	// maxKnown bounds the memory of which URLs are sign-in pages, which then begins afresh.
	maxKnown = 4096
)

// Options configure a [Guard].
type Options struct {
	task.Stopper
	Keeper    *credentials.Keeper
	Scheduler *scheduler.Scheduler
	History   *history.History
	Targets   *retry.Targets
	Warn      func(message string)
	Login     Login // with a canonical URL; zero if the crawl cannot sign itself in
}

// A Guard watches over a crawl's sessions. It is safe for concurrent use.
type Guard struct {
	Options
	turn    chan struct{} // held while it makes requests of its own
	explain sync.Once     // that the last private page may have been deleted

	mu      sync.Mutex
	isForm  map[string]bool // for the targets of redirects that have been read
	domains map[string]*domain

	// With a Login:
	number    int  // of sessions so far
	alive     bool // as far as is known
	credible  bool // something has shown that the password was accepted
	gotCookie bool // at the last sign-in; that is credible once a page is served
	doubted   bool // an answer may have been a stranger's
	tried     bool // more than dead links have been requested
	fruitless int
}

// New returns a guard.
func New(o Options) *Guard {
	return &Guard{Options: o, turn: make(chan struct{}, 1), isForm: map[string]bool{}, domains: map[string]*domain{}}
}

// Admits reports whether t may be sent now. If not, it is passed to SignIn without its permit.
func (g *Guard) Admits(t *task.Task) bool {
	if g.Login.URL == "" || t.Kind != task.Queued {
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	t.Session = g.number
	return g.alive
}

// SignIn returns when there is a session for t, or the crawl has stopped for want of one.
func (g *Guard) SignIn(t *task.Task) {
	g.inTurn(t, func() {
		if !g.Admits(t) {
			g.Fail(g.signIn())
		}
	})
}

// inTurn runs f, which may make requests, while no other does. t's worker is lent to those requests.
func (g *Guard) inTurn(t *task.Task, f func()) {
	g.Scheduler.StandAside(t, func() {
		select {
		case g.turn <- struct{}{}:
			defer func() { <-g.turn }()
			if !g.Stopped() {
				f()
			}
		case <-g.Ctx.Done():
		}
	})
}

// watches reports whether t asks for a page that may turn out to need a session. The answer to a form stands as it is.
func (g *Guard) watches(t *task.Task) bool {
	if t.Kind != task.Queued || t.Own != nil && t.Own.Method != http.MethodGet && !t.Own.Reads {
		return false
	}
	first := []byte(t.FirstURL())
	return (t.Own != nil || g.Keeper.Scope.HasHost(first) || g.Keeper.SignedInAt(first)) && !namesSignIn(t.FirstURL())
}

// Check looks at t's answer before it is read, and returns next unless the answer is a stranger's.
func (g *Guard) Check(t *task.Task, a *task.Answer, next task.Next) task.Next {
	if t.Hops == 0 && !g.Keeper.SignedIn() || !a.Reported || a.Err != nil || a.IsRedirect() || !g.watches(t) {
		return next
	} else if t.AtSignIn && next.Action != task.Read { // a refusal on the way is retried
		return next
	}
	var page []byte
	if isHTML, _ := task.DeclaresHTML(a.ContentType()); isHTML && a.Streamed == nil {
		page, _ = a.Body(g.Ctx) // the reader reports a failure
	}
	// In a live session, a form at the very URL that was asked for is that URL's own page.
	if g.ShowsForm(t, t.URL, page) && (t.Hops > 0 || a.Status != http.StatusOK || !g.hasWitness(t) || g.sessionEnded(t, a)) {
		return task.EndAs(result.SignedOut, result.ErrSignedOut)
	}
	offer, doubted := g.weigh(t, a, page)
	if doubted && g.sessionEnded(t, a) {
		if again, ok := g.renew(t, true); ok {
			return again
		}
		if g.giveUp(t); a.Status >= http.StatusBadRequest {
			return task.EndAs(result.SignedOut, fmt.Errorf("%w: %w", result.ErrSignedOut, result.StatusError(a.Status)))
		}
	} else if (doubted || t.SignIns > 0) && a.Status < http.StatusBadRequest {
		g.mu.Lock()
		defer g.mu.Unlock()
		if t.SignIns > 0 {
			g.fruitless = 0
		}
		if s := g.domainOf(t.URL); doubted && s.checks > 0 {
			s.falseAlarms[offer]++
		}
	}
	return next
}

// weigh learns what an answer says of the session, and reports whether it is to be doubted.
func (g *Guard) weigh(t *task.Task, a *task.Answer, page []byte) (_ offer, doubted bool) {
	if !g.Keeper.SignedInAt([]byte(t.URL)) {
		return neither, false
	}
	offer := offerOf(page)
	if a.Status == http.StatusOK {
		g.noteServed(t, offer)
	}
	if a.Status == http.StatusOK || a.Status == http.StatusNotModified {
		g.compare(t, a, page)
	}
	return offer, g.doubts(t, a.Status, page, offer)
}

// ShowsForm reports whether t has been given a sign-in form in place of its page. at is where
// the page is by now, which a script may have changed.
func (g *Guard) ShowsForm(t *task.Task, at string, page []byte) (is bool) {
	first := t.FirstURL()
	led := t.Temporary || weburl.WithoutRoute(at) != weburl.WithoutRoute(t.URL) || at != first && namesSignIn(at)
	if !led && !t.AtSignIn && !g.Keeper.SignedInAt([]byte(at)) || !g.watches(t) {
		return false
	}
	if t.AtSignIn {
		return true
	} else if !led { // many a site shows its form to anyone who asks for it
		asked := aboutSigningIn.MatchString(weburl.Target(first)) || g.Login.URL != "" && at == g.Login.URL && !t.Start
		return !asked && form.MayHavePassword(page) && g.isInPlace(g.read(at, t.Status, "text/html", page))
	}
	is = form.MayHavePassword(page) && g.read(at, t.Status, "text/html", page).isSignIn() ||
		t.Temporary && namesSignIn(at) && page != nil && shell.Is(page) // a script builds the form
	g.remember(at, is)
	return is
}

func (g *Guard) remember(u string, isForm bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.isForm) >= maxKnown {
		clear(g.isForm)
	}
	g.isForm[u] = isForm
}

func (g *Guard) recall(u string) (isForm, known bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	isForm, known = g.isForm[u]
	return isForm, known
}

// SawRedirect notes that t is sent to target, and reports whether t ends there, signed out. A site may send
// a visitor to sign in and straight back, as a guest or by a lasting cookie, so such a redirect is followed.
// With a Login it is not, since some such pages end the session that has just been renewed.
func (g *Guard) SawRedirect(t *task.Task, target string) (ends bool) {
	if namesSignIn(target) && (leadsBack(target, t.URL) || g.isLogin(target)) && g.watches(t) {
		t.AtSignIn = true
	} else if withoutQuery(target) == withoutQuery(t.FirstURL()) {
		t.AtSignIn = false
	}
	return t.AtSignIn && g.Login.URL != ""
}

func (g *Guard) isLogin(u string) bool {
	return g.Login.URL != "" && withoutQuery(u) == withoutQuery(g.Login.URL)
}

// Review has the last word on a task that has come to its end. If that was
// at a sign-in page, the task is signed out, or begins again in a new session.
func (g *Guard) Review(t *task.Task, a *task.Answer, next task.Next) task.Next {
	if next.Action != task.End || g.Stopped() {
		return next
	}
	switch e := next.Ending; {
	case e.Result == result.SignedOut && e.Err == result.ErrSignedOut: //nolint:errorlint // a wrapped one has been through renew
	case t.AtSignIn && errors.Is(e.Err, retry.ErrTooManyRedirects):
	case e.Result == result.Redirected && e.Err == nil, errors.Is(e.Err, result.ErrDisallowed):
		if t.Hops == 0 || !g.watches(t) || !t.AtSignIn && !g.leadsToForm(t, a) {
			return next
		}
	default:
		return next
	}
	signedIn := g.Keeper.SignedInAt([]byte(t.FirstURL()))
	if signedIn {
		if again, ok := g.renew(t, false); ok {
			return again
		}
		if g.sessionEnded(t, a) {
			if again, ok := g.renew(t, true); ok {
				return again
			}
		}
		g.giveUp(t)
	}
	if signedIn || t.Start {
		return task.EndAs(result.SignedOut, fmt.Errorf("%w: it leads to a sign-in form", result.ErrSignedOut))
	}
	return task.EndAs(result.SignedOut, errMembersOnly)
}

// errMembersOnly is not ErrSignedOut: a crawl without credentials is complete without such pages.
var errMembersOnly = errors.New("it leads to a sign-in form")

// signsInAt reports whether the crawl's Login is for t's domain.
func (g *Guard) signsInAt(t *task.Task) bool {
	return g.Login.URL != "" && (g.Keeper.Scope.HasHost([]byte(t.FirstURL())) || weburl.DomainOf(t.FirstURL()) == weburl.DomainOf(g.Login.URL))
}

// giveUp notes that there is no session for t. If there has never been one, the crawl ends.
func (g *Guard) giveUp(t *task.Task) {
	g.Keeper.MarkSignedOut()
	g.mu.Lock()
	refused := g.signsInAt(t) && !g.credible
	if g.mu.Unlock(); refused {
		g.Fail(g.failure(errRefused))
	}
}

// leadsToForm judges the target of a redirect that t is not to request: it is known, forbidden or out of scope.
func (g *Guard) leadsToForm(t *task.Task, a *task.Answer) (is bool) {
	if is, known := g.recall(t.URL); known {
		return is
	}
	matters := t.Start || g.Keeper.SignedInAt([]byte(t.FirstURL()))
	if !matters || !t.Temporary || !g.mayPeek(t.URL) {
		return (matters || t.Temporary) && namesSignIn(t.URL)
	}
	a.Lease.Release()
	g.inTurn(t, func() {
		var known bool
		if is, known = g.recall(t.URL); !known {
			p, err := g.peek(t.URL)
			if is = err == nil && p.isSignIn(); err == nil || errors.Is(err, result.ErrDisallowed) {
				g.remember(t.URL, is)
			}
		}
	})
	return is
}

// renew sends t back to its first URL for a new session, if that may help. sure says that a witness has shown the end of the last.
func (g *Guard) renew(t *task.Task, sure bool) (again task.Next, ok bool) {
	if !g.signsInAt(t) {
		return task.Next{}, false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch sure = sure && !g.domainOf(t.FirstURL()).byEarlier; {
	case !g.alive, t.Session < g.number: // another task has noticed first
	case !g.credible, t.SignIns >= maxSignIns, !sure && (t.SignIns > 0 || g.fruitless >= maxFruitless):
		return task.Next{}, false
	default:
		g.alive = false
		g.fruitless++
		t.SignIns++
	}
	return g.Targets.Restart(t, g.Scheduler.Keys.Of), true
}
