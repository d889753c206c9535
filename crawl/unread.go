package crawl

import (
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/robots"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// NoticeUnread counts the large bodies that were not downloaded. See [Config.SkipMedia].
const NoticeUnread Notice = "not downloaded, as nothing would read them"

// unwantedBody is how much is read of a body that nobody will look at, in the
// hope of keeping the connection.
const unwantedBody = 64 << 10

// bodyNeeded returns how much of a response's body to read. Zero means all.
func (r *reader) bodyNeeded(t *task, resp *fetch.Response) int64 {
	switch {
	case t.control:
		return unwantedBody
	case t.robotsFor != nil:
		return robots.MaxSize + 1
	case r.cfg.OnExchange != nil, r.needsTargets(resp.Status, resp.Header):
	case isRedirect(resp), r.onlyChecks(t, resp.Header), r.nothingReads(t, resp.Header):
		return unwantedBody
	}
	return 0
}

// nothingReads reports whether a body is of no use to the crawl or its caller.
// With a State, a later refresh compares it.
func (r *reader) nothingReads(t *task, header http.Header) bool {
	if r.cfg.OnExchange != nil || r.cfg.OnBody != nil || r.cfg.State != "" || r.cfg.OnPage != nil && !r.cfg.SkipMedia || !t.queued() || t.Sitemap > 0 {
		return false
	}
	return r.cfg.isMedia(t, contentType(header))
}

// isMedia reports whether a Content-Type rules out text that could hold links or data.
func (c *Config) isMedia(t *task, declared string) bool {
	if strings.HasPrefix(declared, "text/") {
		return false
	}
	media, _, _ := mime.ParseMediaType(declared)
	switch kind, format, _ := strings.Cut(media, "/"); {
	case kind == "video", kind == "audio", kind == "image", kind == "font":
		return true
	case kind != "application", format == "unknown":
		return false
	case format == "octet-stream" && c.mayReadAsJSON(t.url):
		return false
	case strings.Contains(format, "gzip"), format == "octet-stream":
		return !t.Start && t.Listed == 0 // which may be a sitemap
	default:
		return !strings.HasSuffix(format, "xml") && !strings.Contains(format, "json") && !strings.HasSuffix(format, "script")
	}
}

// mayReadAsJSON goes by the name of a file whose server does not know its type, as object stores often do not.
func (c *Config) mayReadAsJSON(u string) bool {
	extension := strings.ToLower(path.Ext(weburl.Path(u)))
	return (c.OnPage != nil || len(c.Follow) > 0 || c.FollowNext) && (extension == "" || strings.Contains(extension, "json"))
}

// leftUnread completes the record of a body that nothing reads, unless it was small enough to come whole.
func (r *reader) leftUnread(t *task, a *answer, record *Record) bool {
	if a.err != nil || len(a.Raw) < unwantedBody || !r.nothingReads(t, a.Header) {
		return false
	}
	record.Bytes, record.NoIndex = max(a.Length(), 0), r.directives(a.Header, robots.Directives{}).NoIndex
	r.tally.notice(NoticeUnread)
	return true
}
