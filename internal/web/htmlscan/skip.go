package htmlscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// readMarkup reads a whole page. Most tags cannot matter, so it jumps to the next
// one that could, and reads those in between only where it must to tell whether
// that one is a tag at all or part of an attribute's value.
func (s *Scanner) readMarkup(b []byte) {
	everyTag := s.Resources || s.Targets // any can have a style or an id
	for pos := 0; pos < len(b); {
		if everyTag || s.templates > 0 || len(s.foreign) > 0 { // in those, end tags matter too
			pos = s.readToken(b, pos)
			continue
		}
		next := nextCandidate(b, pos)
		if next == len(b) {
			return
		}
		if endsInText(b[pos:next]) {
			pos = next
		}
		for pos <= next {
			pos = s.readToken(b, pos)
		}
	}
}

// startTable tells by the two bytes after a "<" whether a token could matter.
// It keeps five bits of each, which folds case and errs only toward true.
type startTable [32 * 32]bool

func startIndex(first, second byte) uint { return uint(first&31)<<5 | uint(second&31) }

var starts = func() (table startTable) {
	for name, e := range elements {
		if e <= lastAlwaysRead && len(name) > 1 {
			table[startIndex(name[0], name[1])] = true
		}
	}
	for _, c := range []byte(whitespace + "/") {
		table[startIndex('a', c)] = true
	}
	table[startIndex('!', '-')] = true
	return table
}()

// nextCandidate returns the place of the next "<" that could start a comment or
// an element that matters, or len(b).
func nextCandidate(b []byte, pos int) int {
	const block = 64
	for ; pos+block+3 <= len(b); pos += block {
		w := (*[block + 3]byte)(b[pos:])
		mask := angles(w[0:]) | angles(w[8:])<<8 | angles(w[16:])<<16 | angles(w[24:])<<24 |
			angles(w[32:])<<32 | angles(w[40:])<<40 | angles(w[48:])<<48 | angles(w[56:])<<56
		if mask == 0 { // in a long run of text or data, the library's search is faster
			pos = skipPast(b, pos+block, "<") - len("<") - block
		}
		for ; mask != 0; mask &= mask - 1 {
			i := bits.TrailingZeros64(mask) % block
			if starts[startIndex(w[i+1], w[i+2])] && w[i+1] != '/' && (w[i+1] != 'l' || w[i+3]|0x20 == 'n') { // <link>, and not each <li>
				return pos + i
			}
		}
	}
	for ; pos+2 < len(b); pos++ {
		if b[pos] == '<' && starts[startIndex(b[pos+1], b[pos+2])] {
			return pos
		}
	}
	return len(b)
}

// angles returns a bit for each of the first eight bytes of b that is a "<".
func angles(b []byte) uint64 {
	const ones, low7, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	x := binary.LittleEndian.Uint64(b) ^ ones*'<'
	zeros := ^(x&low7 + low7 | x | low7) // the top bit of each zero byte
	return zeros * gather >> 56
}

// endsInText reports whether gap, which starts in text and holds no comment or
// raw text, is sure to end outside a tag. Any ">" outside a quoted value leads
// to text, and only a "<" leads out again.
func endsInText(gap []byte) bool {
	for i := len(gap) - 1; i >= 0; i-- {
		switch gap[i] {
		case '<':
			return false
		case '>':
			return !mayEndQuoted(gap[:i], '"') && !mayEndQuoted(gap[:i], '\'')
		}
	}
	return true
}

// mayEndQuoted reports whether the last quote in b could open a value.
func mayEndQuoted(b []byte, quote byte) bool {
	if bytes.IndexByte(b, quote) < 0 { // many times faster than searching backward
		return false
	}
	i := bytes.LastIndexByte(b, quote) - 1
	for i >= 0 && is(b[i], space) {
		i--
	}
	return i >= 0 && b[i] == '='
}
