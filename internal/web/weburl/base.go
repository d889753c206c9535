package weburl

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// Base resolves the links of one page. The zero Base accepts only absolute URLs.
type Base struct {
	url      string
	encoding encoding.Encoding

	// Offsets into url: the path's first slash, just past its last, and its end.
	pathStart, dirEnd, pathEnd int
}

// NewBase returns the Base of the page at a canonical URL. Browsers write the
// query of a link in the page's own encoding, enc; nil means UTF-8.
func NewBase(page string, enc encoding.Encoding) Base {
	page = WithoutRoute(page)
	start, path := len(Origin(page)), Path(page)
	return Base{
		url:       page,
		encoding:  enc,
		pathStart: start,
		dirEnd:    start + strings.LastIndexByte(path, '/') + 1,
		pathEnd:   start + len(path),
	}
}

var ignoredBase = regexp.MustCompile(`^[\x00- ]*(?i:data|javascript):`)

// WithHref applies the href of a <base> element. As in a browser, an empty or
// invalid one changes nothing.
func (b Base) WithHref(href []byte) Base {
	if len(href) == 0 {
		return b
	}
	resolved, err := b.Append(nil, href)
	switch {
	case err == nil:
		return NewBase(string(resolved), b.encoding)
	case errors.Is(err, ErrNotHTTP) && !ignoredBase.Match(href):
		return Base{encoding: b.encoding} // relative links now lead off the web
	default:
		return b
	}
}

// Resolve returns the canonical URL that ref leads to.
func (b Base) Resolve(ref string) (string, error) {
	var buf [256]byte
	resolved, err := b.Append(buf[:0], []byte(ref))
	return string(resolved), err
}

// WithFragment is Resolve, but keeps the fragment of ref.
func (b Base) WithFragment(ref string) (string, error) {
	u, err := b.Resolve(ref)
	if _, fragment, _ := strings.Cut(ref, "#"); fragment != "" && err == nil {
		u += "#" + fragment
	}
	return u, err
}

// Append appends the canonical URL that ref leads to, without allocating for
// ordinary links. On an error it returns dst as it was.
func (b Base) Append(dst, ref []byte) ([]byte, error) {
	ref = trim(ref)
	if hasOtherScheme(ref) {
		return dst, ErrNotHTTP
	}
	if len(ref) > MaxLength {
		return dst, ErrTooLong
	}
	out, ok := b.appendOrdinary(dst, ref)
	if !ok {
		var err error
		if out, err = b.appendParsed(dst, ref); err != nil {
			return dst, err
		}
	}
	if len(out)-len(dst) > MaxLength {
		return dst, ErrTooLong
	}
	return out, nil
}

// trim drops the spaces and control characters around ref, and all of its
// fragment but the "#", which keeps a space before it part of the URL.
func trim(ref []byte) []byte {
	for len(ref) > 0 && ref[0] <= ' ' {
		ref = ref[1:]
	}
	if i := bytes.IndexByte(ref, '#'); i >= 0 {
		return ref[:i+1]
	}
	for len(ref) > 0 && ref[len(ref)-1] <= ' ' {
		ref = ref[:len(ref)-1]
	}
	return ref
}

// prepare does for the library what it does not do itself: it writes the query
// in the page's encoding, and keeps bytes that are not UTF-8, as browsers do in
// a Location header. It also drops the tabs and line breaks that do not count.
func (b Base) prepare(ref []byte) string {
	var text []byte
	for rest := ref; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == '\t' || r == '\n' || r == '\r':
		case r == utf8.RuneError && size == 1:
			text = appendEscape(text, rest[0])
		default:
			text = append(text, rest[:size]...)
		}
		rest = rest[size:]
	}
	path, query, ok := bytes.Cut(bytes.TrimSuffix(text, []byte("#")), []byte("?"))
	if !ok || b.encoding == nil || isASCII(query) {
		return string(text)
	}
	encoded, err := encoding.HTMLEscapeUnsupported(b.encoding.NewEncoder()).Bytes(query)
	if err != nil {
		return string(text)
	}
	encoded = characterReference.ReplaceAll(encoded, []byte("%26%23${1}%3B"))
	return string(path) + "?" + string(appendQuery(nil, encoded))
}

// characterReference is how a character that the encoding lacks is written.
var characterReference = regexp.MustCompile(`&#(\d+);`)

func isASCII(s []byte) bool {
	for _, c := range s {
		if c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// Encoding returns that of the page, or nil for UTF-8.
func (b Base) Encoding() encoding.Encoding { return b.encoding }
