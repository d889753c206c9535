package markdown

import (
	"regexp"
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

var thousandsGap = regexp.MustCompile(`(\d)[\pZ'’](\d{3})`)

// holdsOneNumber tells a price from a box that holds both the old and the new one.
func holdsOneNumber(n *html.Node) bool {
	text, _ := label(n)
	text = thousandsGap.ReplaceAllString(text, "$1$2")
	numbers := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) && r != '.' && r != ',' })
	return len(slices.DeleteFunc(numbers, func(number string) bool { return strings.Trim(number, ".,") == "" })) == 1
}

// struckBySheets returns the elements that a rule in the page's <style> elements strikes out.
func struckBySheets(doc *html.Node) map[*html.Node]bool {
	const maxSelectors = 32 // each costs a walk of the page
	var selectors []*extract.Selector
	for n := range doc.Descendants() {
		if n.DataAtom != atom.Style || n.FirstChild == nil || !strings.Contains(n.FirstChild.Data, "line-through") {
			continue
		}
		for _, source := range strikingSelectors(n.FirstChild.Data) {
			if len(selectors) == maxSelectors {
				break
			}
			if selector, err := extract.Compile(source); err == nil {
				selectors = append(selectors, selector)
			}
		}
	}
	return selectAll(doc, selectors)
}

// strikingSelectors returns the short selectors in a style sheet that strike text out on a wide screen, in any state.
func strikingSelectors(sheet string) (found []string) {
	const maxLength, maxParts = 200, 4
	for rule := range strings.SplitSeq(sheet, "}") {
		open := strings.LastIndex(rule, "{")
		if open < 0 || !strikes(rule[open+1:]) {
			continue
		}
		list := rule[:open]
		if end := strings.LastIndex(list, "*/"); end >= 0 {
			list = list[end+len("*/"):]
		}
		start := strings.LastIndexAny(list, "{;") + 1
		if condition := list[:start]; strings.Contains(condition, "print") || strings.Contains(condition, "max-width") || strings.Contains(list[start:], "(") {
			continue
		}
		for source := range strings.SplitSeq(list[start:], ",") {
			parts := strings.FieldsFunc(source, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(">+~", r) })
			if len(source) <= maxLength && len(parts) <= maxParts && !strings.ContainsAny(source, ":@/") {
				found = append(found, strings.TrimSpace(source))
			}
		}
	}
	return found
}
