package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/tuning"
)

// fetchOptions holds the flags that crawl and check share. Most write straight
// into config.
type fetchOptions struct {
	paceOptions
	config      crawl.Config
	inputs      []string
	dataFile    string
	refusalText []*regexp.Regexp
	cookies     string
	render      renderOptions
	strict      bool

	// findFolder, if set, reports whether the arguments name a folder in place of start URLs.
	findFolder func(args, lists []string) (bool, error)
}

func (o *fetchOptions) inputFlags(f *pflag.FlagSet) {
	f.StringArrayVarP(&o.inputs, "input", "i", nil, "read start URLs from `FILE`, one a line or a CSV column; - is standard input"+repeatable)
	o.configFlag(f)
}

func (o *fetchOptions) scopeFlags(f *pflag.FlagSet) {
	c := &o.config
	f.Func("include", "follow only URLs that match `REGEX`"+repeatable, appendPattern(&c.Include))
	f.Func("exclude", "skip URLs that match `REGEX`"+repeatable, appendPattern(&c.Exclude))
	f.Func("follow", "follow only the links that `SELECTOR` finds, in CSS, XPath or JSONPath"+repeatable, addSelector(&c.Follow))
	f.BoolVar(&c.NoParent, "no-parent", false, "stay below the folder of a start URL")
	f.BoolVar(&c.Subdomains, "subdomains", false, "also crawl the start hosts' subdomains")
	f.BoolVar(&c.NoFollow, "no-follow", false, "fetch only the URLs given, and those that their sitemaps list")
	f.BoolVar(&c.Sitemaps, "sitemaps", false, "also read the sitemaps that robots.txt names")
	f.Var((*tuning.Count)(&c.MaxPages), "max-pages", "stop after N pages; 0 means no limit")
	f.Var((*tuning.Count)(&c.MaxHostPages), "max-pages-per-host", "take at most N pages from each host")
	f.Var((*tuning.Count)(&c.MaxDepth), "max-depth", "go at most N links from a start URL; 0 follows none")
	f.Var((*tuning.Duration)(&c.MaxTime), "max-time", "stop after this long, with exit code 3; 0 means no limit")
	f.BoolVar(&c.IgnoreRobots, "ignore-robots", false, "disregard robots.txt, nofollow and noindex")
	f.BoolVar(&c.IgnoreRobotsTags, "ignore-robots-tags", false, "disregard nofollow and noindex, but obey robots.txt")
	f.BoolVar(&c.FollowActions, "follow-actions", false, "with cookies or credentials, also follow links that log out, delete and so on")
	f.BoolVar(&c.IgnoreTraps, "ignore-traps", false, "follow repeating paths, endless calendars and copies of a page")
	f.BoolVar(&c.AllowPrivate, "allow-private", false, "follow links from public addresses to private ones")
}

func (o *fetchOptions) paceFlags(f *pflag.FlagSet) {
	c := &o.config
	o.throttleFlags(f)
	o.pacing.RegisterConcurrency(f, fmt.Sprintf("at most `N` requests in flight over all hosts (default %d)", crawl.DefaultConcurrency))
	bandwidthFlags(f, &c.MaxBandwidth, &c.MaxHostBandwidth)
}

func bandwidthFlags(f *pflag.FlagSet, total, perHost *int64) {
	f.Var((*tuning.Bandwidth)(total), "max-bandwidth", "cap the download over all hosts, as in 2MB/s")
	f.Var((*tuning.Bandwidth)(perHost), "max-bandwidth-per-host", "cap the download from each host")
}

func (o *fetchOptions) requestFlags(f *pflag.FlagSet) {
	c := &o.config
	c.Timeout, c.Retries, c.MaxBodySize = crawl.DefaultTimeout, crawl.DefaultRetries, crawl.DefaultMaxBodySize
	f.FuncP("header", "H", "send `'Name: value'` to the start hosts"+repeatable, addHeader(&c.Header))
	f.StringVar(&c.Login.URL, "login", "", "sign in through the form at `URL`, with $AUTOTHROTTLE_USER and $AUTOTHROTTLE_PASSWORD")
	f.StringVar(&o.cookies, "cookies", "", "send the cookies in `FILE`, in the Netscape format of curl")
	f.StringVar(&c.UserAgent, "user-agent", "", "send `TEXT` as the User-Agent, in place of autothrottle's own")
	f.Var((*tuning.Duration)(&c.Timeout), "timeout", "time for one request, not counting the wait for its turn")
	f.Var((*tuning.Count)(&c.Retries), "retries", "repeat a failed request N times; refusals do not count")
	f.Func("refusal-status", "take status `CODE` for a refusal: slow down and ask again"+repeatable, appendStatuses(&c.RefusalStatuses))
	f.Func("refusal-text", "take a page that matches `REGEX` for a refusal"+repeatable, appendPattern(&o.refusalText))
	f.Var((*tuning.Size)(&c.MaxBodySize), "max-body-size", "give up on a body that is larger after decompression")
	o.tls.flags(f)
}

func (o *fetchOptions) watchFlags(f *pflag.FlagSet) {
	o.observerFlags(f)
	f.BoolVar(&o.strict, "strict", false, "exit 1 if a URL is left throttled, blocked or deferred, or ends in a 5xx or a network error")
}

// resolve completes the options from the config file, the URL lists and the
// arguments. It writes nothing, and its errors are usage errors.
func (o *fetchOptions) resolve(cmd *cobra.Command, args []string) error {
	c := &o.config
	startGiven := len(args) > 0 || len(o.inputs) > 0
	inputs := o.inputs
	file, err := loadConfig(o.configFile, cmd)
	if err != nil {
		return err
	}
	c.Hosts = file.hosts
	if o.tuning, err = o.paceOver(file); err != nil {
		return err
	}
	c.Concurrency, c.GroupBy = o.tuning.Concurrency, o.groupBy
	if c.NoAdjust, err = o.exemptURLs(); err != nil {
		return err
	}
	if c.RefusalText, err = anyOf(o.refusalText); err != nil {
		return fmt.Errorf("--refusal-text: %w", err)
	}

	if c.Network.TLS, err = o.tls.config(); err != nil {
		return err
	}

	// To the library, zero means the default.
	if c.Timeout == 0 {
		return errors.New("--timeout must be above 0")
	}
	if c.Retries == 0 {
		c.Retries = -1
	}
	if c.MaxDepth == 0 && cmd.Flags().Changed("max-depth") {
		c.NoFollow = true
	}

	if c.NoFollow && len(c.Follow) > 0 {
		return errors.New("--follow cannot be used with --no-follow or --max-depth 0")
	}

	if !startGiven {
		args, inputs = file.urls, o.inputs
	}
	var isFolder bool
	if o.findFolder != nil {
		isFolder, err = o.findFolder(args, inputs)
	}
	if err == nil && !isFolder {
		c.Start, err = startURLs(args, inputs, cmd.InOrStdin())
	}
	if err != nil {
		return err
	}
	if err := readLogin(&c.Login); err != nil {
		return err
	}
	return o.readCookies(cmd.ErrOrStderr())
}

func anyOf(patterns []*regexp.Regexp) (*regexp.Regexp, error) {
	if len(patterns) == 0 {
		return nil, nil //nolint:nilnil // no pattern is the library's default
	}
	var choices []string
	for _, pattern := range patterns {
		choices = append(choices, "(?:"+pattern.String()+")")
	}
	return regexp.Compile(strings.Join(choices, "|"))
}
