package crawl

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A route is a fragment, such as #/install, by which a script picks the page to
// show. In a crawl with a Renderer it is a part of a page's URL, which only the
// request leaves out.

// docsifyAnchor is how docsify writes an anchor. Elsewhere, an id may name a page.
var docsifyAnchor = regexp.MustCompile(`\?id=[^&]*$`)

func (t *task) hasRoute() bool { return strings.Contains(t.url, "#") }

// routeOf returns the route of a link or a start URL, if routes count.
func (c *Config) routeOf(ref string) string {
	if c.Renderer == nil {
		return ""
	}
	return string(weburl.Route([]byte(ref)))
}

// routeAfter returns the route with which t follows a redirect. As in a browser,
// one by the server keeps t's own unless it names a fragment.
func (w *worker) routeAfter(t *task, header http.Header) string {
	if to := header.Get("Location"); t.rendered || strings.Contains(to, "#") {
		return w.cfg.routeOf(to)
	}
	return w.cfg.routeOf(t.url)
}

// appendRoute adds ref's route to r.link, if routes count there.
func (r *reader) appendRoute(ref []byte) {
	if r.cfg.Renderer == nil || weburl.Route(ref) == nil || !r.scope.hasHost(r.link) {
		return
	}
	if r.docsify {
		ref = docsifyAnchor.ReplaceAll(ref, nil)
	}
	r.link = append(r.link, weburl.Route(ref)...)
}
