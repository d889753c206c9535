package reader

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/robots"
	"github.com/autothrottle/autothrottle/internal/web/sitemap"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// maxSitemapNesting is above the protocol's two levels, which sites exceed.
const maxSitemapNesting = 6

// isSitemap also knows one that another has listed as a page.
func isSitemap(t *task.Task, body []byte) bool {
	return t.Sitemap > 0 || t.Start && sitemap.Detect(body) != sitemap.None ||
		t.Listed > 0 && t.Listed < maxSitemapNesting && !looksLikeHTML(body) && sitemap.Detect(body) == sitemap.XML
}

// sitemapName matches the URLs that are sitemaps wherever they are listed.
var sitemapName = regexp.MustCompile(`(?i)sitemap[^/]*\.xml(\.gz)?($|\?)`)

// readSitemap queues what a sitemap lists. After an error, that is whatever came before it.
func (r *Reader) readSitemap(t *task.Task, body []byte) error {
	outside, base := 0, weburl.NewBase(t.URL, nil)
	var nestingErr error
	now := time.Now()
	defer func() { r.dated = 0 }()
	err := sitemap.Read(bytes.NewReader(body), func(entry sitemap.Entry) error {
		if !entry.Sitemap && (!strings.Contains(entry.Loc, ".xml") || !sitemapName.MatchString(entry.Loc)) {
			if r.Compare {
				r.dated = dateOf(entry.Lastmod, now)
			}
			if r.consider(t, base, []byte(entry.Loc)); len(r.link) > 0 && !r.Scope.HasHost(r.link) {
				outside++
			}
			r.goal.SawLink(t, base, entry.Loc)
			return r.Ctx.Err()
		}
		switch u, err := base.Resolve(entry.Loc); {
		case err != nil, r.Scope.Excludes([]byte(u)):
		case weburl.Host(u) != weburl.Host(t.URL) && !r.Scope.HasHost([]byte(u)):
			outside++
		case t.Sitemap >= maxSitemapNesting:
			nestingErr = fmt.Errorf("sitemaps nested more than %d deep", maxSitemapNesting)
		default:
			r.queueSitemap(u, t.Entry.Depth, t.Sitemap+1)
		}
		return r.Ctx.Err()
	})
	if outside > 0 {
		r.Warn(fmt.Sprintf("%s: %d of its URLs are on other hosts, outside the crawl, so those pages are not read", t.URL, outside))
	}
	return errors.Join(err, nestingErr)
}

func (r *Reader) queueSitemap(u string, depth, nesting int) {
	if request := r.Queue(u, depth, task.Detail{Sitemap: nesting}); r.Compare {
		request.Priority = task.SitemapPriority
	}
}

// dateOf returns a number that moves whenever a lastmod does, or zero for none. A bare date
// hides a second change on the same day, so it also moves once that day is over everywhere.
func dateOf(lastmod string, now time.Time) int64 {
	const lastTimeZone = 12 * time.Hour
	if lastmod == "" {
		return 0
	}
	if day, err := time.Parse(time.DateOnly, lastmod); err == nil && now.Before(day.AddDate(0, 0, 1).Add(lastTimeZone)) {
		lastmod += " so far"
	}
	return int64(xxh3.HashString(lastmod)>>24) | 1
}

// ReadRobots returns the rules in a final answer for robots.txt, as RFC 9309, section 2.3.1,
// says: nil for a site that has none. If Sitemaps is set, it queues those that the file names.
func (r *Reader) ReadRobots(t *task.Task, a *task.Answer) (*robots.Rules, error) {
	if a.Status >= http.StatusMultipleChoices {
		return nil, nil
	} else if a.Err != nil {
		return nil, a.Err
	}
	body, err := a.Decode(r.Ctx, true)
	// Only the start of a long file counts, so the rest need not be whole.
	if err != nil && len(body) <= robots.MaxSize && !errors.Is(err, fetch.ErrBodyTooLarge) {
		return nil, err
	}
	rules := robots.Parse(body[:min(len(body), robots.MaxSize+1)], Agent, r.Aliases...)
	if r.Sitemaps && (t.Start || r.Scope.HasHost([]byte(t.Entry.URL))) {
		for _, name := range rules.Sitemaps() {
			if u, err := weburl.Resolve(t.URL, name); err == nil && !r.Scope.Excludes([]byte(u)) {
				r.queueSitemap(u, 0, 1)
			}
		}
		r.Fail(r.Frontier.Add(r.Ctx, r.found...))
	}
	return rules, nil
}
