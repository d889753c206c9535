package htmlscan

import "bytes"

// attribute is one of the attributes that the scanner has a use for.
type attribute uint8

const (
	attrOther attribute = iota
	attrHref
	attrXLinkHref
	attrSrc
	attrSrcset
	attrPoster
	attrData
	attrRel
	attrName
	attrContent
	attrHTTPEquiv
	attrCharset
	attrShadowRootMode
	attrMethod
	attrAction
	attrOnClick
	attrID
	attrStyle
	attrAlt
	attrLabel
	attrBackground
	attrLazySrc
	attrLazySrcset
	attrProperty
	attrHrefLang
	attrType
	attributeCount
)

func lookupAttribute(key []byte) attribute {
	switch string(key) {
	case "href":
		return attrHref
	case "xlink:href":
		return attrXLinkHref
	case "src":
		return attrSrc
	case "srcset", "imagesrcset":
		return attrSrcset
	case "poster":
		return attrPoster
	case "data":
		return attrData
	case "rel":
		return attrRel
	case "name":
		return attrName
	case "content":
		return attrContent
	case "http-equiv":
		return attrHTTPEquiv
	case "charset":
		return attrCharset
	case "shadowrootmode":
		return attrShadowRootMode
	case "data-method", "data-turbo-method":
		return attrMethod
	case "data-confirm", "data-turbo-confirm", "hx-post", "hx-put", "hx-patch", "hx-delete":
		return attrAction
	case "onclick":
		return attrOnClick
	case "id":
		return attrID
	case "style":
		return attrStyle
	case "alt":
		return attrAlt
	case "aria-label", "title":
		return attrLabel
	case "background":
		return attrBackground
	case "data-src":
		return attrLazySrc
	case "data-srcset":
		return attrLazySrcset
	case "property":
		return attrProperty
	case "hreflang":
		return attrHrefLang
	case "type":
		return attrType
	default:
		return attrOther
	}
}

// nameBuffer has room for the longest name that the scanner knows.
type nameBuffer [len("data-turbo-confirm")]byte

// fold returns name in lower case, or nothing if it is too long to be known.
func (buf *nameBuffer) fold(name []byte) []byte {
	if len(name) > len(buf) {
		return nil
	}
	for i, c := range name {
		buf[i] = lower(c)
	}
	return buf[:len(name)]
}

type span struct{ start, end int }

// tag is a start or end tag, as places in the page.
type tag struct {
	element     element
	name        span
	end         int // the place after its ">"
	selfClosing bool
	present     uint32 // a bit for each of values that this tag has set
	values      [attributeCount]span
}

func (t *tag) start() int { return t.name.start - len("<") }

func (t *tag) has(a attribute) bool { return t.present&(1<<a) != 0 }

// set gives an attribute its value. Of two with one name, the first counts.
func (t *tag) set(a attribute, value span) {
	if !t.has(a) {
		t.values[a], t.present = value, t.present|1<<a
	}
}

// raw returns the value of an attribute as it is written.
func (t *tag) raw(b []byte, a attribute) []byte {
	if !t.has(a) {
		return nil
	}
	v := t.values[a]
	return b[v.start:v.end:v.end]
}

// read reads the tag whose name starts at pos. It reports false if the page ends
// first, in which case a browser drops the tag.
func (t *tag) read(b []byte, pos int) bool {
	var buf nameBuffer
	t.name, t.selfClosing, t.present = span{pos, skipUntil(b, pos+1, endsName)}, false, 0
	if name := buf.fold(b[pos:t.name.end]); string(name) == "a" {
		t.element = elemA // common enough to be worth sparing the map
	} else {
		t.element = elements[string(name)]
	}
	for pos = t.name.end; pos < len(b); {
		switch c := b[pos]; {
		case c == '>':
			t.end = pos + 1
			return true
		case is(c, endsName):
			t.selfClosing = c == '/'
			pos++
		default:
			t.selfClosing = false
			key := b[pos:skipUntil(b, pos+1, endsKey)]
			var value span
			value, pos = readValue(b, pos+len(key))
			t.set(lookupAttribute(buf.fold(key)), value)
		}
	}
	return false
}

// readValue reads the value, if any, of the attribute whose key ends at pos.
func readValue(b []byte, pos int) (value span, next int) {
	pos = skipWhile(b, pos, space)
	if pos == len(b) || b[pos] != '=' {
		return span{pos, pos}, pos
	}
	pos = skipWhile(b, pos+1, space)
	if pos == len(b) || b[pos] != '"' && b[pos] != '\'' {
		end := skipUntil(b, pos, endsValue)
		return span{pos, end}, end
	}
	length := bytes.IndexByte(b[pos+1:], b[pos])
	if length < 0 {
		return span{}, len(b)
	}
	return span{pos + 1, pos + 1 + length}, pos + length + 2
}
