package progress

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/render"
)

// limitFlags points to the flag that governs each limit.
var limitFlags = map[crawl.Limit]string{
	crawl.LimitDepth:     " (--max-depth)",
	crawl.LimitPages:     " (--max-pages)",
	crawl.LimitHostPages: " (--max-pages-per-host)",
	crawl.LimitRepeats:   " (--ignore-traps follows it)",
	crawl.LimitEndless:   " (--ignore-traps follows it)",
	crawl.LimitParent:    " (--no-parent)",
	crawl.LimitNoFollow:  " (--ignore-robots-tags disregards it)",
	crawl.LimitActions:   " (--follow-actions follows them)",
	crawl.LimitCopies:    " (--ignore-traps follows it)",
}

// noticeFlags points to the flag that would help with each notice.
var noticeFlags = map[crawl.Notice]string{
	crawl.NoticeCopy:           " (--dedupe writes each page once)",
	crawl.NoticeCopyDropped:    " (--dedupe)",
	crawl.NoticeParent:         " (--no-parent stays within it)",
	crawl.NoticeJSON:           " (--field and --follow read it with JSONPath, as in '$.items[*].url')",
	crawl.NoticeNotIncluded:    " (--include is tried on the whole URL; it must also match the pages on the way)",
	crawl.NoticeExcluded:       " (--exclude)",
	crawl.NoticeSubdomain:      " (--subdomains widens the crawl)",
	crawl.NoticeNoContentMatch: " (see --content)",
	crawl.NoticeAllDropped:     " (see --drop)",
	crawl.NoticeNeedsScript:    " (--render runs them)",
	crawl.NoticeShell:          " (--render auto runs it)",
	crawl.NoticePartDisallowed: " (--ignore-robots fetches it)",
	render.NoticeBlank:         " (--wait-for waits for content)",
	render.NoticeRestless:      " (--wait-for waits for content)",
	render.NoticeNoMatch:       " (--wait-for)",
	crawl.NoticeUnread:         " (--download or --warc keeps them)",
}

// Summary returns the lines that close a crawl. The first begins with verb,
// such as "Finished".
func Summary(verb string, s crawl.Summary) []string {
	first := fmt.Sprintf("%s after %s: %s", verb, Duration(s.Elapsed), Plural(s.Records, "URL"))
	if s.Records > 0 && s.Elapsed > 0 {
		first += fmt.Sprintf(" (%s/s)", rate(float64(s.Records)/s.Elapsed.Seconds()))
	}
	lines := []string{first}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, labelled(label, text))
		}
	}
	add("results", tally(s.Results, crawl.Fetched, crawl.Redirected, crawl.Broken, crawl.Throttled, crawl.Blocked, crawl.Deferred, crawl.SignedOut, crawl.Forbidden))
	add("changes", tally(s.Changes, crawl.Added, crawl.Changed, crawl.Unchanged, crawl.Gone))
	if s.Requests > 0 {
		add("requests", fmt.Sprintf("%s sent, %s refused, %s retried, %s received",
			Count(s.Requests), Count(s.Refusals), Count(s.Retries), humanize.Bytes(uint64(s.Bytes))))
	}
	if s.Rendered > 0 {
		add("rendered", Plural(s.Rendered, "page"))
	}
	if s.Earlier > 0 {
		add("earlier", Plural(s.Earlier, "page")+" in previous runs")
	}
	if s.Deferred > 0 {
		add("deferred", Plural(s.Deferred, "URL")+" kept for a later run")
	}
	if s.Queued > s.Cut[crawl.LimitPages] {
		add("waiting", Plural(s.Queued, "URL"))
	}
	for _, limit := range slices.Sorted(maps.Keys(s.Cut)) {
		if n := s.Cut[limit]; n > 0 {
			add("cut off", Cut(limit, n))
		}
	}
	for _, notice := range slices.Sorted(maps.Keys(s.Notices)) {
		add("note", fmt.Sprintf("%s: %s%s", Plural(s.Notices[notice], "page"), notice, noticeFlags[notice]))
	}
	return lines
}

func labelled(label, text string) string { return fmt.Sprintf("  %-9s %s", label, text) }

// Cut says that n links were left out for a limit, and names its flag.
func Cut(limit crawl.Limit, n int) string {
	return fmt.Sprintf("%s: %s%s", Plural(n, "link"), limit, limitFlags[limit])
}

func tally[K ~string](counts map[K]int, order ...K) string {
	var parts []string
	for _, key := range order {
		if counts[key] > 0 {
			parts = append(parts, Count(counts[key])+" "+string(key))
		}
	}
	return strings.Join(parts, ", ")
}
