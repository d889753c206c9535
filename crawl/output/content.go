package output

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize/english"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/content/extract"
)

// The values of [crawl.File.Folder], which a state stores.
const savedFolder, downloadFolder = "save", "download"

// content takes rows, Markdown and files from pages. It is safe for concurrent use.
type content struct {
	Options
	fields  *fields // nil without any
	convert crawl.MarkdownConfig
	trees   map[string]*tree // by folder

	noIndex, tooBig, documents atomic.Int64 // pages that gave no Markdown, by why
	spared                     atomic.Int64 // files that were not pruned
}

func newContent(o Options, convert crawl.MarkdownConfig) (c *content, err error) {
	o.Markdown = o.Markdown || o.Save != "" || convert.FrontMatter || len(convert.Content)+len(convert.Drop) > 0
	c = &content{Options: o, convert: convert, trees: map[string]*tree{}}
	if c.fields, err = newFields(o.Each, o.Fields); err != nil {
		return nil, err
	}
	if err := c.columns().check(); err != nil {
		return nil, &crawl.ConfigError{Field: "Columns", Problem: err.Error()}
	}
	return c, nil
}

func (c *content) readsPages() bool { return c.fields != nil || c.Markdown }

func (c *content) columns() columns {
	cols := columns{only: c.Columns, each: c.Each != "", markdown: c.Markdown && c.Save == "", file: c.Save != "", download: c.Download != ""}
	if c.fields != nil {
		cols.fields, cols.selectors, cols.whole = c.fields.table.Names(), c.fields.digest, c.fields.whole
	}
	return cols
}

// settings are those that change what is taken from a page.
func (c *content) settings() map[string]string {
	settings := map[string]string{}
	set := func(applies bool, name string, value any) {
		if applies {
			settings[name] = fmt.Sprint(value)
		}
	}
	set(len(c.Fields) > 0, "field", fmt.Sprintf("%q", c.Fields))
	set(c.Each != "", "each", c.Each)
	set(c.Markdown && c.Save == "", "markdown", true)
	set(c.Save != "", "save", true)
	set(len(c.convert.Content) > 0, "content", fmt.Sprintf("%q", c.convert.Content))
	set(len(c.convert.Drop) > 0, "drop", fmt.Sprintf("%q", c.convert.Drop))
	set(c.convert.FrontMatter, "front-matter", true)
	return settings
}

func (c *content) openTrees() error {
	for folder, dir := range map[string]string{savedFolder: c.Save, downloadFolder: c.Download} {
		if dir == "" {
			continue
		}
		t, err := openTree(dir, folder)
		if err != nil {
			return err
		}
		c.trees[folder] = t
	}
	return nil
}

func (c *content) closeTrees() (err error) {
	for _, t := range c.trees {
		err = errors.Join(err, t.root.Close())
	}
	return err
}

// take is the crawl's OnPage. A page that cannot be read gets an error in its
// record; only a failure to save stops the crawl.
func (c *content) take(p *crawl.Page) error {
	if p.Status >= http.StatusMultipleChoices || p.IsStub() {
		return nil
	}
	hasRows, hasMarkdown := c.fields.reads(p), c.Markdown && !p.NoIndex && !isDocument(&p.Record)
	if c.Markdown && p.NoIndex {
		c.noIndex.Add(1)
	}
	var v values
	var err error
	if hasRows {
		v.selectors = c.fields.digest
		v.rows, err = c.fields.rows(p)
	}
	if hasMarkdown && err == nil {
		v.markdown, err = p.Markdown()
	}
	if hasMarkdown && errors.Is(err, extract.ErrTooManyTags) {
		c.tooBig.Add(1)
	}
	switch hasMarkdown = hasMarkdown && (p.IsHTML() || p.IsMarkdown()); {
	case err != nil:
		v.fault = err.Error()
	case !hasRows && !hasMarkdown:
		return nil
	case hasMarkdown && c.Save != "":
		file, err := c.trees[savedFolder].save(fileURL(&p.Record), v.markdown)
		if err != nil {
			return failed(err)
		}
		p.Files, v.markdown, v.saved = append(p.Files, file), "", file.Sum
	}
	p.CompareBy(v.encode())
	return nil
}

// download is the crawl's OnBody.
func (c *content) download(record *crawl.Record, body io.Reader) error {
	file, err := c.trees[downloadFolder].write(downloadPath(fileURL(record), record.ContentType), body)
	record.Files = append(record.Files, file)
	return failed(err)
}

// fileURL is the URL that a record's files are named for. The answers to different bodies must not share one.
func fileURL(r *crawl.Record) string {
	if r.Posted == 0 {
		return r.FinalURL
	}
	return fmt.Sprintf("%s?post=%x", r.FinalURL, r.Posted)
}

// recall completes the record of a page that this run may not have read.
func (c *content) recall(r *crawl.Record) {
	if c.fields != nil && r.Taken != nil {
		c.fields.recall(decodeValues(r.Taken))
	}
	if r.Change != crawl.Gone || r.Files != nil {
		return
	}
	// The first releases did not note their files, so these are named, but never pruned.
	for folder, t := range c.trees {
		names := []string{treePath(r.URL)}
		if folder == downloadFolder {
			names = []string{downloadPath(r.URL, "")}
			for contentType := range typeExtensions {
				names = append(names, downloadPath(r.URL, contentType))
			}
		}
		if i := slices.IndexFunc(names, func(name string) bool { _, err := t.root.Lstat(name); return err == nil }); i >= 0 {
			r.Files = append(r.Files, crawl.File{Folder: folder, Name: names[i]})
		}
	}
}

// hasFile does not miss a file of a folder that this run does not write.
func (c *content) hasFile(file crawl.File) bool {
	t := c.trees[file.Folder]
	return t == nil || t.has(file)
}

func (c *content) prune(file crawl.File) (done bool, err error) {
	t := c.trees[file.Folder]
	if t == nil {
		return false, nil
	}
	switch err := t.remove(file); {
	case errors.Is(err, errNotOurs):
		c.spared.Add(1)
	case err != nil:
		return false, failed(err)
	}
	return true, nil
}

func (c *content) warnings() []string {
	warnings := c.fields.warnings()
	add := func(count *atomic.Int64, noun, text string) {
		if n := int(count.Load()); n > 0 {
			warnings = append(warnings, strings.Replace(text, "N", plural(n, noun), 1))
		}
	}
	add(&c.noIndex, "page", "no Markdown from N marked noindex (--ignore-robots-tags takes it)")
	add(&c.documents, "document", "no Markdown from N in PDF or another format that is not converted (--download saves them)")
	add(&c.tooBig, "page", "no Markdown from N "+pastTreeLimit)
	add(&c.spared, "file", "--prune has left N that someone else has changed")
	return warnings
}

func plural(n int, noun string) string { return english.Plural(n, noun, "") }
