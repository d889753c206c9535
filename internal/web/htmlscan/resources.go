package htmlscan

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/web/cssscan"
	"github.com/autothrottle/autothrottle/internal/web/jsscan"
)

// ScanCSS reads a style sheet, as a page whose links are all of the kind Resource.
func (s *Scanner) ScanCSS(body []byte) *Page {
	s.shrink()
	s.page = Page{Links: s.page.Links[:0], Text: utf8Body(body)}
	s.addStyleSheet(s.page.Text, span{0, len(s.page.Text)})
	return &s.page
}

// ScanScript reads a script, as a page whose links are the modules that it imports, all of the kind Resource.
func (s *Scanner) ScanScript(body []byte) *Page {
	s.shrink()
	s.page = Page{Links: s.page.Links[:0], Text: utf8Body(body)}
	s.addModule(s.page.Text, span{0, len(s.page.Text)})
	return &s.page
}

// collectContent adds what the text of a <style> or a <script> loads.
func (s *Scanner) collectContent(t *tag, b []byte, text span) {
	switch {
	case t.element == elemStyle:
		s.addStyleSheet(b, text)
	case t.element != elemScript, t.has(attrSrc):
	case equalFold(t.raw(b, attrType), "module"):
		s.addModule(b, text)
	case equalFold(t.raw(b, attrType), "importmap"):
		var importMap struct{ Imports map[string]string }
		_ = json.Unmarshal(b[text.start:text.end], &importMap) // a browser passes over a bad one too
		for _, url := range slices.Sorted(maps.Values(importMap.Imports)) {
			if !strings.HasSuffix(url, "/") { // which maps a whole folder
				s.addSource([]byte(url), Lazy, t.start())
			}
		}
	}
}

func (s *Scanner) addModule(b []byte, code span) {
	for at, url := range jsscan.Imports(b[code.start:code.end]) {
		s.addSource(url, Resource, code.start+at)
	}
}

func (s *Scanner) addStyleSheet(b []byte, sheet span) {
	for at, url := range cssscan.URLs(b[sheet.start:sheet.end]) {
		s.addSource(url, Resource, sheet.start+at)
	}
}

// The kinds of <link> whose file is part of the page, and those that lead on
// through the site. Others, such as "pingback", may name a URL that takes no GET.
// With a host, the last kinds often name a page that is not yet published.
var (
	loadedRels  = []string{"stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon", "preload", "modulepreload", "manifest"}
	relatedRels = []string{"next", "prev", "up", "index", "search", "help", "author", "license", "copyright", "prefetch"}
	variantRels = []string{"canonical", "alternate"}
)

// previewImages name the <meta> whose image is shown beside a shared link.
var previewImages = []string{"og:image", "og:image:url", "og:image:secure_url", "twitter:image", "twitter:image:src"}

func hasAnyWord(list []byte, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return hasWord(list, word) })
}

func (s *Scanner) collectResources(t *tag, b []byte) {
	add := func(a attribute, kind Kind) { s.addSource(s.value(t.raw(b, a)), kind, t.start()) }
	addSet := func(a attribute, kind Kind) { s.addSourceSet(s.value(t.raw(b, a)), kind, t.start()) }
	switch t.element {
	case elemImg, elemMedia:
		add(attrSrc, Resource)
		add(attrPoster, Resource)
		addSet(attrSrcset, Resource)
		add(attrLazySrc, Lazy)
		addSet(attrLazySrcset, Lazy)
	case elemScript, elemEmbed, elemInput:
		add(attrSrc, Resource)
	case elemObject:
		add(attrData, Resource)
	case elemLink:
		if rel := s.value(t.raw(b, attrRel)); hasAnyWord(rel, loadedRels) {
			add(attrHref, Resource)
			addSet(attrSrcset, Resource)
		} else if hasAnyWord(rel, relatedRels) || hasAnyWord(rel, variantRels) && !bytes.Contains(t.raw(b, attrHref), []byte("//")) {
			add(attrHref, Related)
		}
	case elemMeta:
		if hasAnyWord(t.raw(b, attrProperty), previewImages) || hasAnyWord(t.raw(b, attrName), previewImages) {
			add(attrContent, Related)
		}
	case elemSVGImage:
		if !bytes.HasPrefix(t.raw(b, attrHref), []byte("#")) {
			add(attrHref, Resource)
		}
	default:
	}
	if t.has(attrBackground) && hasWord([]byte("body table tr td th"), string(bytes.ToLower(b[t.name.start:t.name.end]))) {
		add(attrBackground, Resource)
	}
	if t.has(attrStyle) {
		for _, url := range cssscan.URLs(s.value(t.raw(b, attrStyle))) {
			s.addSource(url, Resource, t.start())
		}
	}
}

// addSourceSet adds the images of a list such as "a.png 1x, b,c.png 2x".
func (s *Scanner) addSourceSet(list []byte, kind Kind, at int) {
	for len(list) > 0 {
		list = bytes.TrimLeft(list, whitespace+",")
		end := skipUntil(list, 0, space)
		url := bytes.TrimRight(list[:end], ",")
		s.addSource(url, kind, at)
		list = list[skipPast(list, len(url), ","):]
	}
}
