package crawl

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/maincontent"
	"github.com/autothrottle/autothrottle/internal/content/markdown"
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
func (p *Page) IsMarkdown() bool { return p.read.IsMarkdown() }

// Markdown returns the page's main content, with absolute links. A response in
// Markdown is its own content. If there is none, [Summary.Notices] counts why.
func (p *Page) Markdown() (string, error) {
	text, err := p.content()
	if notice, isEmpty := emptyNotices[err]; isEmpty {
		if p.read.Task.Sitemap == 0 && p.read.Task.Asset == 0 {
			p.crawler.tally.Notice(notice)
		}
		return "", nil
	}
	if err != nil || !p.crawler.cfg.Markdown.FrontMatter {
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
		return markdown.Own(p.read.MarkdownSource())
	}
	if !p.IsHTML() {
		return "", errNotText
	}
	document, err := p.Document()
	if err != nil {
		return "", err
	}
	if err := p.read.MakeRoom(); err != nil { // for the work on it
		return "", err
	}
	return markdown.Convert(document, p.read.Base, p.crawler.markdown)
}
