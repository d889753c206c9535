package markdown

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/marker"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/weburl"
)

// simplifier copies the content into a tree of only what Markdown can say. The
// converter changes the tree that it is given, so it needs a copy in any case.
type simplifier struct {
	content content
	links   weburl.Base
	inCell  bool // of a Markdown table, which must stay on one line
}

func add(parent *html.Node, name string, attrs ...html.Attribute) *html.Node {
	n := &html.Node{Type: html.ElementNode, Data: name, DataAtom: atom.Lookup([]byte(name)), Attr: attrs}
	parent.AppendChild(n)
	return n
}

func addText(parent *html.Node, text string) {
	if text != "" { // an empty node would keep two spans of code from merging
		parent.AppendChild(&html.Node{Type: html.TextNode, Data: text})
	}
}

// referenceLike is text that Markdown would take for a character reference.
var referenceLike = regexp.MustCompile(`&(#?\w+;)`)

func addProse(parent *html.Node, text string) {
	if strings.Contains(text, "&") {
		text = referenceLike.ReplaceAllString(text, "&amp;$1")
	}
	addText(parent, printable(text))
}

// printable drops control characters, which a terminal would act on, and the
// converter's own marker.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || r == marker.MarkerCodeBlockNewline {
			return -1
		}
		return r
	}, text)
}

func (s simplifier) copyChildren(to, from *html.Node) {
	for child := range from.ChildNodes() {
		s.copyNode(to, child)
	}
}

func (s simplifier) copyNode(to, n *html.Node) {
	if n.Type == html.TextNode {
		addProse(to, n.Data)
	} else if n.Type == html.ElementNode && !isUnseen(n) && !s.content.isFurniture(n) {
		s.copyElement(to, n)
	}
}

func (s simplifier) copyElement(to, n *html.Node) {
	switch n.Data {
	case "a":
		s.copyLink(to, n)
	case "img":
		s.copyImage(to, n)
	case "pre", "xmp", "listing", "plaintext", "textarea":
		s.copyCodeBlock(to, n)
	case "code", "tt", "kbd", "samp", "var":
		s.copyCode(to, n)
	case "table":
		s.copyTable(to, n)
	case "dt":
		s.copyTerm(add(to, "p"), n)
	case "dl", "ol", "ul":
		s.copyList(to, n)
	case "q":
		addText(to, "“")
		s.copyChildren(to, n)
		addText(to, "”")
	case "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "hr":
		if s.inCell {
			s.copyChildren(add(to, "p"), n)
			return
		}
		s.copyChildren(add(to, n.Data), n)
	case "b", "strong", "i", "em":
		// The converter would part emphasised code from the word around it.
		if only := n.FirstChild; only == nil || only != n.LastChild || only.DataAtom != atom.Code {
			to = add(to, n.Data)
		}
		s.copyChildren(to, n)
	case "p", "br", "li", "s", "del", "strike", "sub", "sup":
		s.copyChildren(add(to, n.Data), n)
	case "tr", "td", "th", "caption", "summary", "legend", "center":
		s.copyChildren(add(to, "div"), n)
	default:
		if dom.NameIsBlockNode(n.Data) {
			to = add(to, "div")
		}
		s.copyChildren(to, n)
	}
}

var (
	contactLink = regexp.MustCompile(`^(?i:mailto|tel|ftps?):`)
	unwrapper   = strings.NewReplacer("\n", "", "\t", "")
)

// absolute returns where ref leads, or "" if it is broken or runs a script.
func (s simplifier) absolute(ref string) string {
	ref = unwrapper.Replace(printable(strings.TrimSpace(ref)))
	url, err := s.links.Resolve(ref)
	switch {
	case errors.Is(err, weburl.ErrNotHTTP) && contactLink.MatchString(ref):
		return ref
	case err != nil:
		return ""
	}
	if _, fragment, _ := strings.Cut(ref, "#"); fragment != "" {
		return url + "#" + fragment
	}
	return url
}

// addLink returns the node that is to hold the content of the link a.
func (s simplifier) addLink(to, a *html.Node) *html.Node {
	if href, ok := dom.GetAttribute(a, "href"); ok {
		if url := s.absolute(href); url != "" {
			return add(to, "a", html.Attribute{Key: "href", Val: url})
		}
	}
	return to
}

func (s simplifier) copyImage(to, n *html.Node) {
	alt := strings.Join(strings.Fields(printable(attr(n, "alt"))), " ")
	// Where a script loads images lazily, src is only a placeholder.
	if src := cmp.Or(attr(n, "data-src"), attr(n, "src")); src != "" {
		if url := s.absolute(src); url != "" {
			add(to, "img", html.Attribute{Key: "src", Val: url}, html.Attribute{Key: "alt", Val: alt})
			return
		}
	}
	addProse(to, alt)
}

// copyLink keeps a link that holds blocks, as a card does, from swallowing them:
// Markdown links hold one line.
func (s simplifier) copyLink(to, a *html.Node) {
	if !contains(a, func(n *html.Node) bool { return n.Data == "pre" || n.Data == "table" || dom.NameIsHeading(n.Data) }) {
		s.copyChildren(s.addLink(to, a), a)
		return
	}
	card := add(to, "div")
	s.copyChildren(card, a)
	if heading := dom.FindFirstNode(card, func(n *html.Node) bool { return dom.NameIsHeading(dom.NodeName(n)) }); heading != nil {
		label := dom.AllChildNodes(heading)
		link := s.addLink(heading, a)
		for _, child := range label {
			heading.RemoveChild(child)
			link.AppendChild(child)
		}
	}
}

// contains reports whether there is a wanted element inside n.
func contains(n *html.Node, wanted func(*html.Node) bool) bool {
	for inner := range n.Descendants() {
		if inner.Type == html.ElementNode && wanted(inner) {
			return true
		}
	}
	return false
}
