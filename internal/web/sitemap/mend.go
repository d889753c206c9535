package sitemap

import (
	"bufio"
	"encoding/xml"
	"io"
	"regexp"
	"strconv"
	"unicode"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

var (
	declaration = regexp.MustCompile(`^\s*<\?xml\s(?:[^>]*encoding\s*=\s*["']([^"']*))?[^>]*>`)
	reference   = regexp.MustCompile(`^#(?:x([0-9a-fA-F]+)|(\d+));`)
)

// newDecoder reads XML as sites write it. One bad character in a caption, or a
// version other than 1.0, would make encoding/xml give up on the rest of the file.
func newDecoder(r io.Reader) *xml.Decoder {
	in := bufio.NewReader(r)
	head, _ := in.Peek(256) // the readers below repeat their errors
	r = in
	if declared := declaration.FindSubmatch(head); declared != nil {
		// A declaration that could be read is not in UTF-16, or no longer.
		if enc, name := charset.Lookup(string(declared[1])); enc != nil && name != "utf-16le" && name != "utf-16be" {
			r = enc.NewDecoder().Reader(in)
		}
		_, _ = in.Discard(len(declared[0]))
	}
	d := xml.NewDecoder(mender{bufio.NewReader(transform.NewReader(r, runes.Map(legal)))})
	d.Strict = false // many sitemaps leave the "&" of a query bare
	return d
}

// legal returns r, or a space if XML forbids it.
func legal(r rune) rune {
	if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
		return ' '
	}
	return r
}

// A mender blanks out a "<" that begins no tag, and the "&" of a reference to a
// forbidden character. The decoder reads only through ReadByte.
type mender struct{ *bufio.Reader }

func (m mender) ReadByte() (byte, error) {
	c, err := m.Reader.ReadByte()
	if c != '<' && c != '&' {
		return c, err
	}
	next, _ := m.Peek(len("#x0010FFFF;"))
	if c == '<' && len(next) > 0 && !unicode.IsLetter(rune(next[0])) && next[0] != '/' && next[0] != '!' && next[0] != '?' && next[0] != '_' {
		return ' ', nil
	}
	if c == '&' {
		if digits := reference.FindSubmatch(next); digits != nil {
			hexadecimal, _ := strconv.ParseInt(string(digits[1]), 16, 32)
			decimal, _ := strconv.ParseInt(string(digits[2]), 10, 32)
			if r := rune(hexadecimal + decimal); legal(r) != r {
				return ' ', nil
			}
		}
	}
	return c, nil
}
