package trap

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	leaving  = `(log|sign)[ _-]?(out|off)|abmelden|ausloggen|d[eé]connexion|uitloggen|cerrar[ _-]sesi[oó]n`
	harming  = `delete|remove|destroy|erase|purge|revoke|unsubscribe|deactivate|disconnect|l[oö]e?schen|supprimer|eliminar`
	changing = `del|trash|edit|cancel|disable|reset|revert|restore|rollback|approve|(un)?(watch|lock|follow|publish)|subscribe|vote|add[_-]?to[_-]?cart`
)

// A name has a word or two beside its verb. More make it the title of an article,
// as in "/how-to-delete-an-account", and so does the extension of a document.
var (
	actingSegment = regexp.MustCompile(`(?i)^((\pL+[_-]?)?(` + leaving + `)([_-]?all)?|(\pL+[_-])?(` + harming + `)((?-i:[_-]\pL+|\p{Lu}\pL+))?|trash|cancel|add[_-]?to[_-]?cart)` +
		`(\.(php|aspx?|jsp|do|action|cgi|cfm|pl))?$|^(` + leaving + `)\.html?$|:userlogout$`)
	actingValue = regexp.MustCompile(`(?i)^([\pL:]+[_.-]?)?(` + leaving + `)$|^(\pL+[_.-])?(` + harming + `)(?-i:[_-]\pL+|\p{Lu}\pL+)?$|^(` + changing + `)$`)
	actingName  = regexp.MustCompile(`(?i)^(` + leaving + `|(` + harming + `)([_-]?\pL+)?|del|add[_-]to[_-]cart|_wpnonce|sectok|sesskey|_?(csrf|xsrf)\w*|authenticity_token)$`)
	searchName  = regexp.MustCompile(`(?i)^(q|s|query|search|tags?|keywords?|term)$`)
	actingText  = regexp.MustCompile(`(?i)^\PL*((` + leaving + `|se déconnecter|sair|выйти|ログアウト|退出登录|登出)( \S+)?|(` + harming + `)( (this|my|all|from) \pL+| \pL+)?)\PL*$`)
	// Some pages act as soon as they are opened: WordPress's dashboard begins a draft, and Gitea's list of runners makes a token.
	dashboard     = regexp.MustCompile(`/wp-admin(/|/[\w/-]+\.php)?$|/(settings|admin)/actions/runners$`)
	dashboardPart = regexp.MustCompile(`/(admin-ajax|load-styles|load-scripts)\.php$`)
	// preference matches the switches whose choice a site saves with the account.
	preference = regexp.MustCompile(`(?i)^((style|diff)=(split|unified)$|whitespace=(show|ignore)|show-outdated=|set[_-]?(lang|locale|theme))`)
	document   = regexp.MustCompile(`(?i)\.(html?|pdf|md|txt)$`)
)

// Acts reports whether requesting a canonical URL may change something for a user
// who is signed in, by its words or by those of a link to it, which may be "".
func Acts(u, linkText string) bool {
	path, query, _ := strings.Cut(weburl.Target(u), "?")
	if TextActs(u, linkText) || dashboard.MatchString(path) && !dashboardPart.MatchString(path) {
		return true
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment, _, _ = strings.Cut(segment, ";"); actingSegment.MatchString(unescaped(segment)) {
			return true
		}
	}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		if value = unescaped(value); actingName.MatchString(name) || preference.MatchString(pair) || !searchName.MatchString(name) && actingValue.MatchString(value[strings.LastIndexByte(value, '/')+1:]) {
			return true
		}
	}
	return false
}

// TextActs is the part of Acts that goes by the link's text.
func TextActs[T weburl.Text](u T, linkText string) bool {
	if !MayBeginWithVerb(linkText) || !actingText.MatchString(linkText) {
		return false
	}
	path, query, _ := strings.Cut(string(weburl.Target(u)), "?")
	return query != "" || !document.MatchString(path)
}

// verbStarts holds the first two letters of each verb of actingText that begins in ASCII.
const verbStarts = "lo si ab au de ui ce se sa re er pu un di su el"

// MayBeginWithVerb spares most links the pattern, which would cost a tenth of a small page's time.
func MayBeginWithVerb(text string) bool {
	if text = strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }); len(text) < 2 {
		return false
	}
	return text[0] >= utf8.RuneSelf || text[1] >= utf8.RuneSelf || strings.Contains(verbStarts, string([]byte{text[0] | ' ', text[1] | ' '}))
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
