package trap

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// The names of parameters that say who is visiting, not what.
var (
	tracking = regexp.MustCompile(`(?i)^(utm_\w+|([dgy]|fb|tt|tw)clid|msclkid|[gw]braid|gad_source|gclsrc|srsltid|igshid|mkt_tok|` +
		`mc_[ce]id|_ga|_gl|_hsenc|_hsmi|__hs(tc|sc|fp)|(mtm|pk)_(campaign|source|medium|keyword|kwd|content))$`)
	session = regexp.MustCompile(`(?i)^(jsessionid|phpsessid|aspsessionid\w*|cfid|cftoken|oscsid|zenid)$`)
	// Sites also use these to choose a page, as "sid" for a story.
	doubtful = regexp.MustCompile(`(?i)^(ref|referr?er|ref_src|source|via|sid|sess(ion)?_?(id)?)$`)

	pathParameter = regexp.MustCompile(`;[^;/=]+=[^;/]*|/\(S\(\w+\)\)`) // the second is ASP.NET's session
	shortNumber   = regexp.MustCompile(`^\d{1,7}$`)
	indexFile     = regexp.MustCompile(`(?i)/(index|default)\.(s?html?|php|aspx?|jsp)$`)
)

// without returns a canonical URL without the parameters that have such names.
func without(u string, names ...*regexp.Regexp) string {
	if !strings.ContainsAny(u, "?;(") {
		return u
	}
	unwanted := func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "/(S(") {
			name = "aspsessionid"
		}
		return slices.ContainsFunc(names, func(re *regexp.Regexp) bool { return re.MatchString(strings.TrimPrefix(name, ";")) })
	}
	if page, route, hasRoute := strings.Cut(u, "#"); hasRoute {
		return without(page, names...) + "#" + route
	}
	path, query, hasQuery := strings.Cut(u, "?")
	path = pathParameter.ReplaceAllStringFunc(path, func(pair string) string {
		if unwanted(pair) {
			return ""
		}
		return pair
	})
	if kept := slices.DeleteFunc(strings.Split(query, "&"), unwanted); hasQuery && len(kept) > 0 {
		return path + "?" + strings.Join(kept, "&")
	}
	return path
}

// Untracked returns u without the parameters of analytics and advertising.
func Untracked(u string) string { return without(u, tracking) }

// Plain also takes out session IDs. URLs that are the same without them are one page.
func Plain(u string) string { return without(u, tracking, session) }

// HasDoubtful reports whether u has a parameter, such as "ref", that seldom chooses the page.
func HasDoubtful(u string) bool { return without(u, doubtful) != u }

// numbered reports whether such a parameter has a short number, and so may well choose the page.
func numbered(query string) bool {
	return slices.ContainsFunc(strings.Split(query, "&"), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return doubtful.MatchString(name) && shortNumber.MatchString(value)
	})
}

// Place returns what the spellings of one page's URL have in common: no scheme,
// "www.", parameters, index file or final slash.
func Place(u string) string {
	u = strings.TrimPrefix(withoutParameters(u)[len(weburl.Scheme(u))+len("://"):], "www.")
	if name := u[strings.LastIndexByte(u, '/')+1:]; name != "" && strings.IndexByte("iIdD", name[0]) >= 0 {
		u = indexFile.ReplaceAllString(u, "")
	}
	return strings.TrimSuffix(u, "/")
}

// Likeness returns keys of which two copies of a page share at least one.
// canonical is the page's canonical link, or "". It never decides alone, since
// sites also point it at the first page of a list, or at the home page.
func Likeness(u, canonical, title string, content Content) []uint64 {
	canonical = Plain(cmp.Or(canonical, u))
	keys := []uint64{xxh3.HashStringSeed(Place(canonical), content.Whole)}
	if title == "" {
		return keys
	}
	// The other keys are for copies that differ a little.
	split := func(u string) (path, query string) {
		path, query, _ = strings.Cut(u, "?")
		return indexFile.ReplaceAllString(path, "/"), query
	}
	path, query := split(Plain(u))
	_, bareQuery := split(without(u, tracking, session, doubtful))
	if canonicalPath, canonicalQuery := split(canonical); query == canonicalQuery || bareQuery == canonicalQuery {
		// One product in two categories has other breadcrumbs and neighbours in each.
		keys = append(keys, xxh3.HashStringSeed(canonicalPath+"?"+canonicalQuery, content.Core))
		if path == canonicalPath && !numbered(query) {
			query = canonicalQuery
		}
	}
	return append(keys, xxh3.HashStringSeed(path+"?"+query+"\n"+title, content.Words))
}

// Repeated notes a key, and reports whether it has been noted of late.
func (c *Copies) Repeated(key uint64) bool { return c.add(key) > 0 }
