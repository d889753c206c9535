package trap

import (
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/zeebo/xxh3"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Content is hashes of what a reader gets from a page: its text, media and
// JSON-LD, but not the links, tokens and scripts that differ between visits.
type Content struct {
	Whole uint64
	Core  uint64 // without the parts that lead to other pages
	Words uint64 // of the core, but for those with digits, as times and counters have
}

// HashContent hashes a page, which has no tree if it is not HTML. One without
// text may be all script, and is hashed byte for byte.
func HashContent(body []byte, tree *html.Node) Content {
	var whole, core contentHash
	if tree != nil {
		core.skipsSurroundings = true
		whole.add(tree)
		core.add(tree)
	}
	switch {
	case !whole.hasText:
		return Content{xxh3.Hash(body), xxh3.Hash(body), xxh3.Hash(body)}
	case !core.hasText:
		return Content{whole.Sum64(), whole.Sum64(), whole.words.Sum64()}
	}
	return Content{whole.Sum64(), core.Sum64(), core.words.Sum64()}
}

type contentHash struct {
	xxh3.Hasher
	words                      xxh3.Hasher
	skipsSurroundings, hasText bool
}

func (h *contentHash) add(n *html.Node) {
	switch attribute := func(name string) string { return dom.GetAttributeOr(n, name, "") }; {
	case n.Type == html.TextNode:
		for word := range strings.FieldsSeq(n.Data) {
			_, _ = h.WriteString(word + " ")
			if !strings.ContainsAny(word, "0123456789") {
				_, _ = h.words.WriteString(word)
			}
			parent := n.Parent.DataAtom
			h.hasText = h.hasText || parent != atom.Title && parent != atom.Script && parent != atom.Noscript
		}
	case n.DataAtom == atom.Style, n.DataAtom == atom.Script && !strings.Contains(attribute("type"), "ld+json"),
		attribute("width") == "0", attribute("width") == "1", // a counter's pixel
		h.skipsSurroundings && surrounds(n):
	default:
		_, _ = h.WriteString(Plain(attribute("src")) + attribute("data-src"))
		for child := range n.ChildNodes() {
			h.add(child)
		}
	}
}

var surroundingName = regexp.MustCompile(`(?i)crumb|\brelated|recommend|recently|upsell|cross-?sell|back-?(to|link)`)

// surrounds reports whether n depends on the way by which its page was reached.
func surrounds(n *html.Node) bool {
	if n.DataAtom == atom.Script {
		return strings.Contains(dom.CollectText(n), "BreadcrumbList") && !strings.Contains(dom.CollectText(n), "@graph")
	}
	if n.DataAtom != atom.Nav && n.DataAtom != atom.Aside && n.DataAtom != atom.Footer &&
		(n.DataAtom == atom.Body || n.DataAtom == atom.Main || !surroundingName.MatchString(dom.GetAttributeOr(n, "class", "")+" "+dom.GetAttributeOr(n, "id", ""))) {
		return false
	}
	for inner := range n.Descendants() {
		if inner.DataAtom == atom.H1 || inner.DataAtom == atom.Main { // a wrapper, or left unclosed
			return false
		}
	}
	return true
}
