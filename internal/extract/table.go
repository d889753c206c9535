package extract

import (
	"fmt"
	"strings"

	"golang.org/x/net/html"
)

// Field is a named selector: one column of a Table.
type Field struct {
	Name     string
	Selector *Selector
}

// ParseField reads "name=SELECTOR".
func ParseField(spec string) (Field, error) {
	name, source, ok := strings.Cut(spec, "=")
	// A bracket shows that the "=" belongs to the selector, as in "a[rel=next]".
	if name = strings.TrimSpace(name); !ok || name == "" || strings.Contains(name, "[") {
		return Field{}, fmt.Errorf("field %.200q: want name=SELECTOR, as in title=h1", spec)
	}
	selector, err := Compile(source)
	if err != nil {
		return Field{}, fmt.Errorf("field %q: %w", name, err)
	}
	return Field{Name: name, Selector: selector}, nil
}

// Value is one cell: the first match of its field, if there is one.
type Value struct {
	Text  string
	Found bool
}

// Table turns pages into rows. It is safe for concurrent use.
type Table struct {
	each   *Selector
	fields []Field
}

// NewTable returns a Table with a row for each element that the selector each
// matches or, if each is empty, one row a page. Fields are read relative to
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
	if !rows.query.selectsElements() {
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

// Rows returns the rows of a page.
func (t *Table) Rows(doc *html.Node) [][]Value {
	nodes := []*html.Node{doc}
	if t.each != nil {
		nodes = t.each.Select(doc)
	}
	rows := make([][]Value, len(nodes))
	for i, n := range nodes {
		rows[i] = make([]Value, len(t.fields))
		for j, f := range t.fields {
			rows[i][j].Text, rows[i][j].Found = f.Selector.First(n)
		}
	}
	return rows
}
