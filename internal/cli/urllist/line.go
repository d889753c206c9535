package urllist

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var secondURL = regexp.MustCompile(`(?i)\shttps?://|^[^?]*[,;]"?https?://`)

// isBlank also covers what copying, joining files and DOS editors leave unseen.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) || r == '\x1a'
}

// isMarkup knows the fence of a pasted block, and Excel's line that names the separator.
func isMarkup(line string) bool {
	return strings.HasPrefix(line, "```") || strings.HasPrefix(line, "sep=")
}

// clean returns what is meant as a URL in a line, or "".
func clean(line string) string {
	line = strings.TrimFunc(cutComment(line), isBlank)
	if strings.Trim(line, `,;"`) == "" || isMarkup(line) {
		return "" // such as a spreadsheet's empty row
	}
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"<", ">"}, {"“", "”"}} {
		if inner, ok := strings.CutPrefix(line, pair[0]); ok {
			if inner, ok = strings.CutSuffix(strings.TrimRight(inner, ",;"), pair[1]); ok {
				return strings.TrimFunc(cutComment(inner), isBlank)
			}
		}
	}
	return line
}

// cutComment cuts at a "#" that starts a word. Any other starts a fragment.
func cutComment(line string) string {
	previous := ' '
	for i, r := range line {
		if r == '#' && isBlank(previous) {
			return line[:i]
		}
		previous = r
	}
	return line
}

// checkOneURL refuses what a browser would take for a URL, but not the one meant.
func checkOneURL(text string) error {
	switch {
	case !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\ufffd"):
		return errors.New("not UTF-8 text; save the list as UTF-8")
	case strings.Contains(text, "\t"), strings.ContainsAny(text, " ,;") && secondURL.MatchString(text):
		return errors.New("more than one column; put one URL on each line, or head the column URL")
	case !strings.ContainsAny(text, ".:。") && !strings.HasPrefix(strings.ToLower(text), "localhost"):
		return errors.New("not a URL; start a comment with #, and a host that has no dot with https://")
	}
	return nil
}
