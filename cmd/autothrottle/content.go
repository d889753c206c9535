package main

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/output"
)

// content is what a crawl takes from each page: fields and Markdown.
type content struct {
	fields    fields
	only      []string // the columns to write
	markdown  bool
	saveDir   string
	downloads downloads
	convert   crawl.MarkdownConfig

	tree    *output.Tree
	noIndex atomic.Int64 // pages that gave no Markdown for that reason
	tooBig  atomic.Int64 // likewise
}

func (c *content) flags(f *pflag.FlagSet) {
	c.fields.flags(f)
	f.Func("columns", "write only the columns in `LIST`, in its order, as in url,name,price", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			c.only = append(c.only, strings.TrimSuffix(strings.TrimSpace(name), "[]"))
		}
		return nil
	})
	f.BoolVar(&c.markdown, "markdown", false, "add each page's main content as Markdown")
	f.StringVar(&c.saveDir, "save", "", "write the Markdown as a tree of files under `DIR`, not in the records")
	f.Func("content", "make the Markdown of what `SELECTOR` matches, not of the guessed main content"+repeatable, addSelector(&c.convert.Content))
	f.Func("drop", "leave what `SELECTOR` matches out of the Markdown"+repeatable, addSelector(&c.convert.Drop))
	f.BoolVar(&c.convert.FrontMatter, "front-matter", false, "head the Markdown with the page's URL, title, description, author, date and language")
}

func addSelector(list *[]string) func(string) error {
	return func(selector string) error {
		*list = append(*list, selector)
		_, err := extract.Compile(selector)
		return err
	}
}

func (c *content) compile() error {
	c.markdown = c.markdown || c.saveDir != "" || c.convert.FrontMatter || len(c.convert.Content)+len(c.convert.Drop) > 0
	if err := errors.Join(c.fields.compile(), c.downloads.check(c.saveDir)); err != nil {
		return err
	}
	return prefixed("--columns", c.columns().Check())
}

func (c *content) wanted() bool { return c.fields.table != nil || c.markdown }

// inRecords reports whether the records are the only place that holds what is taken.
func (c *content) inRecords() bool { return c.fields.table != nil || c.columns().Markdown }

func (c *content) columns() output.Columns {
	columns := output.Columns{Only: c.only, Each: c.fields.each != "", Markdown: c.markdown && c.saveDir == "", File: c.saveDir != ""}
	columns.Download = c.downloads.dir != ""
	if c.fields.table != nil {
		columns.Fields = c.fields.table.Names()
	}
	return columns
}

// take is the crawl's OnPage. A page that cannot be read gets an error in its
// record; only a failure to save stops the crawl.
func (c *content) take(p *crawl.Page) error {
	if p.Status >= http.StatusMultipleChoices {
		return nil
	}
	hasRows, hasMarkdown := c.fields.reads(p), c.markdown && !p.NoIndex
	if c.markdown && p.NoIndex {
		c.noIndex.Add(1)
	}
	if !hasRows && !hasMarkdown {
		return nil
	}
	taken := new(output.Content)
	if hasRows {
		taken.Rows, taken.Err = c.fields.rows(p)
	}
	if hasMarkdown && taken.Err == nil {
		taken.Markdown, taken.Err = p.Markdown()
	}
	if hasMarkdown && errors.Is(taken.Err, extract.ErrTooManyTags) {
		c.tooBig.Add(1)
	}
	hasMarkdown = hasMarkdown && (p.IsHTML() || p.IsMarkdown())
	if (hasRows || hasMarkdown) && taken.Err == nil && p.CompareBy(taken.Digest()) {
		return nil
	}
	if hasMarkdown && c.tree != nil && taken.Err == nil {
		file, err := c.tree.Save(p.FinalURL, taken.Markdown)
		if err != nil {
			return outputError(err)
		}
		taken.File, taken.Markdown = file, ""
	}
	p.Emit(taken)
	return nil
}

// nameGoneFile names the saved file of a page that has gone, so that it can be removed.
func (c *content) nameGoneFile(record *crawl.Record) {
	if record.Change == crawl.Gone && c.tree != nil {
		record.Items = append(record.Items, &output.Content{File: c.tree.Saved(record.FinalURL)})
	}
}

func (c *content) misses() []string {
	misses := c.fields.misses()
	if n := int(c.noIndex.Load()); n > 0 {
		misses = append(misses, "no Markdown from "+progress.Plural(n, "page")+" marked noindex (--ignore-robots-tags takes it)")
	}
	if n := int(c.tooBig.Load()); n > 0 {
		misses = append(misses, "no Markdown from "+progress.Plural(n, "page")+" "+pastTreeLimit)
	}
	return misses
}
