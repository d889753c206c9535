package output

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/content/extract"
)

// Columns says what a row holds beyond the standard columns.
type Columns struct {
	// Only names the columns to write, in order. Empty means all.
	Only []string
	// Fields are the names of Content.Rows' values. One that is named like
	// another column takes that column's place.
	Fields []string
	// Each leaves out a page that was fetched and has no rows.
	Each                             bool
	Change, Markdown, File, Download bool
}

// Content is what was taken from a page. It travels as an item of the record.
type Content struct {
	Rows     [][]extract.Value
	Markdown string
	File     string
	Err      error // why the page could not be read
}

// Digest returns the rows and the Markdown as bytes that differ whenever those do.
func (c *Content) Digest() []byte {
	hash := xxh3.New()
	for _, row := range c.Rows {
		for _, value := range row {
			_, _ = fmt.Fprintf(hash, "%t %t %d:%s", value.Found, value.JSON, len(value.Text), value.Text)
		}
	}
	_, _ = hash.WriteString(c.Markdown)
	return hash.Sum(nil)
}

// A row is a record with one of its sets of fields.
type row struct {
	*crawl.Record
	content *Content
	fields  []extract.Value
	later   bool // it is not its page's first
}

type cellKind uint8

const (
	missingCell cellKind = iota
	textCell
	numberCell
	jsonCell // its text is a JSON value
)

type cell struct {
	kind   cellKind
	text   string
	number float64
}

func text(s string) cell    { return cell{kind: textCell, text: s} }
func number(n float64) cell { return cell{kind: numberCell, number: n} }

func optional(s string) cell {
	if s == "" {
		return cell{}
	}
	return text(s)
}

func (c cell) appendNumber(dst []byte) []byte {
	return strconv.AppendFloat(dst, c.number, 'f', -1, 64)
}

type column struct {
	name string
	cell func(row) cell
}

var standardColumns = []column{
	{"url", func(r row) cell { return text(r.URL) }},
	{"final_url", func(r row) cell { return text(r.FinalURL) }},
	{"status", func(r row) cell { return number(float64(r.Status)) }},
	{"title", func(r row) cell { return text(r.Title) }},
	{"content_type", func(r row) cell { return text(r.ContentType) }},
	{"bytes", func(r row) cell { return number(float64(r.Bytes)) }},
	{"depth", func(r row) cell { return number(float64(r.Depth)) }},
	{"latency_ms", func(r row) cell { return number(float64(r.Latency.Round(10*time.Microsecond).Microseconds()) / 1000) }},
	{"error", func(r row) cell {
		if err := cmp.Or(r.Err, r.content.Err); err != nil {
			return text(err.Error())
		}
		return cell{}
	}},
}

const changeColumn = "change"

// A table turns records into rows.
type table struct {
	columns []column
	each    bool
}

func newTable(c Columns) table {
	columns := slices.Clone(standardColumns)
	if c.Change || slices.Contains(c.Only, changeColumn) {
		columns = append(columns, column{changeColumn, func(r row) cell { return optional(string(r.Change)) }})
	}
	if c.File {
		columns = append(columns, column{"file", func(r row) cell { return optional(r.content.File) }})
	}
	if c.Download {
		columns = append(columns, column{"download", downloadCell})
	}
	if c.Markdown {
		columns = append(columns, column{"markdown", func(r row) cell {
			if r.later {
				return cell{} // a page of many rows would be written as many times
			}
			return optional(r.content.Markdown)
		}})
	}
	for i, name := range c.Fields {
		field := column{name, func(r row) cell {
			if r.fields == nil {
				return cell{}
			}
			return fieldCell(r.fields[i])
		}}
		if at := slices.IndexFunc(columns, func(c column) bool { return c.name == name }); at >= 0 {
			columns[at] = field
		} else {
			columns = append(columns, field)
		}
	}
	if len(c.Only) > 0 {
		columns = slices.DeleteFunc(columns, func(column column) bool { return !slices.Contains(c.Only, column.name) })
		slices.SortFunc(columns, func(a, b column) int { return slices.Index(c.Only, a.name) - slices.Index(c.Only, b.name) })
	}
	return table{columns, c.Each}
}

// Check refuses names in Only that are not columns.
func (c Columns) Check() error {
	only := c.Only
	c.Only, c.Change = nil, true
	var names []string
	for _, column := range newTable(c).columns {
		names = append(names, column.name)
	}
	for i, name := range only {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no column %q; there are %s", name, strings.Join(names, ", "))
		}
		if slices.Contains(only[:i], name) {
			return fmt.Errorf("%q is given twice", name)
		}
	}
	return nil
}

// A Download is the path of the file that holds a body. It travels as an item of the record.
type Download string

func downloadCell(r row) cell {
	for _, item := range r.Items {
		if name, ok := item.(Download); ok {
			return optional(string(name))
		}
	}
	return cell{}
}

func fieldCell(v extract.Value) cell {
	switch {
	case v.JSON && v.Text != "null":
		return cell{kind: jsonCell, text: v.Text}
	case v.Found && !v.JSON:
		return text(v.Text)
	}
	return cell{}
}

var noContent Content

func (t table) appendRows(dst []byte, r *crawl.Record, appendRow func([]byte, row) []byte) []byte {
	content := &noContent
	for _, item := range r.Items {
		if c, ok := item.(*Content); ok {
			content = c
		}
	}
	for i, fields := range content.Rows {
		dst = appendRow(dst, row{r, content, fields, i > 0})
	}
	// Failures and a refresh's findings are news even in a table of matches.
	uneventful := (r.Result == crawl.Fetched || r.Result == crawl.Redirected) && r.Change == "" && content.Err == nil
	if len(content.Rows) > 0 || t.each && uneventful {
		return dst
	}
	// With only fields for columns, a page that gave none has nothing to say.
	bare := row{Record: r, content: content}
	if !slices.ContainsFunc(t.columns, func(c column) bool { return c.cell(bare).kind != missingCell }) {
		return dst
	}
	return appendRow(dst, bare)
}

type rowFormat interface {
	format
	appendRecord(dst []byte, r *crawl.Record) []byte
}

func isCSV(name string) bool { return strings.EqualFold(filepath.Ext(name), ".csv") }

func rowFormatFor(name string, c Columns) rowFormat {
	if isCSV(name) {
		return newCSVFormat(newTable(c))
	}
	return newJSONFormat(newTable(c))
}

// CheckName refuses a name for the records whose extension promises another format.
func CheckName(name string) error {
	switch ext := strings.ToLower(filepath.Ext(name)); ext {
	case ".tsv", ".xls", ".xlsx", ".ods", ".xml", ".parquet", ".db", ".sqlite", ".html", ".md", ".warc", ".gz", ".zst", ".zip":
		return fmt.Errorf("cannot write %s files; use .jsonl or .csv", ext)
	}
	return nil
}
