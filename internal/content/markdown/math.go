package markdown

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

// formula converts n if it is a formula, in any of the forms that sites give one.
func (c *converter) formula(n *html.Node, x context) bool {
	switch {
	case n.DataAtom == atom.Math:
		c.tex(texOf(n), attr(n, "display") == "block", x)
	case n.DataAtom == atom.Script:
		if kind := attr(n, "type"); strings.HasPrefix(kind, "math/tex") {
			c.tex(dom.CollectText(n), strings.Contains(kind, "display"), x)
		}
	case isTypesetCopy(n):
	case !maincontent.IsFormula(n):
		return false
	case hasClass(n, "katex-display") && findNear(n, "math") != nil:
		c.tex(texOf(findNear(n, "math")), true, x)
	case n.DataAtom == atom.Img && attr(n, "alt") != "":
		c.tex(attr(n, "alt"), false, x)
	case hasOwnText(n) && findNear(n, "math") == nil && isSource(n):
		var source strings.Builder
		for child := range n.ChildNodes() {
			if child.Type == html.TextNode {
				source.WriteString(child.Data)
			}
		}
		c.tex(source.String(), n.DataAtom == atom.Div || hasClass(n, "display", "math-display"), x)
	default:
		return false
	}
	return true
}

// isTypesetCopy recognises what MathJax 2 puts before the script that has a formula's source.
func isTypesetCopy(n *html.Node) bool {
	next := n.NextSibling
	return hasClass(n, "MathJax_Preview") ||
		next != nil && next.DataAtom == atom.Script && strings.HasPrefix(attr(next, "type"), "math/tex") && strings.Contains(attr(n, "class"), "MathJax")
}

// isSource tells TeX from a formula that is set in HTML. The former may have an equation's number beside it.
func isSource(n *html.Node) bool {
	inner := childElements(n)
	return len(inner) == 0 || len(inner) == 1 && hasClass(inner[0], "eqno")
}

var (
	delimitedTeX = regexp.MustCompile(`(?s)\\\(.+?\\\)|\\\[.+?\\\]|\$\$.+?\$\$|\\begin\{.+\\end\{[\w*]+\}`)
	// "$5 and $6" is no formula, since none ends in a space.
	dollarTeX     = regexp.MustCompile(delimitedTeX.String() + `|\$[^\s$](?:[^$]*[^\s$\\])?\$\B`)
	dollarSetting = regexp.MustCompile(`["']\$["']`)
	// TeX ignores spaces, and with these it cannot be taken for a tag or a link.
	markupInTeX = regexp.MustCompile(`<[^\s=]|\][(:]`)
)

func (c *converter) tex(source string, display bool, x context) {
	source = strings.Join(strings.Fields(printable(withoutComments(source))), " ")
	for _, d := range [][2]string{{`\[`, `\]`}, {"$$", "$$"}, {`\(`, `\)`}, {"$", "$"}, {`{\displaystyle `, "}"}} {
		if inner, ok := strings.CutPrefix(source, d[0]); ok && strings.HasSuffix(inner, d[1]) {
			source, display = strings.TrimSpace(strings.TrimSuffix(inner, d[1])), display || d[0] == `\[` || d[0] == "$$"
			break
		}
	}
	source = strings.ReplaceAll(source, "`", `\grave{}`)
	for range 2 { // matches overlap in "<<a"
		source = markupInTeX.ReplaceAllStringFunc(source, func(m string) string { return m[:1] + " " + m[1:] })
	}
	switch {
	case source == "":
	case display && c.cellStart == 0 && !x.inHeading:
		if markerIn([]byte(source)) >= 0 || source[0] == '~' {
			source = "{}" + source
		}
		c.block("$$\n" + source + "\n$$")
	default:
		s := styleOf(x)
		s.marks |= verbatim
		c.add("$"+source+"$", s)
	}
}

var texComment = regexp.MustCompile(`(^|[^\\])%.*\n`)

