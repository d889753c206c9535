package maincontent

import (
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// alertKinds maps the names that generators give a notice to GitHub's five.
var alertKinds = map[string]string{
	"note": "NOTE", "info": "NOTE", "seealso": "NOTE", "tip": "TIP", "hint": "TIP", "success": "TIP", "important": "IMPORTANT",
	"warning": "WARNING", "warn": "WARNING", "attention": "WARNING", "caution": "CAUTION", "danger": "CAUTION", "error": "CAUTION",
}

// AlertKind returns NOTE, TIP, IMPORTANT, WARNING or CAUTION if n is such a notice, and else "".
func AlertKind(n *html.Node) string {
	switch n.DataAtom {
	case atom.Div, atom.Aside, atom.Details, atom.Blockquote, atom.Section, atom.P, atom.Dl:
	default:
		return ""
	}
	class := strings.ToLower(Attr(n, "class"))
	switch last := strings.TrimPrefix(strings.TrimPrefix(class, "note "), "section "); last {
	case "note", "tip", "important", "warning", "caution":
		return alertKinds[last]
	}
	kind, isNotice := alertKinds[Attr(n, "data-callout")], Attr(n, "data-callout") != ""
	generic := false
	for word := range strings.FieldsFuncSeq(class, func(r rune) bool { return r == ' ' || r == '-' || r == '_' }) {
		switch word {
		case "admonition", "admonitionblock", "callout", "alert", "notecard", "notice", "notices", "aside", "macro":
			isNotice = true
		default:
			if named := alertKinds[word]; named != "" && (kind == "" || generic) {
				kind, generic = named, word == "hint" || word == "note" // as in "book-hint warning"
			}
		}
	}
	switch {
	case kind != "" && (isNotice || n.DataAtom == atom.Details || n.DataAtom == atom.Blockquote || HasClass(n, "custom-block", "hint-container")):
		return kind
	case isNotice && HasClass(n, "admonition"):
		return "NOTE"
	}
	return ""
}

// TabLabels returns the labels in n if it is a row of tabs, and else nil.
func TabLabels(n *html.Node) (labels []*html.Node) {
	for child := range n.ChildNodes() {
		switch {
		case child.Type == html.TextNode && strings.TrimSpace(child.Data) != "":
			return nil
		case child.Type != html.ElementNode || child.DataAtom == atom.Input:
		case child.DataAtom == atom.Label || isTab(child):
			labels = append(labels, child)
		case child.DataAtom == atom.Li && dom.FirstChildElement(child) != nil && isTab(dom.FirstChildElement(child)):
			labels = append(labels, dom.FirstChildElement(child))
		default:
			return nil
		}
	}
	if len(labels) < 2 {
		return nil
	}
	return labels
}

func isTab(n *html.Node) bool {
	return Attr(n, "role") == "tab" || Attr(n, "data-toggle") == "tab" || Attr(n, "data-bs-toggle") == "tab" ||
		n.DataAtom == atom.Button && HasClass(n, "tab", "tab-button", "tab-btn", "tab-link", "tablinks")
}

func isPanel(n *html.Node) bool {
	return Attr(n, "role") == "tabpanel" || HasClass(n, "tab-pane", "tab-panel", "tab-content", "tabcontent")
}

// IsFormula reports whether n is named as the holder of a formula.
func IsFormula(n *html.Node) bool {
	return n.Data == "math-renderer" ||
		HasClass(n, "math", "arithmatex", "latex", "tex", "math-container", "math-inline", "math-display", "katex-eq", "katex-display")
}

// IsSignature recognises the declaration that heads an entry of an API's reference.
func IsSignature(n *html.Node) bool { return HasClass(n, "sig", "code-header") }

// IsListing recognises a block of code that has no <pre>, as Doxygen writes it.
func IsListing(n *html.Node) bool {
	return n.FirstChild != nil && HasClass(n, "fragment") && HasClass(n.FirstChild, "line")
}
