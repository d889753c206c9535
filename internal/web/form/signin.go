package form

import (
	"bytes"
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A SignIn is a form that asks for one existing password.
type SignIn struct {
	*Form
	User, Password string // the names of its fields; User is "" if it asks for none
}

var (
	signingUp = regexp.MustCompile(`(?i)regist|sign[_-]?up`)
	userName  = regexp.MustCompile(`(?i)user|log|mail|account|ident`)
	captcha   = regexp.MustCompile(`(?i)captcha|turnstile|altcha`)
	oneTime   = regexp.MustCompile(`(?i)(^|[^a-z])(t?otp|mfa|2fa)|one.?time|two.?factor|passcode|(auth|verification|security).?code`)
)

// FindSignIn returns the form to sign in with, or nil. Of several, it takes the first that
// is posted, asks for a user name and is not for signing up, or else what comes nearest.
func FindSignIn(root *html.Node) (found *SignIn) {
	best := -1
	for _, f := range All(root) {
		passwords := slices.DeleteFunc(slices.Clone(f.Fields), func(field Field) bool {
			return field.Type != "password" || oneTime.MatchString(field.Name)
		})
		if len(passwords) != 1 {
			continue
		}
		s, score := &SignIn{f, f.userField(passwords[0].Name), passwords[0].Name}, 0
		for _, good := range []bool{
			!signingUp.MatchString(f.Action+attr(f.node, "id")+attr(f.node, "class")) && attr(passwords[0].node, "autocomplete") != "new-password",
			f.Method == http.MethodPost, s.User != "", !isAside(f.node),
		} {
			if score *= 2; good {
				score++
			}
		}
		if score > best {
			found, best = s, score
		}
	}
	return found
}

func (f Field) isTyped() bool {
	return (f.Type == "text" || f.Type == "email" || f.Type == "tel" || f.Type == "number") && !isHidden(f.node) && attr(f.node, "tabindex") != "-1"
}

// userField returns the field that is marked or named as the user's, or else the last before the password.
func (f *Form) userField(password string) string {
	var marked, named, last string
	for _, field := range f.Fields {
		if field.Name == password {
			break
		} else if !field.isTyped() {
			continue
		}
		if last = field.Name; strings.Contains(attr(field.node, "autocomplete"), "username") {
			marked = field.Name
		} else if field.Type == "email" || userName.MatchString(field.Name) {
			named = field.Name
		}
	}
	return cmp.Or(marked, named, last)
}

// Needs names what the form wants that only a person at a browser can give, or returns "".
func (s *SignIn) Needs() string {
	for n := range s.node.Descendants() {
		if n.Type == html.ElementNode && !isHidden(n) && captcha.MatchString(attr(n, "class")+attr(n, "id")+attr(n, "name")+attr(n, "src")) {
			return "a captcha"
		}
	}
	if slices.ContainsFunc(s.Fields, func(f Field) bool { return f.isOneTimeCode() && has(f.node, "required") }) {
		return "a second factor"
	}
	if s.Method != http.MethodPost || s.Action == "#" && has(s.node, "onsubmit") || strings.HasPrefix(strings.ToLower(s.Action), "javascript:") {
		return "a script"
	}
	return ""
}

func (f Field) isOneTimeCode() bool {
	return (f.isTyped() || f.Type == "password") && oneTime.MatchString(f.Name+" "+attr(f.node, "autocomplete"))
}

// AsksForCode reports whether a page asks for the code of a second factor.
func AsksForCode(root *html.Node) bool {
	return slices.ContainsFunc(All(root), func(f *Form) bool { return slices.ContainsFunc(f.Fields, Field.isOneTimeCode) })
}

var refused = regexp.MustCompile(`(?i)^\PL*(\pL+[:,.!] )?((wrong|invalid|incorrect|bad) (\S+ ){0,3}(password|credentials|login)|(log|sign)[ -]?in (has )?failed|` +
	`(\S+ ){0,6}password (\S+ ){0,2}(is|was) (wrong|invalid|incorrect))\PL*($|[.!] )`)

// SaysRefused reports whether a page has a message that a password was wrong. One within a form may be waiting for a script to show it.
func SaysRefused(n *html.Node) bool {
	if n.Type == html.TextNode {
		return refused.MatchString(strings.TrimSpace(n.Data))
	} else if isHidden(n) || slices.Contains([]atom.Atom{atom.Script, atom.Template, atom.Form, atom.A}, n.DataAtom) {
		return false
	}
	return slices.ContainsFunc(slices.Collect(n.ChildNodes()), SaysRefused)
}

func isHidden(n *html.Node) bool {
	return has(n, "hidden") || strings.Contains(strings.ReplaceAll(attr(n, "style"), " ", ""), "display:none")
}

func isMargin(n *html.Node) bool {
	return isHidden(n) || slices.Contains([]atom.Atom{atom.Header, atom.Footer, atom.Nav, atom.Aside, atom.Dialog}, n.DataAtom)
}

// isAside reports whether n is in a menu, a side bar or the like.
func isAside(n *html.Node) bool {
	for ; n != nil; n = n.Parent {
		if isMargin(n) {
			return true
		}
	}
	return false
}

// littleText is how many bytes of text a page may have beside its form and still be no more than the form.
const littleText = 200

// besideForm matches the links that a page for signing in has: to its site's home, to other ways in, and to the small print.
var besideForm = regexp.MustCompile(`(?i)^/?(#|$)|(log|sign)[_-]?(in|on|up)|regist|passw|forgot|reset|auth|sso|help|privacy|terms`)

// FillsPage reports whether the page has little to read or follow but the form, unlike one with a box for signing in.
func (s *SignIn) FillsPage(root *html.Node) bool {
	var measure func(*html.Node) int
	measure = func(n *html.Node) (size int) {
		switch {
		case n.Type == html.TextNode:
			return len(strings.TrimSpace(n.Data))
		case n == s.node, isMargin(n), slices.Contains([]atom.Atom{atom.Head, atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg}, n.DataAtom):
			return 0
		case n.DataAtom == atom.A && !besideForm.MatchString(attr(n, "href")):
			return littleText
		}
		for child := range n.ChildNodes() {
			size += measure(child)
		}
		return size
	}
	return !isAside(s.node) && measure(root) < littleText
}

// Heading returns the text of the h1 in the page's main element, if the form is there too.
func (s *SignIn) Heading() string {
	for above := range s.node.Ancestors() {
		if above.DataAtom != atom.Main {
			continue
		}
		for n := range above.Descendants() {
			if n.DataAtom == atom.H1 {
				return strings.TrimSpace(dom.CollectText(n))
			}
		}
	}
	return ""
}

// MayHavePassword is a quick test of a page's markup, which spares most pages their parsing.
func MayHavePassword(page []byte) bool {
	return bytes.Contains(page, []byte("assword")) || bytes.Contains(page, []byte("PASSWORD"))
}
