// Package output runs a crawl that writes files: its records as JSON Lines or CSV,
// rows picked by selectors, a WARC archive, and trees of Markdown and of downloads.
//
// With [crawl.Config.State], the same program resumes after any stop, kill -9 included,
// and the finished files hold each page once. A refresh writes every page's rows,
// changed or not. A run that fetches nothing leaves earlier files as they were.
package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/crawl"
)

// Options says what to write, and where. The zero value writes nothing.
type Options struct {
	// Records names the file of records: CSV if it ends in .csv, else JSON Lines.
	Records string
	// Stdout takes the records as JSON Lines, if Records is empty.
	Stdout io.Writer

	// Fields adds a column for each "name=SELECTOR", or "name[]=SELECTOR" for all matches.
	// The selectors are those of [crawl.Page.Select].
	Fields []string
	// Each writes a row for each match of this selector, and looks for the fields within it.
	// With JSONPath and no Fields, each match is written as it is, in place of a record.
	Each string
	// Columns names the columns to write, in order. Empty means the usual ones, without referrer and fetched_at.
	Columns []string
	// Markdown adds a column with each page's main content; see [crawl.Config.Markdown].
	Markdown bool

	// Save names a folder that takes the Markdown as files, in place of the column.
	Save string
	// Download names a folder that takes each body as a file.
	Download string
	// Prune deletes the files of pages that are gone, if they are as this crawl's State wrote them.
	Prune bool

	// WARC names an archive of every exchange, compressed if it ends in .gz.
	WARC string
	// Software names the program in the archive.
	Software string
}

// A Crawler is a [crawl.Crawler] with its files.
type Crawler struct {
	options Options
	crawler *crawl.Crawler
	content *content
	shared  bool    // it works on a Job
	writer  *writer // once the crawl has accepted its state
}

// New returns a crawler that writes as o says, or a [*crawl.ConfigError] that names a field of
// cfg or of o. It touches no file. The callbacks in cfg are called after the package's own,
// but Checkpoint cannot be set, nor OnBody together with Download.
func New(cfg crawl.Config, o Options) (*Crawler, error) {
	if err := o.validate(&cfg); err != nil {
		return nil, err
	}
	content, err := newContent(o, cfg.Markdown)
	if err != nil {
		return nil, err
	}
	c := &Crawler{options: o, content: content, shared: cfg.Job != nil}
	cfg.Resume = both(c.open, cfg.Resume)
	cfg.OnRecord = both(c.write, both(content.countDocument, cfg.OnRecord))
	cfg.Checkpoint = func() ([]byte, error) {
		mark, err := c.writer.checkpoint()
		return mark, failed(err)
	}
	if o.WARC != "" {
		cfg.OnExchange = both(func(x *crawl.Exchange) error { return failed(c.writer.writeExchange(x)) }, cfg.OnExchange)
	}
	if content.readsPages() {
		cfg.SkipMedia = cfg.SkipMedia || cfg.OnPage == nil
		cfg.OnPage = both(content.take, cfg.OnPage)
		cfg.FollowNext = cfg.FollowNext || content.fields.readJSON()
	}
	if f := content.fields; f != nil {
		cfg.Rows = slices.Concat(f.rowSelectors, cfg.Rows)
		if cfg.DedupeBy == nil {
			cfg.DedupeBy = f.dedupeBy
		}
	}
	if o.Download != "" {
		cfg.OnBody = content.download
	}
	if cfg.HasFile = content.hasFile; o.Prune {
		cfg.OnPrune = content.prune
	}
	takes := content.settings()
	maps.Copy(takes, cfg.Takes)
	cfg.Takes = takes
	if c.crawler, err = crawl.New(cfg); err != nil {
		return nil, err
	}
	return c, nil
}

