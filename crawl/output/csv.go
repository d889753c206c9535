package output

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/autothrottle/autothrottle/crawl"
)

type csvFormat struct {
	table
	heading []byte
	cells   []string
	line    bytes.Buffer
	encoder *csv.Writer
}

func newCSVFormat(t table) *csvFormat {
	f := &csvFormat{table: t, cells: make([]string, len(t.columns))}
	f.encoder = csv.NewWriter(&f.line)
	for i, c := range t.columns {
		f.cells[i] = inertCell(c.name)
	}
	f.heading = f.appendCells(nil)
	return f
}

func (f *csvFormat) layout() string { return "CSV of " + strings.TrimSpace(string(f.heading)) }
func (f *csvFormat) header() []byte { return f.heading }

func (f *csvFormat) appendRecord(dst []byte, r *crawl.Record) []byte {
	return f.appendRows(dst, r, f.appendRow)
}

func (f *csvFormat) appendRow(dst []byte, r row) []byte {
	for i, column := range f.columns {
		switch c := column.cell(r); c.kind {
		case numberCell:
			f.cells[i] = string(c.appendNumber(nil))
		case jsonCell: // none begins as a formula does
			f.cells[i] = string(appendJSONValue(nil, c.text))
		case textCell, missingCell:
			f.cells[i] = inertCell(c.text)
		}
	}
	return f.appendCells(dst)
}

func (f *csvFormat) appendCells(dst []byte) []byte {
	f.line.Reset()
	_ = f.encoder.Write(f.cells) // writing to memory cannot fail
	f.encoder.Flush()
	return append(dst, f.line.Bytes()...)
}

var negativeNumber = regexp.MustCompile(`^-\d[\d.,]*$`)

// inertCell keeps s from acting on a spreadsheet or on a terminal. What could
// be a formula gets a leading apostrophe, and control characters become U+FFFD.
func inertCell(s string) string {
	s = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
	visible := strings.TrimLeftFunc(s, unicode.IsSpace)
	if strings.IndexAny(visible[:min(len(visible), len("＝"))], "=+-@＝＋－＠") == 0 && !negativeNumber.MatchString(s) {
		return "'" + s
	}
	return s
}

func (f *csvFormat) wholeRecords(r *io.SectionReader) (int64, string, error) {
	heading := make([]byte, len(f.heading))
	if _, err := r.ReadAt(heading, 0); err != nil || !bytes.Equal(heading, f.heading) {
		return 0, "", errors.New("its first line is another")
	}
	whole, rest, err := wholeLines(r, []byte(`"`))
	inQuotes := bytes.Count(rest, []byte(`"`))%2 == 1
	cells, _ := csv.NewReader(bytes.NewReader(rest)).Read() // one that cannot be read lacks cells
	couldBeOurs := f.columns[0].name != "url" || beginsAs(rest, []byte("http"))
	switch {
	case len(rest) == 0, couldBeOurs && (inQuotes || len(cells) < len(f.columns)):
		return whole, "", err
	case inQuotes:
		return r.Size(), "\"\n", err
	}
	return r.Size(), "\n", err
}
