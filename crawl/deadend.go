package crawl

import (
	"fmt"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// The reasons why a crawl goes no further than a start URL, besides the limits.
const (
	NoticeNotIncluded Notice = "a start URL, none of whose links matches the patterns to include"
	NoticeExcluded    Notice = "a start URL, all of whose links are excluded"
	NoticeSubdomain   Notice = "a start URL whose links lead only to other hosts of its domain"
	NoticeOtherHosts  Notice = "a start URL whose links lead only to other sites"
	NoticeNoLinks     Notice = "a start URL without links"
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
func (r *reader) passOver(t *task) {
	switch s := &r.strays; {
	case !t.Start && !r.cfg.NoParent, string(r.link) == t.url, string(r.link) == t.firstURL():
	case !r.scope.hasHost(r.link):
		if !t.Start || s.related {
			return
		}
		if s.related = fetch.Site(string(weburl.Host(r.link))) == fetch.Site(weburl.Host(t.url)); s.related || s.outside == "" {
			s.outside = string(weburl.Origin(r.link)) + "/"
		}
	case r.scope.excludes(r.link):
		s.excluded = true
	case r.frontier.Seen(r.link):
		s.counted = true
	case !r.scope.below(r.link):
		r.leave(LimitParent)
	default:
		s.notIncluded = true
	}
}

// explainDeadEnd says why a start URL leads nowhere, if it does not.
func (r *reader) explainDeadEnd(t *task, page *Page, links []htmlscan.Link) {
	if !t.Start || len(r.found) > 0 || r.cfg.checksLinks() || page.Err != nil {
		return
	}
	refresh := refreshTarget(page, links)
	s, where := r.strays, "its links lead only to other hosts, such as "+r.strays.outside
	var notice Notice
	if target, err := page.base.Resolve(string(refresh)); refresh != nil && err == nil && !r.scope.hasHost([]byte(target)) {
		s, where = strays{outside: target}, "it sends browsers on to "+target+" with a meta refresh"
		s.related = fetch.Site(weburl.Host(target)) == fetch.Site(weburl.Host(t.url))
	}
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
	case len(r.cfg.Follow) > 0 || r.cfg.FollowNext || r.cfg.OnPage != nil && len(r.cfg.Start) > 1:
		return
	default:
		notice = NoticeNoLinks
	}
	r.tally.notice(notice)
	if (notice == NoticeSubdomain || notice == NoticeOtherHosts) && r.tally.summary().Notices[notice] <= maxDeadEndWarnings {
		r.warn(fmt.Sprintf("%s: %s; to crawl that, give it as a start URL", t.url, where))
	}
}

// refreshTarget returns where a page sends browsers, or nil.
func refreshTarget(page *Page, links []htmlscan.Link) []byte {
	if target, ok := htmlscan.ParseRefresh(page.Header.Get("Refresh")); ok {
		return []byte(target)
	}
	for _, link := range links {
		if link.Kind == htmlscan.Refresh {
			return link.URL
		}
	}
	return nil
}
