package maincontent

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/content/extract"
)

// React streams a slow part of a page last, in a hidden element with an id such
// as "S:1". A script then moves it to the <template> "B:1" or "P:1", and
// removes the stand-in that follows a "B".
var placeholderID = regexp.MustCompile(`^(.*)[BP](:[0-9a-f]+)$`)

// Assemble returns doc with its streamed parts in their places, and with what
// an unclosed element has swallowed set free: a copy if there is any of either.
func Assemble(doc *html.Node) *html.Node {
	open, swallowed := leftOpen(doc)
	if open == nil && !hasPlaceholder(doc) {
		return doc
	}
	a := assembler{parts: map[string]*html.Node{}, moved: map[*html.Node]bool{}, open: open, swallowed: swallowed}
	for n := range doc.Descendants() {
		if id := Attr(n, "id"); strings.Contains(id, "S:") {
			a.parts[id] = n
		}
	}
	whole := &html.Node{Type: html.DocumentNode}
	a.copyChildren(whole, doc, 0)
	return whole
}

// leftOpen finds an element that shows nothing, and that holds the rest of the
// page because it has no end tag, as after <iframe/>. It also returns that rest.
func leftOpen(doc *html.Node) (open, swallowed *html.Node) {
	for n := doc.LastChild; n != nil && n.LastChild != nil; n = n.LastChild {
		switch n.DataAtom {
		case atom.Template:
			for inner := range n.Descendants() {
				if inner.DataAtom == atom.Main || inner.DataAtom == atom.H1 {
					return n, n
				}
			}
			return nil, nil
		case atom.Iframe, atom.Textarea, atom.Noembed:
			if text := n.LastChild.Data; strings.Contains(text, "</") {
				if rest, err := extract.Parse([]byte(text)); err == nil {
					return n, rest
				}
			}
		}
	}
	return nil, nil
}

func hasPlaceholder(n *html.Node) bool {
	for child := range n.ChildNodes() {
		if partID(child) != "" || hasPlaceholder(child) {
			return true
		}
	}
	return false
}

// partID returns the id of the part that n holds the place of, or "".
func partID(n *html.Node) string {
	if n.DataAtom != atom.Template {
		return ""
	}
	if m := placeholderID.FindStringSubmatch(Attr(n, "id")); m != nil {
		return m[1] + "S" + m[2]
	}
	return ""
}

type assembler struct {
	parts map[string]*html.Node
	moved map[*html.Node]bool

	open, swallowed *html.Node
}

// maxDepth is the parser's limit on nesting, which parts within parts must not undo.
const maxDepth = 512

func (a assembler) copyChildren(to, from *html.Node, depth int) {
	for n := from.FirstChild; n != nil; n = n.NextSibling {
		if part := a.parts[partID(n)]; part != nil && !a.moved[part] && depth < maxDepth {
			a.moved[part] = true
			a.copyChildren(to, part, depth+1)
			n = endOfStandIn(n)
		} else if n == a.open {
			a.copyChildren(to, a.swallowed, depth+1)
		} else if !a.moved[n] {
			twin := &html.Node{Type: n.Type, DataAtom: n.DataAtom, Data: n.Data, Namespace: n.Namespace, Attr: n.Attr}
			to.AppendChild(twin)
			a.copyChildren(twin, n, depth+1)
		}
	}
}

// endOfStandIn returns the last node that a part replaces. A stand-in lies
// between the comments "$?" and "/$", and may hold other such pairs.
func endOfStandIn(placeholder *html.Node) *html.Node {
	n := placeholder
	if before := n.PrevSibling; before == nil || before.Type != html.CommentNode || before.Data != "$?" {
		return n
	}
	for open := 1; open > 0 && n.NextSibling != nil; {
		switch n = n.NextSibling; {
		case n.Type != html.CommentNode:
		case n.Data == "/$":
			open--
		case strings.HasPrefix(n.Data, "$"):
			open++
		}
	}
	return n
}
