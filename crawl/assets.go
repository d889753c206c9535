package crawl

import (
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	// assetPriority puts a page's assets before further pages, so that what a
	// stopped crawl has fetched can be displayed.
	assetPriority = 1

	// maxAssetNesting ends a chain of style sheets that import one another.
	maxAssetNesting = 8
)

// LimitImports counts the files that style sheets name past eight levels of @import.
const LimitImports Limit = "style sheets nested too deep"

func isAsset(link htmlscan.Link) bool {
	return link.Kind == htmlscan.Resource || link.Kind == htmlscan.Lazy
}

// follows reports whether a link of this kind is followed as a page's would be.
// A link check leaves out lazy images, whose URL a script may have to complete.
func (r *reader) follows(link htmlscan.Link) bool {
	if r.cfg.checksLinks() {
		return link.Kind != htmlscan.Lazy
	}
	return !isAsset(link) && link.Kind != htmlscan.Related
}

// onlyAsset reports whether t's URL would not be crawled as a page. An image that
// answers with HTML must not lead the crawl on.
func (r *reader) onlyAsset(t *task) bool {
	return t.Asset > 0 && (!r.scope.contains([]byte(t.url)) || r.scope.tooDeep(t.entry.Depth) || r.cfg.NoFollow)
}

// needsAssets reports whether t's HTML is a page, or a frame of one. Some sites answer for any
// missing file with a page, whose relative URLs name more such files, and no page limit ends that.
func (r *reader) needsAssets(t *task) bool {
	return r.cfg.Assets && (t.Asset == 0 || t.Asset == 1 && r.scope.hasHost([]byte(t.url)))
}

// findAssets queues the files that a page or a style sheet loads. They go before
// its links, so that a file that is both is taken as an asset.
func (r *reader) findAssets(t *task, base weburl.Base, scanned *htmlscan.Page) {
	var assets []frontier.Request
	var met recentLinks
	payload := detail{Asset: t.Asset + 1}.payload()
	for _, link := range scanned.Links {
		frame := link.Kind == htmlscan.Frame && t.Asset == 0
		if !isAsset(link) && !frame || met.repeats(link.URL) {
			continue
		}
		var err error
		switch r.link, err = base.Append(r.link[:0], link.URL); {
		case err != nil, r.frontier.Seen(r.link), !r.scope.wantsAsset(r.link):
		case frame && (!r.scope.hasHost(r.link) || r.scope.acts(r.link)): // another site's is an advertisement or a player
		case t.Asset >= maxAssetNesting:
			r.tally.cut(LimitImports, 1)
		default:
			u := string(r.link)
			assets = append(assets, frontier.Request{Key: r.keys.of(u), URL: u, Depth: t.entry.Depth + 1, Priority: assetPriority, Payload: payload})
		}
	}
	if assets != nil {
		r.found = append(assets, r.found...)
	}
}

// wantsAsset is wants for an asset, which may lie anywhere.
func (s *scope) wantsAsset(u []byte) bool {
	if s.cfg.checksLinks() {
		return s.wants(u)
	}
	return !s.excludes(u)
}

// readsCSS reports whether a response is a style sheet to look for URLs in.
func (r *reader) readsCSS(t *task, contentType string) bool {
	if !r.cfg.Assets && (!r.cfg.checksLinks() || !r.scope.hasHost([]byte(t.url))) {
		return false
	}
	mediaType, _, _ := strings.Cut(contentType, ";")
	path, _, _ := strings.Cut(t.url, "?")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/css") || mediaType == "" && strings.HasSuffix(path, ".css")
}

func (r *reader) readCSS(t *task, page *Page) {
	scanned := r.scanner.ScanCSS(page.Body)
	if scanned.TooManyLinks {
		page.Err = errTooManyLinks
	}
	if r.cfg.checksLinks() {
		r.notePlaces(t, page.base, scanned)
	}
	r.findAssets(t, page.base, scanned)
}

// takesOnlyAssets reports whether h, once the page limit is reached, may still have assets to fetch.
func (s *scheduler) takesOnlyAssets(h *host) bool { return s.cfg.Assets && !h.assetsTaken }
