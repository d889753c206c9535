package markdown

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/marker"
	"golang.org/x/net/html"
)

func renderChildren(ctx converter.Context, n *html.Node) string {
	var text bytes.Buffer
	ctx.RenderChildNodes(ctx, &text, n)
	return text.String()
}

func write(w converter.Writer, parts ...string) converter.RenderStatus {
	for _, part := range parts {
		_, _ = w.WriteString(part) // the writer is a buffer
	}
	return converter.RenderSuccess
}

var (
	destinationEscaper = strings.NewReplacer("(", `\(`, ")", `\)`, `\`, "%5C", " ", "%20", "<", "%3C", ">", "%3E", "`", "%60")
	altEscaper         = strings.NewReplacer("[", `\[`, "]", `\]`, `\`, `\\`, "<", "&lt;", "`", "\\`")
)

func renderLink(ctx converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
	// The library escapes the brackets in text that it is told is a link's.
	text := renderChildren(ctx.WithValue("is_inside_link", true), n)
	label := strings.TrimSpace(text)
	if label == "" {
		return write(w, text)
	}
	before, after, _ := strings.Cut(text, label)
	label = lineBreaks.ReplaceAllString(label, " ")
	return write(w, before, "[", label, "](", destinationEscaper.Replace(attr(n, "href")), ")", after)
}

func renderImage(_ converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
	return write(w, "![", altEscaper.Replace(attr(n, "alt")), "](", destinationEscaper.Replace(attr(n, "src")), ")")
}

func renderAsHTML(ctx converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
	return write(w, "<", n.Data, ">", renderChildren(ctx, n), "</", n.Data, ">")
}

// renderTightEmphasis writes tags where asterisks would not count: between a
// letter and punctuation, as in "<b>Note:</b>text".
func renderTightEmphasis(ctx converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
	before, _ := utf8.DecodeLastRuneInString(textOf(n.PrevSibling))
	first, _ := utf8.DecodeRuneInString(textOf(n.FirstChild))
	last, _ := utf8.DecodeLastRuneInString(textOf(n.LastChild))
	after, _ := utf8.DecodeRuneInString(textOf(n.NextSibling))
	clash := func(outer, inner rune) bool { return isInWord(outer) && !isInWord(inner) && !unicode.IsSpace(inner) }
	if clash(before, first) || clash(after, last) {
		return renderAsHTML(ctx, w, n)
	}
	return converter.RenderTryNext
}

func isInWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func textOf(n *html.Node) string {
	if n == nil || n.Type != html.TextNode {
		return ""
	}
	return n.Data
}

// codeBreak stands for a line break in a code block until the library is done.
const codeBreak = string(marker.MarkerCodeBlockNewline)

var quoter = strings.NewReplacer("\n", "\n> ", codeBreak, codeBreak+"> ")

func renderQuote(ctx converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
	text := strings.TrimSpace(renderChildren(ctx, n))
	if text == "" {
		return converter.RenderSuccess
	}
	return write(w, "\n\n> ", quoter.Replace(blankLines.ReplaceAllString(text, "\n\n")), "\n\n")
}

var (
	lineBreaks = regexp.MustCompile(`\s*\n\s*`)
	blankLines = regexp.MustCompile(` *\n( *\n)+`)
)

func attr(n *html.Node, name string) string { return dom.GetAttributeOr(n, name, "") }
