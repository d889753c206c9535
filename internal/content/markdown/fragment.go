package markdown

import (
	"regexp"
	"strings"
	"sync"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// Fragments returns a function that converts all of one element of doc, as [Options.Content] would. It looks at the
// whole of doc only once. It also takes a document of its own, for which doc may be nil.
func Fragments(doc *html.Node, links weburl.Base) func(*html.Node) string {
	delimiters := sync.OnceValue(func() *regexp.Regexp {
		if doc == nil {
			return nil
		}
		return texDelimiters(doc)
	})
	look := func(root *html.Node) (maincontent.View, map[*html.Node]bool) {
		return maincontent.NewView(root, nil, nil), struckBySheets(root)
	}
	lookAtDoc := sync.OnceValues(func() (maincontent.View, map[*html.Node]bool) { return look(doc) })
	return func(n *html.Node) string {
		c := converter{links: links, tabLabels: map[*html.Node]*html.Node{}, delimiters: delimiters}
		if root := rootOf(n); root == doc {
			c.view, c.struck = lookAtDoc()
		} else {
			c.view, c.struck = look(root)
		}
		c.view = c.view.Showing(n)
		if n.Type == html.DocumentNode {
			c.children(n, context{})
		} else {
			c.node(n, context{})
		}
		c.endParagraph()
		return strings.TrimSpace(string(c.out))
	}
}

func rootOf(n *html.Node) *html.Node {
	for n.Parent != nil {
		n = n.Parent
	}
	return n
}
