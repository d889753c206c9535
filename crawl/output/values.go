package output

import (
	"encoding/binary"

	"github.com/autothrottle/autothrottle/internal/content/extract"
)

// values are what was taken from a page. They travel as [crawl.Record.Taken], so a state
// stores them, and their encoding is part of its format: see docs/design/state-format.md.
type values struct {
	selectors uint64 // a digest of those that gave the rows
	saved     uint64 // the Sum of the Markdown's file
	markdown  string
	fault     string // why the page could not be read
	rows      [][]extract.Value
}

const (
	valuesVersion       = 1
	foundFlag, jsonFlag = 1, 2
)

func (v *values) encode() []byte {
	b := binary.AppendUvarint(binary.AppendUvarint([]byte{valuesVersion}, v.selectors), v.saved)
	text := func(s string) { b = append(binary.AppendUvarint(b, uint64(len(s))), s...) }
	text(v.markdown)
	text(v.fault)
	for _, row := range v.rows {
		b = binary.AppendUvarint(b, uint64(len(row)))
		for _, value := range row {
			var flags byte
			if value.Found {
				flags |= foundFlag
			}
			if value.JSON {
				flags |= jsonFlag
			}
			b = append(b, flags)
			text(value.Text)
		}
	}
	return b
}

// decodeValues returns none for bytes that another program has given to CompareBy.
func decodeValues(b []byte) (v values) {
	whole := true
	number := func() uint64 {
		n, size := binary.Uvarint(b)
		b, whole = b[max(size, 0):], whole && size > 0
		return n
	}
	text := func() (s string) {
		if n := number(); n <= uint64(len(b)) {
			s, b = string(b[:n]), b[n:]
		} else {
			whole = false
		}
		return s
	}
	if number() != valuesVersion {
		return v
	}
	v.selectors, v.saved, v.markdown, v.fault = number(), number(), text(), text()
	for whole && len(b) > 0 {
		row := make([]extract.Value, min(number(), uint64(len(b))))
		for i := range row {
			flags := number()
			row[i] = extract.Value{Found: flags&foundFlag != 0, JSON: flags&jsonFlag != 0, Text: text()}
		}
		v.rows = append(v.rows, row)
	}
	if !whole {
		return values{}
	}
	return v
}