// withoutComments lets a formula be put on one line.
func withoutComments(source string) string { return texComment.ReplaceAllString(source, "$1 ") }

// prose adds text, in which a page that loads MathJax or KaTeX may have formulas.
func (c *converter) prose(text string, x context) {
	done := 0
	if x.marks&code == 0 && strings.ContainsAny(text, `\$`) && c.delimiters() != nil {
		for _, at := range c.delimiters().FindAllStringIndex(text, maxFormulasInText) {
			c.addText(text[done:at[0]], styleOf(x))
			c.tex(text[at[0]:at[1]], strings.HasPrefix(text[at[0]:], `\begin`), x)
			done = at[1]
		}
	}
	c.addText(text[done:], styleOf(x))
}

// maxFormulasInText bounds the searches in one text, each of which may read to its end.
const maxFormulasInText = 200

// texDelimiters returns what finds the formulas in a page's text, or nil if it
// loads neither MathJax nor KaTeX. Single dollars count only if it sets them up.
func texDelimiters(doc *html.Node) (delimiters *regexp.Regexp) {
	for n := range doc.Descendants() {
		if n.DataAtom != atom.Script {
			continue
		}
		setup, src := dom.CollectText(n)+attr(n, "onload"), strings.ToLower(attr(n, "src"))
		if (strings.Contains(setup, "inlineMath") || strings.Contains(setup, "renderMathInElement")) && dollarSetting.MatchString(setup) {
			return dollarTeX
		}
		if strings.Contains(src, "mathjax") || strings.Contains(src, "katex") {
			delimiters = delimitedTeX
		}
	}
	return delimiters
}

// texOf returns the TeX that a <math> was made from, or else its translation.
func texOf(math *html.Node) string {
	if source := find(math, func(n *html.Node) bool { return attr(n, "encoding") == "application/x-tex" }); source != nil {
		return dom.CollectText(source)
	}
	return cmp.Or(attr(math, "alttext"), string(appendTeX(nil, math)))
}

// mathForms spell MathML's elements in TeX. A digit stands for that child.
var mathForms = map[string]string{
	"msup": "0^{1}", "msub": "0_{1}", "msubsup": "0_{1}^{2}", "munderover": "0_{1}^{2}", "mfrac": `\frac{0}{1}`,
	"mroot": `\sqrt[1]{0}`, "mover": `\overset{1}{0}`, "munder": `\underset{1}{0}`, "semantics": "0",
}

// mathLists spell the elements that have any number of children: before, between and after them.
var mathLists = map[string][3]string{
	"msqrt": {`\sqrt{`, "", "}"}, "mtext": {`\text{`, "", "}"}, "mfenced": {"(", ",", ")"},
	"mtable": {`\begin{matrix}`, ` \\ `, `\end{matrix}`}, "mtr": {"", " & ", ""},
}

var texEscaper = strings.NewReplacer("{", `\{`, "}", `\}`, "%", `\%`, "#", `\#`, "&", `\&`, "$", `\$`, "_", `\_`, `\`, `\backslash `,
	"−", "-", "\u2061", " ", "\u2062", "")

func appendTeX(tex []byte, n *html.Node) []byte {
	children := childElements(n)
	if form, ok := mathForms[n.Data]; ok {
		for _, c := range []byte(form) {
			if i := int(c) - '0'; i < 0 || i > 9 {
				tex = append(tex, c)
			} else if i < len(children) {
				tex = appendTeX(tex, children[i])
			}
		}
		return tex
	}
	list := mathLists[n.Data]
	tex = append(tex, list[0]...)
	if len(children) == 0 {
		tex = append(tex, texEscaper.Replace(dom.CollectText(n))...)
	}
	for i, child := range children {
		if i > 0 {
			tex = append(tex, list[1]...)
		}
		tex = appendTeX(tex, child)
	}
	return append(tex, list[2]...)
}
