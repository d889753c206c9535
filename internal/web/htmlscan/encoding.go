package htmlscan

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"
)

// prescanLength is how far charset.DetermineEncoding looks.
const prescanLength = 1024

// xmlEncoding finds the encoding in an XML declaration, where XHTML states it.
var xmlEncoding = regexp.MustCompile(`^<\?xml\s[^>]*encoding\s*=\s*["']([\w.-]+)`)

type textEncoding struct {
	encoding.Encoding
	name string
}

var utf8Text = textEncoding{encoding.Nop, "utf-8"}

// mayDeclareUTF8 reports whether the markup has the say, as it does without a
// parameter in the header or a UTF-16 byte order mark, and names UTF-8 early on.
func mayDeclareUTF8(body []byte, contentType string) bool {
	head := body[:min(len(body), prescanLength)]
	return (bytes.Contains(head, []byte("utf-8")) || bytes.Contains(head, []byte("UTF-8"))) &&
		head[0] < 0xfe && !strings.Contains(contentType, ";")
}

// determineEncoding also reports whether the markup has no say in the matter.
func determineEncoding(body []byte, contentType string) (enc textEncoding, certain bool) {
	enc.Encoding, enc.name, certain = charset.DetermineEncoding(body, contentType)
	// Without a declaration the library tries UTF-8 on its prescan alone.
	if enc.Encoding == charmap.Windows1252 && utf8.Valid(body) {
		enc.name = "utf-8"
	}
	return enc, certain
}

// lateEncoding returns what tag declares, if it lies past the prescan of body.
func lateEncoding(body, tag []byte) (enc textEncoding, ok bool) {
	if tag == nil || bytes.Contains(body[:min(len(body), prescanLength)], tag) {
		return enc, false
	}
	enc.Encoding, enc.name, _ = charset.DetermineEncoding(tag, "")
	return enc, enc.Encoding != charmap.Windows1252
}

func (e textEncoding) forQueries() encoding.Encoding {
	if strings.HasPrefix(e.name, "utf-") || e.name == "replacement" {
		return nil
	}
	return e.Encoding
}

func (s *Scanner) decode(body []byte, enc textEncoding) []byte {
	if enc.name != "utf-8" {
		// Decoders replace what they cannot read, and so do not fail.
		s.decoded, _, _ = transform.Append(enc.NewDecoder(), s.decoded[:0], body)
		body = s.decoded
	}
	return utf8Body(body)
}

func utf8Body(body []byte) []byte { return bytes.TrimPrefix(body, []byte("\ufeff")) }
