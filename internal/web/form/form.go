// Package form reads HTML forms as a browser would submit them, and recognises those that sign a user in.
package form

import (
	"bytes"
	"cmp"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/text/encoding"
)

// A Form is a form element, as its first submit button would send it.
type Form struct {
	Action    string // not yet resolved; "" means the page's own URL
	Method    string // GET or POST
	Multipart bool
	Fields    []Field // in document order

	node *html.Node
}

// A Field is a control that has a name.
type Field struct {
	Name, Value string
	Type        string // of an input, in lower case; otherwise the element's name
	Sent        bool   // false for a box that is not ticked, and for the other buttons

	node *html.Node
}

func attr(n *html.Node, name string) string { return dom.GetAttributeOr(n, name, "") }

func has(n *html.Node, name string) bool {
	_, ok := dom.GetAttribute(n, name)
	return ok
}

// All returns the forms of a document.
func All(root *html.Node) (forms []*Form) {
	byNode, byID := map[*html.Node]*Form{}, map[string]*Form{}
	for n := range root.Descendants() {
		if n.DataAtom == atom.Form {
			f := &Form{node: n}
			f.take(n, "")
			forms, byNode[n], byID[attr(n, "id")] = append(forms, f), f, cmp.Or(byID[attr(n, "id")], f)
		}
	}
	pressed := map[*Form]bool{}
	var inTable *Form
	for n := range root.Descendants() {
		switch n.DataAtom {
		case atom.Form:
			// The parser empties a form that stands between a table's tags, but its controls remain its own.
			if inTable = nil; n.FirstChild == nil && slices.Contains([]atom.Atom{atom.Table, atom.Tbody, atom.Tr}, n.Parent.DataAtom) {
				inTable = byNode[n]
			}
		case atom.Input, atom.Button, atom.Select, atom.Textarea:
			f, disabled := inTable, has(n, "disabled")
			for above := range n.Ancestors() {
				f, disabled = cmp.Or(byNode[above], f), disabled || above.DataAtom == atom.Fieldset && has(above, "disabled")
			}
			if id := attr(n, "form"); id != "" {
				f = byID[id]
			}
			if f != nil && !disabled {
				pressed[f] = f.add(n, pressed[f])
			}
		}
	}
	return forms
}

// Is reports whether n is the form's element.
func (f *Form) Is(n *html.Node) bool { return f.node == n }

// take reads where and how to send from a form or, with the prefix "form", from its button.
func (f *Form) take(n *html.Node, prefix string) {
	f.Action = cmp.Or(strings.TrimSpace(attr(n, prefix+"action")), f.Action)
	if f.Method = strings.ToUpper(cmp.Or(attr(n, prefix+"method"), f.Method)); f.Method != http.MethodPost {
		f.Method = http.MethodGet
	}
	if enctype, ok := dom.GetAttribute(n, prefix+"enctype"); ok {
		f.Multipart = strings.EqualFold(enctype, "multipart/form-data")
	}
}

// add adds a control, and reports whether the form has its submit button by now.
func (f *Form) add(n *html.Node, pressed bool) bool {
	field := Field{Name: attr(n, "name"), Value: attr(n, "value"), Type: n.Data, Sent: true, node: n}
	switch kind := strings.ToLower(attr(n, "type")); n.DataAtom {
	case atom.Input:
		field.Type = cmp.Or(kind, "text")
	case atom.Button:
		field.Type = cmp.Or(kind, "submit")
	}
	add := func(name, value string) {
		if field.Name != "" {
			named := field
			named.Name, named.Value = name, value
			f.Fields = append(f.Fields, named)
		}
	}
	switch field.Type {
	case "submit", "image":
		if field.Sent = !pressed; field.Sent {
			f.take(n, "form")
		}
		if field.Type == "image" {
			add(field.Name+".x", "0")
			add(field.Name+".y", "0")
		} else {
			add(field.Name, field.Value)
		}
		return true
	case "button", "reset", "file":
	case "checkbox", "radio":
		field.Sent = has(n, "checked")
		add(field.Name, cmp.Or(field.Value, "on"))
	case "textarea":
		add(field.Name, strings.ReplaceAll(dom.CollectText(n), "\n", "\r\n"))
	case "select":
		for _, value := range chosen(n) {
			add(field.Name, value)
		}
	default:
		add(field.Name, field.Value)
	}
	return pressed
}

// chosen returns the values of a select's selected options or, failing those, of its first.
func chosen(list *html.Node) (values []string) {
	var first []string
	for n := range list.Descendants() {
		if n.DataAtom != atom.Option || has(n, "disabled") {
			continue
		}
		value, ok := dom.GetAttribute(n, "value")
		if !ok {
			value = strings.Join(strings.Fields(dom.CollectText(n)), " ")
		}
		if first == nil && !has(list, "multiple") {
			first = []string{value}
		}
		if has(n, "selected") {
			values = append(values, value)
		}
	}
	if values == nil {
		return first
	}
	return values
}

// boundary is fixed so that the same form makes the same request.
const boundary = "autothrottle-5f1c0d7e9b3a4c62"

// Encode returns the form's data, with values in place of the fields of their names.
// enc is the page's encoding, or nil for UTF-8.
func (f *Form) Encode(values url.Values, enc encoding.Encoding) (contentType string, data []byte) {
	var pairs [][2]string
	rest := maps.Clone(values)
	add := func(name string, values ...string) {
		for _, value := range values {
			pair := [2]string{name, value}
			for i := 0; enc != nil && i < len(pair); i++ {
				pair[i], _ = encoding.HTMLEscapeUnsupported(enc.NewEncoder()).String(pair[i]) // which takes any character
			}
			pairs = append(pairs, pair)
		}
	}
	for _, field := range f.Fields {
		if values.Has(field.Name) {
			add(field.Name, rest[field.Name]...)
			delete(rest, field.Name)
		} else if field.Sent {
			add(field.Name, field.Value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		add(name, rest[name]...)
	}

	var body bytes.Buffer
	if f.Multipart && f.Method == http.MethodPost {
		parts := multipart.NewWriter(&body) // a buffer takes all that is written
		_ = parts.SetBoundary(boundary)
		for _, pair := range pairs {
			_ = parts.WriteField(pair[0], pair[1])
		}
		_ = parts.Close()
		return parts.FormDataContentType(), body.Bytes()
	}
	for i, pair := range pairs {
		if i > 0 {
			body.WriteByte('&')
		}
		body.WriteString(url.QueryEscape(pair[0]) + "=" + url.QueryEscape(pair[1]))
	}
	return "application/x-www-form-urlencoded", body.Bytes()
}
