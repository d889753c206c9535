package termtext

import "testing"

func TestControlCharactersAreSpelledOut(t *testing.T) {
	for _, tt := range []struct{ in, line, block string }{
		{"plain, 日本語, 👩‍💻", "plain, 日本語, 👩‍💻", "plain, 日本語, 👩‍💻"},
		{"\x1b]0;title\a", `\x1b]0;title\a`, `\x1b]0;title\a`},
		{"a\r\nb\tc", `a\r\nb\tc`, "a\\r\nb\tc"},
		{"\u009b2J\x7f", `\u009b2J\x7f`, `\u009b2J\x7f`},
		{"raw \x9b", "raw \ufffd", "raw \ufffd"},
		{"\u202egpj.exe", `\u202egpj.exe`, `\u202egpj.exe`},
	} {
		if got := Line(tt.in); got != tt.line {
			t.Errorf("Line(%q) = %q, want %q", tt.in, got, tt.line)
		}
		if got := Block(tt.in); got != tt.block {
			t.Errorf("Block(%q) = %q, want %q", tt.in, got, tt.block)
		}
	}
}

func TestTruncateCountsColumns(t *testing.T) {
	for _, tt := range []struct {
		in      string
		columns int
		want    string
	}{
		{"example", 7, "example"},
		{"example", 6, "examp…"},
		{"example", 0, ""},
		{"日本語", 6, "日本語"},
		{"日本語", 4, "日…"},
		{"e\u0301e\u0301", 2, "e\u0301e\u0301"},
	} {
		if got := Truncate(tt.in, tt.columns); got != tt.want {
			t.Errorf("Truncate(%q, %d) = %q, want %q", tt.in, tt.columns, got, tt.want)
		}
	}
}
