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
  b</pre><noscript><img src=n.png></noscript><table><tr><td>x<td>y</table><svg viewBox="0 0 1 1"><use xlink:href=/s /><foreignObject><p>1&nbsp;299</p></foreignObject></svg><fb:like ref=f></fb:like>`

func mustParse(tb testing.TB, markup string) *html.Node {
	tb.Helper()
	doc, err := Parse([]byte(markup))
	if err != nil {
		tb.Fatal(err)
	}
	return doc
}

func values(s *Selector, root *html.Node) (texts []string) {
	d := &Document{Root: root, Absolute: func(ref string) string { return "base:" + ref }, Markdown: markedText}
	for m := range d.Matches(s, Match{}) {
		texts = append(texts, d.Value(m).Text)
	}
	return texts
}

func markedText(n *html.Node) string { return "markdown:" + Text(n) }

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
	"img::url(src)":                   "base:n.png",
	"div:has(> h2 > i)":               "Calais",
	"h2:has(+ div, ~ video)":          "Dover",
	"h2:has(~ a[title])":              "Dover",
	":is(h1, .item) > :where(b, a)":   "tables|more",
	".item:not(:has(> a)) h2":         "Calais",
	":scope > head > title":           "Shop",
	"h1 ~ .item > h2":                 "Dover|Calais",
	".item:nth-of-type(even) h2":      "Calais",
	"td:nth-last-child(-n + 1)":       "y",
	".item:haschild(a):contains('a b'), td:matches(^(x|z)+$)": "x",
	"h1 /* a, b */ > b:not([a='/*'], [b='*/'])":               "tables",
	"//svg//@href":                       "/s",
	"//svg//@xlink:href":                 "/s",
	"//*[local-name() = 'fb:like']/@ref": "f",
	"//fb:like/@ref":                     "f",
	"pre":                                "a\n  b",
	"tr":                                 "x y",
	"h1 script::text":                    "x()",
	"img::attr(src)":                     "n.png",
	"css:video":                          "",
	"//h2 | //title | //h2":              "Shop|Dover|Calais",
	"//i/ancestor::*/@data-id":           "2",
	"//h1/text()":                        "Tide|& charts",
	"//div[@data-id=2]//text()":          "Calais",
	"(//h2)[last()]":                     "Calais",
	"html/head/title":                    "Shop",
	"count(//h2) * 1000000":              "2000000",
	"number(//h1)":                       "",
	"normalize-space(//h2)":              "Dover",
	"string-join(//h2, ', ')":            "Dover, Calais",
	"foreignObject:last-child > p":       "1 299",
	"svg[viewBox]::attr(viewBox)":        "0 0 1 1",
	"normalize-space(//svg)":             "1\u00a0299",
	"h2::html, title":                    "Shop|<h2>Dover</h2>|<h2><i>Calais</i></h2>",
	"//h2/i::html":                       "<i>Calais</i>",
	"//h1/text()::html":                  "Tide|& charts",
	"h1::markdown":                       "markdown:Tide tables & charts",
	"xpath://h2 = 'Dover'":               "true",
}

func TestValues(t *testing.T) {
	doc := mustParse(t, shop)
	for source, want := range selections {
		s := mustCompile(t, source)
		var users sync.WaitGroup
		for range 4 {
			users.Go(func() {
				for range 3 {
					if got := strings.Join(values(s, doc), "|"); got != want {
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
		"h1":               "want name=SELECTOR",
		"=h1":              "want name=SELECTOR",
		"a[rel=next]":      "want name=SELECTOR",
		"n= ":              "empty",
		"n=div[":           `field "n": selector "div[": not valid CSS`,
		"n=a,":             "not valid CSS",
		"n=a[href=/x]":     "not valid CSS",
		"n=$.@type":        "not valid JSONPath",
		"n=a:has()":        "not valid CSS",
		"n=a:nth-child(x)": "not valid CSS",
		"n=a > > b":        "not valid CSS",
		"n=a::txt":         "only ::text",
		"n=a::attr()":      "only ::text",
		"n=a::text b":      "only ::text",
		"n=//a[":           "not valid XPath",
		"n=//a]":           "not valid XPath",
		"n=//a)":           "not valid XPath",
		"n=//a b":          "not valid XPath",
		"n=//a::text":      "not valid XPath",
		"n=nosuch(//a)":    "not valid XPath",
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

const product = `<h1>Lamp</h1><script type="application/ld+json">{"@type": "Crumbs"}</script>
<script type="application/ld+json">/*<![CDATA[*/{"name": "a
b", "z": {"price": 9.50}, "a": {"price": 1}}/*]]>*/</script><script id=state>{"n": 7}</script><p data-x='{"n": 8}'>`

func document(t *testing.T, body string) *Document {
	t.Helper()
	d := &Document{Body: []byte(body)}
	if strings.HasPrefix(body, "<") {
		d.Root = mustParse(t, body)
	}
	return d
}

func TestRows(t *testing.T) {
	const api = `{"items": [{"id": 9007199254740993, "tags": ["<a>", 1e3], "o": {"z": null, "a": true}}, {"id": "2"}]}`
	for _, c := range []struct{ body, each, field, want string }{
		{shop, "", "f=h2", `"Dover"`},
		{shop, "video", "f=h2", ""},
		{shop, ".item", "f=a::attr(href)", `"/d?a,b" -`},
		{shop, ".item", "f=::attr(data-id)", `"1" "2"`},
		{shop, ".item", "f=div", `"3.50 GBP" "Calais"`},
		{shop, "//div[@data-id]", "f=@data-id", `"1" "2"`},
		{shop, ".item", "f=.//h2", `"Dover" "Calais"`},
		{shop, ".item", "f=//h2", `"Dover" "Calais"`},
		{shop, ".item", "f=/html/head/title", `"Shop" "Shop"`},
		{shop, "h2", "f=../@data-id", `"1" "2"`},
		{shop, "h2", "f=following-sibling::a", `"more" -`},
		{shop, "tr", "f=td[2]", `"y"`},
		{shop, "td", "f=.", `"x" "y"`},
		{shop, "", "f[]=h2", `["Dover","Calais"]`},
		{shop, ".item", "f[]=a", `["more"] []`},
		{shop, ".item", "f=:scope > div", `"3.50 GBP" -`},
		{shop, "h2", "f=:scope + div", `"3.50 GBP" -`},
		{shop, "h2", "f=~ a", `"more" -`},
		{shop, "td", "f=:scope", `"x" "y"`},
		{api, "$.items[*]", "f=$.id", `9007199254740993 "2"`},
		{api, "$.items[?@.o.a == true]", "f=$.o", `{"z":null,"a":true}`},
		{api, "", "f[]=$..tags[*]", `["<a>",1e3]`},
		{api, "", "f=h1", "-"},
		{"{\"n\": 1}\n{\"n\": 2}\n", "$", "f=$.n", "1 2"},
		{product, "", "f[]=$..price", "[9.50,1]"},
		{product, "", "f=$.name", `"a b"`},
		{product, "$.z", "f=h1", `"Lamp"`},
		{product, "#state", "f=$.n", "7"},
	} {
		table, err := newTable(t, c.each, c.field)
		if err != nil {
			t.Fatal(err)
		}
		rows, err := table.Rows(document(t, c.body))
		var got []string
		for _, row := range rows {
			switch v := row[0]; {
			case v.JSON:
				got = append(got, v.Text)
			case v.Found:
				got = append(got, fmt.Sprintf("%q", v.Text))
			default:
				got = append(got, "-")
			}
		}
		if strings.Join(got, " ") != c.want || err != nil || !slices.Equal(table.Names(), []string{"f"}) {
			t.Errorf("%s in each %q: got %s, %v; want %s", c.field, c.each, got, err, c.want)
		}
	}
}

func TestBrokenJSON(t *testing.T) {
	table, _ := newTable(t, "", "f=$.a")
	for _, body := range []string{`{"a": 1`, `{"a" 1}`, `{"a": [1}`, "oops", strings.Repeat("[", MaxJSONDepth+2) + strings.Repeat("]", MaxJSONDepth+2)} {
		if _, err := table.Rows(document(t, body)); err == nil {
			t.Errorf("%.20s is read", body)
		}
	}
}

func TestExplain(t *testing.T) {
	for _, c := range []struct{ body, each, field, want string }{
		{shop, "", "table > tr td", `"table > tbody > tr td" would match`},
		{shop, "", "//table/tr", `"//table/tbody/tr" would match`},
		{shop, "", "//H1", `"//h1" would match`},
		{shop, "", "tr::text", `"tr ::text" would match`},
		{shop, "", "a::attr(rel)", `no attribute "rel"`},
		{shop, ".item", "h1", "outside the rows"},
		{shop, "", "$.a", "no JSON-LD"},
		{product, "", "$.price", `"$..price" would match`},
		{`{"a": [{"b": 1}]}`, "$.a", "$.b", "[*]"},
		{shop, "", "video", ""},
	} {
		table, _ := newTable(t, c.each, "f="+c.field)
		if got := table.Explain(document(t, c.body), "f"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.field, got, c.want)
		}
	}
}

