package markdown

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A converter walks a page's tree and writes what Markdown can say of it.
type converter struct {
	writer
	view       maincontent.View
	changes    map[*html.Node]bool // where the content begins (true) and where it is broken off
	struck     map[*html.Node]bool // by a style sheet
	links      weburl.Base
	delimiters func() *regexp.Regexp     // of formulas in text, or nil
	tabLabels  map[*html.Node]*html.Node // by panel
	lastImage  string
}

// A context is what an element's ancestors say of it.
type context struct {
	style
	muted     bool // it is not content, though something in it may be
	inHeading bool
	inAlert   bool
	list      *list
}

func (x context) with(m marks) context {
	if x.marks&code == 0 { // code has no marks inside
		x.marks |= m
	}
	return x
}

func (c *converter) children(parent *html.Node, x context) {
	for n := parent.FirstChild; n != nil; n = n.NextSibling {
		c.node(n, x)
	}
}

func (c *converter) node(n *html.Node, x context) {
	switch {
	case n.Type == html.TextNode && !x.muted:
		c.prose(n.Data, x)
	case n.Type != html.ElementNode:
	case n.DataAtom == atom.Input && !x.muted:
		c.checkbox(n)
	case n.DataAtom == atom.Script && !x.muted:
		c.formula(n, x)
	case !c.view.Hides(n):
		if keep, ok := c.changes[n]; ok {
			x.muted = !keep
		}
		if c.struck[n] || isStruck(n) {
			x = x.with(struck)
		}
		c.element(n, x)
	}
}

// literal writes text that a browser draws though the page does not hold it.
func (c *converter) literal(text string, x context) {
	c.node(&html.Node{Type: html.TextNode, Data: text}, x)
}

// styleOf gives a link only to its first paragraph and its headings: a link in
// Markdown holds one paragraph, where a card in HTML holds several.
func styleOf(x context) style {
	if x.link != nil && x.link.used && !x.inHeading {
		return style{marks: x.marks &^ linked}
	}
	return x.style
}

var inlineMarks = map[atom.Atom]marks{
	atom.B: bold, atom.Strong: bold, atom.I: italic, atom.Em: italic, atom.S: struck, atom.Del: struck, atom.Strike: struck,
	atom.Sub: subscript, atom.Sup: superscript,
}

func (c *converter) element(n *html.Node, x context) {
	if c.tabs(n, x) || !x.muted && (c.formula(n, x) || isLanguageLabel(n) || isGutter(n)) {
		return
	}
	switch n.DataAtom {
	case atom.A:
		c.anchor(n, x)
	case atom.Img:
		c.image(n, x)
	case atom.Br:
		c.lineBreak(x)
	case atom.Hr:
		if !x.muted && c.cellStart == 0 && len(c.containers) == 0 && len(c.out)+len(c.runs) > 0 {
			c.block("---")
		}
		c.endParagraph()
	case atom.Pre, atom.Xmp, atom.Listing, atom.Plaintext, atom.Textarea:
		c.codeBlock(n, x)
	case atom.Code, atom.Tt, atom.Kbd, atom.Samp, atom.Var:
		c.codeSpan(n, x)
	case atom.Table:
		c.table(n, x)
	case atom.Ul, atom.Ol, atom.Menu:
		c.listOf(n, x)
	case atom.Li, atom.Dt, atom.Dd:
		c.item(n, x)
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		c.headingOf(n, x)
	case atom.Q:
		c.literal("“", x)
		c.children(n, x)
		c.literal("”", x)
	case atom.Ruby:
		c.ruby(n, x)
	case atom.Rt: // one that ruby could not gather
		c.literal("(", x)
		c.children(n, x)
		c.literal(")", x)
	default:
		c.generic(n, x)
	}
}

