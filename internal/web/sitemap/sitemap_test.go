package sitemap

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

const one = `<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc>/a</loc><lastmod>2024-01-02</lastmod></url></urlset>`

func zipped(s string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return buf.String()
}

func locs(r io.Reader) (string, error) {
	var all []string
	err := Read(r, func(e Entry) error {
		if e.Sitemap {
			e.Loc = "sitemap:" + e.Loc
		}
		all = append(all, e.Loc)
		return nil
	})
	return strings.Join(all, " "), err
}

var cases = []struct {
	name, body string
	format     Format
	want       string
	err        error
}{
	{"set", one, XML, "/a", nil},
	{"gzip", zipped(one), XML, "/a", nil},
	{"gzip twice", zipped(zipped(one)), XML, "/a", nil},
	{"preamble", "\ufeff\n<?xml version='1.0'?><?xml-stylesheet href='s'?><!-- c -->" + one + "<junk", XML, "/a", nil},
	{"UTF-16", "\xfe\xff" + "\x00" + strings.Join(strings.Split(`<?xml version="1.0" encoding="UTF-16"?>`+one, ""), "\x00"), XML, "/a", nil},
	{"Latin-1", "<?xml version='1.0' encoding='ISO-8859-1'?><urlset><url><loc>/\xe9</loc></url></urlset>", XML, "/é", nil},
	{"index", "<s:sitemapindex><s:sitemap><s:loc>\n /s.xml\n</s:loc></s:sitemap></s:sitemapindex>", XML, "sitemap:/s.xml", nil},
	{"escapes", "<urlset><url><loc>/?a&amp;b&copy=1</loc></url><url><loc><![CDATA[/?c&d]]></loc></url></urlset>", XML, "/?a&b&copy=1 /?c&d", nil},
	{"extensions", "<urlset><url><i:image><i:loc>/i</i:loc></i:image><i:loc>/j</i:loc><loc/><loc>/a</loc></url></urlset>", XML, "/a", nil},
	{"unclosed element", "<urlset><url><loc>/a</loc><br></url><url><loc>/b</loc></url></urlset>", XML, "/a /b", nil},
	{"cut short", "<urlset><url><loc>/a</loc></url><url><loc>/b", XML, "/a", io.ErrUnexpectedEOF},
	{"text", "\ufeffhttp://h.test/a\r\n\r\n HTTPS://h.test/b\rhttp://h.test/c", Text, "http://h.test/a HTTPS://h.test/b http://h.test/c", nil},
	{"text in gzip", zipped("http://h.test/a\n"), Text, "http://h.test/a", nil},
	{"RSS", "<rss><channel><link>/</link><item><link>/a</link></item></channel></rss>", Feed, "/a", nil},
	{"Atom", `<feed><entry><link rel="edit" href="/e"/><link href="/a"/></entry></feed>`, Feed, "/a", nil},
	{"xml:base", `<feed xml:base="http://h/a/"><entry xml:base="b/"><link href="1"/></entry><entry><link href="2"/></entry></feed>`, Feed, "http://h/a/b/1 http://h/a/2", nil},
	{"RSS 1.0", "<rdf:RDF><channel><link>/</link></channel><item><link>/a</link></item></rdf:RDF>", Feed, "/a", nil},
	{"guid", "<rss><channel><item><guid>http://h/1</guid><link>/a</link></item><item><guid>http://h/2</guid></item>" +
		"<item><guid isPermaLink='false'>http://h/3</guid></item></channel></rss>", Feed, "/a http://h/2", nil},
	{"XML 1.1", `<?xml version="1.1" encoding="UTF-8"?>` + one, XML, "/a", nil},
	{"unknown encoding", `<?xml version="1.0" encoding="utf8mb4"?>` + one, XML, "/a", nil},
	{"bad characters", "<urlset><url><loc>/a\x00</loc><t>\v \xe9 \uffff &#11; &#x0; &#xD83D; a < b <3</t></url><url><loc>/&#98;</loc></url></urlset>", XML, "/a /b", nil},
	{"empty", "", None, "", nil},
	{"page", "<!doctype html><html><urlset>", None, "", ErrNotSitemap},
	{"prose", "See http://h.test/a", None, "", ErrNotSitemap},
	{"gzip without end", zipped(zipped(zipped(zipped(one)))), None, "", ErrNotSitemap},
	{"deep", "<urlset>" + strings.Repeat("<a>", maxDepth), XML, "", ErrTooLarge},
}

func TestDetectAndRead(t *testing.T) {
	for _, c := range cases {
		if got := Detect([]byte(c.body)); got != c.format {
			t.Errorf("%s: format %d, want %d", c.name, got, c.format)
		}
		got, err := locs(iotest.OneByteReader(strings.NewReader(c.body)))
		if got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %q, %v; want %q, %v", c.name, got, err, c.want, c.err)
		}
	}
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("a", maxItemSize+1)
	for name, body := range map[string]string{
		"size":    strings.Repeat(zipped(long), MaxSize/maxItemSize+1),
		"entries": strings.Repeat("http://a\n", MaxEntries+1),
		"line":    "http://" + long,
		"text":    "<urlset><!--" + long + long,
	} {
		var err error
		if name == "size" { // without a parser, whose own limits would come first
			text, _ := open(strings.NewReader(body))
			_, err = io.Copy(io.Discard, text)
		} else {
			err = Read(strings.NewReader(body), func(Entry) error { return nil })
		}
		if !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestErrorsStopTheReading(t *testing.T) {
	stop := errors.New("stop")
	if err := Read(strings.NewReader(one), func(Entry) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("the visitor's error became %v", err)
	}
	got, err := locs(io.MultiReader(strings.NewReader("http://h.test/a\nhttp://h.te"), iotest.ErrReader(stop)))
	if got != "http://h.test/a" || !errors.Is(err, stop) {
		t.Errorf("a broken stream gives %q, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range cases {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, err := locs(strings.NewReader(body))
		if Detect([]byte(body)) != None && errors.Is(err, ErrNotSitemap) {
			t.Error("Detect accepts what Read does not")
		}
		if got != strings.TrimSpace(got) {
			t.Errorf("blank or untrimmed entry in %q", got)
		}
	})
}
