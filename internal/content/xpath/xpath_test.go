package xpath

import (
	"strings"
	"testing"

	"golang.org/x/net/html"
)

const page = `<!doctype html><div id=a><p class=x>1</p><!--c--><p>2<b>3</b></p><div id=b><p>4</p><p class=x>5</p></div><p>6</p></div>`

var results = map[string]string{
	"//p[1]":                                   "1|4",
	"//p[last()]":                              "5|6",
	"(//p)[last() - 1]":                        "5",
	"//p[position() > 1][1]":                   "23|5",
	"//p[@class][1]":                           "1|5",
	"//p[1][@class]":                           "1",
	"//p[position() < 3 and not(@class)]":      "23|4",
	"//p[position() mod 2 = 0]":                "23|5",
	"//p/following-sibling::p":                 "23|5|6",
	"//p/preceding-sibling::*":                 "1|23|45|4",
	"//p[. = 6]/preceding-sibling::p[1]":       "23",
	"//p[. = 4]/preceding::*":                  "1|23|3",
	"//p[. = 4]/preceding::*[1]":               "3",
	"//p[b]/following::p[2]":                   "5",
	"//*[@id = 'b']/@id/following::p[1]":       "4",
	"//p[. = 5]/ancestor::div[1]/@id":          "b",
	"//p[. = 5]/ancestor-or-self::*/@*":        "a|b|x",
	"//b/.. | //@id | //b":                     "a|23|3|b",
	"//div/(b | div, p[1])":                    "1|45|4",
	"//comment()":                              "c",
	"/html/body/div/div//text()":               "4|5",
	"count(/node()) + count(/)":                "2",
	"string(//div/p[2]/text())":                "2",
	"sum(//p) div 2 * -1":                      "-19.5",
	"1 div 0":                                  "Infinity",
	"//p > 22 and //p != 1 and //i = false()":  "true",
	"//p = //b or '1.0' = '1' or not(1 = '1')": "false",
	"substring('12345', 1.5, 2.6)":             "234",
	"translate('--aaé--', 'aé-', 'AE')":        "AAE",
	"concat(name(//b), substring-after('a/b', '/'), substring-before('a', 'x'), round(2.5))": "bb3",
	"//p[string-length() = 2][matches(., '^\\d+$')]":                                         "23",
	"replace('a 12', '.*?(\\d+)', '$1x')":                                                    "12x",
	"string-join(reverse(//@id), '-')":                                                       "b-a",
}

func TestResults(t *testing.T) {
	// The padding makes walks long enough to be remembered.
	for _, markup := range []string{page, strings.ReplaceAll(page, "<p", strings.Repeat("<!---->", longWalk)+"<p")} {
		doc, _ := html.Parse(strings.NewReader(markup))
		var tree Tree
		for source, want := range results {
			e, err := Compile(source)
			if err != nil {
				t.Fatalf("%s: %v", source, err)
			}
			got, _ := e.Compute(&tree, doc)
			if e.SelectsNodes() {
				var texts []string
				for _, n := range e.Select(&tree, doc) {
					if n.String() != "" {
						texts = append(texts, n.String())
					}
				}
				got = strings.Join(texts, "|")
			}
			if got != want {
				t.Errorf("%s: got %q, want %q", source, got, want)
			}
		}
	}
}

func TestFaults(t *testing.T) {
	for _, source := range []string{"", "//", "a/", "a[", "a]", "a b", "'a", "$x", "a::b", "f()", "count(1)", "not()", "1/a", "1|a", "1[1]", "matches(a, '(')"} {
		if _, err := Compile(source); err == nil {
			t.Errorf("%q is accepted", source)
		}
	}
}

func FuzzFirst(f *testing.F) {
	for source := range results {
		f.Add(source)
	}
	doc, _ := html.Parse(strings.NewReader(page))
	f.Fuzz(func(t *testing.T, source string) {
		e, err := Compile(source)
		if err != nil || len(source) > 100 {
			return
		}
		all := e.Select(new(Tree), doc)
		if first, ok := e.First(new(Tree), doc, anyNode); ok != (len(all) > 0) || ok && first != all[0] {
			t.Errorf("First = %v, %t; Select = %v", first, ok, all)
		}
	})
}
