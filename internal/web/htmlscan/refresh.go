package htmlscan

import "bytes"

// ParseRefresh returns the unresolved URL in a Refresh header such as
// "5; url=/next". It reports false if the value is malformed or only reloads.
func ParseRefresh(value string) (url string, ok bool) {
	url = string(refreshURL([]byte(value)))
	return url, url != ""
}

// refreshURL follows the HTML Standard's "shared declarative refresh steps".
func refreshURL(value []byte) []byte {
	value = bytes.TrimLeft(value, whitespace)
	rest := bytes.TrimLeft(value, "0123456789.")
	if len(rest) == len(value) || len(rest) == 0 || !is(rest[0], space) && rest[0] != ';' && rest[0] != ',' {
		return nil
	}
	rest = bytes.TrimLeft(rest, whitespace)
	if len(rest) > 0 && (rest[0] == ';' || rest[0] == ',') {
		rest = bytes.TrimLeft(rest[1:], whitespace)
	}
	if hasPrefixFold(rest, "url") {
		if after, ok := bytes.CutPrefix(bytes.TrimLeft(rest[len("url"):], whitespace), []byte("=")); ok {
			rest = bytes.TrimLeft(after, whitespace)
		}
	}
	if len(rest) > 0 && (rest[0] == '"' || rest[0] == '\'') {
		rest, _, _ = bytes.Cut(rest[1:], rest[:1])
	}
	return rest
}
