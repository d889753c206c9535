package markdown

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

type list struct {
	ordered bool
	plain   bool // its items get no marker
	number  int  // of the next item
	step    int  // 1, or -1 if it counts down
	width   int  // of the last item's marker
	tight   bool // the next item needs no blank line before it
}

func (c *converter) listOf(n *html.Node, x context) {
	c.endParagraph()
	l := &list{ordered: n.DataAtom == atom.Ol, number: 1, step: 1, plain: n.DataAtom == atom.Dl && !isOutline(n) || holdsSections(n)}
	if hasAttr(n, "reversed") {
		l.number, l.step = len(c.shown(n, "li")), -1
	}
	l.renumber(attr(n, "start"))
	if first := elementFrom(n.FirstChild); first != nil {
		l.renumber(attr(first, "value"))
	}
	l.width = len(l.marker())
	// Only a list that begins with 1 may follow its item's text at once.
	outer := c.innermost()
	l.tight = x.list != nil && !x.list.plain && l.number == 1 && (outer == nil || outer.started && !outer.isQuote())
	x.list = l
	for child := range n.ChildNodes() {
		if child.DataAtom == atom.Ul || child.DataAtom == atom.Ol { // belongs to the item before it
			c.underItem(l, func() { c.node(child, x) })
		} else {
			c.node(child, x)
		}
	}
	c.endParagraph()
}

// renumber gives the next item the number in an attribute, if there is one.
func (l *list) renumber(attribute string) {
	if number, err := strconv.Atoi(strings.TrimSpace(attribute)); err == nil && number > -1e8 && number < 1e8 {
		l.number = number
	}
}

func (l *list) marker() string {
	if l.ordered && l.number >= 0 {
		return strconv.Itoa(l.number) + ". "
	}
	return "- "
}

// underItem calls write as if inside the list's last item.
func (c *converter) underItem(l *list, write func()) {
	if l.plain || !l.tight {
		write()
		return
	}
	indent := strings.Repeat(" ", l.width)
	c.within(indent, indent, func() {
		c.innermost().started = true
		write()
	})
}

func (c *converter) item(n *html.Node, x context) {
	l := x.list
	switch {
	case l == nil || l.plain:
		c.division(n, signature(n, x))
	case n.DataAtom == atom.Dd:
		c.underItem(l, func() { c.children(n, x) })
	default:
		c.endParagraph()
		l.renumber(attr(n, "value"))
		marker, written := l.marker(), len(c.out)
		c.tight = c.tight || l.tight
		c.within(marker, strings.Repeat(" ", len(marker)), func() {
			if l.ordered && l.number < 0 { // Markdown has no such marker
				c.literal(strconv.Itoa(l.number)+". ", x)
			}
			c.children(n, x)
		})
		c.tight = false
		l.number += l.step
		if len(c.out) > written {
			l.tight, l.width = true, len(marker)
		}
	}
}

// checkbox makes a task of the item that it begins.
func (c *converter) checkbox(input *html.Node) {
	item := c.innermost()
	if !strings.EqualFold(attr(input, "type"), "checkbox") || item == nil || item.started || item.isQuote() || !c.isEmpty() || strings.HasSuffix(item.marker, "] ") {
		return
	}
	if next := elementFrom(input.NextSibling); next != nil && next.DataAtom == atom.Div && !hasAttr(input, "disabled") && !hasOwnText(input.Parent) {
		return // it folds the item away
	}
	if hasAttr(input, "checked") {
		item.marker += "[x] "
	} else {
		item.marker += "[ ] "
	}
}

// holdsSections reports whether a list's items are whole sections of the page,
// which read better without bullets and indentation.
func holdsSections(list *html.Node) bool {
	first := elementFrom(list.FirstChild)
	return list.DataAtom == atom.Ul && first != nil && len(childElements(first, "section", "article")) > 0
}

// isOutline reports whether a <dl> defines nothing and only nests terms, as a
// table of contents or an index does.
func isOutline(list *html.Node) bool {
	return !slices.ContainsFunc(childElements(list), func(n *html.Node) bool {
		if n.DataAtom == atom.Dt {
			return maincontent.IsSignature(n)
		}
		return hasOwnText(n) || len(childElements(n)) > len(childElements(n, "dl"))
	})
}
