package robots

import (
	"bytes"
	"strings"
	"unicode"
)

// Directives is what a page asks of a crawler in its robots meta tags and
// X-Robots-Tag headers. The zero value asks nothing.
type Directives struct {
	NoIndex  bool // do not keep the page's content
	NoFollow bool // do not follow its links
}

// Merge returns the stricter of both in each respect.
func (d Directives) Merge(other Directives) Directives {
	return Directives{NoIndex: d.NoIndex || other.NoIndex, NoFollow: d.NoFollow || other.NoFollow}
}

// MetaDirectives reads a <meta name content> element, which counts if its name
// is "robots" or the product token agent.
func MetaDirectives(name, content []byte, agent string) Directives {
	name = bytes.TrimSpace(name)
	if !bytes.EqualFold(name, []byte("robots")) && (agent == "" || !bytes.EqualFold(name, []byte(agent))) {
		return Directives{}
	}
	var d Directives
	for item := range strings.SplitSeq(strings.ToLower(string(content)), ",") {
		d = d.Merge(parseItem(item))
	}
	return d
}

// HeaderDirectives reads the values of the X-Robots-Tag header. In each, what
// follows a crawler's name, as in "otherbot: noindex, nofollow", is for that
// crawler alone.
func HeaderDirectives(values []string, agent string) Directives {
	var d Directives
	for _, value := range values {
		applies := true
		for item := range strings.SplitSeq(strings.ToLower(value), ",") {
			name, rest, ok := strings.Cut(item, ":")
			if name = strings.TrimSpace(name); ok && isAgentName(name) {
				applies = name == "*" || name == "robots" || strings.EqualFold(name, agent)
				item = rest
			}
			if applies {
				d = d.Merge(parseItem(item))
			}
		}
	}
	return d
}

// isAgentName tells a crawler's name from a directive that takes a value, and
// from the start of a date.
func isAgentName(name string) bool {
	return !takesValue(name) && !strings.Contains(name, " ") && name != "" && (name[0] < '0' || name[0] > '9')
}

func takesValue(name string) bool {
	return strings.HasPrefix(name, "max-") || name == "unavailable_after"
}

// parseItem reads what stands between two commas, which some sites leave out.
func parseItem(item string) Directives {
	var d Directives
	isValue := false // as "none" is in "max-image-preview: none"
	for word := range strings.FieldsFuncSeq(item, func(r rune) bool { return r == ';' || r == ':' || unicode.IsSpace(r) }) {
		none := word == "none" && !isValue
		d = d.Merge(Directives{NoIndex: none || word == "noindex", NoFollow: none || word == "nofollow"})
		isValue = takesValue(word)
	}
	return d
}
