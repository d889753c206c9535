package maincontent

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/html"
)

func (r *reading) wordSet(text string) map[uint32]bool {
	set := map[uint32]bool{}
	r.eachWord(text, func(rune) { set[uint32(xxh3.Hash(r.word))] = true })
	return set
}

func (r *reading) readText(at int32, text string, s style) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	if r.OnText != nil {
		r.OnText(r.Nodes[at], text)
	}
	b := &r.boxes[at]
	before := b.own.words
	r.eachWord(text, func(first rune) {
		hash := uint32(xxh3.Hash(r.word))
		b.digest = b.digest*31 + hash
		b.capitals += one(unicode.IsUpper(first))
		b.numbers += one(unicode.IsDigit(first))
		if b.own.words++; b.own.words > maxTextTerms {
			return
		}
		b.titleWords += one(r.title[hash])
		b.summaryWords += one(r.summary[hash])
		if unicode.IsDigit(first) {
			return
		}
		if term, ok := r.Term(r.word); ok {
			r.pendingText = append(r.pendingText, term)
		}
	})
	words := b.own.words - before
	b.own.linked += words * one(s.linked)
	b.own.code += words * one(s.code)
	b.jumps += words * one(s.jump)
	b.italic += words * one(s.italic)
	b.bold += words * one(s.bold)
	for _, c := range text {
		switch c {
		case '.', ',', '?', '!', '。', '，', '、', '।', '،':
			b.own.stops++
		case '$', '€', '£', '¥', '₹':
			b.own.prices = 1
		}
	}
	if b.own.words <= maxTextTerms && hasDate(text) {
		b.own.dates = 1
	}
	if last, size := utf8.DecodeLastRuneInString(strings.TrimRight(text, `"')]”“’»«」）`)); size > 0 {
		b.endsInStop = strings.ContainsRune(".?!:。？！：।؟", last)
	}
	if end := strings.TrimRight(text, "])"); !s.linked && !s.code && words > 0 || strings.Trim(end, "[(.…") == "" {
		b.own.cutOff = one(strings.HasSuffix(end, "...") || strings.HasSuffix(end, "…"))
	}
}

// eachWord puts each word of text in r.word, in lower case, and calls f with
// its first letter. In scripts without spaces, a few letters count as a word.
func (r *reading) eachWord(text string, f func(first rune)) {
	var first rune
	flush := func() {
		if len(r.word) > 0 {
			f(first)
			r.word = r.word[:0]
		}
	}
	r.word = r.word[:0]
	for _, c := range text {
		if len(r.word) == 0 {
			first = c
		}
		switch {
		case 'a' <= c && c <= 'z' || '0' <= c && c <= '9':
			r.word = append(r.word, byte(c))
		case unicode.IsLetter(c) || c >= utf8.RuneSelf && unicode.IsMark(c):
			r.word = utf8.AppendRune(r.word, unicode.ToLower(c))
			if c >= 0x2e80 && c < 0xa000 && len(r.word) >= 6 || isUnspaced(c) && len(r.word) >= 12 {
				flush()
			}
		default:
			flush()
		}
	}
	flush()
}

// isUnspaced reports whether c is of a South-East Asian script that puts no spaces between words.
func isUnspaced(c rune) bool {
	return c >= 0x0e00 && unicode.In(c, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan)
}

// hasDate recognises a year or a time of day in any language: "2019", "14:05".
func hasDate(text string) bool {
	digits := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && '0' <= text[i] && text[i] <= '9' {
			digits++
			continue
		}
		if digits == 4 && (text[i-4:i-2] == "20" || text[i-4:i-1] == "199") || digits == 2 && i > 3 && text[i-3] == ':' {
			return true
		}
		digits = 0
	}
	return false
}

// appendNames adds the terms of an element's names to those of terms that begin at from.
func (r *reading) appendNames(terms []int32, from int, n *html.Node) []int32 {
	for _, name := range []string{n.Data, Attr(n, "role"), Attr(n, "id"), Attr(n, "itemprop"), Attr(n, "rel"), Attr(n, "aria-label"), Attr(n, "data-testid"), Attr(n, "class")} {
		terms = r.appendParts(terms, from, '.', name)
	}
	return terms
}

// appendParts adds a term for each part of a name: "postBody-2" has "post" and "body".
func (r *reading) appendParts(terms []int32, from int, prefix byte, name string) []int32 {
	r.word = append(r.word[:0], prefix)
	for i := 0; i <= len(name) && len(terms)-from < maxNameTerms; i++ {
		isLetter := i < len(name) && 'a' <= name[i]|0x20 && name[i]|0x20 <= 'z'
		if len(r.word) > 1 && (!isLetter || name[i] < 'a' && name[i-1] >= 'a') {
			if term, ok := r.Term(r.word); ok && !slices.Contains(terms[from:], term) {
				terms = append(terms, term)
			}
			r.word = r.word[:1]
		}
		if isLetter {
			r.word = append(r.word, name[i]|0x20)
		}
	}
	return terms
}
