package markdown

import (
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

func attr(n *html.Node, name string) string { return maincontent.Attr(n, name) }

func hasAttr(n *html.Node, name string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name })
}

func hasClass(n *html.Node, classes ...string) bool { return maincontent.HasClass(n, classes...) }

// elementFrom returns n or the first element among the siblings after it, or nil.
func elementFrom(n *html.Node) *html.Node {
	for n != nil && n.Type != html.ElementNode {
		n = n.NextSibling
	}
	return n
}

// childElements returns the elements in n that have one of the names, or all if none is given.
func childElements(n *html.Node, names ...string) (found []*html.Node) {
	for child := range n.ChildNodes() {
		if child.Type == html.ElementNode && (len(names) == 0 || slices.Contains(names, child.Data)) {
			found = append(found, child)
		}
	}
	return found
}

// find returns the first wanted element inside n, or nil.
func find(n *html.Node, wanted func(*html.Node) bool) *html.Node {
	for inner := range n.Descendants() {
		if inner.Type == html.ElementNode && wanted(inner) {
			return inner
		}
	}
	return nil
}

// labelReach is how many nodes are looked at to tell what an element is, so
// that looking at each of many nested ones stays cheap.
const labelReach = 16

// findNear is find among the first few nodes.
func findNear(n *html.Node, name string) *html.Node {
	seen := 0
	found := find(n, func(inner *html.Node) bool { seen++; return inner.Data == name || seen > labelReach })
	if seen > labelReach {
		return nil
	}
	return found
}

// label returns the text of a small element, and false for a larger one.
func label(n *html.Node) (text string, ok bool) {
	const maxLength = 200
	seen := 0
	for inner := range n.Descendants() {
		if seen++; seen > labelReach || len(text)+len(inner.Data) > maxLength {
			return "", false
		}
		if inner.Type == html.TextNode && inner.Parent.Namespace != "svg" {
			text += inner.Data
		}
	}
	return strings.TrimSpace(text), true
}

// hasOwnText reports whether n holds text outside its child elements.
func hasOwnText(n *html.Node) bool {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode && strings.TrimSpace(child.Data) != "" {
			return true
		}
	}
	return false
}

// precedesText reports whether text comes right after n.
func precedesText(n *html.Node) bool {
	next := n.NextSibling
	return next != nil && next.Type == html.TextNode && strings.TrimSpace(next.Data) != ""
}
