package configfile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const sample = `# A comment
min_delay = 0.25
max-pages = 1_000
quiet = true
exclude = ['\.pdf$', "é"]

[hosts."example.com"]
max-rate = "2/s"
`

func TestReadAsPeopleSaveIt(t *testing.T) {
	want := File{
		Settings: []Setting{{"exclude", []string{`\.pdf$`, "é"}}, {"max-pages", []string{"1000"}}, {"min-delay", []string{"0.25"}}, {"quiet", []string{"true"}}},
		Hosts:    []Host{{"example.com", []Setting{{"max-rate", []string{"2/s"}}}}},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean": sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "byte order mark": "\ufeff" + sample, "UTF-16": utf16,
	} {
		got, err := Read(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\nmin-delay = 250ms":                  "line 2",
		"[hosts.example.com]\njitter=0":        `[hosts."example.com"]`,
		"hosts = ['example.com']":              `[hosts."example.com"]`,
		"[field]\nname = 'h1'":                 "with an array",
		"max_pages = 1\nmax-pages = 2":         "the same setting",
		"exclude = [['a']]":                    "cannot hold arrays",
		strings.Repeat("#\n", MaxSize/2) + "#": "larger than",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestStrayCharactersAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nb =\u00a0true":  "line 2, column 4: unexpected U+00A0",
		"a = “b”":               "unexpected U+201C '“'",
		"# note\ra = 1\r":       "LF or CRLF",
		"```toml\na = 1\n```\n": "Markdown fence",
		"a = \"caf\xe9\"\n":     "as UTF-8",
		"a =\r\nb = 1\r\n":      "text needs quotes",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}
