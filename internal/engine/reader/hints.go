package reader

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// The notices that suggest that the user meant another crawl.
const (
	NoticeNotIncluded result.Notice = "a start URL, none of whose links matches the patterns to include"
	NoticeExcluded    result.Notice = "a start URL, all of whose links are excluded"
	NoticeSubdomain   result.Notice = "a start URL whose links lead only to other hosts of its domain"
	NoticeOtherHosts  result.Notice = "a start URL whose links lead only to other sites"
	NoticeNoLinks     result.Notice = "a start URL without links"
	NoticeJSON        result.Notice = "JSON, whose links are not followed"
	NoticeParent      result.Notice = "outside the start URL's folder"
	NoticeCopy        result.Notice = "likely a copy of another, under another URL"
)

// maxDeadEndWarnings keeps a long list of start URLs from flooding the warnings.
const maxDeadEndWarnings = 5

// strays is what became of the links of a start URL that were not queued.
type strays struct {
	counted               bool // one is known, or a limit has counted it
	notIncluded, excluded bool
	outside               string // the likeliest place for the crawl to have been meant
	related               bool   // it is in the start URL's domain
}

// passOver notes why r.link, which is known or unwanted, is not queued.
func (r *Reader) passOver(t *task.Task) {
	switch s := &r.strays; {
	case !t.Start && !r.Scope.NoParent, string(r.link) == t.URL, string(r.link) == t.FirstURL():
	case !r.Scope.HasHost(r.link):
		if !t.Start || s.related {
			return
		}
		if s.related = weburl.DomainOf(string(r.link)) == weburl.DomainOf(t.URL); s.related || s.outside == "" {
			s.outside = string(weburl.Origin(r.link)) + "/"
		}
	case r.Scope.Excludes(r.link):
		s.excluded = true
	case r.Frontier.Seen(r.link):
		s.counted = true
	case !r.Scope.Below(r.link):
		r.leave(result.LimitParent)
	default:
		s.notIncluded = true
	}
}

// explainDeadEnd says why a start URL leads nowhere, if it does not.
func (r *Reader) explainDeadEnd(t *task.Task, page *Page, links []htmlscan.Link) {
	if !t.Start || len(r.found) > 0 || !r.Hints || page.Err != nil || t.Paging != nil {
		return
	}
	refresh, refreshes := htmlscan.ParseRefresh(page.Header.Get("Refresh"))
	if i := slices.IndexFunc(links, func(l htmlscan.Link) bool { return l.Kind == htmlscan.Refresh }); !refreshes && i >= 0 {
		refresh, refreshes = string(links[i].URL), true
	}
	s, where := r.strays, "its links lead only to other hosts, such as "+r.strays.outside
	if target, err := page.Base.Resolve(refresh); refreshes && err == nil && !r.Scope.HasHost([]byte(target)) {
		s, where = strays{outside: target, related: weburl.DomainOf(target) == weburl.DomainOf(t.URL)}, "it sends browsers on to "+target+" with a meta refresh"
	}
	notice := NoticeNoLinks
	switch {
	case s.counted:
		return
	case s.notIncluded:
		notice = NoticeNotIncluded
	case s.excluded:
		notice = NoticeExcluded
	case s.related:
		notice = NoticeSubdomain
	case s.outside != "":
		notice = NoticeOtherHosts
	case r.Chooser != nil || r.FollowNext || r.OnPage != nil && len(r.Scope.Starts) > 1:
		return
	}
	r.Tally.Notice(notice)
	if (notice == NoticeSubdomain || notice == NoticeOtherHosts) && r.Tally.Summary().Notices[notice] <= maxDeadEndWarnings {
		r.Warn(fmt.Sprintf("%s: %s; to crawl that, give it as a start URL", t.URL, where))
	}
}

// noticeParent counts a page above the folder at which an unfiltered crawl began.
func (r *Reader) noticeParent(t *task.Task, page *Page) {
	if r.soleFolder != "" && page.IsHTML && page.Result == result.Fetched && !t.Start && !strings.HasPrefix(weburl.Path(t.URL)+"/", r.soleFolder) {
		r.Tally.Notice(NoticeParent)
	}
}

// noticeCopy makes a guess that costs a crawl without Dedupe next to nothing.
func (r *Reader) noticeCopy(t *task.Task, page *Page) {
	if r.Hints && page.IsHTML && page.Status == http.StatusOK &&
		r.mentioned.Repeated(xxh3.HashStringSeed(trap.Place(t.URL), xxh3.HashStringSeed(page.Title, uint64(len(page.Body))))) {
		r.Tally.Notice(NoticeCopy)
	}
}
