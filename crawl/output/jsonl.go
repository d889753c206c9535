package output

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/termtext"
)

type jsonFormat struct {
	table
	keys [][]byte // each column's `{"name":` or `,"name":`
}

func newJSONFormat(t table) *jsonFormat {
	f := &jsonFormat{table: t}
	before := byte('{')
	for _, c := range t.columns {
		f.keys = append(f.keys, append(appendJSONString([]byte{before}, c.name), ':'))
		before = ','
	}
	return f
}

func (*jsonFormat) layout() string { return "JSON Lines" }
func (*jsonFormat) header() []byte { return nil }

func (f *jsonFormat) appendRecord(dst []byte, r *crawl.Record) []byte {
	return f.appendRows(dst, r, f.appendRow)
}

func (f *jsonFormat) appendRow(dst []byte, r row) []byte {
	if f.whole {
		return append(appendJSONCell(dst, fieldCell(r.fields[0])), '\n')
	}
	for i, column := range f.columns {
		dst = appendJSONCell(append(dst, f.keys[i]...), column.cell(r))
	}
	return append(dst, "}\n"...)
}

func appendJSONCell(dst []byte, c cell) []byte {
	switch c.kind {
	case numberCell:
		return c.appendNumber(dst)
	case jsonCell:
		return appendJSONValue(dst, c.text)
	case textCell:
		return appendJSONString(dst, c.text)
	}
	return append(dst, "null"...)
}

// appendJSONValue appends compact JSON, with what a terminal would obey escaped.
func appendJSONValue(dst []byte, value string) []byte {
	for _, r := range value {
		if termtext.IsControl(r) {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// appendJSONString appends s as a JSON string. Unlike encoding/json, it escapes
// every character that a terminal would obey.
func appendJSONString(dst []byte, s string) []byte {
	plain := 0
	for plain < len(s) && ' ' <= s[plain] && s[plain] <= '~' && s[plain] != '"' && s[plain] != '\\' {
		plain++
	}
	dst = append(append(dst, '"'), s[:plain]...)
	for _, r := range s[plain:] {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case ' ' <= r && r <= '~':
			dst = append(dst, byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case termtext.IsControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

func (f *jsonFormat) wholeRecords(r *io.SectionReader) (int64, string, error) {
	var first [1]byte
	if _, err := r.ReadAt(first[:], 0); err != nil || first[0] != '{' && !f.whole {
		return 0, "", errors.New("it holds something else")
	}
	whole, rest, err := wholeLines(r, nil)
	if len(rest) == 0 || (f.whole || beginsAs(rest, f.keys[0])) && !json.Valid(rest) {
		return whole, "", err
	}
	return r.Size(), "\n", err
}

// beginsAs reports whether a line that may be torn could have begun with prefix.
func beginsAs(line, prefix []byte) bool {
	return bytes.HasPrefix(line, prefix) || bytes.HasPrefix(prefix, line)
}

// wholeLines returns the length of r up to its last newline, and what follows.
// If there is a quote, newlines between two of them do not count.
func wholeLines(r io.Reader, quote []byte) (whole int64, rest []byte, err error) {
	in := bufio.NewReaderSize(r, bufferSize)
	for quotes := 0; ; {
		line, err := in.ReadSlice('\n')
		if rest = append(rest, line...); quote != nil {
			quotes += bytes.Count(line, quote)
		}
		switch {
		case err == nil && quotes%2 == 0:
			whole, rest = whole+int64(len(rest)), rest[:0]
		case errors.Is(err, io.EOF):
			return whole, rest, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return 0, nil, err
		}
	}
}