func TestLinks(t *testing.T) {
	const page = `<nav><a href=1>a</a><a href=2><b data-to=3>b</b></a></nav><iframe src=4></iframe>`
	for _, c := range []struct{ body, selector, want string }{
		{page, "a", "1 2"}, {page, "nav", "1 2"}, {page, "b", "2"}, {page, "//@data-to", "3"}, {page, "iframe", "4"},
		{`{"next": null, "n": 5, "url": "6", "all": ["7", "8"]}`, "$.*", "6 7 8"},
	} {
		if got := slices.Collect(document(t, c.body).Links(mustCompile(t, c.selector))); strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %s", c.selector, got, c.want)
		}
	}
}

// BenchmarkLongTable should show about ten times the time for ten times the rows.
func BenchmarkLongTable(b *testing.B) {
	for _, c := range [][2]string{
		{"tr:nth-child(n+2)", "td:nth-last-child(2)"}, {"tr:nth-last-of-type(odd)", "tr:nth-child(n) td"},
		{".head ~ tr", ":scope ~ tr"}, {"tr:has(~ .foot)", "table:has(.foot) td"},
		{"//tr[position()>1]", "following-sibling::tr[1]/td"}, {"//tr[position()<last()]", "../tr[last()]"},
		{"//tr/following-sibling::tr", "count(preceding-sibling::tr)"}, {"//tr/preceding-sibling::tr", "following-sibling::tr/td"},
		{"//tr[preceding-sibling::tr[@class]]", "preceding-sibling::tr[@class][1]"}, {"//td | //th", "preceding::th[1]"},
	} {
		for _, rows := range []int{2000, 20_000} {
			b.Run(fmt.Sprint(c, rows), func(b *testing.B) {
				root := mustParse(b, "<table><tr class=head><th>h"+strings.Repeat("<tr><td>a<td>b", rows)+"<tr class=foot>")
				field, _ := ParseField("f=" + c[1])
				table, _ := NewTable(c[0], []Field{field})
				for b.Loop() {
					if got, _ := table.Rows(&Document{Root: root}); len(got) < rows/2 {
						b.Fatalf("%d rows", len(got))
					}
				}
			})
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
		if got := values(mustCompile(t, ".row b"), doc); len(got) != n {
			t.Errorf("%s: %d rows, want %d", name, len(got), n)
		}
		if got := values(mustCompile(t, "main h6"), doc); !slices.Equal(got, []string{"end"}) {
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
		if first, again := values(s, doc), values(s, doc); !slices.Equal(first, again) {
			t.Errorf("%q, and then %q", first, again)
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
