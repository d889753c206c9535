package scope

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// matchesAny tries u as it is sent, and then as an address bar shows it.
func matchesAny(patterns []*regexp.Regexp, u []byte) bool {
	matches := func(text []byte) bool {
		return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.Match(text) })
	}
	if len(patterns) == 0 {
		return false
	} else if matches(u) {
		return true
	} else if bytes.IndexByte(u, '%') < 0 && !bytes.Contains(u, []byte("xn--")) {
		return false
	}
	shown := asShown(string(u))
	return matches([]byte(shown)) || matches([]byte(strings.ReplaceAll(shown, "%20", " "))) // browsers differ on spaces
}

// escapedText matches a run of escapes, but for those of characters that mean something in a URL.
var escapedText = regexp.MustCompile(`(?i)(%([89a-f][0-9a-f]|2[27]|3[ce]|5e|60|7[b-e]))+`)

func asShown(u string) string {
	if name, err := idna.Display.ToUnicode(weburl.Host(u)); err == nil {
		u = strings.Replace(u, weburl.Host(u), name, 1)
	}
	return escapedText.ReplaceAllStringFunc(u, func(escaped string) string {
		if text, _ := url.PathUnescape(escaped); utf8.ValidString(text) {
			return text
		}
		return escaped
	})
}
