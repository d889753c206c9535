package markdown

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

// signature makes a signature code, since its asterisks are not emphasis.
func signature(n *html.Node, x context) context {
	if maincontent.IsSignature(n) {
		return x.with(code)
	}
	return x
}

func (c *converter) codeSpan(n *html.Node, x context) {
	only := n.FirstChild
	if n.DataAtom == atom.Code && c.isEmpty() && isListing(n) {
		c.codeBlock(n, x)
		return
	}
	// Markdown has code in a link, but no link in code.
	if only != nil && only == n.LastChild && only.DataAtom == atom.A && hasAttr(only, "href") && x.marks&code == 0 {
		x = c.linkTo(attr(only, "href"), x)
	}
	c.children(n, x.with(code))
}

// isListing reports whether a <code> stands alone and has lines, though it is in no <pre>.
func isListing(n *html.Node) bool {
	if n.Parent.DataAtom != atom.Div || elementFrom(n.Parent.FirstChild) != n || hasOwnText(n.Parent) || findNear(n, "pre") != nil {
		return false
	}
	for child := range n.ChildNodes() {
		if child.DataAtom == atom.Br || child.Type == html.TextNode && strings.Contains(child.Data, "\n") {
			return true
		}
	}
	return false
}

func (c *converter) codeBlock(n *html.Node, x context) {
	if !x.muted {
		c.fence(c.appendCode(nil, n), language(n), x)
	}
}

func (c *converter) fence(source []byte, language string, x context) {
	text := strings.ReplaceAll(printable(string(source)), "\u00a0", " ")
	text = strings.TrimRight(strings.TrimLeft(text, "\n"), " \t\n")
	switch {
	case text == "":
	case c.cellStart > 0:
		for line := range strings.Lines(text) {
			c.endParagraph()
			c.addText(line, x.with(code).style)
		}
		c.endParagraph()
	default:
		fence := fenceFor(text, 3)
		c.block(fence + language + "\n" + text + "\n" + fence)
	}
}

// appendCode appends the text of code without a highlighter's additions.
func (c *converter) appendCode(text []byte, n *html.Node) []byte {
	for child := range n.ChildNodes() {
		switch {
		case child.Type == html.TextNode && hasClass(n, "fragment") && n.DataAtom == atom.Div: // between its lines
		case child.Type == html.TextNode:
			text = append(text, child.Data...)
		case child.Type != html.ElementNode, c.view.Hides(child), isGutter(child), hasClass(child, "headerlink"):
		case child.DataAtom == atom.Br && n.DataAtom == atom.Div && child.NextSibling == nil: // the line ends anyway
			text = endLine(text)
		case child.DataAtom == atom.Br:
			text = append(text, '\n')
		case child.DataAtom == atom.Rt:
			text = append(c.appendCode(append(text, '('), child), ')')
		case child.DataAtom == atom.Sup:
			text = c.appendCode(append(text, '^'), child)
		case child.DataAtom == atom.Div || child.DataAtom == atom.P || child.DataAtom == atom.Tr || child.DataAtom == atom.Li:
			text = c.appendLine(text, child)
		case hasClass(child, "line", "code-line") && child.NextSibling != nil && hasClass(child.NextSibling, "line", "code-line"):
			text = c.appendLine(text, child)
		case hasClass(child, "line", "code-line"):
			text = c.appendCode(endLine(text), child)
		default:
			text = c.appendCode(text, child)
		}
	}
	return text
}

// appendLine appends an element that is a line of code, or holds several.
func (c *converter) appendLine(text []byte, n *html.Node) []byte {
	text = endLine(text)
	start := len(text)
	if text = c.appendCode(text, n); len(text) == start && (n.DataAtom != atom.Div || strings.Contains(attr(n, "class"), "line")) {
		return append(text, '\n')
	}
	return endLine(text)
}

func endLine(text []byte) []byte {
	if len(text) == 0 || text[len(text)-1] == '\n' {
		return text
	}
	return append(text, '\n')
}

var gutterName = regexp.MustCompile(`(?i)line[-_]?(no|num)|gutter|blob-num|\bln(t|-numbers)?\b|select: ?none|select-none`)

