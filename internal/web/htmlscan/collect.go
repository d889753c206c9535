package htmlscan

import (
	"bytes"
	"cmp"

	"github.com/autothrottle/autothrottle/internal/web/robots"
)

// collect adds to the page what a start tag's attributes say.
func (s *Scanner) collect(t *tag, b []byte) {
	switch t.element {
	case elemA, elemArea:
		if t.has(attrHref) {
			s.add(Link{
				URL: s.value(t.raw(b, attrHref)), At: t.start(),
				NoFollow: t.has(attrRel) && hasWord(s.value(t.raw(b, attrRel)), "nofollow"),
				Acts: t.has(attrAction) || bytes.Contains(t.raw(b, attrOnClick), []byte("confirm(")) ||
					len(t.raw(b, attrMethod)) > 0 && !equalFold(t.raw(b, attrMethod), "get"),
			})
		}
	case elemFrame, elemIframe:
		s.addSource(s.value(t.raw(b, attrSrc)), Frame, t.start())
	case elemBase:
		if t.has(attrHref) && !s.hasBase {
			s.page.Base, s.hasBase = s.value(t.raw(b, attrHref)), true
		}
	case elemMeta:
		s.collectMeta(t, b)
	case elemLink:
		rel := t.raw(b, attrRel)
		if s.Canonical && len(s.page.Canonical) == 0 && hasWord(rel, "canonical") {
			s.page.Canonical = s.value(t.raw(b, attrHref))
		}
		if (hasWord(rel, "next") || t.has(attrHrefLang) && hasWord(rel, "alternate") && !isFeed(t.raw(b, attrType))) && !hasWord(rel, "nofollow") {
			s.addSource(s.value(t.raw(b, attrHref)), Onward, t.start())
		}
	default:
	}
	if s.Resources {
		s.collectResources(t, b)
	}
}

func isFeed(mediaType []byte) bool {
	return len(mediaType) > 0 && !bytes.Contains(bytes.ToLower(mediaType), []byte("html"))
}

func (s *Scanner) collectTargets(t *tag, b []byte) {
	if t.has(attrID) {
		s.page.Targets = append(s.page.Targets, s.value(t.raw(b, attrID)))
	}
	if t.element == elemA && t.has(attrName) {
		s.page.Targets = append(s.page.Targets, s.value(t.raw(b, attrName)))
	}
}

func (s *Scanner) collectMeta(t *tag, b []byte) {
	content, header := t.raw(b, attrContent), s.value(t.raw(b, attrHTTPEquiv))
	if t.has(attrName) {
		asked := robots.MetaDirectives(s.value(t.raw(b, attrName)), s.value(content), s.Agent)
		s.page.Robots = s.page.Robots.Merge(asked)
	}
	if equalFold(header, "refresh") {
		s.addSource(refreshURL(s.value(content)), Refresh, t.start())
	}
	if s.charsetTag == nil && (t.has(attrCharset) || equalFold(header, "content-type")) {
		s.charsetTag = b[t.start():t.end]
		s.declaresUTF8 = equalFold(t.raw(b, attrCharset), "utf-8") ||
			!t.has(attrCharset) && equalFold(content, "text/html; charset=utf-8")
	}
}

// addSource adds a URL that the browser loads, which it does not if it is blank.
func (s *Scanner) addSource(url []byte, kind Kind, at int) {
	if skipWhile(url, 0, space) < len(url) {
		s.add(Link{URL: url, Kind: kind, At: at})
	}
}

func (s *Scanner) add(link Link) {
	if len(s.page.Links) >= cmp.Or(s.MaxLinks, DefaultMaxLinks) {
		s.page.TooManyLinks = true
		return
	}
	s.page.Links = append(s.page.Links, link)
}

// hasWord reports whether a list such as a rel attribute has the lower-case word.
// Commas do not belong in such a list, but leave no doubt of what is meant.
func hasWord(list []byte, word string) bool {
	start := 0
	for i := 0; i <= len(list); i++ {
		if i == len(list) || is(list[i], space) || list[i] == ',' {
			if equalFold(list[start:i], word) {
				return true
			}
			start = i + 1
		}
	}
	return false
}
