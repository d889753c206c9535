package session

import (
	"net/http"

	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/redact"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxFalseAlarms is how many pages may offer to sign in during a live session before that is taken for the site's habit.
const maxFalseAlarms = 5

// linksPerFalseAlarm is how many pages with a link to sign out earn one more false alarm for a page that offers nothing.
const linksPerFalseAlarm = 16

const mayBeDeleted = " was private and is now hidden, so the run counts as signed out; if the site has deleted all its private pages, use a new state"

// A witness is a page that was served in a session, and is requested again to test it.
type witness struct {
	url     string
	kind    witnessKind
	earlier bool // it is from an earlier run or session, and may have been deleted since
}

type witnessKind uint8

const (
	offersSignOut witnessKind = iota // which a site does only in a session
	private                          // a stranger did not get it
	maybePublic
)

// A testimony is what a witness has said of a session.
type testimony uint8

const (
	unknown testimony = iota
	goesOn
	hasEnded
)

// A domain is what the guard knows of its session at one domain. The guard's lock covers it.
type domain struct {
	// The witnesses of each kind, best first.
	signOut, private, served string

	hasBox      bool           // pages with content have a form for signing in, so a form alone says nothing
	sampled     map[string]int // the pages of each kind; see compare
	checks      int            // begun so far
	settled     int            // the number of the last that has ended
	found       testimony      // by that one
	byEarlier   bool           // its witness was from before this session, which may never have begun
	falseAlarms [toSignOut]int // by what the page offered

	signOutLinks  int // pages that have had one
	failedSamples int
}

// domainOf is called under the guard's lock.
func (g *Guard) domainOf(u string) *domain {
	name := weburl.DomainOf(u)
	if g.domains[name] == nil {
		g.domains[name] = &domain{sampled: map[string]int{}}
	}
	return g.domains[name]
}

func (g *Guard) hasWitness(t *task.Task) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.domainOf(t.FirstURL()).signOut != ""
}

func hides(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusGone
}

// mayTestify reports whether t's page, if it is served, could be a witness. It is called under the guard's lock.
func (g *Guard) mayTestify(t *task.Task) bool {
	return t.Own == nil && t.Asset == 0 && t.Session == g.number
}

// noteServed keeps a page as a witness, unless it is the one that a stranger gets.
func (g *Guard) noteServed(t *task.Task, offer offer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.mayTestify(t) || offer == toSignIn && (g.Login.URL == "" || g.credible) {
		return
	}
	s := g.domainOf(t.URL)
	s.served = t.URL
	if offer == toSignOut && s.signOut == "" {
		s.signOut, g.credible = t.URL, true
		g.Keeper.SetWitness(t.URL, false)
	} else if offer == neither && g.gotCookie && !g.credible {
		earlier, _ := g.Keeper.Witness(t.URL)
		g.credible = earlier == "" // or there is a better test than a cookie
	}
}

// doubts reports whether an answer may be the one that a stranger gets.
func (g *Guard) doubts(t *task.Task, status int, page []byte, offer offer) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.domainOf(t.URL)
	earlier, isPrivate := g.Keeper.Witness(t.URL)
	// Some sites show a stranger no way in, so the only sign is that the way out has gone.
	lostLink := status == http.StatusOK && len(page) > 0 && (s.signOut != "" || earlier == t.URL && !isPrivate)
	var is bool
	switch offer {
	case toSignOut:
		s.signOutLinks++
	case toSignIn:
		is = hides(status) || s.falseAlarms[offer] < maxFalseAlarms
	case neither:
		is = hides(status) || lostLink && s.falseAlarms[offer] <= s.signOutLinks/linksPerFalseAlarm
	}
	g.doubted, g.tried = g.doubted || is, g.tried || t.Start || status < http.StatusBadRequest
	return is
}

// sessionEnded reports whether the session in which t was answered is over. One request for the witness serves all who wait for it.
func (g *Guard) sessionEnded(t *task.Task, a *task.Answer) (ended bool) {
	g.mu.Lock()
	s := g.domainOf(t.FirstURL())
	known, w, checksBefore := g.knownEnded(t, s), g.bestWitness(t, a, s), s.checks
	g.mu.Unlock()
	if known || w.url == "" {
		return known
	}
	a.Lease.Release()
	g.inTurn(t, func() {
		if g.beginCheck(t, s, checksBefore) {
			found := g.testify(w)
			if g.endCheck(s, w, found); found == hasEnded && w.earlier && w.kind == private {
				g.explain.Do(func() { g.Warn(redact.URL(w.url) + mayBeDeleted) })
			}
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		ended = s.found == hasEnded || t.Session < g.number
	})
	return ended
}

// knownEnded is called under the guard's lock.
func (g *Guard) knownEnded(t *task.Task, s *domain) bool {
	if g.Login.URL == "" {
		return s.found == hasEnded // without a way back in, that is final
	}
	return !g.alive || t.Session < g.number
}

// bestWitness returns one without a URL if none is worth a request. It is called under the guard's lock.
func (g *Guard) bestWitness(t *task.Task, a *task.Answer, s *domain) witness {
	switch earlier, isPrivate := g.Keeper.Witness(t.FirstURL()); {
	case s.signOut != "":
		return witness{url: s.signOut, kind: offersSignOut}
	case s.private != "":
		return witness{url: s.private, kind: private}
	case earlier != "" && !isPrivate:
		return witness{url: earlier, kind: offersSignOut, earlier: true}
	case earlier != "" && !g.History.MayPostpone(t): // until then, the run may find one that is still there
		return witness{url: earlier, kind: private, earlier: true}
	case a.Status == http.StatusUnauthorized, g.Login.URL != "" && (t.Hops > 0 || a.Status != http.StatusOK || !g.credible):
		return witness{url: s.served, kind: maybePublic} // it proves little, but here the gain is great
	}
	return witness{}
}

// beginCheck reports whether t still needs a check of its own: none has been made, and no session begun, while it waited.
func (g *Guard) beginCheck(t *task.Task, s *domain, checksBefore int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.settled > checksBefore || t.Session != g.number {
		return false
	}
	s.checks++
	return true
}

func (g *Guard) endCheck(s *domain, w witness, found testimony) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.found, s.settled, s.byEarlier = found, s.checks, w.earlier
	// A page that was served in this session and is now hidden shows that the password had opened it.
	g.credible = g.credible || found == goesOn || found == hasEnded && !w.earlier
}

// testify requests a witness.
func (g *Guard) testify(w witness) testimony {
	switch p, err := g.peek(w.url); {
	case err != nil:
	case p.offer == toSignOut:
		return goesOn
	case p.withholds(w.url), w.kind == offersSignOut && p.status == http.StatusOK:
		return hasEnded
	case w.kind == private && p.status == http.StatusOK && p.url == w.url && p.form == nil:
		return goesOn
	}
	return unknown
}
