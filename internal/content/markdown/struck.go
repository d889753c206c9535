package markdown

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

// isStruck reports whether the style or class of n draws a line through its text.
func isStruck(n *html.Node) bool {
	for _, a := range n.Attr {
		switch {
		case a.Key == "data-struck", // set where a browser has drawn the page
			a.Key == "style" && strikes(a.Val),
			a.Key == "class" && hasStrikingClass(n, strings.ToLower(a.Val)):
			return true
		}
	}
	return false
}

func strikes(declarations string) bool {
	return maincontent.Declares(declarations, "text-decoration", "line-through") || maincontent.Declares(declarations, "text-decoration-line", "line-through")
}

func hasStrikingClass(n *html.Node, classes string) bool {
	for class := range strings.FieldsSeq(classes) {
		switch {
		case strings.Contains(class, ":"): // it applies only in some state, as "hover:line-through" does
		case strings.HasSuffix(class, "line-through"), strings.HasSuffix(class, "strikethrough"), strings.HasSuffix(class, "strike-through"):
			return true
		case class == "strike", class == "struck", class == "strikeout", strings.HasSuffix(class, "text-strike"):
			return true
		case strings.Contains(class, "price") && namesFormerPrice(class) && holdsOneNumber(n):
			return true
		}
	}
	return false
}

func namesFormerPrice(class string) bool {
	words := strings.FieldsFunc(strings.ReplaceAll(class, "price", "-"), func(r rune) bool { return r == '-' || r == '_' })
	has := func(some ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(some, word) })
	}
	return has("old", "was", "compare", "strike", "struck", "crossed") && !has("no", "not", "has", "with", "without")
}

// holdsOneNumber tells a price from a box that holds both the old and the new one.
func holdsOneNumber(n *html.Node) bool {
	text, _ := label(n)
	numbers := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) && r != '.' && r != ',' })
	return len(slices.DeleteFunc(numbers, func(number string) bool { return strings.Trim(number, ".,") == "" })) == 1
}

// struckBySheets returns the elements that a rule in the page's <style> elements strikes out.
func struckBySheets(doc *html.Node) map[*html.Node]bool {
	const maxRules, maxSelector = 8, 500 // each rule costs a walk of the page
	found, rules := map[*html.Node]bool{}, 0
	for n := range doc.Descendants() {
		if n.DataAtom != atom.Style || n.FirstChild == nil || !strings.Contains(n.FirstChild.Data, "line-through") {
			continue
		}
		for rule := range strings.SplitSeq(n.FirstChild.Data, "}") {
			selectors, declarations, _ := strings.Cut(rule, "{")
			if end := strings.LastIndex(selectors, "*/"); end >= 0 {
				selectors = selectors[end+len("*/"):]
			}
			if rules == maxRules || len(selectors) > maxSelector || strings.ContainsAny(selectors, ":@/(") || !strikes(declarations) {
				continue
			}
			if selector, err := extract.Compile(strings.TrimSpace(selectors)); err == nil {
				maps.Copy(found, selectAll(doc, []*extract.Selector{selector}))
				rules++
			}
		}
	}
	return found
}
