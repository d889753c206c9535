package extract

import (
	"fmt"
	"regexp"
	"strings"
)

// A mistake is a common one in selectors, with the change that undoes it.
type mistake struct {
	pattern *regexp.Regexp
	mend    string
	reason  string
}

var (
	cssMistakes = []mistake{
		{regexp.MustCompile(`(?i)(\s*)>(\s*tr\b)`), "$1> tbody >$2", impliedBody},
		{regexp.MustCompile(`(\S)::text$`), "$1 ::text", "::text is an element's own text, and this text is in an element within it"},
		{regexp.MustCompile(`(\S)(::(attr|url)\()`), "$1 $2", "the attribute is on an element within the match"},
		{regexp.MustCompile(`(::(attr|url)\(\W?)src\b`), "${1}data-src", "a script fills in src later"},
		{regexp.MustCompile(`(\.[\w-]+) +([\w-]+)`), "$1.$2", "each class of an element needs its own dot"},
		{regexp.MustCompile(`^([\w-]+)(::.*)?$`), ".$1$2", "a class needs a dot"},
	}
	xpathMistakes = []mistake{
		{regexp.MustCompile(`([^/])/tr\b`), "$1/tbody/tr", impliedBody},
		{regexp.MustCompile(`@class\s*=\s*("[^"]*"|'[^']*')`), "contains(@class, $1)", "@class holds all the classes of an element"},
		{regexp.MustCompile(`text\(\)\s*=`), "normalize-space()=", "the text has white space around it, or elements within it"},
		{regexp.MustCompile(`([^/])/text\(\)$`), "$1//text()", "the text is in an element within the match"},
	}
	jsonMistakes = []mistake{
		{regexp.MustCompile(`^\$\.?([^.])`), "$$..$1", "it lies deeper"},
	}
)

const impliedBody = "HTML puts a table's rows in a tbody, even where the markup has none"

// Explain says why a field, or the selector of rows if field is "", matches
// nothing in d. It returns "" if it cannot tell.
func (t *Table) Explain(d *Document, field string) string {
	if field == "" {
		return d.Explain(t.each)
	}
	rows := t.rowMatches(d)
	for _, f := range t.fields {
		if f.Name != field {
			continue
		}
		if reason := d.explain(f.Selector, rows); reason != "" || t.each == nil {
			return reason
		}
		if d.finds(f.Selector, []Match{{}}) {
			return "it matches only outside the rows, and a field is looked for within its row"
		}
	}
	return ""
}

// Explain says why s matches nothing in d, or returns "" if it cannot tell.
func (d *Document) Explain(s *Selector) string { return d.explain(s, []Match{{}}) }

func (d *Document) explain(s *Selector, within []Match) string {
	mistakes := xpathMistakes
	if _, isCSS := s.query.(cssQuery); isCSS {
		mistakes = cssMistakes
	} else if s.IsJSONPath() {
		mistakes = jsonMistakes
	}
	switch {
	case d.finds(s, within): // so it was asked for links
		return "what it matches is no link; to ask for the next page by a number or a cursor, use --next"
	case !s.IsJSONPath() && d.Root == nil:
		return "the response is not HTML; a selector for JSON begins with $"
	case s.IsJSONPath() && d.json.err != nil && len(d.jsonRoots(Match{})) == 0:
		return d.json.err.Error()
	case s.IsJSONPath() && len(d.jsonRoots(Match{})) == 0 && (len(within) == 0 || len(d.jsonRoots(within[0])) == 0):
		return "the page is not JSON and holds no JSON-LD; an API may need -H 'Accept: application/json'"
	}
	if len(within) > 0 && s.IsJSONPath() {
		if _, isList := within[0].data.([]any); isList {
			return "the row is a whole list; end the selector of rows with [*] to get one for each item"
		}
	}
	for _, m := range mistakes {
		mended, err := Compile(m.pattern.ReplaceAllString(strings.TrimSpace(s.source), m.mend))
		if err == nil && m.pattern.MatchString(s.source) && d.finds(mended, within) {
			return fmt.Sprintf("%s, so %q would match", m.reason, mended.source)
		}
	}
	if lower, err := Compile(strings.ToLower(s.source)); err == nil && d.finds(lower, within) {
		return fmt.Sprintf("the names are in lower case, so %q would match", lower.source)
	}
	if m := attrSuffix.FindStringSubmatch(s.source); m != nil {
		if element, err := Compile(strings.TrimSuffix(s.source, m[0])); err == nil && d.finds(element, within) {
			return fmt.Sprintf("the elements are there, but have no attribute %q", m[2])
		}
	}
	if s.IsJSONPath() && d.json.err != nil {
		return "a part of the JSON is broken: " + d.json.err.Error()
	}
	return ""
}

func (d *Document) finds(s *Selector, within []Match) bool {
	for _, from := range within {
		for range d.Matches(s, from) {
			return true
		}
	}
	return false
}
