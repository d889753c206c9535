package task

import (
	"strings"

	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxReferer is the longest URL that browsers send whole as a Referer.
const maxReferer = 4096

// ShortReferrer returns page as the frontier keeps it for a link to u: without its origin, if that is u's too.
func ShortReferrer(page, u string) string {
	if origin := weburl.Origin(u); len(page) > len(origin) && page[len(origin)] == '/' && strings.HasPrefix(page, origin) {
		return page[len(origin):]
	}
	return page
}

// Referrer returns the page on which t's URL was found, or "".
func (t *Task) Referrer() string {
	if strings.HasPrefix(t.Entry.Referrer, "/") {
		t.Entry.Referrer = weburl.Origin(t.Entry.URL) + t.Entry.Referrer // once
	}
	return t.Entry.Referrer
}

// Referer returns the header's value for a request from page to u, or "" for none, by the browsers'
// default policy, strict-origin-when-cross-origin. Either may have a route, which is never sent.
func Referer(page, u string) string {
	if page == "" || strings.HasPrefix(page, folder.DefaultURL) {
		return ""
	}
	switch page = weburl.WithoutRoute(page); {
	case weburl.Origin(page) == weburl.Origin(u) && len(page) <= maxReferer:
		return page
	case weburl.Scheme(page) == "https" && weburl.Scheme(u) != "https":
		return ""
	}
	return page[:len(weburl.Origin(page))+1]
}
