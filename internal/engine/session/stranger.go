package session

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	// Of each kind of page, the first few are sampled, and then one in so many.
	firstSamples, sampleEvery = 16, 64
	maxKinds                  = 32      // the rest are one more
	maxSampleSize             = 1 << 20 // bytes
	maxFailedSamples          = 3
)

// compare requests a page that has been served once more, without cookies. Where no page offers to sign out, only
// that can tell a private page from a public one: to be a witness for later, or to show that the password was accepted.
func (g *Guard) compare(t *task.Task, a *task.Answer, body []byte) {
	if !g.wantsSample(t, a) || !g.Keeper.SendsCookies(t) || !g.mayPeek(t.URL) {
		return
	}
	ours := g.read(weburl.WithoutRoute(t.URL), a.Status, a.ContentType(), body)
	ours.tag = a.Header.Get("ETag")
	a.Lease.Release()
	g.inTurn(t, func() {
		g.mu.Lock()
		wanted := g.lacksProof(t, a) // another page may have given it meanwhile
		if g.mu.Unlock(); !wanted {
			return
		}
		theirs, _, err := g.open(ours.url, nil, asStranger, func(string, *task.Request) bool { return false })
		g.mu.Lock()
		defer g.mu.Unlock()
		if err != nil || theirs.status >= http.StatusBadRequest && !hides(theirs.status) {
			g.domainOf(t.URL).failedSamples++
			return
		}
		if theirs.withholds(ours.url) {
			g.domainOf(t.URL).private, g.credible = ours.url, true
			g.Keeper.SetWitness(ours.url, true)
		}
		g.credible = g.credible || differ(ours, theirs)
	})
}

// differ reports whether a stranger's page is unlike ours by more than a token or the time of day.
func differ(ours, theirs *page) bool {
	switch {
	case theirs.url != ours.url:
		return true
	case ours.status == http.StatusNotModified:
		return theirs.status == http.StatusOK && ours.tag != "" && strings.TrimPrefix(theirs.tag, "W/") != strings.TrimPrefix(ours.tag, "W/")
	}
	return theirs.status == ours.status && (theirs.title != ours.title || theirs.offer != ours.offer || theirs.size < ours.size*4/5)
}

// wantsSample counts t's page, and reports whether it is one to compare.
func (g *Guard) wantsSample(t *task.Task, a *task.Answer) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if size, _ := strconv.Atoi(a.Header.Get("Content-Length")); size > maxSampleSize || !g.lacksProof(t, a) {
		return false
	}
	sampled, kind := g.domainOf(t.URL).sampled, kindOf(t.URL, a.Header)
	if sampled[kind] == 0 && len(sampled) >= maxKinds {
		kind = ""
	}
	sampled[kind]++
	return sampled[kind] <= firstSamples || sampled[kind]%sampleEvery == 0
}

// lacksProof is called under the guard's lock.
func (g *Guard) lacksProof(t *task.Task, a *task.Answer) bool {
	s := g.domainOf(t.URL)
	switch earlier, isPrivate := g.Keeper.Witness(t.URL); {
	case !g.mayTestify(t), s.signOut != "", s.private != "", s.failedSamples >= maxFailedSamples:
		return false
	case g.signsInAt(t) && !g.credible:
		return true
	case earlier == "": // an unchanged page has had its chance
		return g.History.Dir != "" && a.Status == http.StatusOK
	default:
		return isPrivate
	}
}

// kindOf groups pages that are likely to be all public or all private: by their top folder, and by how they may be cached.
func kindOf(u string, header http.Header) string {
	folder, rest, _ := strings.Cut(strings.TrimPrefix(weburl.Path(u), "/"), "/")
	if rest == "" {
		folder = ""
	}
	caching := header.Get("Cache-Control")
	return weburl.Host(u) + "/" + folder + strconv.FormatBool(strings.Contains(caching, "private") || strings.Contains(caching, "no-store"))
}
