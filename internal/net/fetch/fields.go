package fetch

import (
	"maps"
	"net/http"
	"slices"
)

// Fields returns a header's lines, sorted by name.
func Fields(header http.Header) []Field {
	var fields []Field
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			fields = append(fields, Field{Name: http.CanonicalHeaderKey(name), Value: value})
		}
	}
	return fields
}

// Override appends more, in place of any fields with the same names.
func Override(fields, more []Field) []Field {
	fields = slices.DeleteFunc(fields, func(old Field) bool {
		return slices.ContainsFunc(more, func(f Field) bool { return f.Name == old.Name })
	})
	return append(fields, more...)
}
