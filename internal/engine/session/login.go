package session

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/redact"
	"github.com/autothrottle/autothrottle/internal/web/form"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A Login is crawl.Login, which explains the fields.
type Login struct{ URL, User, Password string }

// The errors that package crawl publishes.
var (
	ErrLogin        = errors.New("cannot sign in")
	ErrNeedsBrowser = errors.New("only a person at a browser can get past that")
)

var errRefused = errors.New("the user name or password was refused")

func (g *Guard) failure(cause error) error {
	return fmt.Errorf("%w at %s: %w", ErrLogin, redact.URL(g.Login.URL), cause)
}

// Verdict is for the end of a run. It fails if the site has answered as to a stranger, and has never shown that it took the password.
func (g *Guard) Verdict() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.number == 0 || g.credible || !g.doubted || !g.tried {
		return nil
	}
	return g.failure(errors.New("the site still answers as it does to a stranger, so the user name or password seems to be refused"))
}

// signIn begins a session. It is called in the guard's turn.
func (g *Guard) signIn() error {
	landing, gotCookie, err := g.submit()
	if err != nil {
		return g.failure(err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.number++
	g.alive, g.credible, g.gotCookie = true, g.credible || landing.offer == toSignOut, gotCookie
	g.doubted = g.doubted || landing.offer == toSignIn
	clear(g.isForm)
	clear(g.domains)
	if landing.offer == toSignOut && !landing.posted && g.mayPeek(landing.url) {
		g.domainOf(landing.url).signOut = landing.url
	}
	return nil
}

// submit fills in the form and posts it, once. gotCookie says that the site has given what may be a session.
func (g *Guard) submit() (landing *page, gotCookie bool, err error) {
	hadCookies := len(g.Keeper.DomainCookies(g.Login.URL)) > 0
	// A link that acts is left even here, as WordPress's dashboard is.
	harmless := func(target string, _ *task.Request) bool { return !g.Keeper.Acts([]byte(withoutQuery(target))) }
	p, _, err := g.open(g.Login.URL, nil, asUser, harmless)
	switch {
	case err != nil:
		return nil, false, err
	case p.form == nil && (p.offer == toSignOut || hadCookies && p.url != g.Login.URL && !namesSignIn(p.url) && p.status < http.StatusBadRequest):
		return p, true, nil // the session that was given or saved still holds
	case p.form == nil && p.status >= http.StatusBadRequest:
		return nil, false, result.StatusError(p.status)
	case p.form == nil:
		return nil, false, fmt.Errorf("the page has no form with a password field, so it may need a script: %w", ErrNeedsBrowser)
	case p.form.Needs() != "":
		return nil, false, fmt.Errorf("the form needs %s: %w", p.form.Needs(), ErrNeedsBrowser)
	case p.form.User != "" && g.Login.User == "":
		return nil, false, errors.New("the form asks for a user name, and none was given")
	}
	action, err := p.base.Resolve(p.form.Action)
	if p.form.Action == "" {
		action, err = p.url, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("the form's action: %w", err)
	}
	mayPost := func(target string) error {
		return cmp.Or(credentials.CheckPasswordRoute(g.Login.URL, target), credentials.CheckPasswordRoute(p.url, target))
	}
	if err := mayPost(action); err != nil {
		return nil, false, err
	}

	values := url.Values{p.form.Password: {g.Login.Password}}
	if p.form.User != "" {
		values.Set(p.form.User, g.Login.User)
	}
	contentType, body := p.form.Encode(values, p.encoding)
	header := http.Header{"Content-Type": {contentType}, "Origin": {weburl.Origin(p.url)}, "Referer": {p.url}}
	var stray error
	landing, setsCookie, err := g.open(action, &task.Request{Method: http.MethodPost, Header: header, Body: body}, asUser,
		func(target string, own *task.Request) bool {
			if own != nil {
				stray = mayPost(target)
			}
			return stray == nil && harmless(target, own)
		})
	if err = cmp.Or(stray, err); err == nil {
		if p.offer == toSignOut && landing.form != nil { // the site offers that to anyone
			landing.offer = toSignIn
		}
		err = refusal(landing)
	}
	return landing, err == nil && setsCookie && !landing.posted && landing.offer != toSignIn, err
}

// refusal says why the page that the form has led to is not the start of a session, or returns nil.
func refusal(p *page) error {
	switch {
	case secondFactor.MatchString(weburl.Path(p.url)), p.root != nil && p.form == nil && form.AsksForCode(p.root):
		return fmt.Errorf("the site asks for a second factor: %w", ErrNeedsBrowser)
	case p.offer == toSignOut:
		return nil
	case p.form != nil && p.form.Needs() == "a captcha":
		return fmt.Errorf("%w, or the form now needs a captcha: %w", errRefused, ErrNeedsBrowser)
	case p.posted && p.status >= http.StatusInternalServerError:
		return result.StatusError(p.status)
	case p.isSignIn(), p.posted && p.form != nil, p.root != nil && form.SaysRefused(p.root):
		return errRefused
	case p.posted && p.status >= http.StatusBadRequest:
		return fmt.Errorf("%w (%w)", errRefused, result.StatusError(p.status))
	}
	return nil
}
