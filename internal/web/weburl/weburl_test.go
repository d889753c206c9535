package weburl

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
)

const page = "http://h.test/d/e/p?q"

var resolutions = map[string]string{
	"":                           page,
	"#top":                       page,
	"?":                          "http://h.test/d/e/p?",
	"?x=1#y":                     "http://h.test/d/e/p?x=1",
	"a":                          "http://h.test/d/e/a",
	" ./a\n":                     "http://h.test/d/e/a",
	"a\r\n\tb":                   "http://h.test/d/e/ab",
	"a b #c":                     "http://h.test/d/e/a%20b%20",
	"..":                         "http://h.test/d/",
	"../../../a/.":               "http://h.test/a/",
	"/x/%2e%2E/a":                "http://h.test/a",
	"/a//../b//c":                "http://h.test/a/b//c",
	`\a\b?c\d`:                   `http://h.test/a/b?c\d`,
	"http:a":                     "http://h.test/d/e/a",
	"https:a.test":               "https://a.test/",
	"//o.test":                   "http://o.test/",
	"///o.test?a":                "http://o.test/?a",
	"HTTP://H.Test:80/A":         "http://h.test/A",
	"https://h.test:443":         "https://h.test/",
	"https://h.test:080/":        "https://h.test:80/",
	"http://u:p@h.test/":         "http://h.test/",
	"http://h.test@o.test/":      "http://o.test/",
	"http://Bücher.test/ü?ü":     "http://xn--bcher-kva.test/%C3%BC?%C3%BC",
	"http://a_b.test./":          "http://a_b.test./",
	"http://0x7f.1/":             "http://127.0.0.1/",
	"http://127.0.0.1:8080/":     "http://127.0.0.1:8080/",
	"http://[0:0::1]:8/":         "http://[::1]:8/",
	"/%7e%41%c3%bc%2f?%7e%2f%26": "http://h.test/~A%C3%BC%2F?~%2F%26",
	"/100%/%2F|^[]'":             "http://h.test/100%25/%2F%7C%5E[]'",
	"/?a=100%&b=%%34%31|'":       "http://h.test/?a=100%&b=%%34%31|%27",
	"/caf\xe9?\xe9":              "http://h.test/caf%E9?%E9",
	"/a\x00\x7f":                 "http://h.test/a%00%7F",
}

