package maincontent

import (
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// isContentButton tells a button whose text is part of the page from one that only names an action.
func isContentButton(n *html.Node) bool {
	return isDisclosure(n) || isInSentence(n) || holdsData(n) || namesRow(n)
}

// isInSentence reports whether text comes right after n, and either words come right before it or it is in a paragraph.
func isInSentence(n *html.Node) bool {
	size := func(n *html.Node) int {
		if n == nil || n.Type != html.TextNode {
			return 0
		}
		return len(strings.TrimSpace(n.Data))
	}
	const separator = len(" | ")
	return size(n.NextSibling) > 0 && size(n.PrevSibling) > separator || size(n.NextSibling) > separator && n.Parent.DataAtom == atom.P
}

// holdsData reports whether n has code or a path in it, or a status code and its meaning.
func holdsData(n *html.Node) bool {
	const reach = 24
	seen, lead := 0, leadingText(n)
	for inner := range n.Descendants() {
		if seen++; seen == reach {
			break
		}
		isPath := inner.Type == html.TextNode && (hasPath(inner.Data) || strings.Contains(inner.Data, "/") && startsWithMethod(lead))
		if isPath || inner.DataAtom == atom.Code || inner.DataAtom == atom.P && isStatusCode(lead) {
			return true
		}
	}
	return false
}

// startsWithMethod recognises "get" and "GET v1/pets", but not "Get $5/month off".
func startsWithMethod(text string) bool {
	word, _, hasMore := strings.Cut(strings.TrimSpace(text), " ")
	if !hasMore {
		word = strings.ToUpper(word)
	}
	switch word {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "DEL", "OPTIONS":
		return true
	}
	return false
}

func isStatusCode(text string) bool {
	text = strings.TrimSpace(text)
	return len(text) == len("200") && strings.Trim(text, "0123456789X") == ""
}

// hasPath recognises "/pets/{id}" and "GET /pets".
func hasPath(text string) bool {
	text = strings.TrimLeft(strings.TrimSpace(text), "ABCDEFGHIJKLMNOPQRSTUVWXYZ ")
	return len(text) > 1 && text[0] == '/' && text[1] > '9'
}

// namesRow reports whether n is all that the first of a row's cells says, as the name of a field that unfolds is.
func namesRow(n *html.Node) bool {
	cell := n.Parent
	return (cell.DataAtom == atom.Td || cell.DataAtom == atom.Th) && cell.NextSibling != nil && dom.FirstChildElement(cell.Parent) == cell &&
		leadingText(n) != "" && leadingText(cell) == leadingText(n)
}

// isDisclosure tells a tab or an accordion's question, which is content, from
// a control such as "Copy" or "Menu".
func isDisclosure(n *html.Node) bool {
	switch {
	case isTab(n), HeadingLevel(n) > 0, HeadingLevel(dom.FirstChildElement(n)) > 0:
		return true
	case HeadingLevel(n.Parent) > 0, n.Parent.DataAtom == atom.Dt:
		return leadingText(n.Parent) == leadingText(n)
	}
	opens := Attr(n, "aria-expanded") != "" && Attr(n, "aria-haspopup") == ""
	return isQuestion(n) || opens && (strings.Count(strings.TrimSpace(leadingText(n)), " ") >= 3 || isAccordion(n) || isAccordion(n.Parent) || precedesProse(n))
}

// precedesProse reports whether the element after n begins with text, where a menu would have a list or links.
func precedesProse(n *html.Node) bool {
	next := dom.NextSiblingElement(n)
	if next == nil || !IsBlock(next) {
		return false
	}
	first := dom.FirstChildElement(next)
	return first == nil && leadingText(next) != "" || first != nil && first.DataAtom == atom.P
}

func isQuestion(n *html.Node) bool {
	asks := func(text string) bool {
		last, _ := utf8.DecodeLastRuneInString(strings.TrimSpace(text))
		return last == '?' || last == '？' || last == '؟'
	}
	return asks(leadingText(n)) || n.LastChild != nil && n.LastChild.Type == html.TextNode && asks(n.LastChild.Data)
}

func isAccordion(n *html.Node) bool {
	class := strings.ToLower(Attr(n, "class"))
	return strings.Contains(class, "accordion") || strings.Contains(class, "faq")
}

// isZoomButton reports whether a button with so many bytes of text holds a picture, not an icon.
func isZoomButton(n *html.Node, size int) bool {
	const reach = 8
	seen := 0
	for inner := range n.Descendants() {
		if inner.DataAtom == atom.Img {
			names := strings.ToLower(Attr(n, "class") + Attr(n, "aria-label") + leadingText(n))
			return size == 0 && !strings.Contains(Attr(inner, "src"), ".svg") ||
				strings.Contains(names, "zoom") || strings.Contains(names, "enlarge") || strings.Contains(names, "lightbox")
		}
		if seen++; seen == reach {
			break
		}
	}
	return false
}
