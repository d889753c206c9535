package output

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/extract"
)

// Columns says what a row holds beyond the standard columns.
type Columns struct {
	// Fields are the names of Content.Rows' values. One that is named like
	// another column takes that column's place.
	Fields []string
	// Each leaves out a page that was fetched and has no rows.
	Each                   bool
	Change, Markdown, File bool
}

// Content is what was taken from a page. It travels as the record's one item.
type Content struct {
	Rows     [][]extract.Value
	Markdown string
	File     string
	Err      error // why the page could not be read
}

// A row is a record with one of its sets of fields.
type row struct {
	*crawl.Record
	content *Content
	fields  []extract.Value
}

type cellKind uint8

const (
	missingCell cellKind = iota
	textCell
	numberCell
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
	if c.Change {
		columns = append(columns, column{changeColumn, func(r row) cell { return optional(string(r.Change)) }})
	}
	if c.File {
		columns = append(columns, column{"file", func(r row) cell { return optional(r.content.File) }})
	}
	if c.Markdown {
		columns = append(columns, column{"markdown", func(r row) cell { return optional(r.content.Markdown) }})
	}
	for i, name := range c.Fields {
		field := column{name, func(r row) cell {
			if r.fields == nil || !r.fields[i].Found {
				return cell{}
			}
			return text(r.fields[i].Text)
		}}
		if at := slices.IndexFunc(columns, func(c column) bool { return c.name == name }); at >= 0 {
			columns[at] = field
		} else {
			columns = append(columns, field)
		}
	}
	return table{columns, c.Each}
}

var noContent Content

func (t table) appendRows(dst []byte, r *crawl.Record, appendRow func([]byte, row) []byte) []byte {
	content := &noContent
	for _, item := range r.Items {
		if c, ok := item.(*Content); ok {
			content = c
		}
	}
	for _, fields := range content.Rows {
		dst = appendRow(dst, row{r, content, fields})
	}
	// Failures and a refresh's findings are news even in a table of matches.
	uneventful := (r.Result == crawl.Fetched || r.Result == crawl.Redirected) && r.Change == "" && content.Err == nil
	if len(content.Rows) > 0 || t.each && uneventful {
		return dst
	}
	return appendRow(dst, row{r, content, nil})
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
