package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/crawl/output"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
)

type checkOptions struct {
	fetchOptions
	json   bool
	format string
	file   string
	folder checkedFolder
}

func newCheckCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check [URL... | ./FOLDER]",
		Short: "Find a site's broken links",
		Long: `Check crawls a site, or reads every HTML file of a folder, and lists each broken link with the pages
and lines that hold it. Links that leave the site are requested once, at each host's own pace. Links
that could not be checked, because a server kept refusing or robots.txt forbids them, are listed
apart and do not count as broken.

Exit codes: 0 no broken link, 1 broken links or --strict, 2 usage, 3 incomplete, 130 Ctrl-C.`,
		Example: `  autothrottle check example.com
  autothrottle check ./public --base https://example.com --fragments --format github
  autothrottle check example.com/sitemap.xml --no-follow --accept 401,403 --json`,
		RunE: o.run,
	}
	flagGroup(cmd, "Input", func(f *pflag.FlagSet) {
		o.inputFlags(f)
		o.folder.flags(f)
	})
	flagGroup(cmd, "Output", func(f *pflag.FlagSet) {
		f.StringVarP(&o.file, "output", "o", "", "write the report to `FILE`; .xml means junit, and .json or .jsonl json")
		f.Lookup("output").Annotations = map[string][]string{notFromFile: {"a crawl's records, which a report must not replace"}}
		f.StringVar(&o.format, "format", "text", "print the links as `NAME`: text, json, junit or github")
		f.BoolVar(&o.json, "json", false, "print a JSON line for each link that did not work, as --format json does")
	})
	flagGroup(cmd, "What to fetch", func(f *pflag.FlagSet) {
		f.BoolVar(&o.config.Fragments, "fragments", false, "also check that each #fragment names an element of its page")
		f.Func("accept", "count these status `CODES` as fine, as in 401,403,500-599"+repeatable, appendStatuses(&o.config.AcceptStatuses))
		f.BoolVar(&o.config.SkipOutside, "no-outside", false, "leave links that leave the site unchecked")
		o.scopeFlags(f)
	})
	flagGroup(cmd, "Sites that need JavaScript", o.render.flags)
	flagGroup(cmd, "Pace (the other pace flags of crawl work too)", func(f *pflag.FlagSet) {
		o.paceFlags(f)
		showOnly(f, "politeness", "max-rate", "max-concurrency", "max-wait")
	})
	flagGroup(cmd, "Requests", o.requestFlags)
	flagGroup(cmd, "Watching", func(f *pflag.FlagSet) {
		o.watchFlags(f)
		f.Lookup("debug").Hidden = true
	})
	return cmd
}

// formatOf gives the format that a report's extension implies.
var formatOf = map[string]string{".xml": "junit", ".json": "json", ".jsonl": "json"}

func (o *checkOptions) resolve(cmd *cobra.Command, args []string) error {
	o.findFolder = func(args, lists []string) (bool, error) { return o.folder.open(args, lists, &o.config) }
	if err := o.fetchOptions.resolve(cmd, args); err != nil {
		return err
	}
	switch err := new(output.Check).Print(io.Discard, o.format); {
	case err != nil:
		return fmt.Errorf("--format %w", err)
	case o.json && o.format != "text" && o.format != "json":
		return errors.New("--json and --format " + o.format + " cannot be used together")
	case o.json:
		o.format = "json"
	case !cmd.Flags().Changed("format"):
		o.format = cmp.Or(formatOf[strings.ToLower(filepath.Ext(o.file))], o.format)
	}
	if o.file == "-" {
		o.file = ""
	}
	report := namedFile{"--output", o.file}
	if err := o.checkFiles(report); err != nil {
		return err
	}
	return report.checkWritable()
}

func (o *checkOptions) run(cmd *cobra.Command, args []string) error {
	defer o.folder.close()
	if err := o.resolve(cmd, args); err != nil {
		return usageError{err}
	}
	result := output.Check{Files: o.config.Folder != nil}
	o.config.OnBadLink = func(link crawl.BadLink) error { return result.Add(o.folder.withPaths(link)) }
	pages := 0
	o.config.OnRecord = func(record crawl.Record) error {
		if record.Result == crawl.Fetched && strings.Contains(record.ContentType, "html") {
			pages++
		}
		return nil
	}
	r := newRun(cmd, &o.fetchOptions)
	summary, err := r.crawl()
	if !r.began {
		return err
	}
	result.Incomplete = whyIncomplete(summary, err)
	// A few shells are usual on any site, as the pages that only redirect.
	shells := summary.Notices[crawl.NoticeShell]
	blind := err == nil && shells > 0 && 2*shells >= pages
	if blind {
		result.Incomplete = "the check is incomplete: it saw " + progress.Plural(shells, "page") + " next to empty without JavaScript; use --render auto"
	}
	broken := result.Broken()
	if err := o.print(cmd, &result); err != nil {
		return prefixed("output failed", err)
	}
	if !o.quiet && (summary.Records > 0 || r.interrupted(err)) {
		r.summarize(summary, err)
	}
	// Even with --quiet, or silence would pass for a clean site.
	if result.Incomplete != "" && (err == nil || r.interrupted(err)) {
		r.display.Println("warning: " + result.Incomplete)
	}
	switch {
	case err != nil:
		return errors.Join(err, folderHint(o.config.Start, err))
	case broken > 0:
		return errors.Join(errors.New("found "+progress.Plural(broken, "broken link")), o.folder.cleanURLsHint())
	case !o.quiet:
		r.display.Println(allClear(summary.Records, result))
	}
	if err := r.exitError(summary, nil); err != nil || !blind {
		return err
	}
	return exitStatus(exitIncomplete)
}

func (o *checkOptions) print(cmd *cobra.Command, result *output.Check) error {
	if o.file == "" {
		return result.Print(cmd.OutOrStdout(), o.format)
	}
	file, err := os.Create(o.file)
	if err != nil {
		return err
	}
	return errors.Join(result.Print(file, o.format), file.Close())
}

func allClear(urls int, result output.Check) string {
	text := "No broken links in " + progress.Plural(urls, "URL")
	if result.Incomplete != "" {
		text += " so far"
	}
	if n := len(result.Links); n > 0 {
		text += "; " + progress.Plural(n, "link") + " could not be checked"
	}
	return text + "."
}

// whyIncomplete returns "" for a check that reached all that it was asked to.
func whyIncomplete(s crawl.Summary, err error) string {
	if err != nil {
		return "the check is incomplete: it stopped before its end"
	}
	var limits []string
	for _, limit := range slices.Sorted(maps.Keys(s.Cut)) {
		if s.Cut[limit] > 0 {
			limits = append(limits, progress.Cut(limit, s.Cut[limit]))
		}
	}
	if n := s.Notices[crawl.NoticeFragmentsUnread]; n > 0 {
		limits = append(limits, "the fragments of "+progress.Plural(n, "page")+" that could not be read whole")
	}
	if limits == nil {
		return ""
	}
	return "the check is incomplete, because it left out " + strings.Join(limits, "; ")
}
