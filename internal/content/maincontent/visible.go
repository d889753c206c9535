package maincontent

import (
	"maps"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A View knows which elements of a page a reader gets to see, at once or after a click.
type View struct {
	// concealed has the elements that the markup hides: true if they stay
	// hidden, false if they are shown nevertheless.
	concealed map[*html.Node]bool
	chosen    *html.Node // is shown even if it is concealed
}

// minRevealed is the least text, in bytes, that could be a page's content.
const minRevealed = 100

// NewView looks at the page under root. The user has the last word on the nodes in show and drop.
func NewView(root *html.Node, show, drop map[*html.Node]bool) View {
	s := survey{dropped: drop, controlled: map[string]bool{}}
	shown, all := s.measure(root)
	v := View{concealed: map[*html.Node]bool{}}
	maps.Copy(v.concealed, drop)
	for _, c := range s.found {
		// Most of a page is hidden only until a script runs, or by a missing end tag.
		isMost := c.size >= minRevealed && c.size > shown || 5*shown < all && all >= minRevealed && c.couldBeContent() ||
			c.fillsMain || c.holdsMain && s.mains == 1
		v.concealed[c.node] = (!isMost || repeatsNeighbour(c.node)) && !show[c.node] && !s.controlled[Attr(c.node, "id")] && !isCollapsed(c.node)
	}
	return v
}

// Hides reports whether the element n shows nothing of the page's own.
func (v View) Hides(n *html.Node) bool { return isTextless(n) || v.concealed[n] && n != v.chosen }

// Showing returns the view of a user who has asked for n.
func (v View) Showing(n *html.Node) View { return View{v.concealed, n} }

// repeatsNeighbour reports whether a hidden element begins as the shown one before it does, as the source of a comment would.
func repeatsNeighbour(n *html.Node) bool {
	const enough = 16 // bytes
	before := dom.PrevSiblingElement(n)
	if before == nil || isTextless(before) || isConcealed(before, 1) {
		return false
	}
	opening := strings.TrimSpace(leadingText(before))
	return len(opening) >= enough && strings.Contains(leadingText(n), opening[:enough])
}

// hasSpokenTwin reports whether a class hides a neighbour with the text of n. Screen readers are given that in place of n.
func hasSpokenTwin(n *html.Node) bool {
	text := strings.TrimSpace(leadingText(n))
	isTwin := func(other *html.Node) bool {
		return other != nil && hidesByClass(Attr(other, "class")) && strings.Contains(leadingText(other), text)
	}
	return text != "" && (isTwin(dom.PrevSiblingElement(n)) || isTwin(dom.NextSiblingElement(n)))
}

type survey struct {
	dropped    map[*html.Node]bool
	controlled map[string]bool // the ids of what tabs and accordions open
	found      []concealedText
	mains      int // that have text
}

type concealedText struct {
	node      *html.Node
	size      int
	holdsMain bool
	fillsMain bool // it is in a <main> that shows little else
}

func (c concealedText) couldBeContent() bool {
	return c.size >= minRevealed || IsBlock(c.node) && !isControl(c.node)
}

func isControl(n *html.Node) bool {
	return n.DataAtom == atom.Button || n.DataAtom == atom.Select || n.DataAtom == atom.Dialog || Attr(n, "role") != ""
}

// measure returns the bytes of text in n, without and with what is concealed.
func (s *survey) measure(n *html.Node) (shown, all int) {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode {
			size := len(strings.TrimSpace(child.Data))
			shown, all = shown+size, all+size
		}
		if child.Type != html.ElementNode || isTextless(child) || s.dropped[child] {
			continue
		}
		if id := Attr(child, "aria-controls"); id != "" && isDisclosure(child) {
			s.controlled[id] = true
		}
		found, mains := len(s.found), s.mains
		innerShown, innerAll := s.measure(child)
		if innerAll > 0 && (child.DataAtom == atom.Main || Attr(child, "role") == "main") && s.mains == mains {
			s.mains++
			for i := found; i < len(s.found) && 3*innerShown < innerAll; i++ {
				s.found[i].fillsMain = IsBlock(s.found[i].node) && !isControl(s.found[i].node)
			}
		}
		if all += innerAll; isConcealed(child, innerAll) {
			s.found = append(s.found, concealedText{node: child, size: innerAll, holdsMain: s.mains > mains})
		} else {
			shown += innerShown
		}
	}
	return shown, all
}

func isTextless(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Head, atom.Title, atom.Script, atom.Style, atom.Svg, atom.Iframe, atom.Noembed, atom.Noframes,
		atom.Input, atom.Datalist, atom.Annotation, atom.AnnotationXml, atom.Rp:
		return true
	case atom.Option:
		return len(leadingText(n)) < 2*minRevealed && !holdsBlock(n) // else it was left open, and holds the page
	case atom.Noscript:
		return asksForScripts(n) || strings.HasPrefix(strings.TrimSpace(leadingText(n)), "<") // a browser that saved the page escaped the markup
	case atom.Template:
		return Attr(n, "shadowrootmode") == ""
	}
	return false
}

// asksForScripts reports whether a <noscript> has just a few words, about JavaScript.
func asksForScripts(n *html.Node) bool {
	const maxNodes, maxLength = 24, 400
	text, seen := "", 0
	for inner := range n.Descendants() {
		if seen++; seen > maxNodes || len(text)+len(inner.Data) > maxLength {
			return false
		}
		if inner.Type == html.TextNode {
			text += inner.Data
		}
	}
	return strings.Contains(strings.ToLower(text), "javascript")
}

func isConcealed(n *html.Node, size int) bool {
	switch n.DataAtom {
	case atom.Html, atom.Body:
		return false
	case atom.Dialog, atom.Select, atom.Video, atom.Audio, atom.Canvas:
		return true
	case atom.Button:
		if !isContentButton(n) && !isZoomButton(n, size) {
			return true
		}
	}
	if first := dom.FirstChildElement(n); first != nil && first.DataAtom == atom.Math {
		return false // the source of a formula that is shown as a picture
	}
	if HasClass(n, "katex-html") && dom.FirstChildElement(n.Parent) == n {
		return false // the only form of a formula
	}
	for _, a := range n.Attr {
		switch {
		case a.Key == "hidden" && a.Val != "until-found",
			a.Key == "data-unshown", // set where a browser has drawn the page
			a.Key == "aria-hidden" && a.Val == "true" && !hasSpokenTwin(n),
			a.Key == "role" && (a.Val == "dialog" || a.Val == "tooltip"),
			a.Key == "style" && Declares(a.Val, "display", "none"),
			a.Key == "class" && hidesByClass(a.Val):
			return true
		}
	}
	return false
}

// isCollapsed reports whether a hidden element is a tab's panel or an accordion's answer.
func isCollapsed(n *html.Node) bool {
	if !IsBlock(n) {
		return false
	}
	if isPanel(n) || Attr(n, "role") == "region" || n.DataAtom == atom.Dd || isAccordion(n) || isAccordion(n.Parent) {
		return true
	}
	before := dom.PrevSiblingElement(n)
	if HeadingLevel(before) > 0 && dom.FirstChildElement(before) != nil && Attr(dom.FirstChildElement(before), "aria-expanded") != "" {
		return true
	}
	return before != nil && (isQuestion(before) || Attr(before, "aria-expanded") != "" && isDisclosure(before))
}
