package history

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// Settings are those that shape a state, by the name of their flag. The names of those that
// do not choose URLs, but say what is made of a page, begin with [Takes].
type Settings map[string]string

// Names in [Settings].
const (
	Takes   = "take "
	Archive = Takes + "warc"
	Starts  = "start URLs"
)

// isNeutral reports whether a setting changes nothing in what one page gives.
func isNeutral(name string) bool {
	return name == Starts || name == "group-by" || name == frontier.PageLimit || name == "max-pages-per-host" || name == "page limits of hosts"
}

// pageSettings leaves out the archive, since a page's Capture tells whether it is in one.
func pageSettings(name string) bool { return !isNeutral(name) && name != Archive }
func linkSettings(name string) bool { return !isNeutral(name) && !strings.HasPrefix(name, Takes) }

func isSet(value string) bool { return value != "" && value != "false" && value != "0" }

// digest is never zero, which stands for settings that are not known.
func (s Settings) digest(wanted func(name string) bool, more ...any) uint32 {
	chosen := maps.Clone(s)
	maps.DeleteFunc(chosen, func(name, value string) bool { return !wanted(name) || !isSet(value) })
	return uint32(xxh3.HashString(fmt.Sprint(chosen, more))) | 1
}

// conflicts returns the settings by which pages that were read under s would lack something under now.
// A pass from before settings were stored has none.
func (s Settings) conflicts(now Settings) (names []string) {
	if s == nil {
		return nil
	}
	both := maps.Clone(s)
	maps.Copy(both, now)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if s[name] != now[name] && !isNeutral(name) && !asksLess(name, s[name], now[name]) {
			names = append(names, name)
		}
	}
	return names
}

// mayNarrow reports whether a URL that was queued under s may not belong under now.
func (s Settings) mayNarrow(now Settings) bool {
	if s == nil { // the first releases did not note them, nor always which URLs a sitemap had listed
		return (isSet(now["include"]) || isSet(now["exclude"])) && !isSet(now["no-follow"])
	}
	return s.digest(linkSettings) != now.digest(linkSettings)
}

// onlyAdds reports whether these settings are all new, and keep more of each page. To read the pages again then loses nothing.
func (s Settings) onlyAdds(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return isSet(s[name]) || !strings.HasPrefix(name, Takes) && name != "assets" && name != "render" && name != "next pages"
	})
}

func flags(names []string) (flags []string) {
	for _, name := range names {
		if name == "next pages" { // which fields in JSONPath bring with them
			name = "field"
		}
		flags = append(flags, "--"+strings.TrimPrefix(name, Takes))
	}
	return slices.Compact(slices.Sorted(slices.Values(flags)))
}

func asksLess(name, was, now string) bool {
	switch name {
	case "exclude":
		return isSubset(was, now)
	case "include":
		return was == "" || now != "" && isSubset(now, was)
	case "max-depth":
		before, _ := strconv.Atoi(was)
		after, _ := strconv.Atoi(now)
		return before == 0 || after != 0 && after < before
	case "no-follow", "no-parent":
		return isSet(now)
	case "follow", "dedupe", "data", Takes + "each", Takes + "content", Takes + "drop", Takes + "front-matter": // without them, a page gives something else
		return false
	}
	return !isSet(now)
}

// isSubset takes lists of quoted patterns.
func isSubset(some, all string) bool {
	patterns := func(list string) (found []string) {
		for {
			pattern, err := strconv.QuotedPrefix(list)
			if err != nil {
				return found
			}
			found, list = append(found, pattern), strings.TrimSpace(list[len(pattern):])
		}
	}
	return !slices.ContainsFunc(patterns(some), func(pattern string) bool { return !slices.Contains(patterns(all), pattern) })
}

// A ChangedError says that a crawl cannot go on, because the pages that it has fetched were read under other settings.
type ChangedError struct {
	Flags []string // of the command, or the names in the caller's Takes, after "--"
}

func (e *ChangedError) Error() string {
	return "the pages in this state were read before a change to " + strings.Join(e.Flags, ", ") +
		"; undo that to go on, or add --refresh to read them all again"
}
