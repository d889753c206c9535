package maincontent

import (
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Attr returns an attribute of n, or "".
func Attr(n *html.Node, name string) string { return dom.GetAttributeOr(n, name, "") }

// HasClass reports whether n has one of the classes.
func HasClass(n *html.Node, classes ...string) bool {
	for class := range strings.FieldsSeq(Attr(n, "class")) {
		if slices.Contains(classes, class) {
			return true
		}
	}
	return false
}

// HeadingLevel returns 1 for <h1>, and so on, and 0 for anything else.
func HeadingLevel(n *html.Node) int {
	if n == nil {
		return 0
	}
	switch n.DataAtom {
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		return int(n.Data[1] - '0')
	}
	return 0
}

// IsBlock reports whether the element n stands apart from the text around it.
func IsBlock(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Address, atom.Article, atom.Aside, atom.Blockquote, atom.Body, atom.Button, atom.Caption, atom.Center, atom.Dd,
		atom.Details, atom.Dialog, atom.Div, atom.Dl, atom.Dt, atom.Fieldset, atom.Figcaption, atom.Figure, atom.Footer,
		atom.Form, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Header, atom.Hgroup, atom.Hr, atom.Legend,
		atom.Li, atom.Listing, atom.Main, atom.Menu, atom.Nav, atom.Ol, atom.P, atom.Plaintext, atom.Pre, atom.Search,
		atom.Section, atom.Summary, atom.Table, atom.Tbody, atom.Td, atom.Textarea, atom.Tfoot, atom.Th, atom.Thead,
		atom.Tr, atom.Ul, atom.Xmp:
		return true
	}
	return false
}

// leadingText returns the first text in n, if there is one near its start.
func leadingText(n *html.Node) string {
	const reach = 12
	seen := 0
	for inner := range n.Descendants() {
		if inner.Type == html.TextNode && strings.TrimSpace(inner.Data) != "" {
			return inner.Data
		}
		if seen++; seen == reach {
			break
		}
	}
	return ""
}

// IsGrid tells a table of data from one that only places its content on the screen.
func IsGrid(table *html.Node) bool {
	if role := Attr(table, "role"); role == "presentation" || role == "none" {
		return false
	}
	rows, hasColumns, hasProse, hasSections := 0, false, false, false
	var row *html.Node
	for n := range table.Descendants() {
		switch n.DataAtom {
		case atom.Table:
			return false
		case atom.Tr:
			rows++
		case atom.Th:
			if rows == 1 && !hasSections && (Attr(n, "colspan") == "" || n.Parent.Parent.DataAtom == atom.Thead) {
				return true
			}
			fallthrough
		case atom.Td:
			hasColumns, row = hasColumns || n.Parent == row, n.Parent
		case atom.P, atom.Li:
			hasProse = true
		default:
			hasSections = hasSections || n.DataAtom == atom.Pre || HeadingLevel(n) > 0
		}
	}
	return hasColumns && !hasSections && (rows > 1 || !hasProse)
}
