package markdown

import (
	"regexp"
	"strings"
	"sync"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// Fragments returns a function that converts all of one element of doc, in time that
// depends on that element alone. It also takes a document of its own, for which doc may be nil.
func Fragments(doc *html.Node, links weburl.Base) func(*html.Node) string {
	delimiters := sync.OnceValue(func() *regexp.Regexp {
		if doc == nil {
			return nil
		}
		return texDelimiters(doc)
	})
	return func(n *html.Node) string {
		c := converter{
			view: maincontent.NewView(n, map[*html.Node]bool{n: true}, nil), links: links,
			tabLabels: map[*html.Node]*html.Node{}, delimiters: delimiters,
		}
		if n.Type == html.DocumentNode {
			c.children(n, context{})
		} else {
			c.node(n, context{})
		}
		c.endParagraph()
		return strings.TrimSpace(string(c.out))
	}
}
