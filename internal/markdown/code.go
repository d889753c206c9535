package markdown

import (
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

func (s simplifier) copyCode(to, n *html.Node) {
	if contains(n, func(inner *html.Node) bool { return inner.Data == "pre" }) {
		s.copyChildren(to, n)
		return
	}
	// Markdown has code in a link, but no link in code.
	if a := n.FirstChild; a != nil && a == n.LastChild && a.Type == html.ElementNode && a.Data == "a" {
		to = s.addLink(to, a)
	}
	text := codeText(n)
	code := strings.TrimSpace(text)
	before, after, _ := strings.Cut(text, code)
	addText(to, before)
	if code != "" {
		addText(add(to, "code"), code)
	}
	addText(to, after)
}

func (s simplifier) copyCodeBlock(to, n *html.Node) {
	code := strings.TrimRight(strings.TrimLeft(codeText(n), "\n"), " \t\n")
	switch {
	case code == "":
	case s.inCell:
		for line := range strings.Lines(code) {
			if line = strings.TrimSpace(line); line != "" {
				addText(add(add(to, "p"), "code"), line)
			}
		}
	default:
		addText(add(to, "pre", html.Attribute{Key: "class", Val: "language-" + language(n)}), code)
	}
}

// codeText returns the text of code without a highlighter's additions.
func codeText(n *html.Node) string {
	return printable(string(appendCode(nil, n)))
}

func appendCode(code []byte, n *html.Node) []byte {
	for child := range n.ChildNodes() {
		switch {
		case child.Type == html.TextNode:
			code = append(code, child.Data...)
		case child.Type != html.ElementNode, isUnseen(child), dom.HasClass(child, "linenos"), dom.HasClass(child, "lineno"):
		case child.Data == "a" && dom.HasClass(child, "headerlink"):
		case child.Data == "br":
			code = append(code, '\n')
		case child.Data == "sup":
			code = appendCode(append(code, '^'), child)
		case child.Data == "div" || child.Data == "p":
			code = endLine(appendCode(endLine(code), child))
		default:
			code = appendCode(code, child)
		}
	}
	return code
}

func endLine(code []byte) []byte {
	if len(code) == 0 || code[len(code)-1] == '\n' {
		return code
	}
	return append(code, '\n')
}

var languageClass = regexp.MustCompile(`(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush:\s*)([\w+#.-]+)`)

// language returns what a highlighter's classes on or around a <pre> call its code.
func language(pre *html.Node) string {
	n := pre
	if code := dom.FirstChildElement(pre); code != nil && code.Data == "code" {
		n = code
	}
	const reach = 4 // <code>, <pre> and two wrappers
	for i := 0; i < reach && n != nil; i, n = i+1, n.Parent {
		if m := languageClass.FindStringSubmatch(attr(n, "class")); m != nil && m[1] != "default" && m[1] != "none" {
			return m[1]
		}
	}
	return ""
}
