package folder

import (
	"cmp"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A rule is a line of the file _redirects, as Netlify, Cloudflare Pages and GitLab Pages read it:
//
//	from [parameter=:name ...] to [status[!]]
type rule struct {
	from   *regexp.Regexp // of a path, without escapes or a last slash
	query  map[string]string
	to     string
	status int
	forced bool // it applies even where there is a file
}

var placeholder = regexp.MustCompile(`:[A-Za-z]\w*`)

// readRules passes over what the hosts do: lines that are no rule. It also leaves
// out the rules that are for another host, or for some visitors only.
func readRules(files fs.FS, origin string) (rules []rule) {
	text, _ := fs.ReadFile(files, "_redirects") // without it, the links that need it are reported
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		words := strings.Fields(line)
		if i := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); i >= 0 {
			words = words[:i]
		}
		if r, ok := parseRule(words, origin); ok {
			rules = append(rules, r)
		}
	}
	return rules
}

func parseRule(words []string, origin string) (r rule, ok bool) {
	to := 1 + slices.IndexFunc(words[min(1, len(words)):], func(word string) bool {
		return word[0] == '/' || strings.Contains(word, "://") || !strings.Contains(word, "=")
	})
	if to == 0 || len(words) > to+2 {
		return r, false
	}
	r = rule{query: map[string]string{}, to: words[to], status: http.StatusMovedPermanently}
	for _, pair := range words[1:to] {
		name, value, _ := strings.Cut(pair, "=")
		r.query[name] = value
	}
	if len(words) > to+1 {
		var status string
		status, r.forced = strings.CutSuffix(words[to+1], "!")
		r.status, _ = strconv.Atoi(status) // zero for a condition
	}
	from, err := url.PathUnescape(strings.TrimPrefix(words[0], origin))
	if err != nil || !strings.HasPrefix(from, "/") || http.StatusText(r.status) == "" {
		return r, false
	}
	pattern := placeholder.ReplaceAllStringFunc(regexp.QuoteMeta(strings.TrimSuffix(from, "/")), func(name string) string {
		return "(?P<" + name[1:] + ">[^/]+)"
	})
	if folder, splat := strings.CutSuffix(pattern, `/\*`); splat {
		pattern = folder + "(?:/(?P<splat>.*?))?"
	}
	r.from, err = regexp.Compile("^" + strings.Replace(pattern, `\*`, "(?P<splat>.*?)", 1) + "/?$")
	return r, err == nil
}

// apply returns where the rule leads, if it matches.
func (r *rule) apply(path string, query url.Values) (to string, ok bool) {
	match := r.from.FindStringSubmatch(path)
	if match == nil {
		return "", false
	}
	values := map[string]string{}
	for i, name := range r.from.SubexpNames() {
		values[":"+name] = (&url.URL{Path: match[i]}).EscapedPath()
	}
	for name, want := range r.query {
		if !query.Has(name) || !placeholder.MatchString(want) && query.Get(name) != want {
			return "", false
		}
		values[want] = url.PathEscape(query.Get(name))
	}
	return placeholder.ReplaceAllStringFunc(r.to, func(name string) string {
		if value, known := values[name]; known {
			return value
		}
		return name
	}), true
}

// redirect returns the status and the URL that the first rule for u gives, or zero. file is the one at u, if there is one.
func (s *Site) redirect(u, file string) (status int, to string) {
	asked, err := url.Parse(u)
	if err != nil {
		return 0, ""
	}
	for _, r := range s.rules {
		if file != "" && !r.forced {
			continue
		}
		// Below a base with a path, some hosts want that path in the rules, and others do not.
		to, ok := r.apply(asked.Path, asked.Query())
		if !ok || !s.Holds(resolve(s.base, to)) {
			if within, matches := r.apply("/"+s.Name(u), asked.Query()); matches {
				if to, ok = within, true; strings.HasPrefix(to, "/") {
					to = "." + to
				}
			}
		}
		if !ok {
			continue
		}
		to = resolve(s.base, to)
		// A rule that only respells a file, or leads to itself, would loop with our own redirects.
		if target, _, _ := s.find(s.Name(to)); r.status < http.StatusBadRequest && s.Holds(to) && (file != "" && target == file || to == u) {
			break
		}
		return r.status, to
	}
	return 0, ""
}

// resolve keeps ref's fragment. A bad ref stays as it is, to be reported as any bad redirect is.
func resolve(base, ref string) string {
	u, _ := weburl.NewBase(base, nil).WithFragment(ref)
	return cmp.Or(u, ref)
}
