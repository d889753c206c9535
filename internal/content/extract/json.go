package extract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"regexp"
	"strings"
	"unsafe"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// The limits of one response's JSON.
const (
	MaxJSONValues = 5_000_000
	MaxJSONDepth  = 1000
)

// IsJSON reports whether a response that is not HTML is meant as JSON. Servers
// also send it as text or without a type.
func IsJSON(contentType string, body []byte) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	start := bytes.TrimLeft(body, jsonLead)
	return strings.Contains(mediaType, "json") || bytes.IndexAny(start[:min(len(start), 1)], "{[") == 0 && json.Valid(start)
}

const jsonLead = "\ufeff \t\r\n"

type jsonQuery struct{ segments []*spec.Segment }

func compileJSONPath(source string) (query, error) {
	path, err := exactParser.Parse(withExactComparisons(source))
	if err != nil {
		if _, asWritten := jsonpath.Parse(source); asWritten != nil {
			err = asWritten
		}
		return nil, fmt.Errorf("not valid JSONPath: %s; a name with other characters than letters, digits and _ is written as in $['@type']",
			strings.TrimPrefix(err.Error(), "jsonpath: "))
	}
	return jsonQuery{path.Query().Segments()}, nil
}

func (jsonQuery) selectsRows() bool { return true }

func (q jsonQuery) matches(d *Document, from Match) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for _, root := range d.jsonRoots(from) {
			if !d.json.visit(q.segments, root, root, func(value any) bool { return yield(Match{kind: dataMatch, data: value}) }) {
				return
			}
		}
	}
}

// jsonRoots returns the values that "$" stands for within a match.
func (d *Document) jsonRoots(from Match) []any {
	if from.kind == dataMatch {
		return []any{from.data}
	}
	roots, known := d.json.roots[from.Node]
	if known {
		return roots
	}
	switch body := bytes.TrimLeft(d.Body, jsonLead); {
	case from.Node != nil && (from.kind == textMatch || from.Node.DataAtom == atom.Script):
		return d.json.read(embedded(d.Value(from).Text))
	case from.Node == nil && (d.Root == nil || json.Valid(body)): // many scripts send JSON as text/html
		roots = d.json.read(body)
	default:
		for n := range d.node(from).Descendants() {
			if kind, _ := Attr(n, "type"); n.DataAtom == atom.Script && strings.Contains(strings.ToLower(kind), "ld+json") {
				roots = append(roots, d.json.read(embedded(Text(n)))...)
			}
		}
		if roots == nil && from.Node != nil && from.Node == d.soleRow {
			roots = d.jsonRoots(Match{})
		}
	}
	if d.json.roots == nil {
		d.json.roots = map[*html.Node][]any{}
	}
	d.json.roots[from.Node] = roots
	return roots
}

// Templates paste text into a script's strings with its line breaks, which JSON forbids.
var unbreak = strings.NewReplacer("\n", " ", "\r", " ", "\t", " ")

var wrapping = regexp.MustCompile(`^(<!--|[/* ]*<!\[CDATA\[[/* ]*)|(-->|[/* ]*\]\]>[/* ]*|;)$`)

// embedded returns the JSON in a script, without the comment or CDATA marks around it.
func embedded(script string) []byte {
	return []byte(unbreak.Replace(wrapping.ReplaceAllString(script, "")))
}

// parsedJSON holds a document's JSON as the JSONPath library wants it.
type parsedJSON struct {
	roots  map[*html.Node][]any
	names  map[unsafe.Pointer][]string // of each object, in the order that its map has lost
	values int
	err    error // the first fault
}

func identity(object map[string]any) unsafe.Pointer { return reflect.ValueOf(object).UnsafePointer() }

// read returns the values in text, up to any fault. JSON Lines has several.
func (m *parsedJSON) read(text []byte) (values []any) {
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber()
	for in.More() {
		value, err := m.readValue(in, 0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			if m.err == nil {
				m.err = fmt.Errorf("reading JSON at byte %d: %w", in.InputOffset(), err)
			}
			break
		}
		values = append(values, value)
	}
	return values
}

func (m *parsedJSON) readValue(in *json.Decoder, depth int) (any, error) {
	token, err := in.Token()
	switch m.values++; {
	case m.values > MaxJSONValues:
		return nil, fmt.Errorf("past the limit of %d values", MaxJSONValues)
	case depth > MaxJSONDepth:
		return nil, fmt.Errorf("past the limit of %d levels", MaxJSONDepth)
	case token != json.Delim('[') && token != json.Delim('{'):
		return token, err
	}
	items, names := []any{}, []string(nil)
	for err == nil && in.More() {
		if token == json.Delim('{') {
			key, err := in.Token()
			if err != nil {
				return nil, err
			}
			name, _ := key.(string)
			names = append(names, name)
		}
		var item any
		item, err = m.readValue(in, depth+1)
		items = append(items, item)
	}
	if err == nil {
		_, err = in.Token()
	}
	if err != nil || token == json.Delim('[') {
		return items, err
	}
	return m.object(names, items), nil
}

// object keeps the last value of a repeated name, as browsers do.
func (m *parsedJSON) object(names []string, values []any) map[string]any {
	object, distinct := make(map[string]any, len(names)), names[:0]
	for i, name := range names {
		if object[name] = values[i]; len(object) > len(distinct) {
			distinct = append(distinct, name)
		}
	}
	if m.names == nil {
		m.names = map[unsafe.Pointer][]string{}
	}
	m.names[identity(object)] = distinct
	return object
}

// members returns the values in an object or array, in order.
func (m *parsedJSON) members(value any) []any {
	items, _ := value.([]any)
	if object, ok := value.(map[string]any); ok {
		for _, name := range m.names[identity(object)] {
			items = append(items, object[name])
		}
	}
	return items
}

// visit applies segments in the document's order. RFC 9535 leaves the order of an
// object's members open, and the library's is random: "$..price" would give another
// price on each run.
func (m *parsedJSON) visit(segments []*spec.Segment, value, root any, yield func(any) bool) bool {
	if len(segments) == 0 {
		return yield(value)
	}
	for _, selector := range segments[0].Selectors() {
		input := value
		switch selector.(type) {
		case spec.WildcardSelector, *spec.FilterSelector:
			input = m.members(value)
		}
		for _, found := range selector.Select(input, root) {
			if !m.visit(segments[1:], found, root, yield) {
				return false
			}
		}
	}
	if segments[0].IsDescendant() {
		for _, member := range m.members(value) {
			if !m.visit(segments, member, root, yield) {
				return false
			}
		}
	}
	return true
}

func (m *parsedJSON) appendValue(dst []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		dst = append(dst, '{')
		for _, name := range m.names[identity(v)] {
			dst = append(m.appendValue(append(appendScalar(dst, name), ':'), v[name]), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}')
	case []any:
		dst = append(dst, '[')
		for _, item := range v {
			dst = append(m.appendValue(dst, item), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), ']')
	}
	return appendScalar(dst, value)
}

func appendScalar(dst []byte, value any) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON, or is a string
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
