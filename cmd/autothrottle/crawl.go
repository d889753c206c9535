package main

import (
	"errors"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/crawl/output"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
)

type crawlOptions struct {
	fetchOptions
	output       output.Options
	job          string
	metTooLarge  bool
	metUntrusted bool
}

func newCrawlCommand() *cobra.Command { return new(crawlOptions).command() }

func (o *crawlOptions) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "crawl [URL...]",
		Short: "Crawl sites, and write a record for each URL",
		Long: `Crawl follows links within the start hosts, breadth first, and writes one JSON line for each URL.
It obeys robots.txt and finds each host's pace by itself, so no flag is needed.

A URL without a scheme means https. A DURATION is 250ms, 2m or a bare number of seconds.
Exit codes: 0 finished, 1 no start URL could be fetched, output failed or --strict, 2 usage,
3 incomplete (URLs deferred, throttled, blocked or signed out, a list cut, --max-time), 130 Ctrl-C.`,
		Example: `  autothrottle crawl example.com > pages.jsonl
  autothrottle crawl example.com --each .book --field 'name=h3::text' -o books.csv
  autothrottle crawl docs.example.com --markdown --save docs
  autothrottle crawl example.com --state site.state --assets --warc site.warc.gz -o pages.jsonl
  autothrottle crawl -i urls.txt --no-follow --max-rate 2/s`,
		RunE: o.run,
	}
	flagGroup(cmd, "Input", o.inputFlags)
	flagGroup(cmd, "Output", o.outputFlags)
	flagGroup(cmd, "What to fetch", func(f *pflag.FlagSet) {
		f.BoolVar(&o.config.Assets, "assets", false, "also fetch the styles, scripts, images and fonts of each page, from any host")
		o.scopeFlags(f)
	})
	flagGroup(cmd, "APIs and lists that come in pages", o.pagingFlags)
	flagGroup(cmd, "Sites that need JavaScript", o.render.flags)
	flagGroup(cmd, "Pace (the default policy is adaptive)", o.paceFlags)
	flagGroup(cmd, "Requests", o.requestFlags)
	flagGroup(cmd, "Resuming and sharing", o.stateFlags)
	flagGroup(cmd, "Watching", o.watchFlags)
	leadWith(cmd, "output", "field", "each", "markdown", "save", "include", "exclude", "max-pages", "render", "state", "refresh", "max-rate")
	return cmd
}

func (o *crawlOptions) outputFlags(f *pflag.FlagSet) {
	out, convert := &o.output, &o.config.Markdown
	f.StringVarP(&out.Records, "output", "o", "", "write the records to `FILE`: CSV if it ends in .csv, else JSON Lines")
	f.Func("field", "add a column, as `NAME=SELECTOR` in CSS, XPath or JSONPath; NAME[]= takes every match"+repeatable, func(text string) error {
		out.Fields = append(out.Fields, text)
		_, err := extract.ParseField(text)
		return err
	})
	f.StringVar(&out.Each, "each", "", "write a row for each match of `SELECTOR`, and look for the fields within it; JSON needs no field")
	f.Func("columns", "write only the columns in `LIST`, in its order, as in url,name,price", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			out.Columns = append(out.Columns, strings.TrimSuffix(strings.TrimSpace(name), "[]"))
		}
		return nil
	})
	f.BoolVar(&out.Markdown, "markdown", false, "add each page's main content as Markdown")
	f.StringVar(&out.Save, "save", "", "write the Markdown as a tree of files under `DIR`, not in the records")
	f.Func("content", "make the Markdown of what `SELECTOR` matches, not of the guessed main content"+repeatable, addSelector(&convert.Content))
	f.Func("drop", "leave what `SELECTOR` matches out of the Markdown"+repeatable, addSelector(&convert.Drop))
	f.BoolVar(&convert.FrontMatter, "front-matter", false, "head the Markdown with the page's URL, title, description, author, date and language")
	f.BoolVar(&o.config.Dedupe, "dedupe", false, "write a page once, whatever its tracking parameters, session ID or canonical link")
	f.StringVar(&out.WARC, "warc", "", "archive every response in a WARC `FILE` (.warc or .warc.gz)")
	f.StringVar(&out.Download, "download", "", "keep each body as a file under `DIR`")
}

