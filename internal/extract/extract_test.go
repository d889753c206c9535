package extract

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/html"
)

const shop = `<title>Shop</title><h1> Tide <b>tables</b>
 &amp; charts<script>x()</script></h1>
<div class=item data-id=1><h2>Dover</h2><div>3.50<br>GBP</div><a href="/d?a,b" title="a::text">more</a></div>
<div class=item data-id=2> <h2><i>Calais</i></h2></div>
<pre>a
  b</pre><noscript><img src=n.png></noscript><table><tr><td>x<td>y</table>`

func mustParse(tb testing.TB, markup string) *html.Node {
	tb.Helper()
	doc, err := Parse([]byte(markup))
	if err != nil {
		tb.Fatal(err)
	}
	return doc
}

func mustCompile(t *testing.T, source string) *Selector {
	t.Helper()
	s, err := Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

var selections = map[string]string{
	"h1":                              "Tide tables & charts",
	"h1::text":                        "Tide & charts",
	"h1 ::text":                       "Tide tables & charts",
	"h2::text":                        "Dover",
	"h2 *::text":                      "Dover|Calais",
	"h2 > *::text":                    "Calais",
	".item":                           "Dover 3.50 GBP more|Calais",
	".item ::attr(href)":              "/d?a,b",
	".item::attr('DATA-ID')":          "1|2",
	`a[href$="a,b"][title="a::text"]`: "more",
	"a::attr(href), title, head > *":  "Shop|/d?a,b",
	"pre":                             "a\n  b",
	"tr":                              "x y",
	"h1 script::text":                 "x()",
	"img::attr(src)":                  "n.png",
	"css:video":                       "",
	"//h2 | //title | //h2":           "Shop|Dover|Calais",
	"//i/ancestor::*/@data-id":        "2",
	"//h1/text()":                     "Tide|& charts",
	"//div[@data-id=2]//text()":       "Calais",
	"(//h2)[last()]":                  "Calais",
	"html/head/title":                 "Shop",
	"count(//h2) * 1000000":           "2000000",
	"number(//h1)":                    "",
	"normalize-space(//h2)":           "Dover",
	"string-join(//h2, ', ')":         "Dover, Calais",
	"xpath://h2 = 'Dover'":            "true",
}

func TestValues(t *testing.T) {
	doc := mustParse(t, shop)
	for source, want := range selections {
		s := mustCompile(t, source)
		var users sync.WaitGroup
		for range 4 {
			users.Go(func() {
				for range 3 {
					if got := strings.Join(s.Values(doc), "|"); got != want {
						t.Errorf("%s: got %q, want %q", s, got, want)
					}
				}
			})
		}
		users.Wait()
	}
}

func TestBadFields(t *testing.T) {
	for spec, want := range map[string]string{
		"h1":            "want name=SELECTOR",
		"=h1":           "want name=SELECTOR",
		"a[rel=next]":   "want name=SELECTOR",
		"n= ":           "empty",
		"n=div[":        `field "n": selector "div[": not valid CSS`,
		"n=a,":          "not valid CSS",
		"n=a[href=/x]":  "not valid CSS",
		"n=a::txt":      "only ::text or ::attr(name)",
		"n=a::attr()":   "only ::text or ::attr(name)",
		"n=a::text b":   "only ::text or ::attr(name)",
		"n=//a[":        "not valid XPath",
		"n=//a]":        "not valid XPath",
		"n=//a)":        "not valid XPath",
		"n=//a b":       "not valid XPath",
		"n=//a::text":   "not valid XPath",
		"n=nosuch(//a)": "not valid XPath",
		"n=" + strings.Repeat("(", MaxSelectorLength+1): "longer than",
	} {
		if _, err := ParseField(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", spec, err, want)
		}
	}
}

func newTable(t *testing.T, each string, specs ...string) (*Table, error) {
	t.Helper()
	var fields []Field
	for _, spec := range specs {
		f, err := ParseField(spec)
		if err != nil {
			t.Fatal(err)
		}
		fields = append(fields, f)
	}
	return NewTable(each, fields)
}

func TestRows(t *testing.T) {
	for _, c := range []struct{ each, field, want string }{
		{"", "h2", "[[{Dover true}]]"},
		{"video", "h2", "[]"},
		{".item", "a::attr(href)", "[[{/d?a,b true}] [{ false}]]"},
		{".item", "::attr(data-id)", "[[{1 true}] [{2 true}]]"},
		{".item", "div", "[[{3.50 GBP true}] [{Calais true}]]"},
		{"//div[@data-id]", "@data-id", "[[{1 true}] [{2 true}]]"},
		{".item", ".//h2", "[[{Dover true}] [{Calais true}]]"},
		{".item", "//h2", "[[{Dover true}] [{Calais true}]]"},
		{".item", "/html/head/title", "[[{Shop true}] [{Shop true}]]"},
		{"h2", "../@data-id", "[[{1 true}] [{2 true}]]"},
		{"h2", "following-sibling::a", "[[{more true}] [{ false}]]"},
		{"tr", "td[2]", "[[{y true}]]"},
		{"td", ".", "[[{x true}] [{y true}]]"},
	} {
		table, err := newTable(t, c.each, "f="+c.field)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(table.Rows(mustParse(t, shop))); got != c.want || !slices.Equal(table.Names(), []string{"f"}) {
			t.Errorf("%s in each %q: got %s, want %s", c.field, c.each, got, c.want)
		}
	}
}

func TestBadTables(t *testing.T) {
	for _, each := range []string{"a[", "a::text", "//a/@href", "count(//a)"} {
		if _, err := newTable(t, each); err == nil {
			t.Errorf("rows of %q are accepted", each)
		}
	}
	if _, err := newTable(t, "", "a=b", "a=i"); err == nil {
		t.Error("two fields may share a name")
	}
}

func TestHTML(t *testing.T) {
	if got := HTML(mustCompile(t, "h2").Select(mustParse(t, shop))[1]); got != "<h2><i>Calais</i></h2>" {
		t.Errorf("got %s", got)
	}
}

func TestPagesNestedTooDeepForTheParser(t *testing.T) {
	const n = 1500
	for name, body := range map[string]string{
		"unclosed rows":   strings.Repeat("<div class=row><div><b>x</b></div>", n),
		"unclosed fonts":  strings.Repeat("<font><p class=row><b>x</b></p>", n),
		"self-closed":     strings.Repeat("<div/><p class=row><b>x</b></p>", n),
		"properly nested": strings.Repeat("<div class=row><b>x</b>", n) + strings.Repeat("</div>", n),
		"tables":          strings.Repeat("<table><tr><td class=row><b>x</b>", n),
	} {
		doc := mustParse(t, "<main>"+body+"<h6>end</h6></main>")
		if got := mustCompile(t, ".row b").Values(doc); len(got) != n {
			t.Errorf("%s: %d rows, want %d", name, len(got), n)
		}
		if got, _ := mustCompile(t, "main h6").First(doc); got != "end" {
			t.Errorf("%s: the end of the page is lost", name)
		}
	}
	if _, err := Parse([]byte(strings.Repeat("<p>", MaxTags+1))); err == nil {
		t.Error("a page past the limit is parsed")
	}
}

func FuzzSelector(f *testing.F) {
	for source := range selections {
		f.Add(source)
	}
	doc := mustParse(f, shop)
	f.Fuzz(func(t *testing.T, source string) {
		s, err := Compile(source)
		if err != nil {
			return
		}
		values := s.Values(doc)
		if first, ok := s.First(doc); ok != (len(values) > 0) || ok && first != values[0] {
			t.Errorf("First = %q, %v; Values = %q", first, ok, values)
		}
	})
}

func FuzzFlatten(f *testing.F) {
	f.Add("<div class=a>", "</div>")
	f.Add("<b><i/>", "</b></p>")
	f.Fuzz(func(t *testing.T, opening, closing string) {
		page := strings.Repeat(opening+"\a", 200) + strings.Repeat(closing, 200) + ">"
		count := func(markup []byte) (n int) {
			z := html.NewTokenizer(strings.NewReader(string(markup)))
			for kind := z.Next(); kind != html.ErrorToken; kind = z.Next() {
				if kind == html.TextToken {
					n += strings.Count(string(z.Raw()), "\a")
				}
			}
			return n
		}
		if before, after := count([]byte(page)), count(flatten([]byte(page))); after < before {
			t.Errorf("%d of %d texts are left", after, before)
		}
	})
}
