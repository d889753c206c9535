package robots

import (
	"encoding/hex"
	"strings"
)

// matches reports whether target starts with pattern, in which "*" is any text
// and a final "$" is the end. The earliest place of each literal part is always
// the best one, so nothing is tried twice.
func matches(pattern, target string) bool {
	pattern, anchored := strings.CutSuffix(pattern, "$")
	part, pattern, wild := strings.Cut(pattern, "*")
	target, ok := strings.CutPrefix(target, part)
	if !ok || !wild {
		return ok && (!anchored || target == "")
	}
	for {
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild && anchored {
			return strings.HasSuffix(target, part)
		}
		if _, target, ok = strings.Cut(target, part); !ok || !wild {
			return ok
		}
	}
}

// comparableTarget gives all spellings of a target one form.
func comparableTarget(target string) string {
	if !strings.ContainsAny(target, "%*$") {
		return target
	}
	return respell(target, "%*$")
}

// comparablePattern is comparableTarget for a pattern, whose "*" and final "$"
// keep their meaning.
func comparablePattern(pattern string) string {
	pattern, anchored := strings.CutSuffix(pattern, "$")
	pattern = decodeQuerySlashes(respell(pattern, "%$"))
	if anchored {
		pattern += "$"
	}
	return pattern
}

// respell decodes each escape that only spells a character, writes the others
// in upper case, and escapes the bytes in special.
func respell(s, special string) string {
	// Decoding one of these would change the structure of a URL or a pattern.
	const delimiters = "/?#&=+;%*$"
	const digits = "0123456789ABCDEF"
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c, escaped := s[i], special
		if c == '%' && i+2 < len(s) {
			var decoded [1]byte
			if _, err := hex.Decode(decoded[:], []byte(s[i+1:i+3])); err == nil {
				c, escaped = decoded[0], delimiters
				i += 2
			}
		}
		if strings.IndexByte(escaped, c) >= 0 {
			out = append(out, '%', digits[c>>4], digits[c&15])
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// decodeQuerySlashes makes "?to=a%2Fb" and "?to=a/b" equal, as RFC 9309 2.2.2 does.
func decodeQuerySlashes(s string) string {
	path, query, _ := strings.Cut(s, "?")
	if !strings.Contains(query, "%2F") {
		return s
	}
	return path + "?" + strings.ReplaceAll(query, "%2F", "/")
}
