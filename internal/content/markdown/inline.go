package markdown

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// marks is a set of ways to show text.
type marks uint8

const (
	linked marks = 1 << iota
	bold
	italic
	struck
	subscript
	superscript
	code
	verbatim // is Markdown already
)

// spellings are the marks that enclose text. Without the last two, 2<sup>31</sup> would read 231.
var spellings = map[marks]struct{ delimiter, tag string }{
	bold: {"**", "b"}, italic: {"*", "i"}, struck: {"~~", "s"}, subscript: {"", "sub"}, superscript: {"", "sup"},
}

type style struct {
	marks marks
	link  *link
}

type link struct {
	url  string
	used bool // by an earlier paragraph's text
}

// common returns what both styles have.
func (s style) common(t style) style {
	if s.marks &= t.marks; s.link != t.link {
		s.marks, s.link = s.marks&^linked, nil
	}
	return s
}

// A paragraph gathers text as runs of one style. HTML may nest and split its
// inline elements in any way; Markdown's marks are placed from the result.
type paragraph struct {
	text     []byte
	runs     []run
	gap      byte // a space or line break that is due if more text follows
	gapStyle style
	spelled  []byte
}

type run struct {
	style
	from, to int
}

func (p *paragraph) isEmpty() bool { return len(p.runs) == 0 }

func (p *paragraph) reset() { p.text, p.runs, p.gap = p.text[:0], p.runs[:0], 0 }

func (p *paragraph) addGap(gap byte, s style) {
	if p.gap != 0 {
		s = s.common(p.gapStyle)
	}
	if p.gap != '\n' {
		p.gap = gap
	}
	p.gapStyle = s
}

// addText adds text with its white space collapsed.
func (p *paragraph) addText(text string, s style) {
	for text != "" {
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 {
			end = len(text)
		}
		if end > 0 {
			p.add(printable(text[:end]), s)
		} else {
			_, end = utf8.DecodeRuneInString(text)
			p.addGap(' ', s)
		}
		text = text[end:]
	}
}

// add adds a word, or verbatim Markdown.
func (p *paragraph) add(word string, s style) {
	if word == "" {
		return
	}
	if p.gap != 0 && !p.isEmpty() {
		// A mark must not begin or end with a space.
		between := p.gapStyle.common(s).common(p.runs[len(p.runs)-1].style)
		if p.gap == '\n' {
			between.marks &^= code
		}
		p.text = append(p.text, p.gap)
		p.extend(between)
	}
	p.text, p.gap = append(p.text, word...), 0
	p.extend(s)
}

func (p *paragraph) extend(s style) {
	from := 0
	if !p.isEmpty() {
		last := &p.runs[len(p.runs)-1]
		if last.style == s {
			last.to = len(p.text)
			return
		}
		from = last.to
	}
	p.runs = append(p.runs, run{s, from, len(p.text)})
}

// printable drops control characters, which a terminal would act on, and invisible hints for breaking lines.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || r == '\u200b' || r == '\u00ad' || r == '\ufeff' {
			return -1
		}
		return r
	}, text)
}

// markdown returns the paragraph, which is valid until the next call.
func (p *paragraph) markdown(startsLine bool) []byte {
	e := escaper{startsLine: startsLine, tildes: bytes.Count(p.text, []byte("~")) > 1}
	e.tildes = e.tildes || slices.ContainsFunc(p.runs, func(r run) bool { return r.marks&struck != 0 })
	p.spelled = p.spell(p.spelled[:0], p.runs, 0, e)
	return p.spelled
}

var destinationEscaper = strings.NewReplacer("(", `\(`, ")", `\)`, `\`, "%5C", " ", "%20", "<", "%3C", ">", "%3E", "`", "%60")

// spell appends runs, around which the marks in open are written already.
func (p *paragraph) spell(out []byte, runs []run, open marks, e escaper) []byte {
	for len(runs) > 0 {
		mark, n := widestMark(runs, open)
		first, text := runs[0], p.text[runs[0].from:runs[0].to]
		switch {
		case mark == linked:
			if bytes.HasSuffix(out, []byte("!")) {
				out = slices.Insert(out, len(out)-1, '\\')
			}
			out = p.spell(append(out, '['), runs[:n], open|mark, e)
			out = append(append(append(out, "]("...), destinationEscaper.Replace(first.link.url)...), ')')
		case mark != 0:
			start := len(out)
			out = p.spell(append(out, spellings[mark].delimiter...), runs[:n], open|mark, e)
			after, _ := utf8.DecodeRune(p.text[runs[n-1].to:])
			out = closeMark(out, start, mark, after)
		case first.marks&verbatim != 0:
			out = append(out, text...)
		case first.marks&code != 0:
			out = appendCodeSpan(out, text)
		default:
			out = e.append(out, text, open&linked != 0)
		}
		if first.link != nil && first.marks&verbatim == 0 {
			first.link.used = true
		}
		runs = runs[n:]
	}
	return out
}

// widestMark returns the first run's mark that covers most runs, and their number.
func widestMark(runs []run, open marks) (widest marks, width int) {
	for mark := linked; mark < code; mark <<= 1 {
		n := 0
		for n < len(runs) && runs[n].marks&^open&mark != 0 && (mark != linked || runs[n].link == runs[0].link) {
			n++
		}
		if n > width {
			widest, width = mark, n
		}
	}
	return widest, max(width, 1)
}

// closeMark ends the mark whose delimiter is at start. It changes to tags where
// delimiters would not count: between a letter and punctuation, as in
// "<b>Note:</b>text", or beside another mark's.
func closeMark(out []byte, start int, mark marks, after rune) []byte {
	s := spellings[mark]
	inner := out[start+len(s.delimiter):]
	before, _ := utf8.DecodeLastRune(out[:start])
	first, _ := utf8.DecodeRune(inner)
	last, _ := utf8.DecodeLastRune(inner)
	clash := isInWord(before) && !isInWord(first) || isInWord(after) && !isInWord(last) || before == '*' || before == '~' || last == '~' ||
		(isInWord(before) || isInWord(after)) && bytes.ContainsRune(inner, '*')
	if s.delimiter != "" && !clash {
		return append(out, s.delimiter...)
	}
	out = slices.Replace(out, start, start+len(s.delimiter), []byte("<"+s.tag+">")...)
	return append(out, "</"+s.tag+">"...)
}

func isInWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) }

func appendCodeSpan(out, text []byte) []byte {
	fence, pad := fenceFor(string(text), 1), ""
	if text[0] == '`' || text[len(text)-1] == '`' {
		pad = " "
	}
	return append(append(append(out, fence+pad...), text...), pad+fence...)
}

// fenceFor returns more backquotes than text has in a row.
func fenceFor(text string, least int) string {
	inRow := 0
	for i := range len(text) {
		if inRow++; text[i] != '`' {
			inRow = 0
		}
		least = max(least, inRow+1)
	}
	return strings.Repeat("`", least)
}
