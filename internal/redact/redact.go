// Package redact takes what may be a secret out of text that is meant to be shared: reports,
// traces, metrics and errors. It depends only on the standard library.
package redact

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// Mark stands for what has been left out.
const Mark = "…"

var (
	userInfo = regexp.MustCompile(`(://)[^/?#\s]*@`)
	// sessionInPath is how Java servers carry a session without cookies.
	sessionInPath = regexp.MustCompile(`(?i)(;j?sessionid=)[^/?;\s"]*`)
	urlInText     = regexp.MustCompile(`\w+://[^\s"]*[^\s":,;)]`)
)

// URL returns a URL, or a path with its query, without its password and its query's values.
func URL(u string) string {
	if !strings.ContainsAny(u, "?@;") {
		return u
	}
	u = sessionInPath.ReplaceAllString(userInfo.ReplaceAllString(u, "$1"), "${1}"+Mark)
	path, query, ok := strings.Cut(u, "?")
	if !ok {
		return u
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		// A parameter without a name is all value.
		if name, value, named := strings.Cut(pair, "="); named && strings.Trim(value, "=") != "" {
			pairs[i] = name + "=" + Mark
		} else if pair != "" && (!named || len(name) >= minToken) {
			pairs[i] = Mark
		}
	}
	return path + "?" + strings.Join(pairs, "&")
}

// Text applies [URL] to each URL in a message.
func Text(message string) string {
	if !strings.ContainsAny(message, "?@;") {
		return message
	}
	return urlInText.ReplaceAllStringFunc(message, URL)
}

// Quote quotes the start of a bad URL for an error. Its parts cannot be told apart, so all before an "@" is left out too.
func Quote(typed string) string {
	if at := strings.LastIndexByte(typed, '@'); at >= 0 {
		typed = Mark + typed[at:]
	}
	return fmt.Sprintf("%.200q", URL(typed))
}

var password = regexp.MustCompile(`(://[^/:@[\s]*):(?:[^/\s]*|\d*[^\d/\s]\S*)@`)

// Passwords masks the password of each URL in s, even of a malformed one. It is for text whose URLs must stay whole.
func Passwords(s string) string { return password.ReplaceAllString(s, "$1:xxxxx@") }

// Error returns err with [Text] applied to its message. It still unwraps to err.
func Error(err error) error {
	if err == nil || Text(err.Error()) == err.Error() {
		return err
	}
	return redacted{err}
}

type redacted struct{ error }

func (r redacted) Error() string { return Text(r.error.Error()) }
func (r redacted) Unwrap() error { return r.error }

// minToken is the length from which a word may be a token.
const minToken = 12

var (
	hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)+([a-z]{2,18}|xn--[a-z0-9-]+)$`)
	word     = regexp.MustCompile(`[A-Za-z0-9._~+=-]{12,}`)
	// plainWords are names such as billing-service-eu-1 and gpt-4o-mini-2024-07-18.
	plainWords = regexp.MustCompile(`^(([a-z]{1,14}|[a-z]{0,14}([A-Z][a-z]{2,14})+|[A-Z]{2,4}|\d{1,4}|[a-z]\d{1,2}|\d{1,3}[a-z])([._-]|$))+$`)
	labelled   = regexp.MustCompile(`(?i)key|token|secret|^([sprx]k|gh[a-z]|xox[a-z]|glpat)[_-]`)
	scheme     = regexp.MustCompile(`(?i)\b(bearer|basic|token) \S+`)
)

// Key returns a throttle's key as it may be shown. A program may key its slots by API key, so a word that could
// be a token keeps only its first letters and a digest, which tells it from others. Host names stay whole.
func Key(key string) string {
	if len(key) < minToken && !strings.ContainsAny(key, " ?") {
		return key
	}
	if _, err := netip.ParseAddr(key); err == nil {
		return key
	}
	shown := scheme.ReplaceAllStringFunc(URL(key), func(credential string) string {
		name, _, _ := strings.Cut(credential, " ")
		return name + " " + Mark
	})
	shown = word.ReplaceAllStringFunc(shown, func(w string) string {
		if hostName.MatchString(w) || plainWords.MatchString(w) && !labelled.MatchString(w) {
			return w
		}
		return w[:4] + Mark
	})
	if shown == key || strings.Contains(key, Mark) && digested.MatchString(key) {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s#%x", shown, sum[:3])
}

// digested matches the end of a key that has been through Key, as one in a trace has.
var digested = regexp.MustCompile(`#[0-9a-f]{6}$`)