func (o *crawlOptions) stateFlags(f *pflag.FlagSet) {
	f.StringVar(&o.config.State, "state", "", "keep progress in `DIR`, so that the same command resumes")
	f.BoolVar(&o.config.Refresh, "refresh", false, "revisit the finished crawl in --state, and mark what has changed")
	f.BoolVar(&o.config.RetryFailed, "retry-failed", false, "ask again for just the URLs that failed in --state")
	f.BoolVar(&o.config.TrustLastmod, "trust-lastmod", false, "in a refresh, skip the pages whose date in a sitemap has not moved")
	f.BoolVar(&o.output.Prune, "prune", false, "delete the saved and downloaded files of pages that are gone")
	f.StringVar(&o.job, "job", "", "work on the crawl called `NAME` with other workers; needs --redis")
}

func (o *crawlOptions) resolve(cmd *cobra.Command, args []string) error {
	if err := o.fetchOptions.resolve(cmd, args); err != nil {
		return err
	}
	switch {
	case o.config.Refresh && o.config.State == "":
		return errors.New("--refresh needs the --state of the earlier crawl")
	case o.config.RetryFailed && o.config.State == "":
		return errors.New("--retry-failed needs the --state of the earlier crawl")
	case o.config.TrustLastmod && o.config.State == "":
		return errors.New("--trust-lastmod needs --state")
	case o.output.Prune && (o.config.State == "" || o.output.Save+o.output.Download == ""):
		return errors.New("--prune needs --state, and --save or --download")
	case o.job != "" && o.redis == "":
		return errors.New("--job needs --redis")
	case o.job != "" && o.config.State != "":
		return errors.New("--job keeps the crawl's state in Redis, so it cannot be used with --state")
	case o.output.Records == "-":
		o.output.Records = ""
	}
	return o.checkFiles(namedFile{"--output", o.output.Records}, namedFile{"--warc", o.output.WARC},
		namedFile{"--save", o.output.Save}, namedFile{"--download", o.output.Download})
}

func (o *crawlOptions) run(cmd *cobra.Command, args []string) error {
	if err := o.resolve(cmd, args); err != nil {
		return usageError{err}
	}
	r := newRun(cmd, &o.fetchOptions)
	r.job, r.readsPages = o.job, len(o.output.Fields) > 0 || o.output.Each != "" || o.output.Markdown || o.output.Save+o.output.WARC != ""
	if o.output.Software, o.output.Stdout = "autothrottle "+version(), cmd.OutOrStdout(); progress.IsTerminal(o.output.Stdout) {
		o.output.Stdout = r.display.Above(o.output.Stdout)
	}
	o.config.OnRecord = func(record crawl.Record) error {
		r.digest.Add(&record)
		o.metTooLarge = o.metTooLarge || errors.Is(record.Err, fetch.ErrBodyTooLarge)
		o.metUntrusted = o.metUntrusted || untrusted(record.Err)
		return nil
	}
	var files *output.Crawler
	r.newCrawler = func(config crawl.Config) (_ crawler, err error) {
		files, err = output.New(config, o.output)
		return files, err
	}

	summary, err := r.crawl()
	// A reader that has seen enough, as head does, needs no summary.
	if r.began && !o.quiet && !errors.Is(err, syscall.EPIPE) {
		r.summarize(summary, err)
		for _, warning := range files.Warnings() {
			r.display.Println("warning: " + warning)
		}
		for _, hint := range o.hints(summary, err) {
			r.display.Println(hint)
		}
	}
	if err == nil && o.strict && files.NoRows() {
		err = errors.New("--strict: the selectors gave no row")
	}
	return r.exitError(summary, err)
}
