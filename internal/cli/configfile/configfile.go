// Package configfile reads a TOML file of flags, with overrides for single hosts:
//
//	urls = ["example.com"]
//	max-pages = 1000
//	exclude = ['\.pdf$', '/tags/']
//
//	[hosts."example.com"]
//	max-rate = "2/s"
//
// It knows no flag's name or meaning, and gives each value as it would be typed.
package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file, in bytes.
const MaxSize = 1 << 20

// A File holds settings and hosts in order of their names.
type File struct {
	Settings []Setting
	Hosts    []Host
}

// A Setting is a flag's name and its values: one, or those of an array.
type Setting struct {
	Name   string
	Values []string
}

// A Host is the table under [hosts."NAME"].
type Host struct {
	Name     string
	Settings []Setting
}

// Decode reads any TOML file in UTF-8, or in UTF-16 with a byte order mark.
func Decode(r io.Reader) (map[string]any, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("larger than %d bytes", MaxSize)
	}
	var table map[string]any
	if err := toml.Unmarshal(text, &table); err != nil {
		return nil, locate(err, text)
	}
	return table, nil
}

// Read reads a file of flags.
func Read(r io.Reader) (File, error) {
	table, err := Decode(r)
	if err != nil {
		return File{}, err
	}
	var file File
	if hosts, ok := table["hosts"]; ok {
		if file.Hosts, err = readHosts(hosts); err != nil {
			return File{}, err
		}
		delete(table, "hosts")
	}
	file.Settings, err = readSettings(table)
	return file, err
}

// locate gives a syntax error's place but not its text, which may hold a password.
func locate(err error, text []byte) error {
	syntax, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	line, column := syntax.Position()
	cause := strings.TrimPrefix(syntax.Error(), "toml: ")
	switch r := runeAt(text, line, column); {
	case r == '\r':
		cause = "a carriage return alone does not end a line; save the file with LF or CRLF"
	case r == '`':
		cause = "a backtick is not TOML; remove any Markdown fence"
	case r == utf8.RuneError:
		cause += "; save the file as UTF-8"
	case r >= utf8.RuneSelf:
		// The parser would name the character's first byte.
		cause = fmt.Sprintf("unexpected %#U; outside text, TOML takes only plain spaces and straight quotes", r)
	default:
		cause += ` (in TOML, text needs quotes: min-delay = "250ms", exclude = '\.pdf$')`
	}
	return fmt.Errorf("line %d, column %d: %s", line, column, cause)
}

// runeAt returns the character at a line and a byte of it, counted from 1, or 0 if there is none.
func runeAt(text []byte, line, column int) rune {
	lines := bytes.Split(text, []byte("\n"))
	if line < 1 || line > len(lines) || column < 1 {
		return 0
	}
	within := bytes.TrimSuffix(lines[line-1], []byte("\r"))
	if column > len(within) {
		return 0
	}
	r, _ := utf8.DecodeRune(within[column-1:])
	return r
}

func readHosts(value any) ([]Host, error) {
	errShape := errors.New(`hosts: give each host a table, with its name in quotes: [hosts."example.com"]`)
	tables, ok := value.(map[string]any)
	if !ok {
		return nil, errShape
	}
	var hosts []Host
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		table, ok := tables[name].(map[string]any)
		if !ok {
			return nil, errShape
		}
		settings, err := readSettings(table)
		if errors.Is(err, errTable) {
			return nil, errShape
		}
		if err != nil {
			return nil, fmt.Errorf("host %s: %w", name, err)
		}
		hosts = append(hosts, Host{name, settings})
	}
	return hosts, nil
}

var errTable = errors.New(`a table cannot stand for a flag; repeat one with an array, as in field = ["name=h1", "price=.price"]`)

func readSettings(table map[string]any) ([]Setting, error) {
	var settings []Setting
	keys := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		setting := Setting{Name: strings.ReplaceAll(key, "_", "-")}
		if other, ok := keys[setting.Name]; ok {
			return nil, fmt.Errorf("%s and %s are the same setting", other, key)
		}
		keys[setting.Name] = key
		values, ok := table[key].([]any)
		if !ok {
			values = []any{table[key]}
		}
		for _, value := range values {
			text, err := spell(value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			setting.Values = append(setting.Values, text)
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

func spell(value any) (string, error) {
	switch v := value.(type) {
	case map[string]any:
		return "", errTable
	case []any:
		return "", errors.New("an array cannot hold arrays")
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	}
	return fmt.Sprint(value), nil
}