func (o *Options) validate(cfg *crawl.Config) error {
	switch ext := strings.ToLower(filepath.Ext(o.Records)); ext {
	case ".tsv", ".xls", ".xlsx", ".ods", ".xml", ".parquet", ".db", ".sqlite", ".html", ".md", ".warc", ".gz", ".zst", ".zip":
		return &crawl.ConfigError{Field: "Records", Problem: "cannot write " + ext + " files; use .jsonl or .csv"}
	}
	switch {
	case slices.Contains([]string{".wacz", ".zip", ".zst"}, strings.ToLower(filepath.Ext(o.WARC))):
		return &crawl.ConfigError{Field: "WARC", Problem: "cannot write " + filepath.Ext(o.WARC) + " files; use .warc or .warc.gz"}
	case o.Each != "" && len(o.Fields) == 0 && (isCSV(o.Records) || len(o.Columns) > 0 || o.Markdown && o.Save == ""):
		return &crawl.ConfigError{Field: "Each", Problem: "needs at least one --field to make columns"}
	case cfg.Checkpoint != nil:
		return &crawl.ConfigError{Field: "Checkpoint", Problem: "is taken by package output"}
	case o.Download != "" && cfg.OnBody != nil:
		return &crawl.ConfigError{Field: "Download", Problem: "cannot be used with OnBody"}
	case o.Download != "" && filepath.Clean(o.Download) == filepath.Clean(o.Save): // the Markdown of /a would replace the body of /a.md
		return &crawl.ConfigError{Field: "Download", Problem: "needs a folder of its own"}
	case o.Prune && (cfg.State == "" || o.Save == "" && o.Download == ""):
		return &crawl.ConfigError{Field: "Prune", Problem: "needs a state, and a folder to save or download to"}
	}
	return nil
}

// both calls ours and then theirs, which may be nil.
func both[T any](ours, theirs func(T) error) func(T) error {
	if theirs == nil {
		return ours
	}
	return func(v T) error {
		if err := ours(v); err != nil {
			return err
		}
		return theirs(v)
	}
}

func failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("output failed: %w", err)
}

// open is the first thing to touch a file.
func (c *Crawler) open(mark []byte) (err error) {
	if err := c.content.openTrees(); err != nil {
		return failed(err)
	}
	pass, columns := c.crawler.Progress().Pass, c.content.columns()
	columns.change = pass.Refresh
	c.writer, err = openWriter(destinations{
		records: c.options.Records, stdout: cmp.Or(c.options.Stdout, io.Discard), columns: columns,
		warc: c.options.WARC, software: cmp.Or(c.options.Software, "autothrottle"),
		shared: c.shared, pass: pass,
	}, mark)
	return failed(err)
}

func (c *Crawler) write(r crawl.Record) error {
	if r.Change == crawl.Gone || r.Change == crawl.Unchanged {
		c.content.recall(&r)
	}
	return failed(c.writer.writeRecord(&r))
}

// Run is [crawl.Crawler.Run]. It closes the files before it returns.
func (c *Crawler) Run(ctx context.Context) (crawl.Summary, error) {
	summary, err := c.crawler.Run(ctx)
	// A failure to flush is news after Ctrl-C, but not after an earlier failure.
	if closing := errors.Join(c.writer.close(), c.content.closeTrees()); closing != nil && (err == nil || ctx.Err() != nil) {
		err = failed(closing)
	}
	return summary, err
}

// Progress is [crawl.Crawler.Progress].
func (c *Crawler) Progress() crawl.Progress { return c.crawler.Progress() }

// NoRows reports, after Run, that the selectors have given nothing, in this run or an earlier one on the same
// State. It is false in a Job, whose other workers may have had the rows.
func (c *Crawler) NoRows() bool { return c.writer != nil && c.writer.mark.NoRows && !c.shared }

// Warnings says, after Run, why the files may not be what was meant, as when a selector
// has matched on no page. It names settings by the flags of the autothrottle command.
func (c *Crawler) Warnings() []string { return append(c.content.warnings(), c.writer.warnings()...) }
