package markdown

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

// alert writes a note or warning as GitHub does.
func (c *converter) alert(n *html.Node, kind string, x context) {
	x.inAlert, x.list = true, nil
	c.within("> ", "> ", func() {
		c.innermost().alert = kind
		title := elementFrom(n.FirstChild)
		for child := range n.ChildNodes() {
			if child == title && isTitle(title) && !c.view.Hides(title) {
				c.division(title, x.with(bold))
			} else {
				c.node(child, x)
			}
		}
	})
}

func isTitle(n *html.Node) bool {
	class := strings.ToLower(attr(n, "class"))
	_, small := label(n)
	return small && (n.DataAtom == atom.Summary || n.DataAtom == atom.Dt || maincontent.HeadingLevel(n) > 0 || strings.Contains(class, "title") || strings.Contains(class, "heading"))
}

// tabs moves the label of each tab above its panel. It reports whether n is done with.
func (c *converter) tabs(n *html.Node, x context) bool {
	if tab := c.tabLabels[n]; tab != nil {
		c.division(tab, x.with(bold))
	}
	labels := maincontent.TabLabels(n)
	if labels == nil {
		if n.DataAtom != atom.Label || !followsRadio(n) {
			return false
		}
		c.division(n, x.with(bold))
		return true
	}
	// The panels follow the labels, side by side or in one element.
	var panels []*html.Node
	if elementFrom(n.NextSibling) == nil {
		n = n.Parent // it only wraps the labels
	}
	for next := elementFrom(n.NextSibling); next != nil && len(panels) < len(labels); next = elementFrom(next.NextSibling) {
		panels = append(panels, next)
	}
	if len(panels) > 0 && attr(panels[0], "role") != "tabpanel" && (len(panels) < len(labels) || !areAlike(panels[0], panels[1])) {
		panels = childElements(panels[0])
	}
	paired := len(panels) == len(labels) && !slices.ContainsFunc(panels, c.view.Hides)
	for i, tab := range labels {
		if paired {
			c.tabLabels[panels[i]] = tab
		} else {
			c.division(tab, x)
		}
	}
	return true
}

// areAlike reports whether two elements have the same first class.
func areAlike(a, b *html.Node) bool {
	class, _, _ := strings.Cut(attr(a, "class"), " ")
	return hasClass(b, class)
}

// followsRadio recognises the label of a tab that works without scripts, and stands right above its panel.
func followsRadio(label *html.Node) bool {
	before, next := label.PrevSibling, elementFrom(label.NextSibling)
	if before != nil && before.Type == html.TextNode {
		before = before.PrevSibling
	}
	return before != nil && attr(before, "type") == "radio" && next != nil && next.DataAtom == atom.Div
}
