package retry

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/redact"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	// MaxRedirects is how many redirects one URL may lead through.
	MaxRedirects = 20
	// RFC 9309 asks for at least five. Past them, there is no robots.txt.
	maxRobotsRedirects = 10
)

// ErrTooManyRedirects ends a URL that has led through MaxRedirects.
var ErrTooManyRedirects = fmt.Errorf("more than %d redirects", MaxRedirects)

// resolve returns where a Location leads from u.
func resolve(u, location string) (string, error) {
	if location == "" {
		return "", errors.New("redirect without a Location")
	}
	target, err := weburl.Resolve(u, location)
	if err != nil {
		return "", fmt.Errorf("redirect to %s: %w", redact.Quote(location), err)
	}
	return target, nil
}

// hop points t at the target of the redirect that it has just been given.
func hop(t *task.Task, target string) {
	if method := t.Method(); t.Status == http.StatusSeeOther && method != http.MethodHead ||
		t.Status <= http.StatusFound && method == http.MethodPost {
		t.AsGET = true
	}
	t.From, t.URL, t.State, t.Rendered = t.FirstURL(), target, task.New, false
	t.Temporary = t.Temporary || t.Status != http.StatusMovedPermanently && t.Status != http.StatusPermanentRedirect
	t.Hops++
}

// RedirectRobots follows a redirect of robots.txt, and reports whether there is one to follow.
func (d *Decider) RedirectRobots(t *task.Task, a *task.Answer) (task.Next, bool) {
	if a.IsRedirect() && t.Hops < maxRobotsRedirects {
		if target, err := resolve(t.URL, a.Header.Get("Location")); err == nil {
			hop(t, target)
			return task.Next{Action: task.Move, Key: d.KeyOf(target)}, true
		}
	}
	return task.Next{}, false
}

// Redirect says what becomes of a queued task that a server or a script has sent to
// location. If that is a URL to go to, it first calls seen with it.
func (d *Decider) Redirect(t *task.Task, a *task.Answer, location string, seen func(target string)) task.Next {
	target, err := resolve(t.URL, location)
	switch {
	case errors.Is(err, weburl.ErrNotHTTP) && !t.Start:
		return task.EndAs(result.Redirected, err)
	case err != nil:
		return task.EndAs(result.Broken, err)
	case t.Hops >= MaxRedirects:
		return task.EndAs(result.Broken, ErrTooManyRedirects)
	}
	if seen(target); d.Routes {
		// As in a browser, a server's redirect keeps the route unless it names a fragment.
		if !t.Rendered && !strings.Contains(location, "#") {
			location = t.URL
		}
		target += string(weburl.Route([]byte(location)))
	}
	signsIn := d.SignsIn(t, target)
	if hop(t, target); signsIn {
		return task.EndAs(result.SignedOut, result.ErrSignedOut)
	} else if err := credentials.CheckRepost(t); err != nil {
		return task.EndAs(result.Broken, err)
	} else if t.Moved {
		if t.Start {
			d.Fail(d.Scope.Widen(t))
		}
		return task.EndAs(result.Redirected, nil)
	}
	return d.Approach(t, a)
}

// Approach sends t on to the URL that it has been redirected to, if that is for t to fetch.
func (d *Decider) Approach(t *task.Task, a *task.Answer) task.Next {
	if next, ours := d.claimTarget(t, a); !ours {
		return next
	}
	if key := d.KeyOf(t.URL); key != t.Host.Key {
		return task.Next{Action: task.Move, Key: key}
	}
	t.KeepExchange(a)
	return task.Next{Action: task.Again, First: t.Temporary} // it may be a refusal, which should be known soon
}

// Restart sends t back to its first URL, as if it had never been requested.
func (g *Targets) Restart(t *task.Task, keyOf func(u string) string) task.Next {
	g.settle(t, false)
	t.URL, t.From, t.Hops, t.State = t.FirstURL(), "", 0, task.New
	t.Temporary, t.AsGET, t.Rendered, t.Held, t.Unarchived = false, false, false, nil, nil
	t.Left, t.Moved, t.AtSignIn = "", false, false
	if key := keyOf(t.URL); key != t.Host.Key {
		return task.Next{Action: task.Move, Key: key}
	}
	return task.Next{Action: task.Again, First: true}
}

// claim reports whether t's URL is wanted, and has no task of its own.
func (d *Decider) claim(t *task.Task) (bool, error) {
	switch target := []byte(t.URL); {
	case t.URL == t.From:
		return true, nil // back to the beginning, as after a cookie has been set
	case t.Start, t.Own != nil:
	case d.Acts(target):
		return false, nil
	case t.Asset > 0 && d.Scope.WantsAsset(target):
	case t.Sitemap > 0 && d.Scope.Excludes(target), t.Sitemap == 0 && !d.Scope.Wants(target):
		return false, nil
	}
	if t.Method() != http.MethodGet || t.Left != "" { // it only looks, and the target may yet have a task of its own
		return true, nil
	}
	ours, err := d.Frontier.Claim(d.Ctx, t.URL, t.From)
	// What follows a form is an answer to it, even at a known URL.
	if ours || err != nil || t.Own != nil && t.Own.Method != http.MethodGet {
		return true, err
	}
	// A loop ends at a page, once a cookie has been set, or at the limit.
	t.Looping = t.Looping || d.loops.CloseLoop(t.From, t.URL, MaxRedirects)
	return t.Looping, nil
}
