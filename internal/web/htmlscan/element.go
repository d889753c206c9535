package htmlscan

import (
	"slices"
	"strings"
)

// element is an element, or a family of them, that the scanner treats specially.
type element uint8

const (
	_ element = iota // any other

	elemA
	elemArea
	elemBase
	elemFrame
	elemIframe
	elemMeta
	elemTitle
	elemScript
	elemStyle
	elemRawText
	elemPlaintext
	elemTemplate
	elemSVG
	elemMath
	elemLink

	elemImg
	elemInput
	elemSVGImage
	elemMedia
	elemEmbed
	elemObject

	// These matter only within SVG and MathML.
	elemIsland   // holds HTML
	elemBreakout // is so plainly HTML that it closes an <svg> left open
	elemLine     // a breakout whose end tag is one too

	lastAlwaysRead = elemLink
)

var elements = func() map[string]element {
	byName := map[string]element{}
	for e, names := range map[element]string{
		elemA: "a", elemArea: "area", elemBase: "base", elemFrame: "frame", elemIframe: "iframe",
		elemMeta: "meta", elemTitle: "title", elemScript: "script", elemPlaintext: "plaintext",
		elemTemplate: "template", elemSVG: "svg", elemMath: "math",
		elemImg: "img", elemLink: "link", elemEmbed: "embed", elemObject: "object",
		elemStyle: "style", elemInput: "input", elemSVGImage: "image use",
		elemRawText: "textarea xmp noembed noframes",
		elemMedia:   "audio video source track",
		elemIsland:  "foreignobject desc mi mo mn ms mtext",
		elemLine:    "p br",
		elemBreakout: "b big blockquote body center code dd div dl dt em h1 h2 h3 h4 h5 h6 head hr i li " +
			"listing menu nobr ol pre ruby s small span strong strike sub sup table tt u ul var",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = e
		}
	}
	return byName
}()

// maxForeignDepth bounds the search for an end tag's element.
const maxForeignDepth = 64

// inForeign reports whether tags are now read as SVG or MathML, which have no
// raw text and whose <title> is not the page's.
func (d *document) inForeign() bool {
	n := len(d.foreign)
	return n > 0 && (d.foreign[n-1] == elemSVG || d.foreign[n-1] == elemMath)
}

func (d *document) openForeign(t *tag) {
	if !t.selfClosing && len(d.foreign) < maxForeignDepth {
		d.foreign = append(d.foreign, t.element)
	}
}

func (d *document) leaveForeign() {
	for d.inForeign() {
		d.foreign = d.foreign[:len(d.foreign)-1]
	}
}

// startTag acts on a start tag and returns the place where markup resumes.
func (s *Scanner) startTag(t *tag, b []byte) int {
	if s.Targets && s.templates == 0 {
		s.collectTargets(t, b)
	}
	if s.inForeign() {
		switch t.element {
		case elemBreakout, elemLine, elemImg, elemEmbed, elemMeta:
			s.leaveForeign()
		case elemSVG, elemMath, elemIsland, elemTitle:
			s.openForeign(t)
			return t.end
		case elemA, elemSVGImage:
			if t.has(attrXLinkHref) {
				t.set(attrHref, t.values[attrXLinkHref])
			}
		default:
			return t.end
		}
	}
	if s.templates == 0 {
		s.collect(t, b)
	}
	s.page.HasScript = s.page.HasScript || t.element == elemScript
	if s.xhtml && t.selfClosing {
		return t.end
	}
	return s.openElement(t, b)
}

// openElement reads past an element's content, if that is not markup.
func (s *Scanner) openElement(t *tag, b []byte) int {
	var end int
	switch t.element {
	case elemSVG, elemMath:
		s.openForeign(t)
		return t.end
	case elemTemplate:
		// A declarative shadow root is shown, unlike other templates.
		if s.templates > 0 || !t.has(attrShadowRootMode) {
			s.templates++
		}
		return t.end
	case elemPlaintext:
		return len(b)
	case elemScript:
		end = scriptEnd(b, t.end)
	case elemRawText, elemStyle, elemIframe, elemTitle:
		end = rawTextEnd(b, t.end, b[t.name.start:t.name.end])
	default:
		return t.end
	}
	if t.element == elemTitle && !s.hasTitle && s.templates == 0 {
		s.page.Title, s.hasTitle = plainText(b[t.end:end], MaxTitle), true
	}
	if s.Resources && s.templates == 0 {
		s.collectContent(t, b, span{t.end, end})
	}
	if end == len(b) || !t.read(b, end+len("</")) {
		return len(b)
	}
	return t.end
}

func (d *document) endTag(e element) {
	switch e {
	case elemTemplate:
		d.templates = max(0, d.templates-1)
	case elemLine:
		d.leaveForeign()
	default:
		for i, open := range slices.Backward(d.foreign) {
			if open == e {
				d.foreign = d.foreign[:i]
				return
			}
		}
	}
}
