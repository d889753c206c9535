package session

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	signingIn  = `(log|sign)[ _-]?(in|on)|anmeld(en|ung)|connexion|inloggen`
	signingOut = `(log|sign)[_-]?(out|off)|abmelden|deconnexion|uitloggen`
	// endOfLink lets a word end a path or a parameter, and not begin the name of an article.
	endOfLink = `(\.(php|aspx?|jsp|do|action|cgi))?/?([?&#"'\s>]|$)`
)

var (
	signInPath = regexp.MustCompile(`(?i)([/=.:_-]|user)(` + signingIn + `)(\.\w+)?/?($|[?&;#])|/sessions?/new($|\?)`)
	// singleSignOn matches the first request of OpenID Connect and of SAML.
	singleSignOn = regexp.MustCompile(`[?&](SAMLRequest=|client_id=.*&redirect_uri=|redirect_uri=.*&client_id=)`)
	// aboutSigningIn matches more loosely the URLs that may show a form even to a user who is signed in.
	aboutSigningIn = regexp.MustCompile(`(?i)` + signingIn + `|auth([^o]|$)|session|sso|regist|sign[_-]?up|passw`)
	signInTitle    = regexp.MustCompile(`(?i)(^|[|:·»›–—-] )(please |user |member )?(` + signingIn + `|se connecter|iniciar sesión|ログイン|登录|вход)($| [|:·«‹–—-]| to | required)`)
	secondFactor   = regexp.MustCompile(`(?i)[/_-](two[_-]?factor|2fa|mfa|t?otp|webauthn)\b`)
)

// namesSignIn reports whether u, by its words, is a page for signing in.
func namesSignIn(u string) bool {
	return signInPath.MatchString(weburl.Target(u)) || singleSignOn.MatchString(u)
}

// leadsBack reports whether target has a parameter that names the page to return to.
func leadsBack(target, from string) bool {
	_, query, _ := strings.Cut(target, "?")
	values, _ := url.ParseQuery(query) // what can be read is enough
	for _, value := range values {
		if value[0] == weburl.Target(from) || value[0] == weburl.Path(from) || value[0] == from {
			return true
		}
	}
	return false
}

func withoutQuery(u string) string {
	u, _, _ = strings.Cut(u, "?")
	return u
}

// Each pattern begins with a literal, which the search skips to. "url" is for a refresh in a meta element.
var (
	signInLinks  = append(linkPatterns(signingIn, "href", "url"), regexp.MustCompile(`type=["']?password`))
	signOutLinks = append(linkPatterns(signingOut, "href", "action", "data-url"), regexp.MustCompile(`>\s*(log|sign) ?(out|off)\s*</(a|button)>`))
)

func linkPatterns(words string, attributes ...string) (patterns []*regexp.Regexp) {
	for _, name := range attributes {
		patterns = append(patterns, regexp.MustCompile(name+`=["']?[^"'\s<>]*(`+words+`)`+endOfLink))
	}
	return patterns
}

// An offer is what a page's links and forms offer the visitor, which tells who the site takes them for.
type offer uint8

const (
	neither offer = iota
	toSignIn
	toSignOut
)

func offerOf(page []byte) offer {
	page = bytes.ToLower(page)
	matches := func(pattern *regexp.Regexp) bool { return pattern.Match(page) }
	switch {
	case slices.ContainsFunc(signOutLinks, matches):
		return toSignOut
	case slices.ContainsFunc(signInLinks, matches):
		return toSignIn
	}
	return neither
}
