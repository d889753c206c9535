package crawl

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// headers decides which header fields go to which server.
type headers struct {
	common  []fetch.Field
	extra   []fetch.Field
	byHost  map[string][]fetch.Field
	trusted map[string]string // start origins, with their Authorization if any
}

func newHeaders(cfg *Config) *headers {
	encodings := fetch.AcceptEncoding
	if cfg.OnExchange != nil {
		encodings = archiveEncodings
	}
	h := &headers{
		common: []fetch.Field{
			{Name: "User-Agent", Value: cfg.UserAgent},
			{Name: "Accept", Value: "text/html,application/xhtml+xml,*/*;q=0.8"},
			{Name: "Accept-Encoding", Value: encodings},
		},
		extra: fieldsOf(cfg.Header), byHost: map[string][]fetch.Field{}, trusted: map[string]string{},
	}
	for name, host := range cfg.Hosts {
		h.byHost[name] = fieldsOf(host.Header)
	}
	return h
}

func fieldsOf(header http.Header) []fetch.Field {
	var fields []fetch.Field
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			fields = append(fields, fetch.Field{Name: http.CanonicalHeaderKey(name), Value: value})
		}
	}
	return fields
}

// trust marks a start URL's origin, and its https twin if it has the default port.
func (h *headers) trust(origin string, user *url.Userinfo) {
	if len(h.extra) == 0 && user == nil {
		return
	}
	authorization := ""
	if user != nil {
		password, _ := user.Password()
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	origins := []string{origin}
	if host, plain := strings.CutPrefix(origin, "http://"); plain && strings.Trim(host, "[]") == weburl.Host(origin+"/") {
		origins = append(origins, "https://"+host)
	}
	for _, o := range origins {
		if h.trusted[o] == "" {
			h.trusted[o] = authorization
		}
	}
}

// appendFor appends the configured fields for a request to u.
func (h *headers) appendFor(fields []fetch.Field, u string) []fetch.Field {
	fields = append(fields, h.common...)
	if authorization, trusted := h.trusted[weburl.Origin(u)]; trusted {
		if authorization != "" {
			fields = append(fields, fetch.Field{Name: "Authorization", Value: authorization})
		}
		fields = override(fields, h.extra)
	}
	if len(h.byHost) > 0 {
		fields = override(fields, h.byHost[weburl.Host(u)])
	}
	return fields
}

// override appends more, in place of any fields with the same names.
func override(fields, more []fetch.Field) []fetch.Field {
	fields = slices.DeleteFunc(fields, func(old fetch.Field) bool {
		return slices.ContainsFunc(more, func(f fetch.Field) bool { return f.Name == old.Name })
	})
	return append(fields, more...)
}

// withCookies adds the jar's cookies to any that were configured.
func withCookies(fields []fetch.Field, cookies string) []fetch.Field {
	if cookies == "" {
		return fields
	}
	for i := range fields {
		if fields[i].Name == "Cookie" {
			fields[i].Value = mergeCookies(fields[i].Value, cookies)
			return fields
		}
	}
	return append(fields, fetch.Field{Name: "Cookie", Value: cookies})
}

// mergeCookies lets a site replace a configured cookie, as when it renews a session.
func mergeCookies(configured, fromSite string) string {
	var kept []string
	for pair := range strings.SplitSeq(configured, ";") {
		pair = strings.TrimSpace(pair)
		if name, _, _ := strings.Cut(pair, "="); pair != "" && !strings.Contains("; "+fromSite, "; "+name+"=") {
			kept = append(kept, pair)
		}
	}
	return strings.Join(append(kept, fromSite), "; ")
}