// isGutter reports whether an element holds only the numbers of lines of code.
func isGutter(n *html.Node) bool {
	first := n.FirstChild
	for range 4 {
		if first != nil && first.Type == html.ElementNode {
			first = first.FirstChild
		}
	}
	if first == nil || len(n.Attr) == 0 || !isNumbers(first.Data) || strings.TrimSpace(first.Data) == "" {
		return false
	}
	if !hasAttr(n, "data-nosnippet") && !gutterName.MatchString(attr(n, "class")+" "+attr(n, "style")) {
		return false
	}
	return n.DataAtom != atom.Code && !hasClass(n, "line-numbers") && holdsOnlyNumbers(n)
}

func isNumbers(text string) bool { return strings.TrimLeft(text, "0123456789 \t\n\u00a0") == "" }

func holdsOnlyNumbers(n *html.Node) bool {
	for inner := range n.Descendants() {
		if inner.Type == html.TextNode && !isNumbers(inner.Data) {
			return false
		}
	}
	return true
}

// numberedListing converts a table with line numbers on the left and code on the right, if this is one.
func (c *converter) numberedListing(table *html.Node, rows []*html.Node, x context) bool {
	var title *html.Node
	if len(rows) > 1 && len(childElements(rows[0])) == 1 {
		title, rows = rows[0], rows[1:]
	}
	var listing []*html.Node
	for _, row := range rows {
		cells := childElements(row)
		if len(cells) != 2 || cells[0].DataAtom != atom.Td || !holdsOnlyNumbers(cells[0]) {
			return false
		}
		if findNear(cells[0], "pre") == nil && !gutterName.MatchString(attr(cells[0], "class")) {
			return false
		}
		listing = append(listing, cells[1])
	}
	if len(listing) == 0 {
		return false
	}
	if title != nil {
		c.division(title, x)
	}
	var text []byte
	for _, cell := range listing {
		if pre := findNear(cell, "pre"); pre != nil {
			cell = pre
		}
		text = c.appendLine(text, cell)
	}
	name := language(table)
	if pre := findNear(listing[0], "pre"); pre != nil {
		name = cmp.Or(language(pre), name)
	}
	c.fence(text, name, x)
	return true
}

var (
	languageClass = regexp.MustCompile(`(?:^|\s)(?:language-|lang-|highlight-(?:source-|text-)?|mw-highlight-lang-|brush:\s*|src src-)([\w+#.-]+)`)
	// After these, the next class is the language.
	highlighterClass = regexp.MustCompile(`^(?:sourceCode|hljs) (?:numberSource )?(\w+)(?: numberLines)?$`)
	languageName     = regexp.MustCompile(`^[\w+#.-]{1,32}$`)
	// A class that is only a name counts if it is a well-known one.
	languages = strings.Fields("bash c cpp csharp css diff go haskell html java javascript js json kotlin lua mermaid perl php " +
		"python ruby rust scala sh shell sql swift toml ts typescript xml yaml")
)

// language returns what a highlighter's attributes on or around a block call its code.
func language(block *html.Node) string {
	n := block
	if inner := childElements(block, "code"); len(inner) > 0 {
		n = inner[0]
	}
	const reach = 4 // <code>, <pre> and two wrappers
	for i := 0; i < reach && n != nil; i, n = i+1, n.Parent {
		name := cmp.Or(attr(n, "data-language"), attr(n, "data-lang"))
		if m := languageClass.FindStringSubmatch(attr(n, "class")); m != nil {
			name = strings.TrimSuffix(m[1], "-basic")
		} else if m := highlighterClass.FindStringSubmatch(attr(n, "class")); m != nil {
			name = cmp.Or(name, m[1])
		} else if n.DataAtom == atom.Figure && hasClass(n, "highlight") {
			_, name, _ = strings.Cut(attr(n, "class"), "highlight ")
		} else if lang := attr(n, "lang"); n == block || n.Parent == block {
			name = cmp.Or(name, wellKnown(lang)) // it may be a human language
		}
		for class := range strings.FieldsSeq(attr(n, "class")) {
			name = cmp.Or(name, wellKnown(class))
		}
		if languageName.MatchString(name) && name != "default" && name != "none" {
			return name
		}
	}
	return ""
}

func wellKnown(name string) string {
	if slices.Contains(languages, name) {
		return name
	}
	return ""
}

// isLanguageLabel reports whether an element only names the language of the code after it.
func isLanguageLabel(n *html.Node) bool {
	if n.DataAtom != atom.Span && n.DataAtom != atom.Div {
		return false
	}
	next := elementFrom(n.NextSibling)
	if next == nil || next.DataAtom != atom.Pre {
		return false
	}
	text, _ := label(n)
	return text != "" && strings.EqualFold(text, language(next))
}
