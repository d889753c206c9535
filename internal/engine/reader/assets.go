package reader

import (
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	// assetPriority puts a page's assets before further pages, so that what a stopped crawl has fetched can be displayed.
	assetPriority = 1
	// maxAssetNesting ends a chain of style sheets that import one another.
	maxAssetNesting = 8
	// maxModuleNesting does so for modules, of which a library may have long chains.
	maxModuleNesting = 32
)

func isAsset(kind htmlscan.Kind) bool { return kind == htmlscan.Resource || kind == htmlscan.Lazy }

// onlyAsset reports whether t's URL would not be crawled as a page. An image that
// answers with HTML must not lead the crawl on.
func (r *Reader) onlyAsset(t *task.Task) bool {
	return t.Asset > 0 && (!r.Scope.Contains([]byte(t.URL)) || r.Scope.TooDeep(t.Entry.Depth) || r.Scope.NoFollow)
}

// needsAssets reports whether t's HTML is a page, or a frame of one. Some sites answer for any
// missing file with a page, whose relative URLs name more such files, and no page limit ends that.
func (r *Reader) needsAssets(t *task.Task) bool {
	return r.Scope.Assets && (t.Asset == 0 || t.Asset == 1 && r.Scope.HasHost([]byte(t.URL)))
}

// findAssets queues the files that a page, a style sheet or a module loads. They go before
// its links, so that a file that is both is taken as an asset.
func (r *Reader) findAssets(t *task.Task, base weburl.Base, scanned *htmlscan.Page) {
	var assets []frontier.Request
	var met RecentLinks
	payload := task.Detail{Asset: t.Asset + 1}.Payload()
	for _, link := range scanned.Links {
		frame := link.Kind == htmlscan.Frame && t.Asset == 0
		if !isAsset(link.Kind) && !frame || met.Repeats(link.URL) {
			continue
		}
		var err error
		switch r.link, err = base.Append(r.link[:0], link.URL); {
		case err != nil, !r.Scope.WantsAsset(r.link):
		case r.Frontier.Seen(r.link) && (!frame || r.Scope.HasHost(r.link)):
			r.know(r.link, task.Detail{Asset: t.Asset + 1, Frame: frame}, assetPriority)
		case frame && (!r.Scope.HasHost(r.link) || r.Credentials.Acts(r.link)): // another site's is an advertisement or a player
		case t.Asset >= maxModuleNesting, t.Asset >= maxAssetNesting && !isScript(r.page.ContentType):
			r.Tally.Cut(result.LimitImports, 1)
		default:
			u := string(r.link)
			assets = append(assets, frontier.Request{Key: r.KeyOf(u), URL: u, Depth: t.Entry.Depth + 1, Priority: assetPriority, Payload: payload})
			if frame {
				assets[len(assets)-1].Payload = task.Detail{Asset: 1, Frame: true}.Payload()
			}
		}
	}
	if assets != nil {
		r.found = append(assets, r.found...)
	}
}

func isScript(contentType string) bool {
	return strings.Contains(strings.ToLower(contentType), "javascript")
}

// ReadsCode reports whether an answer is a style sheet or a script to look for URLs in.
func (r *Reader) ReadsCode(t *task.Task, contentType string) bool {
	if r.Scope.Assets && isScript(contentType) {
		return true
	}
	if !r.Scope.Assets && (!r.Resources || !r.Scope.HasHost([]byte(t.URL))) {
		return false
	}
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/css") || mediaType == "" && strings.HasSuffix(weburl.Path(t.URL), ".css")
}

func (r *Reader) readCode(t *task.Task, page *Page) {
	scan := r.scanner.ScanCSS
	if isScript(page.ContentType) {
		scan = r.scanner.ScanScript
	}
	scanned := scan(page.Body)
	if scanned.TooManyLinks {
		page.Err = errTooManyLinks
	}
	r.goal.SawLinks(t, page.Base, scanned)
	r.findAssets(t, page.Base, scanned)
}
