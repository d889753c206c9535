package output

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/content/extract"
)

// columns says what a row holds beyond the standard columns.
type columns struct {
	only      []string // the columns to write, in order; empty means all
	fields    []string // one that is named like another column takes that column's place
	selectors uint64   // their digest
	whole     bool     // see wholeMatch
	each      bool     // a page that was fetched and has no rows is left out

	change, markdown, file, download bool
}

// A row is a record with one of its sets of fields.
type row struct {
	*crawl.Record
	values *values
	fields []extract.Value
	later  bool // it is not its page's first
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
	if whole := int32(c.number); float64(whole) == c.number { // which is much faster
		return strconv.AppendInt(dst, int64(whole), 10)
	}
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
		if r.Err != nil {
			return text(r.Err.Error())
		}
		return optional(r.values.fault)
	}},
}

// extraColumns are written only if they are named.
var extraColumns = []column{
	{"referrer", func(r row) cell { return optional(r.Referrer) }},
	{"fetched_at", func(r row) cell {
		if r.FetchedAt.IsZero() {
			return cell{}
		}
		return text(r.FetchedAt.UTC().Format(time.RFC3339))
	}},
}

// wholeMatch names the only field of a table whose rows are JSON values, written as they are.
const wholeMatch = "$"

const changeColumn = "change"

// A table turns records into rows.
type table struct {
	columns   []column
	each      bool
	whole     bool // see wholeMatch
	hasFields bool
	selectors uint64
	values    values // of the present record
}

func newTable(c columns) table {
	columns := slices.Clone(standardColumns)
	if c.change || slices.Contains(c.only, changeColumn) {
		columns = append(columns, column{changeColumn, func(r row) cell { return optional(string(r.Change)) }})
	}
	if len(c.only) > 0 {
		columns = append(columns, extraColumns...)
	}
	if c.file {
		columns = append(columns, fileColumn("file", savedFolder))
	}
	if c.download {
		columns = append(columns, fileColumn("download", downloadFolder))
	}
	if c.markdown {
		columns = append(columns, column{"markdown", func(r row) cell {
			if r.later {
				return cell{} // a page of many rows would be written as many times
			}
			return optional(r.values.markdown)
		}})
	}
	for i, name := range c.fields {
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
	if len(c.only) > 0 {
		columns = slices.DeleteFunc(columns, func(column column) bool { return !slices.Contains(c.only, column.name) })
		slices.SortFunc(columns, func(a, b column) int { return slices.Index(c.only, a.name) - slices.Index(c.only, b.name) })
	}
	return table{columns: columns, each: c.each, whole: c.whole, hasFields: len(c.fields) > 0, selectors: c.selectors}
}

// check refuses names in only that are not columns.
func (c columns) check() error {
	only := c.only
	c.only, c.change = nil, true
	var names []string
	for _, column := range append(newTable(c).columns, extraColumns...) {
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

func fileColumn(name, folder string) column {
	return column{name, func(r row) cell {
		if i := slices.IndexFunc(r.Files, func(f crawl.File) bool { return f.Folder == folder }); i >= 0 {
			return text(r.Files[i].Name)
		}
		return cell{}
	}}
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

func (t *table) appendRows(dst []byte, r *crawl.Record, appendRow func([]byte, row) []byte) []byte {
	t.values = decodeValues(r.Taken)
	content := &t.values
	if content.selectors != t.selectors { // a page that has failed has those of an earlier run
		content.rows = nil
	}
	if r.Asset && t.hasFields {
		content.rows = nil
		return dst
	}
	for i, fields := range content.rows {
		dst = appendRow(dst, row{r, content, fields, i > 0})
	}
	// Failures and a refresh's findings are news even in a table of matches.
	uneventful := (r.Result == crawl.Fetched || r.Result == crawl.Redirected) && r.Change == "" && content.fault == ""
	if len(content.rows) > 0 || t.whole || t.each && uneventful {
		return dst
	}
	// With only fields for columns, a page that gave none has nothing to say.
	bare := row{Record: r, values: content}
	if !slices.ContainsFunc(t.columns, func(c column) bool { return c.cell(bare).kind != missingCell }) {
		return dst
	}
	return appendRow(dst, bare)
}

// hasFound reports whether a selector had a match in the last record's rows.
func (t *table) hasFound() bool {
	return slices.ContainsFunc(slices.Concat(t.values.rows...), func(v extract.Value) bool { return v.Found })
}

type rowFormat interface {
	format
	hasFound() bool
	appendRecord(dst []byte, r *crawl.Record) []byte
}

func isCSV(name string) bool { return strings.EqualFold(filepath.Ext(name), ".csv") }

func rowFormatFor(name string, c columns) rowFormat {
	if isCSV(name) {
		return newCSVFormat(newTable(c))
	}
	return newJSONFormat(newTable(c))
}
