package htmlscan

import (
	"bytes"
	"cmp"

	"github.com/autothrottle/autothrottle/internal/robots"
)

// collect adds to the page what a start tag's attributes say.
func (s *Scanner) collect(t *tag, b []byte) {
	switch t.element {
	case elemA, elemArea:
		if t.has(attrHref) {
			noFollow := t.has(attrRel) && hasWord(s.value(t.raw(b, attrRel)), "nofollow")
			s.add(Link{URL: s.value(t.raw(b, attrHref)), NoFollow: noFollow})
		}
	case elemFrame, elemIframe:
		s.addSource(s.value(t.raw(b, attrSrc)), Frame)
	case elemBase:
		if t.has(attrHref) && !s.hasBase {
			s.page.Base, s.hasBase = s.value(t.raw(b, attrHref)), true
		}
	case elemMeta:
		s.collectMeta(t, b)
	default:
		if s.Resources {
			s.collectResources(t, b)
		}
	}
}

func (s *Scanner) collectMeta(t *tag, b []byte) {
	content, header := t.raw(b, attrContent), s.value(t.raw(b, attrHTTPEquiv))
	if t.has(attrName) {
		asked := robots.MetaDirectives(s.value(t.raw(b, attrName)), s.value(content), s.Agent)
		s.page.Robots = s.page.Robots.Merge(asked)
	}
	if equalFold(header, "refresh") {
		s.addSource(refreshURL(s.value(content)), Refresh)
	}
	if s.charsetTag == nil && (t.has(attrCharset) || equalFold(header, "content-type")) {
		s.charsetTag = b[t.name.start-len("<") : t.end]
		s.declaresUTF8 = equalFold(t.raw(b, attrCharset), "utf-8") ||
			!t.has(attrCharset) && equalFold(content, "text/html; charset=utf-8")
	}
}

func (s *Scanner) collectResources(t *tag, b []byte) {
	add := func(a attribute) { s.addSource(s.value(t.raw(b, a)), Resource) }
	switch t.element {
	case elemImg, elemMedia:
		add(attrSrc)
		add(attrPoster)
		s.addSourceSet(s.value(t.raw(b, attrSrcset)))
	case elemScript, elemEmbed:
		add(attrSrc)
	case elemObject:
		add(attrData)
	case elemLink:
		if rel := s.value(t.raw(b, attrRel)); hasWord(rel, "stylesheet") || hasWord(rel, "icon") {
			add(attrHref)
		}
	default:
	}
}

// addSourceSet adds the images of a list such as "a.png 1x, b,c.png 2x".
func (s *Scanner) addSourceSet(list []byte) {
	for len(list) > 0 {
		list = bytes.TrimLeft(list, whitespace+",")
		end := skipUntil(list, 0, space)
		url := bytes.TrimRight(list[:end], ",")
		s.addSource(url, Resource)
		list = list[skipPast(list, len(url), ","):]
	}
}

// addSource adds a URL that the browser loads, which it does not if it is blank.
func (s *Scanner) addSource(url []byte, kind Kind) {
	if skipWhile(url, 0, space) < len(url) {
		s.add(Link{URL: url, Kind: kind})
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
