// Package weburl reads URLs as a browser does and gives each page one spelling.
//
// A canonical URL is http or https, has a lower-case ASCII host, no default
// port, credentials, dot segments or fragment, and a path that starts with a
// slash. Its escapes are in upper case and never hide a letter, a digit or one
// of "-._~". net/http sends it unchanged.
package weburl

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	whatwgerrors "github.com/nlnwa/whatwg-url/errors"
	whatwg "github.com/nlnwa/whatwg-url/url"
)

const (
	// MaxLength is the longest URL in bytes, twice what common servers accept.
	MaxLength = 16 << 10

	maxHostLength = 253 // of a DNS name

	// The library takes quadratic time over credentials and international names.
	maxAuthorityLength = 2 << 10
)

// The reasons for which a URL is refused.
var (
	ErrNotHTTP = errors.New("not an http or https URL")
	ErrInvalid = errors.New("not a valid URL")
	ErrTooLong = fmt.Errorf("URL is longer than %d bytes", MaxLength)
)

var (
	leadingScheme    = regexp.MustCompile(`^(?i:https?:|[a-z][a-z0-9+.-]*:[/\\])`)
	leadingAuthority = regexp.MustCompile(`^(?:(?i:https?):[/\\]*|[/\\]{2,})([^/\\?#]*)`)
)

// Parse returns the canonical form of an absolute URL.
func Parse(raw string) (string, error) {
	return Base{}.Resolve(raw)
}

// Resolve returns the canonical form of ref, such as a Location header, read
// relative to the canonical URL base.
func Resolve(base, ref string) (string, error) {
	return NewBase(base, nil).Resolve(ref)
}

// ParseTyped is Parse for a URL that a person typed: without a scheme, as in
// "example.com" or "localhost:8080/docs", it means https.
func ParseTyped(raw string) (string, error) {
	raw = strings.TrimSpace(raw)
	if strings.HasPrefix(raw, "https://") || strings.HasPrefix(raw, "http://") || leadingScheme.MatchString(raw) {
		return Parse(raw)
	}
	raw = strings.TrimPrefix(raw, "//")
	authority := raw[:strings.IndexAny(raw+"/", `/\?#`)]
	switch {
	case authority == "":
		return "", fmt.Errorf("%w: it has no host", ErrInvalid)
	case strings.Contains(authority, "@"):
		// An e-mail address must not become a crawl of its domain.
		return "", fmt.Errorf("%w: with a user name, it must start with http:// or https://", ErrInvalid)
	case strings.EqualFold(authority, "http"), strings.EqualFold(authority, "https"):
		return "", fmt.Errorf("%w: the colon after %s is missing", ErrInvalid, authority)
	}
	return Parse("https://" + raw)
}

// Credentials returns the user name and password of a typed URL, which the
// canonical form leaves out, or nil if it has none.
func Credentials(raw string) *url.Userinfo {
	if !strings.Contains(raw, "@") {
		return nil
	}
	if _, err := ParseTyped(raw); err != nil {
		return nil
	}
	u, err := whatwg.Parse(strings.TrimSpace(raw))
	if err != nil || u.Username() == "" && u.Password() == "" {
		return nil
	}
	return url.UserPassword(unescape(u.Username()), unescape(u.Password()))
}

func unescape(s string) string {
	// appendPath leaves no malformed escape, so decoding cannot fail.
	plain, _ := url.PathUnescape(string(appendPath(nil, []byte(s))))
	return plain
}

// appendParsed resolves any reference, by the full URL Standard.
func (b Base) appendParsed(dst, ref []byte) ([]byte, error) {
	text := b.prepare(ref)
	if m := leadingAuthority.FindStringSubmatch(text); m != nil && len(m[1]) > maxAuthorityLength {
		return dst, fmt.Errorf("%w: its host is too long", ErrInvalid)
	}
	u, err := whatwg.ParseRef(b.url, text)
	if err != nil {
		return dst, invalid(err)
	}
	if u.Scheme() != "http" && u.Scheme() != "https" {
		return dst, ErrNotHTTP
	}
	if host := u.Hostname(); !strings.HasPrefix(host, "[") && !isHostName([]byte(host)) {
		return dst, errBadHost
	}
	dst = append(append(append(dst, u.Scheme()...), "://"...), u.Host()...)
	dst = appendPath(dst, []byte(u.Pathname()))
	if _, query, ok := strings.Cut(u.Href(true), "?"); ok {
		dst = appendQuery(append(dst, '?'), []byte(query))
	}
	return dst, nil
}

var errBadHost = fmt.Errorf("%w: bad host name", ErrInvalid)

// invalid words the library's error for people. The original is left out
// because it quotes the URL, with any password and control characters.
func invalid(err error) error {
	switch whatwgerrors.Type(err) {
	case whatwgerrors.PortInvalid, whatwgerrors.PortOutOfRange:
		return fmt.Errorf("%w: bad port", ErrInvalid)
	case whatwgerrors.MissingSchemeNonRelativeURL:
		return ErrNotHTTP
	case whatwgerrors.HostMissing:
		return fmt.Errorf("%w: it has no host", ErrInvalid)
	default:
		return errBadHost
	}
}

// isHostName reports whether a lower-case name could be looked up. The URL
// Standard also lets through punctuation that DNS and net/http refuse.
func isHostName(host []byte) bool {
	previous := byte('.')
	for _, c := range host {
		if classes[c]&inHost == 0 || c == '.' && previous == '.' {
			return false
		}
		previous = c
	}
	return len(host) > 0 && len(host) <= maxHostLength
}
