package session

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"golang.org/x/net/html"
	"golang.org/x/text/encoding"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/retry"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/form"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A page is an answer, as far as it bears on signing in.
type page struct {
	url     string
	status  int // zero if the URL was not requested
	isLogin bool
	posted  bool // it is the answer to a POST
	title   string
	size    int
	tag     string // its ETag
	offer   offer
	form    *form.SignIn

	root     *html.Node
	base     weburl.Base
	encoding encoding.Encoding
}

func (g *Guard) read(u string, status int, contentType string, body []byte) *page {
	scanned := new(htmlscan.Scanner).Scan(body, contentType)
	p := &page{
		url: u, status: status, isLogin: g.isLogin(u), title: scanned.Title, size: len(body), offer: offerOf(scanned.Text),
		base: weburl.NewBase(u, scanned.Encoding).WithHref(scanned.Base), encoding: scanned.Encoding,
	}
	var err error
	if p.root, err = html.Parse(bytes.NewReader(scanned.Text)); err != nil {
		p.root = new(html.Node) // it is nested too deep for a form
	}
	p.form = form.FindSignIn(p.root)
	return p
}

// saysSignIn is for a page that has a form.
func (p *page) saysSignIn() bool {
	return signInTitle.MatchString(p.title) || signInTitle.MatchString(p.form.Heading()) ||
		p.status == http.StatusUnauthorized || p.status == http.StatusForbidden
}

// isBare is for a page that has a form. An error page has little to say, whatever else it holds.
func (p *page) isBare() bool { return p.status < http.StatusBadRequest && p.form.FillsPage(p.root) }

// isSignIn reports whether a page that a redirect has led to is for signing in.
func (p *page) isSignIn() bool {
	if p.status == 0 {
		return namesSignIn(p.url)
	}
	return p.form != nil && (p.isLogin || namesSignIn(p.url) || p.saysSignIn() || p.isBare())
}

// withholds reports whether p, which a request for u has led to, is how a site keeps u from a stranger.
func (p *page) withholds(u string) bool { return hides(p.status) || p.url != u && p.isSignIn() }

// isInPlace is isSignIn for a page at the URL that was asked for, where a
// password may also be wanted to unlock an article or to confirm a change.
func (g *Guard) isInPlace(p *page) bool {
	if p.form == nil || p.form.User == "" || p.offer == toSignOut {
		return false
	} else if p.saysSignIn() {
		return true
	}
	bare := p.isBare()
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.domainOf(p.url)
	s.hasBox = s.hasBox || !bare && s.signOut == ""
	return bare && !s.hasBox
}

// A manner is how the guard makes a request of its own.
type manner uint8

const (
	asCrawl    manner = iota
	asUser            // for a page that the user has named, so robots.txt is not asked
	asStranger        // without cookies
)

// send makes one request through the scheduler.
func (g *Guard) send(u string, own *task.Request, how manner) (*http.Response, error) {
	state, waiter := task.New, &task.Waiter{Ctx: g.Ctx, SignIn: true, Stranger: how == asStranger, Done: make(chan struct{})}
	if how == asUser {
		state = task.Cleared
	}
	g.Scheduler.RunErrand(&task.Task{Kind: task.Errand, State: state, URL: u, Entry: frontier.Request{URL: u}, Detail: task.Detail{Own: own}, Waiter: waiter})
	select {
	case <-waiter.Done:
		return waiter.Response, waiter.Err
	default:
		return nil, g.Ctx.Err()
	}
}

// Answer makes a the response to one of the guard's own requests, unless its body is not whole.
func (g *Guard) Answer(t *task.Task, a *task.Answer) (err error) {
	var body []byte
	if !a.IsRedirect() {
		if body, err = a.Body(g.Ctx); err != nil {
			return err
		}
	}
	t.Waiter.Response = &http.Response{StatusCode: a.Status, Header: a.Header.Clone(), Body: io.NopCloser(bytes.NewReader(bytes.Clone(body)))}
	return nil
}

// open requests u, and each target of its redirects that may allows. may is given the request that would
// go there, whose body a 307 or 308 keeps. setsCookie reports whether any of the answers did.
func (g *Guard) open(u string, own *task.Request, how manner, may func(target string, own *task.Request) bool) (p *page, setsCookie bool, err error) {
	for range retry.MaxRedirects {
		resp, err := g.send(u, own, how) //nolint:bodyclose // it is in memory
		if err != nil {
			return nil, false, err
		}
		setsCookie = setsCookie || len(resp.Header["Set-Cookie"]) > 0
		location := resp.Header.Get("Location")
		if resp.StatusCode/100 != 3 || location == "" {
			body, _ := io.ReadAll(resp.Body)
			p = g.read(u, resp.StatusCode, task.ContentType(resp.Header), body)
			p.posted, p.tag = own != nil, resp.Header.Get("ETag")
			return p, setsCookie, nil
		}
		if u, err = weburl.Resolve(u, location); err != nil {
			return nil, false, errors.New("a redirect to a bad URL")
		}
		if resp.StatusCode < http.StatusTemporaryRedirect {
			own = nil
		}
		if !may(u, own) {
			return &page{url: u}, setsCookie, nil
		}
	}
	return nil, false, retry.ErrTooManyRedirects
}

func (g *Guard) mayPeek(u string) bool {
	return g.Keeper.Scope.Contains([]byte(u)) && !g.Keeper.Acts([]byte(u)) && !namesSignIn(u)
}

// peek reads a page of the crawl's own once more, for no record.
func (g *Guard) peek(u string) (*page, error) {
	p, _, err := g.open(weburl.WithoutRoute(u), nil, asCrawl, func(target string, _ *task.Request) bool { return g.mayPeek(target) })
	return p, err
}
