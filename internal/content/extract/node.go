package extract

import (
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Text returns the text in n as it reads: without scripts and styles, with a
// space between blocks, and with white space collapsed. The text of a <pre>,
// <textarea>, <script> or <style> itself is only trimmed.
func Text(n *html.Node) string {
	if n.Type == html.CommentNode {
		return tidy(n, n.Data)
	}
	var text strings.Builder
	writeText(&text, n)
	return tidy(n, text.String())
}

func writeText(text *strings.Builder, n *html.Node) {
	if n.Type == html.TextNode {
		text.WriteString(n.Data)
	}
	for child := range n.ChildNodes() {
		switch {
		case child.DataAtom == atom.Script, child.DataAtom == atom.Style, child.DataAtom == atom.Template:
		case child.DataAtom == atom.Br:
			text.WriteByte('\n')
		case separatesWords(child):
			text.WriteByte('\n')
			writeText(text, child)
			text.WriteByte('\n')
		default:
			writeText(text, child)
		}
	}
}

func separatesWords(n *html.Node) bool {
	return n.Type == html.ElementNode &&
		(dom.NameIsBlockNode(n.Data) || n.DataAtom == atom.Td || n.DataAtom == atom.Th || n.DataAtom == atom.Option)
}

// ownText is Text without that of the elements inside n.
func ownText(n *html.Node) string {
	var text strings.Builder
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode {
			text.WriteString(child.Data)
		} else if child.DataAtom == atom.Br || separatesWords(child) {
			text.WriteByte('\n')
		}
	}
	return tidy(n, text.String())
}

func tidy(n *html.Node, text string) string {
	if n.Type == html.TextNode && n.Parent != nil {
		n = n.Parent
	}
	switch n.DataAtom {
	case atom.Pre, atom.Textarea, atom.Script, atom.Style:
		return strings.TrimSpace(text)
	default:
		return strings.Join(strings.Fields(text), " ")
	}
}

// Attr returns the value of n's attribute as written, and whether it has one.
func Attr(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		key := a.Key
		if a.Namespace != "" {
			key = a.Namespace + ":" + key
		}
		if strings.EqualFold(key, name) {
			return a.Val, true
		}
	}
	return "", false
}

// HTML returns the markup of n and all that is in it.
func HTML(n *html.Node) string {
	var markup strings.Builder
	_ = html.Render(&markup, n) // it fails only on a failing writer or a tree that no parser builds
	return Unmarked(markup.String())
}

var marks = strings.NewReplacer(` data-unshown=""`, "", ` data-struck=""`, "")

// Unmarked returns markup without the attributes in which a rendering tells Markdown what was hidden or struck out.
func Unmarked(markup string) string { return marks.Replace(markup) }
