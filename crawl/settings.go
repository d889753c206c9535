package crawl

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/history"
)

// shaping returns the settings that a State notes: those that choose the URLs, and those that say what is made of a page.
func (c *Crawler) shaping() history.Settings {
	settings := history.Settings(c.settings())
	for name, value := range c.cfg.Takes {
		settings[history.Takes+name] = "=" + value // so that none passes for unset
	}
	if c.cfg.OnBody != nil {
		settings[history.Takes+"download"] = "true"
	}
	if c.cfg.OnExchange != nil {
		settings[history.Archive] = "true"
	}
	return settings
}

// settings are those that choose the URLs. The processes of a job must agree on them, and a state notices when they change.
func (c *Crawler) settings() frontier.Scope {
	patterns := func(all []*regexp.Regexp) string {
		var texts []string
		for _, pattern := range all {
			texts = append(texts, strconv.Quote(pattern.String()))
		}
		slices.Sort(texts)
		return strings.Join(texts, " ")
	}
	cfg, starts := &c.cfg, slices.Compact(slices.Sorted(slices.Values(c.starts)))
	hostPages := map[string]int{}
	for name, host := range cfg.Hosts {
		if host.MaxPages > 0 {
			hostPages[name] = host.MaxPages
		}
	}
	settings := frontier.Scope{
		"start URLs":           fmt.Sprintf("%d with digest %016x", len(starts), xxh3.HashString(strings.Join(starts, "\n"))),
		"include":              patterns(cfg.Include),
		"exclude":              patterns(cfg.Exclude),
		"subdomains":           strconv.FormatBool(cfg.Subdomains),
		"no-follow":            strconv.FormatBool(cfg.NoFollow),
		"sitemaps":             strconv.FormatBool(cfg.Sitemaps),
		"ignore-robots":        strconv.FormatBool(cfg.IgnoreRobots),
		"ignore-traps":         strconv.FormatBool(cfg.IgnoreTraps),
		"allow-private":        strconv.FormatBool(cfg.AllowPrivate),
		"max-depth":            strconv.Itoa(cfg.MaxDepth),
		frontier.PageLimit:     strconv.Itoa(cfg.MaxPages),
		"max-pages-per-host":   strconv.Itoa(cfg.MaxHostPages),
		"page limits of hosts": fmt.Sprint(hostPages),
		"group-by":             [...]string{"host", "domain", "ip"}[cfg.GroupBy],
	}
	// These are left out unless they are set, so that a job or state from before they existed still fits.
	for name, set := range map[string]bool{
		"no-parent": cfg.NoParent, "dedupe": cfg.Dedupe, "ignore-robots-tags": cfg.IgnoreRobotsTags, "follow-actions": cfg.FollowActions,
		"next pages": cfg.FollowNext, "assets": cfg.Assets,
	} {
		if set {
			settings[name] = "true"
		}
	}
	if len(cfg.Follow) > 0 {
		settings["follow"] = fmt.Sprintf("%q", slices.Sorted(slices.Values(cfg.Follow)))
	}
	if len(cfg.Next) > 0 {
		settings["next"] = fmt.Sprintf("%q", cfg.Next)
	}
	if cfg.Data != nil {
		settings["data"] = fmt.Sprintf("digest %016x", xxh3.Hash(cfg.Data))
	}
	if cfg.Renderer != nil {
		settings["render"] = map[bool]string{false: "auto", true: "always"}[cfg.RenderAll]
	}
	return settings
}
