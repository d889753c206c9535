package weburl

import "encoding/hex"

// class is a set of the roles that a byte can have in a URL.
type class uint8

const (
	unreserved  class = 1 << iota // means the same escaped or not
	inPath                        // stands unescaped in a path; net/http would rewrite any other
	inQuery                       // stands unescaped in a query
	inHost                        // may be in a canonical host name
	inScheme                      // may be in a scheme
	startsQuery                   // the question mark
	unusual                       // needs the full parser
)

var classes = func() (table [256]class) {
	const lower, upper, digits = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
	add := func(c class, members string) {
		for i := range len(members) {
			table[members[i]] |= c
		}
	}
	add(unreserved|inPath|inQuery, lower+upper+digits+"-._~")
	add(inPath|inQuery, "!$&()*+,;=:@[]/")
	add(inPath, "'")
	add(inQuery, "?\\^`{|}")
	add(inHost, lower+digits+"-._")
	add(inScheme, lower+upper+digits+"+-.")
	add(startsQuery, "?")
	add(unusual, "\t\n\r\\")
	return table
}()

// appendPath appends a path with its escapes in canonical form. A percent sign
// that starts no escape is escaped itself, or net/http would refuse the URL.
func appendPath(dst, path []byte) []byte {
	return appendCanonical(dst, path, inPath)
}

// appendQuery appends a query with its escapes in canonical form. One with a
// stray percent sign keeps its escapes as they are, since decoding next to that
// sign could form a new one.
func appendQuery(dst, query []byte) []byte {
	if !hasStrayPercent(query) {
		return appendCanonical(dst, query, inQuery)
	}
	for _, c := range query {
		if c == '%' || classes[c]&inQuery != 0 {
			dst = append(dst, c)
		} else {
			dst = appendEscape(dst, c)
		}
	}
	return dst
}

func appendCanonical(dst, s []byte, plain class) []byte {
	for i := 0; i < len(s); i++ {
		c, keep := s[i], plain
		if c == '%' {
			if decoded, ok := decodeEscape(s[i:]); ok {
				c, keep = decoded, unreserved
				i += 2
			}
		}
		if classes[c]&keep != 0 {
			dst = append(dst, c)
		} else {
			dst = appendEscape(dst, c)
		}
	}
	return dst
}

func hasStrayPercent(s []byte) bool {
	for i, c := range s {
		if c == '%' {
			if _, ok := decodeEscape(s[i:]); !ok {
				return true
			}
		}
	}
	return false
}

// decodeEscape decodes the %XX that s starts with.
func decodeEscape(s []byte) (c byte, ok bool) {
	if len(s) < len("%XX") {
		return 0, false
	}
	var decoded [1]byte
	_, err := hex.Decode(decoded[:], s[1:3])
	return decoded[0], err == nil
}

func appendEscape(dst []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '%', digits[c>>4], digits[c&15])
}
