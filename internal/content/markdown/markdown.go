// Package markdown turns the main content of a page into GitHub Flavored
// Markdown, with tables, fenced code, formulas and absolute links.
package markdown

import (
	"errors"
	"regexp"
	"sync"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/maincontent"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// Options overrule the guess of what the main content is.
type Options struct {
	Content []*extract.Selector // if there are any, their matches are the content
	Drop    []*extract.Selector // their matches are left out
}

// The reasons why a page has no Markdown.
var (
	ErrNoMatch     = errors.New("no element matches the content selector")
	ErrAllDropped  = errors.New("all text is in dropped elements")
	ErrNeedsScript = errors.New("no text until scripts run")
	ErrNoText      = errors.New("no text")
)

// Convert returns the main content of doc, ending in a newline, or else the
// reason why there is none. It resolves links against links, and does not change doc.
func Convert(doc *html.Node, links weburl.Base, options Options) (string, error) {
	doc = maincontent.Assemble(doc)
	chosen, dropped := selectAll(doc, options.Content), selectAll(doc, options.Drop)
	c := converter{
		view: maincontent.NewView(doc, chosen, dropped), struck: struckBySheets(doc), links: links, tabLabels: map[*html.Node]*html.Node{},
		delimiters: sync.OnceValue(func() *regexp.Regexp { return texDelimiters(doc) }),
	}
	if len(options.Content) == 0 {
		c.changes = maincontent.Find(doc, c.view)
		c.children(doc, context{muted: !c.changes[doc]})
	} else {
		c.matches(doc, chosen, dropped)
	}
	c.endParagraph()
	switch {
	case len(c.out) > 0:
		return string(append(c.out, '\n')), nil
	case len(options.Content) > 0 && len(chosen) == 0:
		return "", ErrNoMatch
	case len(dropped) > 0 && hasContent(doc, links, options.Content):
		return "", ErrAllDropped
	case find(doc, func(n *html.Node) bool { return n.Data == "script" }) != nil:
		return "", ErrNeedsScript
	}
	return "", ErrNoText
}

func hasContent(doc *html.Node, links weburl.Base, content []*extract.Selector) bool {
	_, err := Convert(doc, links, Options{Content: content})
	return err == nil
}

func selectAll(doc *html.Node, selectors []*extract.Selector) map[*html.Node]bool {
	matches := map[*html.Node]bool{}
	for _, selector := range selectors {
		for _, n := range selector.Select(doc) {
			matches[n] = true
		}
	}
	return matches
}

// matches converts the chosen nodes under parent, each once and in the page's order.
func (c *converter) matches(parent *html.Node, chosen, dropped map[*html.Node]bool) {
	for n := range parent.ChildNodes() {
		switch {
		case dropped[n]:
		case chosen[n]:
			c.endParagraph()
			c.node(n, context{})
		default:
			c.matches(n, chosen, dropped)
		}
	}
}
