package paging

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

// Post returns the request that posts data to a start URL, as JSON if it is that and otherwise as a form.
// It leaves alone the fields of header, which is the user's own. It returns nil for no data.
func Post(data []byte, header http.Header) (*task.Request, error) {
	if data == nil {
		return nil, nil
	}
	r := &task.Request{Method: http.MethodPost, Body: data, Reads: true, Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
	if looksLikeJSON(data) {
		if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf("begins as JSON does, but is not JSON: %w", err)
		}
		r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json,*/*;q=0.8"}}
	}
	for name := range header {
		r.Header.Del(name)
	}
	return r, nil
}

func looksLikeJSON(data []byte) bool {
	data = bytes.TrimSpace(data)
	return len(data) > 0 && (data[0] == '{' || data[0] == '[')
}

// A request is a page's request, on its way to being the next page's.
type request struct {
	url string
	own task.Request
}

// An edit returns a parameter's new value. The old one may not have been Found.
type edit func(old extract.Value) (extract.Value, error)

// change edits a parameter: in the query if that has it or there is no body, and otherwise in the body.
func (r *request) change(name string, to edit) (err error) {
	page, route, hasRoute := strings.Cut(r.url, "#")
	place, query, _ := strings.Cut(page, "?")
	switch {
	case r.own.Method == http.MethodGet || find(strings.Split(query, "&"), name) >= 0:
		query, err = changeForm(query, name, to)
		if r.url = place + "?" + query; hasRoute {
			r.url += "#" + route
		}
	case looksLikeJSON(r.own.Body):
		r.own.Body, err = changeJSON(r.own.Body, name, to)
	default:
		query, err = changeForm(string(r.own.Body), name, to)
		r.own.Body = []byte(query)
	}
	return err
}

func queryOf(u string) string {
	_, query, _ := strings.Cut(u, "?")
	return query
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

func nameOf(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return unescape(name)
}

func find(pairs []string, name string) int {
	return slices.IndexFunc(pairs, func(pair string) bool { return nameOf(pair) == name })
}

// changeForm edits a query or a form, and leaves the rest of it as it was written.
// A name such as variables.after reaches into a parameter that holds JSON.
func changeForm(form, name string, to edit) (string, error) {
	pairs := slices.DeleteFunc(strings.Split(form, "&"), func(pair string) bool { return pair == "" })
	outer, inner, _ := strings.Cut(name, ".")
	i := find(pairs, name)
	if j := find(pairs, outer); i < 0 && j >= 0 {
		if written, value, _ := strings.Cut(pairs[j], "="); looksLikeJSON([]byte(unescape(value))) {
			changed, err := changeJSON([]byte(unescape(value)), inner, to)
			pairs[j] = written + "=" + url.QueryEscape(string(changed))
			return strings.Join(pairs, "&"), err
		}
	}
	if i < 0 {
		i, pairs = len(pairs), append(pairs, url.QueryEscape(name))
	}
	written, old, _ := strings.Cut(pairs[i], "=")
	value, err := to(extract.Value{Text: unescape(old), Found: old != ""})
	pairs[i] = written + "=" + url.QueryEscape(value.Text)
	return strings.Join(pairs, "&"), err
}

// changeJSON edits the value at a path of names and indexes, with dots between them. It adds the objects that are missing.
func changeJSON(value json.RawMessage, path string, to edit) (changed json.RawMessage, err error) {
	if path == "" {
		old := extract.Value{Text: string(value), Found: value != nil && string(value) != "null"}
		old.JSON = json.Unmarshal(value, &old.Text) != nil
		next, err := to(old)
		if next.JSON || err != nil {
			return json.RawMessage(next.Text), err
		}
		return json.Marshal(next.Text)
	}
	name, rest, _ := strings.Cut(path, ".")
	var items []json.RawMessage
	var members map[string]json.RawMessage
	if i, isIndex := strconv.Atoi(name); isIndex == nil && json.Unmarshal(value, &items) == nil && i >= 0 && i < len(items) {
		if items[i], err = changeJSON(items[i], rest, to); err != nil {
			return nil, err
		}
		return json.Marshal(items)
	}
	if value != nil && json.Unmarshal(value, &members) != nil {
		return nil, fmt.Errorf("the body has no object to hold %q", name)
	} else if members == nil {
		members = map[string]json.RawMessage{}
	} else if members[path] != nil { // a name with a dot in it
		name, rest = path, ""
	}
	if members[name], err = changeJSON(members[name], rest, to); err != nil {
		return nil, err
	}
	return json.Marshal(members)
}
