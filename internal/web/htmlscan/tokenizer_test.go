package htmlscan

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// summary is what both the scanner and the tokenizer can tell of a page.
type summary struct {
	titles, bases []string // the first of each counts
	links         []string
}

// tokenize is the reference: the same job done with x/net/html's tokenizer.
func tokenize(body []byte) (sum summary) {
	z := html.NewTokenizer(bytes.NewReader(body))
	var open document
	templates, inTitle, inRawText := 0, false, false
	for kind := z.Next(); kind != html.ErrorToken; kind = z.Next() {
		if inTitle && kind == html.TextToken {
			sum.titles[len(sum.titles)-1] = string(z.Text())
		}
		inTitle = false
		rawName, more := z.TagName()
		name, attrs := string(rawName), map[string]string{}
		for more {
			var key, value []byte
			key, value, more = z.TagAttr()
			attrs[string(key)] = string(value)
		}
		_, shadow := attrs["shadowrootmode"]
		e, t := elements[name], tag{element: elements[name], selfClosing: kind == html.SelfClosingTagToken}
		if kind != html.EndTagToken && slices.Contains([]element{elemBreakout, elemLine, elemImg, elemEmbed, elemMeta}, e) {
			open.leaveForeign()
		}
		wasForeign := open.inForeign()
		switch {
		case name == "":
		case kind == html.EndTagToken && name == "template":
			templates = max(0, templates-1)
		case kind == html.EndTagToken:
			if !inRawText {
				open.endTag(e)
			}
		case name == "svg", name == "math", open.inForeign() && (e == elemIsland || name == "title"):
			open.openForeign(&t)
			z.NextIsNotRawText()
		case open.inForeign() && name != "a", name == "noscript":
			z.NextIsNotRawText()
		case name == "template" && (templates > 0 || !shadow):
			templates++
		case templates > 0:
		case name == "title":
			sum.titles, inTitle = append(sum.titles, ""), true
		default:
			sum.addLinks(name, attrs, open.inForeign())
		}
		if name != "" {
			inRawText = name == "title" && kind != html.EndTagToken && !wasForeign
		}
		z.AllowCDATA(open.inForeign())
	}
	return sum
}

func (sum *summary) addLinks(name string, attrs map[string]string, foreign bool) {
	href, hasHref := attrs["href"]
	if !hasHref && foreign {
		href, hasHref = attrs["xlink:href"]
	}
	var source string
	switch {
	case (name == "a" || name == "area") && hasHref:
		sum.links = append(sum.links, href)
	case name == "base" && hasHref:
		sum.bases = append(sum.bases, href)
	case name == "frame" || name == "iframe":
		source = attrs["src"]
	case name == "meta" && equalFold([]byte(attrs["http-equiv"]), "refresh"):
		source, _ = ParseRefresh(attrs["content"])
	}
	if strings.Trim(source, whitespace) != "" {
		sum.links = append(sum.links, source)
	}
}

var (
	lineBreaks = regexp.MustCompile(`[\r\n]+`)

	// In a script's comment, the tokenizer forgets the comment at a "<" that starts
	// no tag. The HTML Standard and the scanner do not.
	tokenizerDeparts = regexp.MustCompile(`(?is)<script.*<!--.*<[^/a-z].*<script`)
)

// plain removes differences that no URL or title can show.
func plain(s string) string { return lineBreaks.ReplaceAllString(string([]rune(s)), "\n") }

func first(list []string) string { return append(list, "")[0] }

func compareWithTokenizer(t *testing.T, body []byte) {
	t.Helper()
	p := new(Scanner).Scan(body, "text/html; charset=utf-8")
	want := tokenize(p.Text)
	title := strings.Join(strings.FieldsFunc(plain(first(want.titles)), func(r rune) bool { return strings.ContainsRune(whitespace, r) }), " ")
	same := (p.Title == title || len(title) > MaxTitle) && plain(string(p.Base)) == plain(first(want.bases)) &&
		slices.EqualFunc(p.Links, want.links, func(l Link, url string) bool { return plain(string(l.URL)) == plain(url) })
	if !same && !tokenizerDeparts.Match(p.Text) {
		t.Fatalf("%q\nscanner:   %q %q %q\ntokenizer: %q", body, p.Title, p.Base, urls(p), want)
	}
}

func FuzzScan(f *testing.F) {
	f.Add([]byte(richPage))
	for markup := range linkCases {
		f.Add([]byte(markup))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		compareWithTokenizer(t, body)
		p := (&Scanner{Resources: true, Targets: true}).Scan(body, "")
		for _, link := range p.Links {
			p.LinkText(link)
		}
	})
}

// Random bytes seldom spell a tag, so this test shuffles pieces of markup.
func TestShuffledMarkupMatchesTokenizer(t *testing.T) {
	pieces := strings.Split(`<a href=1>|<a href="|<a |<p |<p>|</p|<i x='|href|=|="|"|'|>|>|<|/| |`+"\n|\x00|\xff|"+
		`<!--|-->|--!>|-|<!|<?|</|<script>|</script>|<script|<title>|</title>|<style>|</style|<svg>|</svg>|<svg|<desc>|</desc>|`+
		`<![CDATA[|]]>|<template>|</template>|<base href=|<iframe src=|</iframe>|&amp|&not|&#|x|41|;|é`, "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var body []byte
		for range random.IntN(40) {
			body = append(body, pieces[random.IntN(len(pieces))]...)
		}
		compareWithTokenizer(t, body)
	}
}

// benchmarkPages returns the pages under the folder that HTMLSCAN_PAGES names,
// or else one made-up page.
func benchmarkPages(b *testing.B) (pages [][]byte) {
	b.Helper()
	dir := os.Getenv("HTMLSCAN_PAGES")
	if dir == "" {
		const item = `<li class="entry"><a href="../ports/dover.html#tides">Dover</a><p>High water is at <span class="time">6:12</span>.</p></li>`
		return [][]byte{[]byte("<meta charset=utf-8><title>Ports</title>" + strings.Repeat(item, 300))}
	}
	site := os.DirFS(dir)
	err := fs.WalkDir(site, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".html" {
			return err
		}
		page, err := fs.ReadFile(site, path)
		pages = append(pages, page)
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	return pages
}

func BenchmarkScan(b *testing.B) {
	pages := benchmarkPages(b)
	run := func(name string, scan func([]byte)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(bytes.Join(pages, nil))))
			for b.Loop() {
				for _, page := range pages {
					scan(page)
				}
			}
		})
	}
	var s Scanner
	run("scanner", func(page []byte) { s.Scan(page, "text/html") })
	run("tokenizer", func(page []byte) { // only splits the page, which is less work
		z := html.NewTokenizer(bytes.NewReader(page))
		for z.Next() != html.ErrorToken {
			z.Raw()
		}
	})
}
