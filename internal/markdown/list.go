package markdown

import (
	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

func (s simplifier) copyList(to, list *html.Node) {
	switch {
	case list.Data == "dl" && isOutline(list):
		s.copyOutline(add(to, "ul"), list)
	case list.Data == "dl":
		s.copyChildren(add(to, "div"), list)
	case list.Data == "ul" && holdsSections(list):
		for child := range list.ChildNodes() {
			if child.Data == "li" && child.Type == html.ElementNode && !isUnseen(child) {
				s.copyChildren(add(to, "div"), child)
			} else {
				s.copyNode(to, child)
			}
		}
	default:
		s.copyChildren(add(to, list.Data, html.Attribute{Key: "start", Val: attr(list, "start")}), list)
	}
}

// holdsSections reports whether a list's items are whole sections of the page,
// which read better without bullets and indentation.
func holdsSections(list *html.Node) bool {
	first := dom.FirstChildElement(list)
	return first != nil && len(children(first, "section", "article")) > 0
}

// isOutline reports whether a <dl> defines nothing and only nests terms, as a
// table of contents or an index does.
func isOutline(list *html.Node) bool {
	inTerms := 0
	for _, term := range children(list, "dt") {
		if dom.HasClass(term, "sig") {
			return false
		}
		inTerms += measure(term).all
	}
	for _, definition := range children(list, "dd") {
		for _, inner := range children(definition, "dl") {
			inTerms += measure(inner).all
		}
	}
	return inTerms > 0 && inTerms == measure(list).all
}

func (s simplifier) copyOutline(to, list *html.Node) {
	for _, n := range children(list, "dt", "dd") {
		if n.Data == "dt" || to.LastChild == nil {
			add(to, "li")
		}
		s.copyChildren(to.LastChild, n)
	}
}

func (s simplifier) copyTerm(to, term *html.Node) {
	if dom.HasClass(term, "sig") { // a signature, whose asterisks are not emphasis
		s.copyCode(to, term)
	} else {
		s.copyChildren(to, term)
	}
}
