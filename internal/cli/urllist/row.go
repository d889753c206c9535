package urllist

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"
)

// maxRowLength is above the 32,767 characters of a spreadsheet's cell.
const maxRowLength = 128 << 10

// aroundQuote finds the spaces that people type beside a quoted cell, which CSV forbids.
var aroundQuote = regexp.MustCompile(`(^|[\t;,])[ \x{feff}]+(")|(")[ \x{a0}]+([\t;,]|$)`)

// splitRow returns the trimmed cells of the row that begins with line. A quoted cell may go on
// over more lines. A cell whose quotes are not CSV's, such as `"Big" news`, is taken as it stands.
func splitRow(line, separator string, more func() (string, bool)) (cells []string, err error) {
	for found := true; found; {
		if !strings.Contains(line, `"`) {
			cells = append(cells, strings.Split(line, separator)...)
			break
		}
		in := &rowReader{more: more}
		in.begin(line)
		reader := csv.NewReader(in)
		reader.Comma = rune(separator[0])
		read, err := reader.Read()
		cells = append(cells, read...)
		stray, isStray := errors.AsType[*csv.ParseError](err)
		if !isStray {
			break
		}
		if in.ended || errors.Is(err, csv.ErrQuote) && stray.Line > 1 {
			return nil, errors.New("a quote is not closed")
		}
		var cell string
		cell, line, found = strings.Cut(in.line[strings.LastIndex(in.line[:stray.Column], separator)+1:], separator)
		cells = append(cells, cell)
	}
	for i, cell := range cells {
		cells[i] = strings.TrimFunc(cell, isBlank)
	}
	return cells, nil
}

// A rowReader gives a line at a time, so that the CSV reader takes none beyond its row.
type rowReader struct {
	more         func() (string, bool)
	line, unread string
	length       int
	ended        bool
}

func (r *rowReader) begin(line string) {
	r.line = aroundQuote.ReplaceAllString(line, "$1$2$3$4")
	r.unread, r.length = r.line+"\n", r.length+len(line)+1
}

func (r *rowReader) Read(p []byte) (int, error) {
	if r.unread == "" {
		line, ok := r.more()
		if r.ended = !ok || r.length > maxRowLength; r.ended {
			return 0, io.EOF
		}
		r.begin(line)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
