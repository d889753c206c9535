package session

import (
	"net/http"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

// maxFalseAlarms is how many pages may offer to sign in during a live session before that is taken for the site's habit.
const maxFalseAlarms = 5

// A witness is what can tell whether one site's session is alive. The guard's lock covers it.
type witness struct {
	signOut string // a page that offered to sign out, which it does only in a session
	served  string // failing that, the latest page that was served, which may be private

	checks      int  // begun so far
	settled     int  // the number of the last that has ended
	ended       bool // what that one found
	falseAlarms int
}

// witnessAt is called under the guard's lock.
func (g *Guard) witnessAt(u string) *witness {
	site := credentials.SiteOf(u)
	if g.witnesses[site] == nil {
		g.witnesses[site] = new(witness)
	}
	return g.witnesses[site]
}

func (g *Guard) hasWitness(t *task.Task) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.witnessAt(t.FirstURL()).signOut != ""
}

func hides(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusGone
}

// doubts reports whether an answer may be the one that a stranger gets. It keeps one that is not as a witness.
func (g *Guard) doubts(t *task.Task, a *task.Answer, page []byte) bool {
	offer := offerOf(page)
	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.witnessAt(t.URL)
	if a.Status == http.StatusOK && t.Own == nil && t.Asset == 0 && t.Session == g.number && offer != toSignIn {
		if w.served = t.URL; offer == toSignOut && w.signOut == "" {
			w.signOut, g.credible = t.URL, true
			g.Keeper.SetWitness(t.URL)
		}
	}
	return offer != toSignOut && hides(a.Status) || offer == toSignIn && w.falseAlarms < maxFalseAlarms
}

// hasEnded reports whether the session in which t was answered is over. One request for the witness serves all who wait for it.
func (g *Guard) hasEnded(t *task.Task, a *task.Answer) (ended bool) {
	g.mu.Lock()
	w := g.witnessAt(t.FirstURL())
	// Without a way back in, the end is final.
	over := g.Login.URL == "" && w.ended || g.Login.URL != "" && (!g.alive || t.Session < g.number)
	u, mustOffer, before := w.signOut, true, w.checks
	if u == "" && g.Login.URL == "" {
		u = g.Keeper.Witness(t.FirstURL()) // an earlier run's
	}
	// A page that may be public proves little, and is worth a request only where the gain is great.
	if u == "" && (g.Login.URL != "" && a.Status >= http.StatusMultipleChoices || a.Status == http.StatusUnauthorized) {
		u, mustOffer = w.served, false
	}
	g.mu.Unlock()
	if over || u == "" {
		return over
	}

	a.Lease.Release()
	g.inTurn(t, func() {
		g.mu.Lock()
		stale := w.settled <= before && t.Session == g.number
		if stale {
			w.checks++
		}
		g.mu.Unlock()
		if stale {
			p, err := g.peek(u)
			ended = err == nil && p.offer != toSignOut && (hides(p.status) || p.url != u && p.isSignIn() || mustOffer && p.status == http.StatusOK)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		if stale {
			w.ended, w.settled = ended, w.checks
		}
		if ended = w.ended || t.Session < g.number; !ended && a.Status < http.StatusMultipleChoices {
			w.falseAlarms++
		}
	})
	return ended
}
