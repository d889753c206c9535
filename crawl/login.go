package crawl

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/session"
	"github.com/autothrottle/autothrottle/internal/redact"
	"github.com/autothrottle/autothrottle/internal/web/form"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A Login signs a crawl in through a form, before its first page and again whenever the
// session ends. The password goes only to the form's own site, and is stored nowhere.
type Login struct {
	URL      string // of the page with the form, which is found by its password field
	User     string
	Password string
}

// SignedOut is the [Result] of a URL that has led to a sign-in form, or that was hidden because
// the session had ended. Its record has an error and no content, and OnPage is not called.
const SignedOut = result.SignedOut

var (
	// ErrSignedOut is in the record of a [SignedOut] URL, unless the crawl has merely met a link
	// to it: without credentials, or in a session that is shown to be alive.
	ErrSignedOut = result.ErrSignedOut
	// ErrLogin is returned by [Crawler.Run], together with the cause, when [Config.Login] has failed.
	ErrLogin = session.ErrLogin
	// ErrNeedsBrowser is such a cause: the form needs a script, a captcha or a second factor. Use [Config.Cookies].
	ErrNeedsBrowser = session.ErrNeedsBrowser
)

// check leaves l with a canonical URL, or says what is wrong with it.
func (l *Login) check() error {
	if *l == (Login{}) {
		return nil
	}
	u, err := weburl.ParseTyped(l.URL)
	switch {
	case err != nil:
		return &ConfigError{"Login", fmt.Sprintf("has a bad URL, %s: %v", redact.Quote(l.URL), err)}
	case l.Password == "":
		return &ConfigError{"Login", "needs a password"}
	}
	l.URL = u
	return nil
}

// Form returns the request by which a browser would submit the first form that selector
// matches, for [Page.Follow]. It keeps the hidden fields and the defaults, and values replace them by name.
//
// A password goes only to the page's own site, and never from https to http. Since a request is
// stored with the crawl, one with a password is refused under State or Job: use [Config.Login] there.
func (p *Page) Form(selector string, values url.Values) (Request, error) {
	matches, err := p.Select(selector)
	if err != nil {
		return Request{}, err
	}
	root, err := p.Document()
	if err != nil {
		return Request{}, err
	}
	forms := form.All(root)
	i := slices.IndexFunc(forms, func(f *form.Form) bool {
		return slices.ContainsFunc(matches, func(s Selection) bool { return f.Is(s.node()) })
	})
	if i < 0 {
		return Request{}, fmt.Errorf("no form matches %s", selector)
	}
	f := forms[i]
	r := Request{Method: f.Method, password: slices.ContainsFunc(f.Fields, func(field form.Field) bool {
		return field.Type == "password" && values.Get(field.Name) != ""
	})}
	if r.URL, err = p.read.Base.Resolve(cmp.Or(f.Action, p.FinalURL)); err != nil {
		return Request{}, fmt.Errorf("the form's action: %w", err)
	}
	if r.password {
		if err := p.mayPostPassword(r); err != nil {
			return Request{}, err
		}
	}
	contentType, data := f.Encode(values, p.read.Base.Encoding())
	if f.Method == http.MethodGet {
		r.URL = weburl.Origin(r.URL) + weburl.Path(r.URL) + "?" + string(data)
	} else {
		r.Header, r.Body = http.Header{"Content-Type": {contentType}, "Origin": {weburl.Origin(p.FinalURL)}}, data
	}
	return r, nil
}

func (p *Page) mayPostPassword(r Request) error {
	if r.Method != http.MethodPost {
		return errors.New("the form would put the password in a URL")
	}
	return cmp.Or(p.mayStorePassword(), credentials.CheckPasswordRoute(p.FinalURL, r.URL))
}

func (p *Page) mayStorePassword() error {
	if cfg := &p.crawler.cfg; cfg.State != "" || cfg.Job != nil {
		return errors.New("the password would be stored with the crawl; use Config.Login, or sign in first and give Config.Cookies")
	}
	return nil
}

// holdsPassword goes by the names in r's body: the usual ones, and the one that the page's own form has.
func (p *Page) holdsPassword(r Request) bool {
	if r.password || len(r.Body) == 0 {
		return r.password
	}
	if p.IsHTML() && form.MayHavePassword(p.Body) {
		if root, err := p.Document(); err == nil {
			if f := form.FindSignIn(root); f != nil {
				return credentials.HoldsPassword(r.Body, f.Password)
			}
		}
	}
	return credentials.HoldsPassword(r.Body)
}
