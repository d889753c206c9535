package htmlscan

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
)

// plainText decodes text, collapses its white space, and cuts it at limit bytes.
func plainText(raw []byte, limit int) string {
	text := make([]byte, 0, 256)
	for _, r := range html.UnescapeString(string(raw)) {
		switch {
		case r == 0:
			text = utf8.AppendRune(text, utf8.RuneError)
		case r >= utf8.RuneSelf || !is(byte(r), space):
			text = utf8.AppendRune(text, r)
		case len(text) > 0 && text[len(text)-1] != ' ':
			text = append(text, ' ')
		}
		if len(text) > limit {
			_, size := utf8.DecodeLastRune(text)
			text = text[:len(text)-size]
			break
		}
	}
	return strings.TrimSuffix(string(text), " ")
}

// LinkText returns what a reader sees of a link: its text or, without any, the
// first alt, aria-label or title in it. It is cut at [MaxLinkText] bytes.
func (p *Page) LinkText(link Link) string {
	const reach = 4 << 10 // room for an inline icon, and a bound for an unclosed <a>
	b := p.Text[link.At:min(len(p.Text), link.At+reach)]
	var t tag
	if len(b) < len("<a>") || b[0] != '<' || !t.read(b, 1) {
		return ""
	}
	var buf [256]byte
	text, label := buf[:0], t.label(b)
	for pos, open := t.end, t.element == elemA; open && pos < len(b); {
		run, rest, _ := bytes.Cut(b[pos:], []byte("<"))
		text, pos = append(text, run...), len(b)-len(rest)
		switch {
		case len(rest) < 2:
			open = false
		case bytes.HasPrefix(rest, []byte("!--")):
			pos = commentEnd(b, pos+len("!--"))
		case rest[0] == '/' || is(rest[0], letter):
			open = t.read(b, len(b)-len(bytes.TrimPrefix(rest, []byte("/")))) && t.element != elemA
			if pos = t.end; open && len(label) == 0 {
				label = t.label(b)
			}
			if t.element == elemLine {
				text = append(text, ' ')
			}
		default:
			text = append(text, '<')
		}
	}
	if skipWhile(text, 0, space) == len(text) {
		text = label
	}
	return plainText(text, MaxLinkText)
}

func (t *tag) label(b []byte) []byte {
	if alt := t.raw(b, attrAlt); len(alt) > 0 {
		return alt
	}
	return t.raw(b, attrLabel)
}

// value decodes an attribute's value, which mostly means returning it.
func (s *Scanner) value(raw []byte) []byte {
	if skipUntil(raw, 0, rewritten) == len(raw) {
		return raw
	}
	out := s.values
	for len(raw) > 0 {
		plain := skipUntil(raw, 0, rewritten)
		out, raw = append(out, raw[:plain]...), raw[plain:]
		var size int
		switch {
		case len(raw) == 0:
		case raw[0] == '&':
			out, size = appendReference(out, raw)
		case raw[0] == 0:
			out, size = utf8.AppendRune(out, utf8.RuneError), 1
		default:
			var r rune
			r, size = utf8.DecodeRune(raw)
			out = utf8.AppendRune(out, r)
		}
		raw = raw[size:]
	}
	start := len(s.values)
	s.values = out
	return out[start:len(out):len(out)]
}

// appendReference decodes the character reference that raw may start with, by
// the rules for attributes, and returns how many bytes it read.
func appendReference(out, raw []byte) ([]byte, int) {
	if bytes.HasPrefix(raw, []byte("&amp;")) {
		return append(out, '&'), len("&amp;")
	}
	numeric := bytes.HasPrefix(raw, []byte("&#"))
	end := len("&")
	if numeric {
		end = len("&#")
	}
	end = skipWhile(raw, end, letter|digit)
	longest := 1 // in characters, of what a whole name can stand for
	switch {
	case end < len(raw) && raw[end] == ';':
		end, longest = end+1, 2
	case end < len(raw) && raw[end] == '=' && !numeric:
		return append(out, raw[:end]...), end // a parameter, as in "?a=1&copy=2"
	}
	// The library follows the rules for text, which also decode the start of a
	// name, as in "&notes". That leaves more characters than a whole name does.
	decoded := html.UnescapeString(string(raw[:end]))
	if !numeric && utf8.RuneCountInString(decoded) > longest {
		return append(out, raw[:end]...), end
	}
	return append(out, decoded...), end
}
