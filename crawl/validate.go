package crawl

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/redact"
	"github.com/autothrottle/autothrottle/internal/web/robots"
)

// A ConfigError names an invalid field of a [Config].
type ConfigError struct {
	Field   string
	Problem string
}

func (e *ConfigError) Error() string { return e.Field + " " + e.Problem }

func (c *Config) validate() error {
	for _, n := range []struct {
		field string
		value int64
	}{
		{"Concurrency", int64(c.Concurrency)}, {"MaxBandwidth", c.MaxBandwidth}, {"MaxHostBandwidth", c.MaxHostBandwidth},
		{"MaxDepth", int64(c.MaxDepth)}, {"MaxPages", int64(c.MaxPages)}, {"MaxHostPages", int64(c.MaxHostPages)},
		{"Timeout", int64(c.Timeout)}, {"MaxTime", int64(c.MaxTime)}, {"MaxBodySize", c.MaxBodySize},
	} {
		if n.value < 0 {
			return &ConfigError{n.field, "must not be negative"}
		}
	}
	switch {
	case len(c.Start) == 0 && c.Folder == nil:
		return &ConfigError{"Start", "needs at least one URL"}
	case c.GroupBy < ByHost || c.GroupBy > ByIP:
		return &ConfigError{"GroupBy", "must be ByHost, ByDomain or ByIP"}
	case slices.Contains(c.Include, nil):
		return &ConfigError{"Include", "holds a nil pattern"}
	case slices.Contains(c.Exclude, nil):
		return &ConfigError{"Exclude", "holds a nil pattern"}
	case slices.ContainsFunc(c.RefusalStatuses, func(status int) bool { return status < 100 || status > 999 }):
		return &ConfigError{"RefusalStatuses", "must be from 100 to 999"}
	case !httpguts.ValidHeaderFieldValue(c.UserAgent):
		return &ConfigError{"UserAgent", "holds a control character"}
	case c.Job != nil && c.State != "":
		return &ConfigError{"State", "cannot be used in a shared job, which keeps its own"}
	case c.RetryFailed && c.State == "":
		return &ConfigError{"RetryFailed", "needs the state of an earlier crawl"}
	case c.Folder != nil && (c.Folder.Files == nil || c.OnBadLink == nil || len(c.Start) > 0):
		return &ConfigError{"Folder", "needs Files and OnBadLink, and takes the place of Start"}
	case (c.SkipOutside || c.Fragments) && c.OnBadLink == nil:
		return &ConfigError{"OnBadLink", "is needed for SkipOutside and Fragments"}
	case c.Folder != nil && (c.Data != nil || len(c.Next) > 0):
		return &ConfigError{"Folder", "cannot be used with Data or Next"}
	case c.RenderAll && c.Renderer == nil:
		return &ConfigError{"RenderAll", "needs a Renderer"}
	case slices.ContainsFunc(c.AcceptStatuses, func(status int) bool { return slices.Contains(c.RefusalStatuses, status) }):
		return &ConfigError{"AcceptStatuses", "holds a status that is also said to be a refusal"}
	case c.Dedupe && c.OnBadLink != nil:
		return &ConfigError{"Dedupe", "cannot be used in a link check"}
	case c.NoFollow && len(c.Follow) > 0:
		return &ConfigError{"Follow", "cannot be used when no links are followed"}
	case c.Jar != nil && len(c.Cookies) > 0:
		return &ConfigError{"Cookies", "cannot be used with a Jar: put them in it"}
	case slices.ContainsFunc(c.Cookies, credentials.Unsendable):
		return &ConfigError{"Cookies", "holds one without a domain, or with a semicolon or a control character"}
	case c.TrustLastmod && c.State == "":
		return &ConfigError{"TrustLastmod", "needs a state"}
	case c.OnPrune != nil && c.State == "":
		return &ConfigError{"OnPrune", "needs a state"}
	case c.Refresh && c.State == "":
		return &ConfigError{"Refresh", "needs the state of an earlier crawl"}
	case c.OnBadLink != nil && (c.State != "" || c.Job != nil):
		return &ConfigError{"OnBadLink", "cannot be used with a state folder or a shared job"}
	}
	if err := task.CheckHeader(c.Header); err != nil {
		return &ConfigError{"Header", err.Error()}
	}
	for name, host := range c.Hosts {
		if host.MaxPages < 0 || host.MaxBandwidth < 0 {
			return &ConfigError{"Hosts", fmt.Sprintf("has a negative limit for %q", name)}
		}
		if err := task.CheckHeader(host.Header); err != nil {
			return &ConfigError{"Hosts", fmt.Sprintf("has a header for %q that %v", name, err)}
		}
	}
	return c.Login.check()
}

func (c *Config) fillDefaults() {
	if c.Throttle == nil {
		c.Throttle = new(autothrottle.Throttle)
	}
	c.Concurrency = cmp.Or(c.Concurrency, DefaultConcurrency)
	c.Retries = max(cmp.Or(c.Retries, DefaultRetries), 0)
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	c.MaxBodySize = min(cmp.Or(c.MaxBodySize, DefaultMaxBodySize), 1<<40)
	c.UserAgent = cmp.Or(c.UserAgent, DefaultUserAgent)
	hosts := make(map[string]HostConfig, len(c.Hosts))
	for name, host := range c.Hosts {
		hosts[strings.ToLower(name)] = host
	}
	c.Hosts = hosts
	if c.Folder != nil { // like a site on localhost, it is the user's own; it has an end, and nothing above it is read
		c.AllowPrivate, c.IgnoreTraps, c.NoParent = true, true, false
	}
	warn := c.OnWarning
	c.OnWarning = func(message string) {
		if warn != nil {
			warn(redact.Text(message))
		}
	}
}

// aliases returns the names, besides our own, by which robots.txt may address the crawl.
func (c *Config) aliases() []string {
	if userAgent := cmp.Or(c.Header.Get("User-Agent"), c.UserAgent); userAgent != DefaultUserAgent {
		return robots.Aliases(userAgent)
	}
	return nil
}

func (c *Config) onRecord(record *result.Record) error {
	if c.OnRecord == nil {
		return nil
	}
	return c.OnRecord(Record(*record))
}

func (c *Config) onBody() func(*result.Record, io.Reader) error {
	if c.OnBody == nil {
		return nil
	}
	return func(record *result.Record, body io.Reader) error { return c.OnBody((*Record)(record), body) }
}
