package output

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/content/extract"
)

func page(path string, rows ...[]extract.Value) crawl.Record {
	return crawl.Record{
		URL: "https://a.test" + path, FinalURL: "https://a.test" + path, Status: 200, Title: "T", ContentType: "text/html",
		Bytes: 12_000_000, Depth: 1, Latency: 1234567 * time.Nanosecond, Result: crawl.Fetched, Taken: (&values{rows: rows}).encode(),
	}
}

func found(text string) extract.Value { return extract.Value{Text: text, Found: true} }

func render(name string, c columns, records ...crawl.Record) string {
	f := rowFormatFor(name, c)
	out := bytes.Clone(f.header())
	for _, r := range records {
		out = f.appendRecord(out, &r)
	}
	return string(out)
}

func TestStandardColumns(t *testing.T) {
	failed := crawl.Record{URL: "https://b.test/", FinalURL: "https://b.test/", Result: crawl.Broken, Err: errors.New(`no "route"`)}
	for name, want := range map[string]string{
		"pages.jsonl": `{"url":"https://a.test/","final_url":"https://a.test/","status":200,"title":"T","content_type":"text/html","bytes":12000000,"depth":1,"latency_ms":1.23,"error":null}
{"url":"https://b.test/","final_url":"https://b.test/","status":0,"title":"","content_type":"","bytes":0,"depth":0,"latency_ms":0,"error":"no \"route\""}
`,
		"PAGES.CSV": `url,final_url,status,title,content_type,bytes,depth,latency_ms,error
https://a.test/,https://a.test/,200,T,text/html,12000000,1,1.23,
https://b.test/,https://b.test/,0,,,0,0,0,"no ""route"""
`,
	} {
		if got := render(name, columns{}, page("/"), failed); got != want {
			t.Errorf("%s:\n%swant:\n%s", name, got, want)
		}
	}
}

func TestEachKeepsMatchesAndFailures(t *testing.T) {
	missing := page("/missing")
	missing.Status, missing.Result = 404, crawl.Broken
	got := render("t.csv", columns{fields: []string{"title", "price"}, each: true},
		page("/list", []extract.Value{found("A"), found("1")}, []extract.Value{found("B"), {}}), page("/about"), missing)
	want := `url,final_url,status,title,content_type,bytes,depth,latency_ms,error,price
https://a.test/list,https://a.test/list,200,A,text/html,12000000,1,1.23,,1
https://a.test/list,https://a.test/list,200,B,text/html,12000000,1,1.23,,
https://a.test/missing,https://a.test/missing,404,,text/html,12000000,1,1.23,,
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestCellsStayText(t *testing.T) {
	for in, want := range map[string]string{
		"=1+1": "'=1+1", "+A1": "'+A1", "-A1": "'-A1", "@SUM(A1)": "'@SUM(A1)", " \t=1": "' \t=1", "＝1": "'＝1", "-1+A1": "'-1+A1",
		"-12.5": "-12.5", "a=b": "a=b", "": "", "é=": "é=", "\x1b[2J\r=1": "\ufffd[2J\ufffd=1", "a\r\nb": "a\nb",
	} {
		r := page("/")
		r.Title = in
		rows, err := csv.NewReader(strings.NewReader(render("t.csv", columns{}, r))).ReadAll()
		if err != nil || rows[1][3] != want {
			t.Errorf("title %q: got %q, %v; want %q", in, rows, err, want)
		}
	}
}

func TestJSONStringsRoundTripAndAreInert(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		quoted := appendJSONString(nil, in)
		var out string
		if err := json.Unmarshal(quoted, &out); err != nil || out != string([]rune(in)) {
			t.Fatalf("%q became %s, which reads as %q, %v", in, quoted, out, err)
		}
		if bytes.ContainsFunc(quoted, termtext.IsControl) {
			t.Fatalf("%q holds a control character", quoted)
		}
	})
}

func BenchmarkJSONRecord(b *testing.B) {
	f, r := rowFormatFor("", columns{}), page("/library/functions.html")
	var line []byte
	b.ReportAllocs()
	for b.Loop() {
		line = f.appendRecord(line[:0], &r)
	}
}
