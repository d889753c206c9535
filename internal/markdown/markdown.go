// Package markdown turns the main content of a page into GitHub Flavored
// Markdown, with tables, fenced code and absolute links.
package markdown

import (
	"fmt"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/weburl"
)

// Convert returns the main content of doc, ending in a newline unless there is
// none. It resolves links against links, and does not change doc.
func Convert(doc *html.Node, links weburl.Base) (string, error) {
	content := findContent(doc)
	simple := &html.Node{Type: html.DocumentNode}
	simplifier{content: content, links: links}.copyChildren(simple, content.root)
	text, err := newConverter().ConvertNode(simple)
	if err != nil {
		return "", fmt.Errorf("converting to Markdown: %w", err)
	}
	if len(text) == 0 {
		return "", nil
	}
	return string(text) + "\n", nil
}

func newConverter() *converter.Converter {
	c := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(commonmark.WithHorizontalRule("---"), commonmark.WithListEndComment(false)),
		strikethrough.NewStrikethroughPlugin(),
	))
	// The library's own links respell URLs, its quotes let code blocks out, and its
	// tables give up on a list in a cell.
	c.Register.RendererFor("blockquote", converter.TagTypeBlock, renderQuote, converter.PriorityEarly)
	c.Register.RendererFor("a", converter.TagTypeInline, renderLink, converter.PriorityEarly)
	c.Register.RendererFor("img", converter.TagTypeInline, renderImage, converter.PriorityEarly)
	c.Register.RendererFor("table", converter.TagTypeBlock, renderTable, converter.PriorityEarly)
	for _, name := range []string{"sub", "sup"} { // without them 2<sup>31</sup> would read 231
		c.Register.RendererFor(name, converter.TagTypeInline, renderAsHTML, converter.PriorityEarly)
	}
	for _, name := range []string{"b", "strong", "i", "em"} {
		c.Register.RendererFor(name, converter.TagTypeInline, renderTightEmphasis, converter.PriorityEarly)
	}
	return c
}
