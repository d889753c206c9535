package markdown

import (
	"bytes"
	"regexp"
	"slices"
	"unicode"
)

// An escaper keeps text from being read as Markdown, with as few escapes as will do.
type escaper struct {
	startsLine bool // the paragraph's lines could begin a block
	tildes     bool // the paragraph has enough to strike text out
}

var (
	referenceLike = regexp.MustCompile(`^&#?\w{1,32};`)
	// The last character of the group that matches is the one to escape.
	blockMarker = regexp.MustCompile(`^(?:(\d{1,9}[.)])(?:\s|$)|(#)#{0,5}(?:\s|$)|([-+*])(?:\s|$)|([-=:])[-=:| ]*(?:\n|$)|([>|])|(\[)(?:[ xX]\]|[!^]))`)
)

func (e escaper) append(out, text []byte, inLink bool) []byte {
	marker := -1
	for i, c := range text {
		if e.startsLine && (len(out) == 0 || out[len(out)-1] == '\n') && !unicode.IsLetter(rune(c)) {
			marker = i + markerIn(text[i:])
		}
		before, after := byte(0), byte(0) // 0 at the ends, where anything may stand
		if i > 0 {
			before = text[i-1]
		}
		if i+1 < len(text) {
			after = text[i+1]
		}
		var escape bool
		switch c {
		case '`':
			escape = true
		case '\\':
			escape = !isAlphanumeric(after) && after != ' '
		case '*':
			escape = before != ' ' || after != ' '
		case '_':
			escape = !isAlphanumeric(before) || !isAlphanumeric(after)
		case '~':
			escape = e.tildes
		case '[':
			escape = inLink
		case ']':
			escape = inLink || after == '(' || after == ':'
		case '<':
			if after != ' ' {
				out = append(out, "&lt;"...)
				continue
			}
		case '&':
			if referenceLike.Match(text[i:min(len(text), i+36)]) {
				out = append(out, "&amp;"...)
				continue
			}
		}
		if escape || i == marker {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return out
}

// markerIn returns the place of what would make line begin a block, or -1.
func markerIn(line []byte) int {
	line, _, _ = bytes.Cut(line, []byte("\n"))
	if groups := blockMarker.FindSubmatchIndex(line); groups != nil {
		return slices.Max(groups[2:]) - 1
	}
	return -1
}

func isAlphanumeric(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }
