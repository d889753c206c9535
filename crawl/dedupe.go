package crawl

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
)

// What a crawl says of copies with [Config.Dedupe], and without it.
const (
	NoticeCopyDropped Notice = "left out as a copy of another"
	NoticeCopy        Notice = "likely a copy of another, under another URL"
)

// plainFrontier takes URLs that differ only in tracking parameters and session
// IDs for one, which spares the requests for them.
type plainFrontier struct{ frontier.Frontier }

func deduping(cfg *Config, f frontier.Frontier) frontier.Frontier {
	if cfg.Dedupe {
		return plainFrontier{f}
	}
	return f
}

func (f plainFrontier) Add(ctx context.Context, requests ...frontier.Request) error {
	for i, r := range requests {
		if r.Identity == "" {
			requests[i].Identity = trap.Plain(r.URL)
		}
	}
	return f.Frontier.Add(ctx, requests...)
}

// Finish leaves a link its session ID, without which the site may not serve it.
func (f plainFrontier) Finish(done frontier.Request, links []frontier.Request) error {
	for i, r := range links {
		if r.Identity == "" && !r.Repeat {
			links[i].URL, links[i].Identity = trap.Untracked(r.URL), trap.Plain(r.URL)
		}
	}
	return f.Frontier.Finish(done, links)
}

// Claim lets a URL follow its redirect to another spelling of itself.
func (f plainFrontier) Claim(ctx context.Context, identity, owner string) (bool, error) {
	if identity = trap.Plain(identity); identity == trap.Plain(owner) {
		return true, nil
	}
	return f.Frontier.Claim(ctx, identity, owner)
}

func copyClaim(key uint64) string { return "copy " + strconv.FormatUint(key, 16) }

// reclaim keeps a page that was written from being overtaken in a refresh by one
// of its copies, which would then count as new.
func (s *seeder) reclaim(u string, m *memo) error {
	if !s.scope.cfg.Dedupe || !m.existed() {
		return nil
	}
	for _, key := range m.Likeness {
		if _, err := s.frontier.Claim(s.ctx, copyClaim(key), u); err != nil {
			return err
		}
	}
	return nil
}

// isCopy reports whether Dedupe leaves a page out, because another URL has shown it.
func (r *reader) isCopy(t *task, earlier *memo, page *Page) bool {
	switch {
	case t.Sitemap > 0 || t.Asset > 0 || t.Own != nil || page.Err != nil:
		return false
	case !r.cfg.Dedupe:
		r.noticeCopy(t, page)
		return false
	case page.Status == http.StatusNotModified && earlier != nil:
		t.Likeness = earlier.Likeness
	case page.Status != http.StatusOK:
		return false
	default:
		tree, _ := page.Document() // without one, the bytes are compared
		t.Likeness = trap.Likeness(t.url, page.canonical, page.Title, trap.HashContent(page.Body, tree))
	}
	for i, key := range t.Likeness {
		first, err := r.frontier.Claim(r.ctx, copyClaim(key), t.firstURL())
		// A refresh goes on reporting the copy that was written before.
		if r.fail(err) || first || earlier != nil && earlier.existed() {
			continue
		}
		if i == 0 { // the same links again, but perhaps with a new session ID each time
			r.found = slices.DeleteFunc(r.found, func(link frontier.Request) bool { return trap.HasDoubtful(link.URL) })
		}
		r.tally.notice(NoticeCopyDropped)
		return true
	}
	return false
}

// noticeCopy makes a guess that costs a crawl without Dedupe next to nothing.
func (r *reader) noticeCopy(t *task, page *Page) {
	if !page.isHTML || page.Status != http.StatusOK || r.cfg.checksLinks() {
		return
	}
	if r.mentioned.Repeated(xxh3.HashStringSeed(trap.Place(t.url), xxh3.HashStringSeed(page.Title, uint64(len(page.Body))))) {
		r.tally.notice(NoticeCopy)
	}
}
