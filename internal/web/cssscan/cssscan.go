// Package cssscan finds the files that a style sheet loads. It reads tokens as
// CSS Syntax Level 3 does, and knows no more grammar than it needs.
package cssscan

import (
	"bytes"
	"iter"
	"strconv"
	"unicode/utf8"
)

const whitespace = " \t\n\f\r"

// URLs yields the place and the unresolved URL of each url(), @import and
// image-set() choice, in a style sheet or a style attribute.
func URLs(css []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		s := scanner{css: css}
		for s.pos < len(css) {
			start := s.pos
			// An empty URL loads nothing, and "#id" names an element of the page.
			if url := s.next(); len(url) > 0 && url[0] != '#' && !yield(start, url) {
				return
			}
		}
	}
}

type scanner struct {
	css []byte
	pos int

	importing bool // the next string is the file of an @import
	inPrelude bool // of another at-rule: @namespace and @supports load nothing
	imageSet  int  // open brackets, from that of an image-set() on
}

// next reads one token, and returns its URL if it has one.
func (s *scanner) next() []byte {
	c := s.css[s.pos]
	if isName(c) {
		return s.word()
	}
	s.pos++
	switch c {
	case '/':
		if bytes.HasPrefix(s.css[s.pos:], []byte("*")) {
			comment, _, _ := bytes.Cut(s.css[s.pos+1:], []byte("*/"))
			s.pos += len("*") + len(comment) + len("*/")
		}
	case '"', '\'':
		if text := s.quoted(c); s.importing || s.imageSet == 1 {
			return s.found(text)
		}
	case '@':
		s.importing = bytes.EqualFold(s.name(), []byte("import"))
		s.inPrelude = !s.importing
	case ';', '{', '}':
		s.importing, s.inPrelude, s.imageSet = false, false, 0
	case '(':
		if s.imageSet > 0 {
			s.imageSet++
		}
	case ')':
		s.imageSet = max(0, s.imageSet-1)
	}
	return nil
}

func (s *scanner) found(url []byte) []byte {
	if s.inPrelude {
		return nil
	}
	s.importing, s.inPrelude = false, s.importing // only conditions follow an @import's file
	return bytes.Trim(url, whitespace)
}

// word reads a name, and the opening of a function that matters.
func (s *scanner) word() []byte {
	name := s.name()
	if !bytes.HasPrefix(s.css[s.pos:], []byte("(")) {
		return nil
	}
	switch string(bytes.ToLower(name)) {
	case "url":
		s.pos++
		return s.found(s.url())
	case "image-set", "-webkit-image-set":
		s.pos++
		s.imageSet = 1
	}
	return nil
}

// url reads through the ")" of a url(). It returns nil for one that a browser drops.
func (s *scanner) url() (url []byte) {
	s.pos = len(s.css) - len(bytes.TrimLeft(s.css[s.pos:], whitespace))
	if s.pos < len(s.css) && (s.css[s.pos] == '"' || s.css[s.pos] == '\'') {
		s.pos++
		url = s.quoted(s.css[s.pos-1])
	} else {
		url = s.until(func(c byte) bool { return c <= ' ' || c == ')' || c == '(' || c == '"' || c == '\'' })
	}
	if rest := s.until(func(c byte) bool { return c == ')' }); len(bytes.Trim(rest, whitespace)) > 0 {
		url = nil
	}
	s.pos++
	return url
}

// quoted reads the rest of a string. It returns nil for one that a line break ends.
func (s *scanner) quoted(quote byte) []byte {
	text := s.until(func(c byte) bool { return c == quote || c == '\n' || c == '\r' || c == '\f' })
	if s.pos == len(s.css) {
		return text
	}
	if s.pos++; s.css[s.pos-1] != quote {
		return nil
	}
	return text
}

func (s *scanner) name() []byte { return s.until(func(c byte) bool { return !isName(c) }) }

func isName(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '\\' || c >= utf8.RuneSelf
}

// until reads up to a byte that ends the token, and decodes the escapes on the way.
func (s *scanner) until(ends func(byte) bool) []byte {
	var decoded []byte
	start := s.pos
	for s.pos < len(s.css) && !ends(s.css[s.pos]) {
		if s.pos++; s.css[s.pos-1] == '\\' {
			decoded = s.appendEscape(append(decoded, s.css[start:s.pos-1]...))
			start = s.pos
		}
	}
	if decoded == nil {
		return s.css[start:s.pos]
	}
	return append(decoded, s.css[start:s.pos]...)
}

// appendEscape decodes what follows a backslash.
func (s *scanner) appendEscape(out []byte) []byte {
	const maxDigits = 6
	rest := s.css[s.pos:min(len(s.css), s.pos+maxDigits)]
	digits := len(rest) - len(bytes.TrimLeft(rest, "0123456789abcdefABCDEF"))
	if digits > 0 {
		code, _ := strconv.ParseInt(string(rest[:digits]), 16, 32) // six digits fit
		out = utf8.AppendRune(out, rune(code))
	}
	s.pos += digits
	// One space ends a number, and an escaped line break continues a string.
	switch rest = s.css[s.pos:]; {
	case len(rest) == 0:
	case bytes.HasPrefix(rest, []byte("\r\n")):
		s.pos += len("\r\n")
	case rest[0] == '\n', digits > 0 && bytes.ContainsAny(rest[:1], whitespace):
		s.pos++
	case digits == 0:
		s.pos++
		out = append(out, rest[0])
	}
	return out
}
