package markdown

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// ruby writes a word whole and then its reading in brackets, also where each letter has its own.
func (c *converter) ruby(n *html.Node, x context) {
	var reading strings.Builder
	for child := range n.ChildNodes() {
		part, isShort := "", false
		if child.DataAtom == atom.Rt || child.Data == "rtc" {
			part, isShort = label(child)
		}
		switch first, _ := utf8.DecodeRuneInString(part); {
		case !isShort:
			c.node(child, x)
		case c.view.Hides(child):
		case reading.Len() > 0 && unicode.Is(unicode.Latin, first):
			reading.WriteString(" " + part)
		default:
			reading.WriteString(part)
		}
	}
	if reading.Len() > 0 {
		c.literal("("+reading.String()+")", x)
	}
}
