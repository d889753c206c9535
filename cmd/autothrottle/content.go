package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/extract"
	"github.com/autothrottle/autothrottle/internal/output"
	"github.com/autothrottle/autothrottle/internal/progress"
)

// content is what a crawl takes from each page: fields and Markdown.
type content struct {
	fields   []extract.Field
	each     string
	markdown bool
	saveDir  string

	table *extract.Table
	tree  *output.Tree

	pages, rows int             // read so far
	matched     map[string]bool // the fields that have had a value
}

func (c *content) flags(f *pflag.FlagSet) {
	f.Func("field", "add a column, as `NAME=SELECTOR`: CSS, with ::text or ::attr(x), or XPath"+repeatable, func(text string) error {
		field, err := extract.ParseField(text)
		c.fields = append(c.fields, field)
		return err
	})
	f.StringVar(&c.each, "each", "", "write a row for each match of `SELECTOR`, and look for the fields within it")
	f.BoolVar(&c.markdown, "markdown", false, "add each page's main content as Markdown")
	f.StringVar(&c.saveDir, "save", "", "write the Markdown as a tree of files under `DIR`, not in the records")
}

func (c *content) compile() (err error) {
	c.markdown = c.markdown || c.saveDir != ""
	switch {
	case c.each != "" && len(c.fields) == 0:
		return errors.New("--each needs at least one --field")
	case len(c.fields) == 0:
		return nil
	case c.each != "":
		if _, err := extract.Compile(c.each); err != nil {
			return fmt.Errorf("--each: %w", err)
		}
	}
	if c.table, err = extract.NewTable(c.each, c.fields); err != nil {
		return fmt.Errorf("--field: %w", err)
	}
	c.matched = map[string]bool{}
	return nil
}

func (c *content) wanted() bool { return c.table != nil || c.markdown }

// inRecords reports whether the records are the only place that holds what is taken.
func (c *content) inRecords() bool { return c.table != nil || c.columns().Markdown }

func (c *content) columns() output.Columns {
	columns := output.Columns{Each: c.each != "", Markdown: c.markdown && c.saveDir == "", File: c.saveDir != ""}
	if c.table != nil {
		columns.Fields = c.table.Names()
	}
	return columns
}

// take is the crawl's OnPage. A page that cannot be read gets an error in its
// record; only a failure to save stops the crawl.
func (c *content) take(p *crawl.Page) error {
	if !p.IsHTML() || p.NoIndex || p.Status >= http.StatusMultipleChoices {
		return nil
	}
	taken := c.read(p)
	if c.tree != nil && taken.Err == nil {
		file, err := c.tree.Save(p.FinalURL, taken.Markdown)
		if err != nil {
			return outputError(err)
		}
		taken.File, taken.Markdown = file, ""
	}
	p.Emit(taken)
	return nil
}

func (c *content) read(p *crawl.Page) *output.Content {
	document, err := p.Document()
	if err != nil {
		return &output.Content{Err: err}
	}
	var taken output.Content
	if c.table != nil {
		taken.Rows = c.table.Rows(document)
	}
	if c.markdown {
		taken.Markdown, taken.Err = p.Markdown()
	}
	return &taken
}

// count notes which selectors have matched in a record.
func (c *content) count(record *crawl.Record) {
	for _, item := range record.Items {
		taken, ok := item.(*output.Content)
		if !ok || c.table == nil {
			continue
		}
		c.pages++
		c.rows += len(taken.Rows)
		names := c.table.Names()
		for _, row := range taken.Rows {
			for i, value := range row {
				c.matched[names[i]] = c.matched[names[i]] || value.Found
			}
		}
	}
}

// misses names the selectors that matched on no page, and so may be mistaken.
func (c *content) misses() []string {
	if c.pages == 0 {
		return nil
	}
	where := " matched nothing in " + progress.Plural(c.pages, "page")
	if c.rows == 0 && c.each != "" {
		return []string{"--each" + where}
	}
	var misses []string
	for _, name := range c.table.Names() {
		if !c.matched[name] {
			misses = append(misses, "--field "+name+where)
		}
	}
	return misses
}
