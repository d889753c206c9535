package extract

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Field is a named selector: one column of a Table.
type Field struct {
	Name     string
	Selector *Selector
	All      bool // its value is the list of all matches, not the first
}

// ParseField reads "name=SELECTOR" or "name[]=SELECTOR".
func ParseField(spec string) (Field, error) {
	name, source, ok := strings.Cut(spec, "=")
	name, all := strings.CutSuffix(strings.TrimSpace(name), "[]")
	// A bracket shows that the "=" belongs to the selector, as in "a[rel=next]".
	if name = strings.TrimSpace(name); !ok || name == "" || strings.Contains(name, "[") {
		return Field{}, fmt.Errorf("field %.200q: want name=SELECTOR, as in title=h1", spec)
	}
	selector, err := Compile(source)
	if err != nil {
		return Field{}, fmt.Errorf("field %q: %w", name, err)
	}
	return Field{Name: name, Selector: selector, All: all}, nil
}

// Value is one cell.
type Value struct {
	Text  string
	Found bool // its field had a match
	JSON  bool // Text is JSON other than a string: a number as it was written, a list, and so on
}

// Table turns pages into rows. It is safe for concurrent use.
type Table struct {
	each   *Selector
	fields []Field
}

// NewTable returns a Table with a row for each match of the selector
// each or, if each is empty, one row a page. Fields are read relative to
// their row; only an XPath that starts with a single "/" starts at the document.
func NewTable(each string, fields []Field) (*Table, error) {
	named := map[string]bool{}
	for _, f := range fields {
		if named[f.Name] {
			return nil, fmt.Errorf("field %q is given twice", f.Name)
		}
		named[f.Name] = true
	}
	if each == "" {
		return &Table{fields: fields}, nil
	}
	rows, err := Compile(each)
	if err != nil {
		return nil, err
	}
	if !rows.query.selectsRows() {
		return nil, fmt.Errorf("selector %q: a row must be an element, not text or an attribute", each)
	}
	return &Table{each: rows, fields: fields}, nil
}

// Names returns the names of the fields, in the order of a row's values.
func (t *Table) Names() []string {
	names := make([]string, len(t.fields))
	for i, f := range t.fields {
		names[i] = f.Name
	}
	return names
}

// ReadsJSON reports whether any of the selectors is JSONPath.
func (t *Table) ReadsJSON() bool {
	return t.each != nil && t.each.IsJSONPath() || slices.ContainsFunc(t.fields, func(f Field) bool { return f.Selector.IsJSONPath() })
}

// Rows returns the rows of a document. The error is [Document.Err].
func (t *Table) Rows(d *Document) (rows [][]Value, err error) {
	for _, from := range t.rowMatches(d) {
		row := make([]Value, len(t.fields))
		for i, f := range t.fields {
			row[i] = f.value(d, from)
		}
		rows = append(rows, row)
	}
	return rows, d.Err()
}

func (t *Table) rowMatches(d *Document) []Match {
	if t.each == nil {
		return []Match{{}}
	}
	rows := slices.Collect(d.Matches(t.each, Match{}))
	if len(rows) == 1 {
		d.soleRow = rows[0].Node
	}
	return rows
}

func (f Field) value(d *Document, from Match) Value {
	var items []byte
	for m := range d.Matches(f.Selector, from) {
		switch value := d.Value(m); {
		case !f.All:
			return value
		case value.JSON:
			items = append(append(items, value.Text...), ',')
		default:
			items = append(appendScalar(items, value.Text), ',')
		}
	}
	if !f.All {
		return Value{}
	}
	return Value{Text: "[" + string(bytes.TrimSuffix(items, []byte(","))) + "]", Found: items != nil, JSON: true}
}
