// Package cookiefile reads cookies in the Netscape format, which curl, wget and
// browser extensions write.
package cookiefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file in bytes, well above all the cookies of a browser.
const MaxSize = 64 << 20

var breaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u00a0", " ", "\x1a", "")

// Read returns a file's cookies, expired ones too. The Domain of one that is for
// subdomains too begins with a dot. An error never quotes the file, which is secret.
//
// A browser's export holds every site's cookies, so a line that cannot be read is
// an error only if it is for a domain that is wanted, or if no line can be read.
func Read(r io.Reader, wanted func(domain string) bool) ([]*http.Cookie, error) {
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, MaxSize+1), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	var cookies []*http.Cookie
	var skipped error
	for i, line := range strings.Split(breaks.Replace(string(text)), "\n") {
		f := split(strings.TrimSpace(line))
		var httpOnly bool
		if f[0], httpOnly = strings.CutPrefix(f[0], "#HttpOnly_"); f[0] == "" || f[0][0] == '#' {
			continue
		}
		switch cookie, err := parseFields(f); {
		case err == nil:
			cookie.HttpOnly = httpOnly
			cookies = append(cookies, cookie)
		case wanted(domainOf(f[0])):
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		case skipped == nil:
			skipped = fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(cookies) == 0 {
		return nil, cmp.Or(skipped, errors.New("it holds no cookie"))
	}
	return cookies, nil
}

var (
	spaced = regexp.MustCompile(`^(\S+) +(\S+) +(\S+) +(\S+) +(\S+) +(\S+) *(.*)$`)
	port   = regexp.MustCompile(`^([^:]*):\d+$`)
)

// split also undoes what a terminal does to tabs.
func split(line string) []string {
	if f := spaced.FindStringSubmatch(strings.ReplaceAll(line, "\t", " ")); f != nil && strings.Count(line, "\t") < 5 {
		return f[1:]
	}
	fields := strings.Split(line, "\t")
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
	}
	return fields
}

// domainOf drops the port that wget adds, by which cookies are not kept apart.
func domainOf(field string) string {
	return port.ReplaceAllString(strings.ToLower(strings.TrimPrefix(field, ".")), "$1")
}

func parseFields(f []string) (*http.Cookie, error) {
	if len(f) == 6 {
		f = append(f, "") // an empty value, whose tab has been trimmed
	}
	isBool := func(field string) bool { return strings.EqualFold(field, "true") || strings.EqualFold(field, "false") }
	switch wellFormed := len(f) == 7 && isBool(f[1]) && isBool(f[3]); {
	case !wellFormed && strings.ContainsAny(f[0][:1], "[{"):
		return nil, errors.New("this is JSON; export the cookies in the Netscape format")
	case !wellFormed:
		return nil, errors.New("want seven fields between tabs: domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name, value")
	case strings.ContainsRune(strings.ToValidUTF8(f[0], "\x00"), 0):
		return nil, errors.New("not UTF-8 text; save the file as UTF-8")
	case strings.Contains(f[5]+f[6], ";"), !httpguts.ValidHeaderFieldValue(f[5] + f[6]):
		return nil, errors.New("a cookie cannot hold a semicolon or a control character")
	}
	seconds, err := strconv.ParseFloat(cmp.Or(f[4], "0"), 64)
	if err != nil || math.IsNaN(seconds) {
		return nil, errors.New("the fifth field is not a number: want the expiry in seconds since 1970, or 0")
	}
	domain := domainOf(f[0])
	if strings.EqualFold(f[1], "true") {
		domain = "." + domain
	}
	cookie := &http.Cookie{Domain: domain, Path: f[2], Secure: strings.EqualFold(f[3], "true"), Name: f[5], Value: f[6]}
	if seconds > 0 { // or else it lasts for the session
		cookie.Expires = time.Unix(int64(min(seconds, math.MaxUint32)), 0)
	}
	return cookie, nil
}
