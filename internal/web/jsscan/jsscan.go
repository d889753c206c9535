// Package jsscan finds the static imports of a JavaScript module. It tells code
// from comments, strings, templates and regular expressions, and knows no more grammar.
package jsscan

import (
	"bytes"
	"iter"
	"regexp"
)

// isURL leaves out bare names, such as "lit", which only an import map gives a URL.
var isURL = regexp.MustCompile(`^(\.{0,2}/|https?://)[^\\]*$`)

// Imports yields the place and the unresolved URL of each module that code imports
// or exports from. A call of import() is left out, since it may never run.
func Imports(code []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		s := scanner{code: code}
		var declaring bool // within an import or export declaration
		var last []byte
		for s.skipSpace(); s.pos < len(code); s.skipSpace() {
			start := s.pos
			token := s.next(last)
			switch c := token[0]; {
			case c == '"' || c == '\'':
				url := bytes.Trim(token, `"'`)
				if declaring && (is(last, "import") || is(last, "from")) && isURL.Match(url) && !yield(start, url) {
					return
				}
			case is(token, "import"), is(token, "export"):
				declaring = !is(last, ".")
			case c == ';', c == '(', c == '=', c == '.':
				declaring = false
			}
			last = token
		}
	}
}

func is(token []byte, text string) bool { return string(token) == text }

type scanner struct {
	code []byte
	pos  int
	// braces has an entry for each that is open: whether it began a substitution in a template.
	braces []bool
}

func (s *scanner) skipSpace() {
	for s.pos < len(s.code) {
		switch rest := s.code[s.pos:]; {
		case rest[0] <= ' ':
			s.pos++
		case bytes.HasPrefix(rest, []byte("//")):
			comment, _, _ := bytes.Cut(rest, []byte("\n"))
			s.pos += len(comment)
		case bytes.HasPrefix(rest, []byte("/*")):
			comment, _, _ := bytes.Cut(rest[len("/*"):], []byte("*/"))
			s.pos += len("/*") + len(comment) + len("*/")
		default:
			return
		}
	}
}

// next returns a word, a literal or one other character.
func (s *scanner) next(last []byte) []byte {
	start, c := s.pos, s.code[s.pos]
	s.pos++
	switch {
	case isWord(c):
		for s.pos < len(s.code) && isWord(s.code[s.pos]) {
			s.pos++
		}
	case c == '"', c == '\'', c == '/' && beginsRegexp(last):
		s.skipLiteral(c)
	case c == '`':
		s.skipTemplate()
	case c == '{':
		s.braces = append(s.braces, false)
	case c == '}' && len(s.braces) > 0:
		inTemplate := s.braces[len(s.braces)-1]
		if s.braces = s.braces[:len(s.braces)-1]; inTemplate {
			s.skipTemplate()
		}
	}
	return s.code[start:min(s.pos, len(s.code))]
}

func isWord(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// beginsRegexp reports whether a slash after last is no division. A wrong guess costs at most the rest of the line.
func beginsRegexp(last []byte) bool {
	switch string(last) {
	case "", "return", "typeof", "case", "in", "of", "else", "void", "yield", "await", "default":
		return true
	case ")", "]":
		return false
	}
	return len(last) == 1 && !isWord(last[0]) || last[len(last)-1] == '{'
}

// skipLiteral passes a string or a regular expression, neither of which outlasts its line.
func (s *scanner) skipLiteral(end byte) {
	for inClass := false; s.pos < len(s.code); {
		c := s.code[s.pos]
		switch s.pos++; {
		case c == '\\':
			s.pos++
		case c == '\n', c == end && !inClass:
			return
		case end == '/' && (c == '[' || c == ']'):
			inClass = c == '['
		}
	}
}

// skipTemplate passes a template's text, up to its end or its next substitution.
func (s *scanner) skipTemplate() {
	for s.pos < len(s.code) {
		c := s.code[s.pos]
		switch s.pos++; {
		case c == '\\':
			s.pos++
		case c == '`':
			return
		case c == '$' && bytes.HasPrefix(s.code[s.pos:], []byte("{")):
			s.pos++
			s.braces = append(s.braces, true)
			return
		}
	}
}
