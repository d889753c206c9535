package htmlscan

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
)

// titleText decodes a title and collapses its white space.
func titleText(raw []byte) string {
	text := html.UnescapeString(string(raw))
	title := make([]byte, 0, 256)
	for _, r := range text {
		switch {
		case r == 0:
			title = utf8.AppendRune(title, utf8.RuneError)
		case r >= utf8.RuneSelf || !is(byte(r), space):
			title = utf8.AppendRune(title, r)
		case len(title) > 0 && title[len(title)-1] != ' ':
			title = append(title, ' ')
		}
		if len(title) > MaxTitle {
			_, size := utf8.DecodeLastRune(title)
			title = title[:len(title)-size]
			break
		}
	}
	return strings.TrimSuffix(string(title), " ")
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
