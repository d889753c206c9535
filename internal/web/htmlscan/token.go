package htmlscan

import "bytes"

const whitespace = " \t\n\f\r"

// class is a set of the roles that a byte has in a tag.
type class uint8

const (
	space class = 1 << iota
	endsName
	endsKey
	endsValue
	letter
	digit
	rewritten // in a value, it may not stand for itself
)

var classes = func() (table [256]class) {
	add := func(c class, members string) {
		for i := range len(members) {
			table[members[i]] |= c
		}
	}
	add(space|endsName|endsKey|endsValue, whitespace)
	add(endsName|endsKey|endsValue, ">")
	add(endsName|endsKey, "/")
	add(endsKey, "=")
	add(letter, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
	add(digit, "0123456789")
	add(rewritten, "&\x00")
	for c := 0x80; c < len(table); c++ {
		table[c] |= rewritten
	}
	return table
}()

func is(c byte, set class) bool { return classes[c]&set != 0 }

// skipWhile returns the first place at or after pos whose byte is not in set.
func skipWhile(b []byte, pos int, set class) int {
	for pos < len(b) && is(b[pos], set) {
		pos++
	}
	return pos
}

// skipUntil returns the first place at or after pos whose byte is in set.
func skipUntil(b []byte, pos int, set class) int {
	for pos < len(b) && !is(b[pos], set) {
		pos++
	}
	return pos
}

// skipPast returns the place after the first end at or after pos, or len(b).
func skipPast(b []byte, pos int, end string) int {
	if i := bytes.Index(b[pos:], []byte(end)); i >= 0 {
		return pos + i + len(end)
	}
	return len(b)
}

// hasPrefixFold reports whether b starts with the lower-case prefix in any ASCII case.
func hasPrefixFold(b []byte, prefix string) bool {
	if len(b) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if lower(b[i]) != prefix[i] {
			return false
		}
	}
	return true
}

func equalFold(b []byte, word string) bool { return len(b) == len(word) && hasPrefixFold(b, word) }

func lower(c byte) byte {
	if is(c, letter) {
		return c | 0x20
	}
	return c
}

// readToken reads from pos, which is in text, through the next tag or comment
// and any raw text that it opens. It returns the place where text resumes.
func (s *Scanner) readToken(b []byte, pos int) int {
	if b[pos] == '<' {
		pos++
	} else {
		pos = skipPast(b, pos, "<")
	}
	switch t, rest := &s.tag, b[pos:]; {
	case len(rest) < 2:
		return len(b)
	case is(rest[0], letter):
		if !t.read(b, pos) {
			return len(b)
		}
		return s.startTag(t, b)
	case rest[0] == '/' && is(rest[1], letter):
		if !t.read(b, pos+1) {
			return len(b)
		}
		s.endTag(t.element)
		return t.end
	case bytes.HasPrefix(rest, []byte("!--")):
		return commentEnd(b, pos+len("!--"))
	case s.inForeign() && bytes.HasPrefix(rest, []byte("![CDATA[")):
		return skipPast(b, pos, "]]>")
	case rest[0] == '!' || rest[0] == '?' || rest[0] == '/':
		return skipPast(b, pos, ">")
	default:
		return pos
	}
}

// commentEnd returns the place after the comment whose text begins at start.
func commentEnd(b []byte, start int) int {
	for pos := start; pos < len(b); {
		pos = skipPast(b, pos, ">")
		text := b[start:pos]
		if string(text) == ">" || string(text) == "->" ||
			bytes.HasSuffix(text, []byte("-->")) || bytes.HasSuffix(text, []byte("--!>")) {
			return pos
		}
	}
	return len(b)
}

// startsWithName reports whether b starts with the whole tag name.
func startsWithName(b []byte, name string) bool {
	return len(b) > len(name) && hasPrefixFold(b, name) && is(b[len(name)], endsName)
}

// rawTextEnd returns the place of the end tag of a raw text element, or len(b).
func rawTextEnd(b []byte, pos int, name []byte) int {
	for pos < len(b) {
		pos = skipPast(b, pos, "</")
		if end := pos + len(name); end < len(b) && is(b[end], endsName) && bytes.EqualFold(b[pos:end], name) {
			return pos - len("</")
		}
	}
	return len(b)
}

// scriptEnd is rawTextEnd for a script, where "<!--" and then "<script" hide one
// end tag, unless "-->" comes first.
func scriptEnd(b []byte, pos int) int {
	commentClose := 0 // the place after the "-->" of the last "<!--"
	hidden := false
	for pos < len(b) {
		pos = skipPast(b, pos, "<")
		inComment := pos < commentClose
		hidden = hidden && inComment
		switch rest := b[pos:]; {
		case startsWithName(rest, "/script"):
			if !hidden {
				return pos - len("<")
			}
			hidden = false
		case inComment:
			hidden = hidden || startsWithName(rest, "script")
		case bytes.HasPrefix(rest, []byte("!--")):
			commentClose = skipPast(b, pos, "-->")
		}
	}
	return len(b)
}