func TestResolve(t *testing.T) {
	for ref, want := range resolutions {
		if got, err := Resolve(page, ref); got != want || err != nil {
			t.Errorf("Resolve(%q) = %q, %v; want %q", ref, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	long := strings.Repeat("a", MaxLength)
	for ref, want := range map[string]error{
		"mailto:a@h.test":                ErrNotHTTP,
		" Java\nScript:go()":             ErrNotHTTP,
		"data:," + long:                  ErrNotHTTP,
		"http://":                        ErrInvalid,
		"http://a b/":                    ErrInvalid,
		"//{{host}}/":                    ErrInvalid,
		"//a..test/":                     ErrInvalid,
		"//h.test:65536/":                ErrInvalid,
		"//1.2.3.256/":                   ErrInvalid,
		"//" + long[:3000] + "@h.test":   ErrInvalid,
		long + "a":                       ErrTooLong,
		strings.Repeat("ü", MaxLength/4): ErrTooLong,
	} {
		got, err := NewBase(page, nil).Append([]byte("kept"), []byte(ref))
		if string(got) != "kept" || !errors.Is(err, want) {
			t.Errorf("Append(%.40q) = %.40q, %v; want %v", ref, got, err, want)
		}
	}
}

func TestParseTyped(t *testing.T) {
	for raw, want := range map[string]string{
		" Example.com ":           "https://example.com/",
		"localhost:8080/docs":     "https://localhost:8080/docs",
		"h.test:443":              "https://h.test/",
		"[::1]:8":                 "https://[::1]:8/",
		"//h.test":                "https://h.test/",
		"h.test/?to=http://a@b.c": "https://h.test/?to=http://a@b.c",
		"HTTP:/h.test":            "http://h.test/",
		"":                        "",
		"/docs":                   "",
		"./docs":                  "",
		"ftp://h.test":            "",
		`C:\urls.txt`:             "",
		"mailto:a@h.test":         "",
		"http//h.test":            "",
	} {
		if got, err := ParseTyped(raw); got != want || (err != nil) != (want == "") {
			t.Errorf("ParseTyped(%q) = %q, %v; want %q", raw, got, err, want)
		}
	}
}

func TestCredentials(t *testing.T) {
	user := Credentials("https://me%40x:p@ss%@h.test/")
	if password, _ := user.Password(); user.Username() != "me@x" || password != "p@ss%" {
		t.Errorf("got %q and %q", user.Username(), password)
	}
	if user := Credentials("https://h.test/@me"); user != nil {
		t.Errorf("got %v from a path", user)
	}
}

func TestQueryIsInThePagesEncoding(t *testing.T) {
	for _, c := range []struct {
		enc       encoding.Encoding
		ref, want string
	}{
		{charmap.Windows1252, "/é?é#é", "/%C3%A9?%E9"},
		{charmap.Windows1252, "/?a=潮&b", "/?a=%26%2328526%3B&b"},
		{japanese.ShiftJIS, "/?日本", "/?%93%FA%96{"},
	} {
		if got, err := NewBase(page, c.enc).Resolve(c.ref); Target(got) != c.want {
			t.Errorf("%q in %v = %q, %v; want %q", c.ref, c.enc, got, err, c.want)
		}
	}
}

func TestBaseElement(t *testing.T) {
	for href, want := range map[string]string{
		"":               "http://h.test/d/e/a",
		"../v2/":         "http://h.test/d/v2/a",
		"//o.test/x?y/z": "http://o.test/a",
		"http://[":       "http://h.test/d/e/a",
		"javascript:x":   "http://h.test/d/e/a",
		"ftp://h.test/":  "",
	} {
		if got, _ := NewBase(page, nil).WithHref([]byte(href)).Resolve("a"); got != want {
			t.Errorf("with base %q got %q, want %q", href, got, want)
		}
	}
}

func TestParts(t *testing.T) {
	for u, want := range map[string]string{
		"https://h.test/":       "https https://h.test h.test h.test / /",
		"http://s.test:8/a:?b/": "http http://s.test:8 s.test:8 s.test /a: /a:?b/",
		"http://[::1]:8/a":      "http http://[::1]:8 [::1]:8 ::1 /a /a",
		"":                      "     ",
	} {
		got := strings.Join([]string{Scheme(u), Origin(u), HostPort(u), Host(u), Path(u), Target(u)}, " ")
		if got != want {
			t.Errorf("parts of %q = %q, want %q", u, got, want)
		}
	}
}

var ordinaryLinks = [][]byte{
	[]byte("/p/123456"), []byte("../library/os.path.html#os.path.join"), []byte("#top"), []byte("mailto:a@h.test"),
	[]byte("https://other.test/search?q=a%20b"), []byte("http://h.test/wiki/Zürich"),
}

func TestOrdinaryLinksDoNotAllocate(t *testing.T) {
	base, buf := NewBase(page, nil), make([]byte, 0, 256)
	for _, ref := range ordinaryLinks {
		if n := testing.AllocsPerRun(10, func() { buf, _ = base.Append(buf[:0], ref) }); n != 0 {
			t.Errorf("%s: %v allocations", ref, n)
		}
	}
}

func FuzzAppend(f *testing.F) {
	for ref := range resolutions {
		f.Add(page, ref)
		f.Add("https://h.test:8/", ref)
	}
	f.Fuzz(func(t *testing.T, rawBase, ref string) {
		if len(rawBase)+len(ref) > maxAuthorityLength/2 {
			t.Skip()
		}
		canonical, _ := Parse(rawBase)
		base := NewBase(canonical, nil)
		got, err := base.Resolve(ref)
		want, wantErr := base.appendParsed(nil, []byte(ref))
		if got != string(want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("got %q, %v; the library gives %q, %v", got, err, want, wantErr)
		}
		if err != nil {
			return
		}
		if again, err := Parse(got); again != got {
			t.Errorf("%q parses again as %q, %v", got, again, err)
		}
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, got, nil)
		if err != nil {
			t.Fatal(err)
		}
		if req.Host != HostPort(got) || req.URL.RequestURI() != Target(got) {
			t.Errorf("net/http sends %q as %q %q", got, req.Host, req.URL.RequestURI())
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	base, buf := NewBase(page, nil), make([]byte, 0, 256)
	for name, resolve := range map[string]func(dst, ref []byte) ([]byte, error){"ours": base.Append, "library": base.appendParsed} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				buf, _ = resolve(buf[:0], ordinaryLinks[i%len(ordinaryLinks)])
			}
		})
	}
}

func TestDomain(t *testing.T) {
	for host, want := range map[string]string{
		"www.a.co.uk": "a.co.uk", ".a.test": "a.test", "www.a.test.": "a.test",
		"203.0.113.1": "203.0.113.1", "[2001:db8::1]": "2001:db8::1", "localhost": "localhost",
	} {
		if got := Domain(host); got != want {
			t.Errorf("Domain(%s) = %s, want %s", host, got, want)
		}
	}
}