func (c *converter) generic(n *html.Node, x context) {
	switch kind := maincontent.AlertKind(n); {
	case kind != "" && c.cellStart == 0 && !x.inAlert && len(c.containers) < maxNesting:
		c.alert(n, kind, x)
	case n.DataAtom == atom.Dl:
		c.listOf(n, x)
	case maincontent.IsListing(n):
		c.codeBlock(n, x)
	case hasClass(n, "lazy-image-placeholder") || n.Data == "amp-img":
		c.image(n, x)
	case n.DataAtom == atom.Blockquote && c.cellStart == 0:
		c.within("> ", "> ", func() { c.children(n, x) })
	case n.DataAtom == atom.Button && (x.inHeading || !c.isEmpty() || precedesText(n)):
		c.children(n, x)
	case maincontent.IsBlock(n):
		c.division(n, x)
	default:
		if n.DataAtom == atom.Sup && x.marks&code != 0 && !x.muted {
			c.add("^", styleOf(x))
		}
		c.partFromNeighbour(n, x)
		c.children(n, x.with(inlineMarks[n.DataAtom]))
	}
}

// division converts an element that only stands apart from its neighbours.
func (c *converter) division(n *html.Node, x context) {
	if x.inHeading && c.heading > 0 && n.DataAtom != atom.P { // a <p> follows a heading that was left open
		c.addGap(' ', x.style)
		c.children(n, x)
		c.addGap(' ', x.style)
		return
	}
	c.endParagraph()
	c.children(n, x)
	c.endParagraph()
}

// partFromNeighbour adds the space that a style sheet puts in
// <span class=a>Price</span><span class=b>12</span>.
func (c *converter) partFromNeighbour(n *html.Node, x context) {
	before := n.PrevSibling
	if x.muted || x.marks&code != 0 || before == nil || before.Type != html.ElementNode || inlineMarks[n.DataAtom] != 0 || c.gap != 0 {
		return
	}
	text, _ := label(n)
	last, _ := utf8.DecodeLastRune(c.text)
	first, _ := utf8.DecodeRuneInString(text)
	if unicode.IsLower(last) && (unicode.IsUpper(first) || unicode.IsDigit(first)) || unicode.IsDigit(last) && unicode.IsUpper(first) ||
		n.Parent.DataAtom == atom.Button {
		c.addGap(' ', x.style)
	}
}

func (c *converter) lineBreak(x context) {
	switch {
	case c.heading > 0:
		c.addGap(' ', x.style)
	case c.gap == '\n':
		c.endParagraph()
	default:
		c.addGap('\n', x.style)
	}
}

func (c *converter) headingOf(n *html.Node, x context) {
	c.endParagraph()
	if c.cellStart == 0 {
		c.heading = maincontent.HeadingLevel(n)
	}
	x.inHeading = true
	c.children(n, signature(n, x))
	c.endParagraph()
	c.heading = 0
}

func (c *converter) anchor(a *html.Node, x context) {
	href := attr(a, "href")
	if strings.HasPrefix(href, "#") {
		if text, ok := label(a); ok && strings.Trim(text, "¶§#🔗\u200b") == "" && findNear(a, "img") == nil {
			return // the mark that links a heading to itself
		}
	}
	if hasAttr(a, "href") && x.marks&code == 0 && (!x.inHeading || !strings.HasPrefix(href, "#")) {
		x = c.linkTo(href, x)
	}
	c.partFromNeighbour(a, x)
	c.children(a, x)
}

func (c *converter) linkTo(href string, x context) context {
	if url := c.absolute(href); url != "" {
		x.marks, x.link = x.marks|linked, &link{url: url}
	}
	return x
}

var (
	contactLink = regexp.MustCompile(`^(?i:mailto|tel|ftps?):`)
	unwrapper   = strings.NewReplacer("\n", "", "\t", "")
)

// absolute returns where ref leads, or "" if it is broken or runs a script.
func (c *converter) absolute(ref string) string {
	ref = unwrapper.Replace(printable(strings.TrimSpace(ref)))
	url, err := c.links.WithFragment(ref)
	if errors.Is(err, weburl.ErrNotHTTP) && contactLink.MatchString(ref) {
		return ref
	}
	return url
}
