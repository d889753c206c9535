package urllist

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

func canonical(typed string) string {
	u, _ := weburl.ParseTyped(typed)
	return u
}

func describe(r io.Reader) string {
	var all []string
	for typed, err := range Read(r, "") {
		if err != nil {
			all = append(all, err.Error())
		} else {
			all = append(all, canonical(typed))
		}
	}
	return strings.Join(all, "|")
}

var lists = map[string]string{
	"":                                     "",
	"\ufeffa.test\r\n\r\nb.test\rc.test\n": "https://a.test/|https://b.test/|https://c.test/",
	"\xff\xfea\x00.\x00b\x00\r\x00\n\x00":  "https://a.b/",
	"# all\n  # of\nURL\n\u00a0a.test/#x\u200b\t# one, two\n\x1a": "https://a.test/",
	"a.test\n\ufeffhttp://bücher.test/a b":                        "https://a.test/|http://xn--bcher-kva.test/a%20b",
	"\"a.test/x,y\",,\n,,\n<localhost:8>\n\"# note\"":             "https://a.test/x,y|https://localhost:8/",
	"a.test/?u=1,http://b.test":                                   "https://a.test/?u=1,http://b.test",
	"ftp://me:secret@a.test\x1b\nb.test":                          `line 1: "…@a.test\x1b": not an http or https URL|https://b.test/`,
	"a.test:x/?key=secret":                                        `line 1: "a.test:x/?key=…": not a valid URL: bad port`,
	"a.test:x":                                                    `line 1: "a.test:x": not a valid URL: bad port`,
	"a.test/caf\xe9":                                              `line 1: "a.test/caf\xe9": not UTF-8 text; save the list as UTF-8`,
	"a.test/\tHome":                                               "https://a.test/",
	"a.test/ http://b.test":                                       `line 1: "a.test/ http://b.test": more than one column; put one URL on each line, or head the column URL`,
	"todo":                                                        `line 1: "todo": not a URL; start a comment with #, and a host that has no dot with https://`,
}

func TestRead(t *testing.T) {
	for list, want := range lists {
		for _, r := range []io.Reader{strings.NewReader(list), iotest.OneByteReader(strings.NewReader(list))} {
			if got := describe(r); got != want {
				t.Errorf("%q\n got %s\nwant %s", list, got, want)
			}
		}
	}
}

func TestTables(t *testing.T) {
	const a, ab = "https://a.test/", "https://a.test/ https://b.test/x,y"
	for _, c := range []struct{ name, text, want string }{
		{"", "title,url,clicks\r\n\"Home, \"\"sweet\"\"\nhome\",a.test,12\r\n,,\r\nB,\"https://b.test/x,y\",3\r\n", ab},
		{"", "sep=;\nAddress;Title\nhttps://a.test;Home page\nAddress;Title\nhttps://b.test/x,y;B", ab},
		{"", "Report,\nProperty,https://c.test/\nFrom,2024\n\nTop pages,Clicks\nhttps://a.test/,1\n\"https://b.test/x,y\",2", ab},
		{"", "Titel\tZiel\n\"Big\" news\thttps://a.test\n5\" disk \xe9\thttps://b.test/x,y\nnone\t", ab},
		{"", "title, note, url\n\"Big\" news, \"a, b\" , \"https://a.test\" \n\"two\nlines\",5\" disk,\"https://b.test/x,y\"", ab},
		{"", "Canonical URL,URL\nhttps://c.test,https://a.test", a},
		{"", "Export of May\n\nPage URL\nhttps://a.test\nhttps://b.test/x,y", ab},
		{"", "https://a.test/,Home,12", a},
		{"", "1,https://a.test/\n2,\"https://b.test/x,y\"", ab},
		{"", "https://a.test/,Home,12\nb.test\nc.test,About us", a + " https://b.test/ https://c.test/"},
		{"top.csv", "1,a.test", a},
		{"", "https://a.test/,,\n\"https://b.test/x,y\",,", ab},
		{"list.csv", "https://a.test/\nhttps://b.test/x,y", ab},
		{"", "https://a.test/@51.5,-0.1,12z\nhttps://a.test/@1,2,3z", "https://a.test/@51.5,-0.1,12z https://a.test/@1,2,3z"},
		{"", "https://a.test/?q=Rome,Italy", "https://a.test/?q=Rome,Italy"},
		{"", "https://a.test/Smith, John.pdf", "https://a.test/Smith,%20John.pdf"},
		{"", "https://a.test/Paris,Texas\nhttps://a.test/Rome,Italy", "https://a.test/Paris,Texas https://a.test/Rome,Italy"},
		{"", "https://a.test/Go;Rust", "https://a.test/Go;Rust"},
		{"", "https://a.test/Film,Title,12,0.html", "https://a.test/Film,Title,12,0.html"},
		{"list.csv", "https://a.test/,Home", a},
		{"list.csv", "https://a.test/,12", "cannot tell"},
		{"", "Source,Destination\nhttps://a.test,https://b.test", `"Source" and "Destination" both hold URLs`},
		{"", "url,title\nhttps://a.test/,A\nhttps://b.test/x,y,B", "line 3"},
		{"", "url,title\nhttps://a.test/,A\nhttps://b.test/,\"B\nhttps://c.test/,C", "quote"},
	} {
		var got []string
		var fault error
		for typed, err := range Read(strings.NewReader(c.text), c.name) {
			got, fault = append(got, canonical(typed)), errors.Join(fault, err)
		}
		if fault == nil && strings.Join(got, " ") != c.want || fault != nil && (strings.HasPrefix(c.want, "http") || !strings.Contains(fault.Error(), c.want)) {
			t.Errorf("%q: got %q, %v; want %s", c.text, got, fault, c.want)
		}
	}
}

func TestFaultsEndTheList(t *testing.T) {
	for want, rest := range map[string]io.Reader{
		"line 2 is longer than 1048576 bytes": strings.NewReader(strings.Repeat("a", MaxLineLength) + "\nc.test"),
		"line 2: disk failed":                 iotest.ErrReader(errors.New("disk failed")),
	} {
		if got := describe(io.MultiReader(strings.NewReader("a.test\nb.te"), rest)); got != "https://a.test/|"+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for list := range lists {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		for typed, err := range Read(strings.NewReader(list), "") {
			if err != nil {
				if strings.ContainsAny(err.Error(), "\x1b\r\n") {
					t.Errorf("control character in %q", err)
				}
				continue
			}
			if canonical(typed) == "" {
				t.Errorf("%q is no URL", typed)
			}
		}
	})
}
