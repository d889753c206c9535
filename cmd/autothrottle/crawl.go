package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/output"
)

type crawlOptions struct {
	fetchOptions
	output, warc, job string
	content           content
	writer            *output.Writer // set by openOutput
	newArchive        bool           // a refresh has begun the WARC file
	metTooLarge       bool
	metUntrusted      bool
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
130 Ctrl-C.`,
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
	f.StringVarP(&o.output, "output", "o", "", "write the records to `FILE`: CSV if it ends in .csv, else JSON Lines")
	o.content.flags(f)
	f.BoolVar(&o.config.Dedupe, "dedupe", false, "write a page once, whatever its tracking parameters, session ID or canonical link")
	f.StringVar(&o.warc, "warc", "", "archive every response in a WARC `FILE` (.warc or .warc.gz)")
	o.content.downloads.flags(f)
}

func (o *crawlOptions) stateFlags(f *pflag.FlagSet) {
	f.StringVar(&o.config.State, "state", "", "keep progress in `DIR`, so that the same command resumes")
	f.BoolVar(&o.config.Refresh, "refresh", false, "revisit the finished crawl in --state, and mark what has changed")
	f.BoolVar(&o.config.RetryFailed, "retry-failed", false, "ask again for just the URLs that failed in --state")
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
	case o.job != "" && o.redis == "":
		return errors.New("--job needs --redis")
	case o.job != "" && o.config.State != "":
		return errors.New("--job keeps the crawl's state in Redis, so it cannot be used with --state")
	case o.output == "-":
		o.output = ""
	}
	if err := output.CheckName(o.output); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	if err := o.content.compile(); err != nil {
		return err
	}
	if o.config.Refresh && o.content.inRecords() && output.HoldsFirstCrawl(o.output) {
		return fmt.Errorf("--refresh would replace %s, and takes fields and Markdown only from the pages that have changed; name a new file with -o", o.output)
	}
	return o.checkFiles(namedFile{"--output", o.output}, namedFile{"--warc", o.warc})
}

func (o *crawlOptions) run(cmd *cobra.Command, args []string) error {
	if err := o.resolve(cmd, args); err != nil {
		return usageError{err}
	}
	r := newRun(cmd, &o.fetchOptions)
	r.job = o.job
	r.openOutput = func(mark []byte) error { return o.openOutput(r, mark) }

	c := &o.config
	c.OnRecord = func(record crawl.Record) error {
		o.content.nameGoneFile(&record)
		o.content.downloads.count(&record)
		o.metTooLarge = o.metTooLarge || errors.Is(record.Err, fetch.ErrBodyTooLarge)
		o.metUntrusted = o.metUntrusted || untrusted(record.Err)
		return outputError(o.writer.WriteRecord(record))
	}
	c.Checkpoint = func() ([]byte, error) {
		mark, err := o.writer.Checkpoint()
		return mark, outputError(err)
	}
	if o.warc != "" {
		c.OnExchange = func(x *crawl.Exchange) error { return outputError(o.writer.WriteExchange(x)) }
	}
	if o.content.downloads.dir != "" {
		c.OnBody = o.content.downloads.keep
	}
	c.FollowNext = o.content.fields.readJSON()
	if o.content.wanted() {
		c.OnPage, c.SkipMedia, c.Markdown = o.content.take, true, o.content.convert
	}

	summary, err := r.crawl()
	// A reader that has seen enough, as head does, needs no summary.
	if r.began && !o.quiet && !errors.Is(err, syscall.EPIPE) {
		r.summarize(summary, err)
		for _, miss := range o.content.misses() {
			r.display.Println("warning: " + miss)
		}
		for _, hint := range o.hints(summary, err) {
			r.display.Println(hint)
		}
	}
	return r.judge(summary, err)
}

func (o *crawlOptions) openOutput(r *run, mark []byte) (err error) {
	if o.content.saveDir != "" {
		if o.content.tree, err = output.OpenTree(o.content.saveDir); err != nil {
			return fmt.Errorf("--save: %w", err)
		}
		r.atEnd(o.content.tree.Close)
	}
	if err := o.content.downloads.open(r); err != nil {
		return err
	}
	if info, err := os.Stat(o.warc); o.warc != "" && o.config.Refresh {
		o.newArchive = err != nil || info.Size() == 0
	}
	stdout := r.cmd.OutOrStdout()
	if progress.IsTerminal(stdout) {
		stdout = r.display.Above(stdout)
	}
	columns := o.content.columns()
	columns.Change = o.config.Refresh
	o.writer, err = output.Open(output.Options{
		Records:  o.output,
		Stdout:   stdout,
		Columns:  columns,
		WARC:     o.warc,
		Software: "autothrottle " + version(),
		// The job counts a returning worker's earlier pages as written, and a
		// refresh's revisit records refer to the archive's responses.
		KeepRecords: o.job != "",
		KeepWARC:    o.job != "" || o.config.Refresh,
	}, mark)
	if err == nil {
		r.atEnd(func() error { return outputError(o.writer.Close()) })
	}
	return outputError(err)
}

func outputError(err error) error { return prefixed("output failed", err) }
