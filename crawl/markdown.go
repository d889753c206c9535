package crawl

import (
	"cmp"
	"errors"
	"fmt"
	"mime"

	"golang.org/x/net/html/charset"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/maincontent"
	"github.com/autothrottle/autothrottle/internal/content/markdown"
	"github.com/autothrottle/autothrottle/internal/web/robots"
)

// MarkdownConfig adjusts [Page.Markdown]. Its selectors are those of [Page.Select].
type MarkdownConfig struct {
	// Content selects the elements to convert, in place of a guess at the main content.
	Content []string
	// Drop selects elements to leave out.
	Drop []string
	// FrontMatter heads the text with the page's URL, title, description,
	// author, date and language, in YAML.
	FrontMatter bool
}

// Why [Page.Markdown] returned no text.
const (
	NoticeNoContentMatch Notice = "no Markdown, as the content selector matched nothing"
	NoticeAllDropped     Notice = "no Markdown, as all text was dropped"
	NoticeNeedsScript    Notice = "no Markdown, as there is no text until scripts run"
	NoticeNoText         Notice = "no Markdown, as there is no text"
	NoticeNotText        Notice = "no Markdown, as the response is neither HTML nor Markdown"
)

var emptyNotices = map[error]Notice{
	markdown.ErrNoMatch: NoticeNoContentMatch, markdown.ErrAllDropped: NoticeAllDropped,
	markdown.ErrNeedsScript: NoticeNeedsScript, markdown.ErrNoText: NoticeNoText, errNotText: NoticeNotText,
}

var errNotText = errors.New("neither HTML nor Markdown")

func (c MarkdownConfig) compile() (options markdown.Options, err error) {
	for _, list := range []struct {
		from []string
		to   *[]*extract.Selector
	}{{c.Content, &options.Content}, {c.Drop, &options.Drop}} {
		for _, text := range list.from {
			selector, err := extract.Compile(text)
			if err != nil {
				return options, fmt.Errorf("has a bad selector: %w", err)
			}
			*list.to = append(*list.to, selector)
		}
	}
	return options, nil
}

// IsMarkdown reports whether the response is Markdown, by its Content-Type.
func (p *Page) IsMarkdown() bool {
	media, _, _ := mime.ParseMediaType(p.ContentType) // a bad parameter still gives the type
	return media == "text/markdown" || media == "text/x-markdown"
}

// Markdown returns the page's main content, with absolute links. A response in
// Markdown is its own content. If there is none, [Summary.Notices] counts why.
func (p *Page) Markdown() (string, error) {
	text, err := p.content()
	if notice, isEmpty := emptyNotices[err]; isEmpty {
		if p.task.Sitemap == 0 && p.task.Asset == 0 {
			p.reader.tally.notice(notice)
		}
		return "", nil
	}
	if err != nil || !p.reader.cfg.Markdown.FrontMatter {
		return text, err
	}
	document, err := p.Document()
	if err != nil {
		return "", err
	}
	about := maincontent.Describe(document)
	about.Title = cmp.Or(p.Title, about.Title)
	about.Language = cmp.Or(about.Language, p.Header.Get("Content-Language"))
	return markdown.WithFrontMatter(text, p.FinalURL, about), nil
}

func (p *Page) content() (string, error) {
	if p.IsMarkdown() {
		return markdown.Own(p.markdownSource())
	}
	if !p.isHTML {
		return "", errNotText
	}
	document, err := p.Document()
	if err != nil {
		return "", err
	}
	if err := p.makeRoom(); err != nil { // for the work on it
		return "", err
	}
	r := p.reader
	if r.markdown == nil {
		options, _ := r.cfg.Markdown.compile() // it has been validated
		r.markdown = &options
	}
	return markdown.Convert(document, p.base, *r.markdown)
}

// markdownSource returns the body of a response in Markdown, in UTF-8.
func (p *Page) markdownSource() []byte {
	_, parameters, _ := mime.ParseMediaType(p.ContentType)
	if encoding, _ := charset.Lookup(parameters["charset"]); encoding != nil {
		text, _ := encoding.NewDecoder().Bytes(p.Body) // decoders replace what they cannot read
		return text
	}
	return p.Body
}

// readMarkdown takes the title and the links of a response in Markdown.
func (r *reader) readMarkdown(t *task, page *Page, succeeded bool) {
	scanned := r.scanner.Scan(markdown.Links(page.markdownSource()), "text/html; charset=utf-8")
	asked := r.directives(page.Header, robots.Directives{})
	page.Title, page.NoIndex = scanned.Title, asked.NoIndex
	if succeeded && !r.onlyAsset(t) && r.followsLinks(t) {
		r.readLinks(t, page, scanned, asked.NoFollow)
	}
}
