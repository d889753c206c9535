package weburl

import "bytes"

// appendOrdinary resolves the links that make up nearly all of the web, and
// reports false for the rest. A fuzz test holds it to appendParsed.
func (b Base) appendOrdinary(dst, ref []byte) ([]byte, bool) {
	if n := len(ref); n > 0 && ref[n-1] == '#' {
		ref = ref[:n-1]
	}
	var seen class
	for _, c := range ref {
		seen |= classes[c]
	}
	path, query := ref, []byte(nil)
	if seen&startsQuery != 0 {
		i := bytes.IndexByte(ref, '?')
		path, query = ref[:i], ref[i:]
	}
	if seen&unusual != 0 || b.encoding != nil && !isASCII(query) {
		return dst, false
	}

	root := len(dst) + b.pathStart
	switch scheme := schemeLength(path); {
	case scheme > 0 || hasPrefix(path, "//"):
		var ok bool
		if dst, path, ok = b.appendOrigin(dst, path, scheme); !ok {
			return dst, false
		}
		root = len(dst)
		dst = appendSegments(append(dst, '/'), root, path)
	case b.url == "":
		return dst, false
	case len(ref) == 0:
		dst = append(dst, b.url...)
	case len(path) == 0:
		dst = append(dst, b.url[:b.pathEnd]...)
	case path[0] == '/':
		dst = appendSegments(append(dst, b.url[:b.pathStart+1]...), root, path[1:])
	default:
		dst = appendSegments(append(dst, b.url[:b.dirEnd]...), root, path)
	}
	if len(query) > 0 {
		dst = appendQuery(dst, query)
	}
	return dst, true
}

// appendOrigin appends the origin that ref starts with, if it is canonical
// already, and returns what follows the slash after it.
func (b Base) appendOrigin(dst, ref []byte, scheme int) (out, path []byte, ok bool) {
	start := len(dst)
	switch {
	case hasPrefix(ref, "http://"), hasPrefix(ref, "https://"):
		dst, ref = append(dst, ref[:scheme]...), ref[scheme+len("://"):]
	case scheme == 0 && b.url != "":
		dst, ref = append(dst, Scheme(b.url)...), ref[len("//"):]
	default:
		return dst, nil, false
	}
	defaultPort := "80"
	if len(dst)-start == len("https") {
		defaultPort = "443"
	}
	authority, path, _ := bytes.Cut(ref, []byte("/"))
	dst = append(append(dst, "://"...), authority...)
	if string(dst[start:]) == b.url[:b.pathStart] {
		return dst, path, true
	}
	host, port, hasPort := bytes.Cut(authority, []byte(":"))
	if hasPort && (!isDecimal(port, 65535) || string(port) == defaultPort) {
		return dst, nil, false
	}
	return dst, path, isCanonicalHost(host)
}

func isCanonicalHost(host []byte) bool {
	if !isHostName(host) || bytes.Contains(host, []byte("xn--")) {
		return false
	}
	last := host[bytes.LastIndexByte(host, '.')+1:]
	if len(last) > 0 && isLetter(last[0]) {
		return true
	}
	// A name that ends in a number is an IPv4 address, in any of many notations.
	for range 3 {
		part, rest, _ := bytes.Cut(host, []byte("."))
		if !isDecimal(part, 255) {
			return false
		}
		host = rest
	}
	return isDecimal(host, 255)
}

// isDecimal reports whether s is a number up to limit, without leading zeros.
func isDecimal(s []byte, limit int) bool {
	n := 0
	for _, c := range s {
		if n = n*10 + int(c-'0'); c < '0' || c > '9' || n > limit {
			return false
		}
	}
	return len(s) == 1 || len(s) > 1 && s[0] != '0'
}

// appendSegments appends a relative path to dst, which ends in a slash, and
// applies its dot segments. The path's first slash is at dst[root].
func appendSegments(dst []byte, root int, path []byte) []byte {
	for {
		end, plain := 0, inPath
		for ; end < len(path) && path[end] != '/'; end++ {
			plain &= classes[path[end]]
		}
		start := len(dst)
		if plain != 0 {
			dst = append(dst, path[:end]...)
		} else {
			dst = appendPath(dst, path[:end])
		}
		switch string(dst[start:]) {
		case ".":
			dst = dst[:start]
		case "..":
			dst = dst[:root+1+max(0, bytes.LastIndexByte(dst[root:start-1], '/'))]
		default:
			if end < len(path) {
				dst = append(dst, '/')
			}
		}
		if end == len(path) {
			return dst
		}
		path = path[end+1:]
	}
}

// schemeLength returns the length of the scheme that ref starts with, or 0.
func schemeLength(ref []byte) int {
	if len(ref) == 0 || !isLetter(ref[0]) {
		return 0
	}
	for i, c := range ref {
		if classes[c]&inScheme == 0 {
			if c == ':' {
				return i
			}
			break
		}
	}
	return 0
}

func hasOtherScheme(ref []byte) bool {
	scheme := ref[:schemeLength(ref)]
	return len(scheme) > 0 && !bytes.EqualFold(scheme, []byte("https")) && !bytes.EqualFold(scheme, []byte("http"))
}

func hasPrefix(s []byte, prefix string) bool {
	return len(s) >= len(prefix) && string(s[:len(prefix)]) == prefix
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
