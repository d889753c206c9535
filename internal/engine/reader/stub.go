package reader

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
)

var noDelay = regexp.MustCompile(`^\s*0+(\.\d*)?[\s;,]`)

// isStub reports whether a page only sends its reader on to another, by a refresh without a delay.
func isStub(t *task.Task, page *Page, scanned *htmlscan.Page) bool {
	leaves := func(refresh string) bool {
		ref, ok := htmlscan.ParseRefresh(refresh)
		if !ok || !noDelay.MatchString(refresh) {
			return false
		}
		target, err := page.Base.Resolve(ref)
		return err == nil && target != t.URL
	}
	if leaves(page.Header.Get("Refresh")) {
		return true
	}
	if !slices.ContainsFunc(scanned.Links, func(link htmlscan.Link) bool { return link.Kind == htmlscan.Refresh }) {
		return false
	}
	root, err := page.Tree()
	if err != nil {
		return false
	}
	for n := range root.Descendants() {
		name, _ := extract.Attr(n, "http-equiv")
		if refresh, _ := extract.Attr(n, "content"); n.DataAtom == atom.Meta && strings.EqualFold(name, "refresh") && leaves(refresh) && !isHidden(n) {
			return true
		}
	}
	return false
}

// isHidden reports whether a browser with scripts passes over n.
func isHidden(n *html.Node) bool {
	for above := range n.Ancestors() {
		if above.DataAtom == atom.Noscript || above.DataAtom == atom.Template {
			return true
		}
	}
	return false
}

// IsStub reports whether the page only sends its reader on to another.
func (p *Page) IsStub() bool { return p.reader.notes.Stub }
