package markdown

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/JohannesKaufmann/dom"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/maincontent"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

func convert(t *testing.T, markup string, options Options) (string, error) {
	t.Helper()
	doc, err := extract.Parse([]byte(markup))
	if err != nil {
		t.Skip(err)
	}
	before := extract.HTML(doc)
	text, err := Convert(doc, weburl.NewBase("http://h.test/d/p", nil), options)
	if extract.HTML(doc) != before {
		t.Error("the tree was changed")
	}
	return text, err
}

const prose = "High water is at six."

var long = strings.TrimSpace(strings.Repeat(prose+" ", 8))

// In want, ´ stands for a backquote.
var cases = []struct{ name, markup, want string }{
	{"main", `<p>Site<main><h1>T<a href="#t">¶</a></h1><nav>Up</nav><aside>` + prose + `</aside></main>`, "# T\n\n" + prose},
	{"empty main", `<main></main><p>` + prose, prose},
	{"lone article", `<p>Site<article><header><h1>T</h1></header>` + prose + `<footer>By me</footer></article>`, "# T\n\n" + prose + "\n\nBy me"},
	{"several articles", `<article>` + prose + `</article><article>b</article>`, prose + "\n\nb"},
	{"named content", `<p>Site<div id=content>` + prose + `</div>`, prose},
	{
		"no landmarks",
		`<div class=navheader>Prev</div><header><a href=/>Home</a></header><header><h1>T</h1></header>` +
			`<div class="a sidebar"><a href=x>X</a></div><div class=sidebar>Aside</div><div class=has-nav>` + prose + `</div><div id=footer>©</div>`,
		"# T\n\nAside\n\n" + prose,
	},
	{"nothing but navigation", `<nav><a href=a>A</a></nav>`, "[A](http://h.test/d/a)"},
	{"unseen", `<p hidden>a<p style="display: none">b</p><script>c</script><button>Copy</button><div role=tabpanel hidden>d</div>`, "d"},
	{
		"links",
		`<a href="../a(1)?b=c/d#e f">[x]</a> <a href="javascript:go()">js</a> <a href=mailto:a@h.test>m</a> <a name=n>n</a>`,
		`[\[x\]](http://h.test/a\(1\)?b=c/d#e%20f) js [m](mailto:a@h.test) n`,
	},
	{"images", `<img src=a.png alt="a]"> <img src="data:,x" alt=b>`, `![a\]](http://h.test/d/a.png) b`},
	{"card", `<a href=a><h2>T</h2><p>text</p></a>`, "## [T](http://h.test/d/a)\n\ntext"},
	{"text stays text", "<p>&lt;b&gt; &amp;lt; *a* \x1b[0m 2<sup>31</sup>", `&lt;b> &amp;lt; \*a\* [0m 2<sup>31</sup>`},
	{"emphasis", `<b>a</b> <b>Note:</b>b <em><code>n</code></em>th`, "**a** <b>Note:</b>b <i>´n´</i>th"},
	{"inline code", `<code>a</code><code>&lt;b</code> <code><a href=a>c</a></code>`, "´a<b´ [´c´](http://h.test/d/a)"},
	{"code block", "<div class=highlight-go><pre><span class=linenos>1</span>a &lt; b\n\n\n\t```\n</pre></div>", "´´´´go\na < b\n\n\n\t´´´\n´´´´"},
	{"code in a quote", "<blockquote><p>q</p><pre>a\n b</pre></blockquote>", "> q\n>\n> ´´´\n> a\n>  b\n> ´´´"},
	{"signature", `<dl><dt class=sig>f(<em>*a</em>)<a class=headerlink href=#f>¶</a><dd>Does.</dl>`, "´f(*a)´\n\nDoes."},
	{"outline", `<dl><dt>a<dd><dl><dt>b</dl><dt>c</dl>`, "- a\n  - b\n- c"},
	{"lists", `<ol start=3><li>a</ol><ul><li><section><h2>T</h2></section></ul>`, "3. a\n\n## T"},
	{
		"table",
		"<table><caption>C</caption><tr><th>a<th>b<tr><td>x|y <code>||</code><td><ul><li>1<li>2</ul><pre>p\n\nq</pre></table>",
		"C\n\n| a | b |\n| --- | --- |\n| x\\|y ´\\|\\|´ | - 1<br>- 2<br>´p´<br>´q´ |",
	},
	{
		"spans",
		"<table><tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>d<tr><td colspan=999999999>e</table>",
		"|  |  |  |  |\n| --- | --- | --- | --- |\n| a | b |  | c |\n|  | d |\n| e |",
	},
	{"nested lists", "<ul><li>a<ol><li>b<li><p>c<p>d</ol><li>e</li><ul><li>f</ul></ul>g", "- a\n  1. b\n  2. c\n\n     d\n- e\n  - f\n\ng"},
	{"tasks", `<ul><li><input type=checkbox checked> a<li><p><label><input type=checkbox></label> b</ul>`, "- [x] a\n- [ ] b"},
	{"a checkbox that folds", `<ul><li><input type=checkbox><div>a</div></ul>`, "- a"},
	{"line breaks", "a<br>- b<br><br>1. c <h2>d<br>#</h2>", "a  \n\\- b\n\n1\\. c\n\n## d \\#"},
	{"few escapes", `a_b 2 * 3 x[0] C:\dir a < b ~5 AT&T`, `a_b 2 * 3 x[0] C:\dir a < b ~5 AT&T`},
	{"deep quotes", strings.Repeat("<blockquote>", 100) + "a", strings.Repeat("> ", maxNesting) + "a"},
	{"spans set apart by style", `<span>Price</span><span>12</span> <span>wo</span><span>rd</span>`, "Price 12 word"},
	{"headline above the article", `<header><h1>T</h1><a href=/>Home</a></header><main><p>` + long, "# T\n\n" + long},
	{"only a picture", `<div><a href=/>Home</a></div><nav><img src=l.png></nav><main><img src=a.png></main>`, "[Home](http://h.test/)\n\n![](http://h.test/d/a.png)"},
	{"buttons in headings", `<h1>T <button>Copy path</button></h1><h2><button>Fees</button></h2>`, "# T\n\n## Fees"},
	{"content outside a main that is loading", `<main>Loading</main><div hidden><p>` + long, "Loading\n\n" + long},
	{"unclosed select", `<select><option><p>` + long, long},
	{"answer under a heading", `<h3><button aria-expanded=false>Fees</button></h3><div hidden>None.</div>`, "### Fees\n\nNone."},
	{"related links", `<main><p>` + long + `</p><div class=related-posts><h3>Related</h3><a href=a>A</a></div></main>`, long},
	{"logo", `<header><h1><a href=/>Site</a></h1></header><main><p>` + long, long},
	{"unclosed nav", `<nav><a href=/>Home</a><div><p>` + long + long + long, "[Home](http://h.test/)\n\n" + long + long + long},
	{"unclosed button", `<button>Menu<p>` + long, "Menu\n\n" + long},
	{"unclosed heading", `<h1>T<p>a<p>b`, "# T\n\na\n\nb"},
	{"hidden until a script runs", `<div style="display:none"><p>` + long + `</div>`, long},
	{
		"streamed",
		`<main>a<!--$?--><template id=B:0></template><!--$--><p>Loading</p><!--/$-->...<!--/$-->d</main>` +
			`<div hidden id=S:0><p>b</p><template id=P:1></template></div><div hidden id=S:1><p>c</p></div>`,
		"a\n\nb\n\nc\n\nd",
	},
	{"accordion", `<button aria-expanded=false aria-controls=a>Why?</button><div id=a hidden>So.</div><details><summary>How</summary>Thus.</details>`, "Why?\n\nSo.\n\nHow\n\nThus."},
	{"tabs", `<ul><li role=tab>a<li role=tab>b</ul><div><div role=tabpanel>1</div><div role=tabpanel hidden>2</div></div>`, "**a**\n\n1\n\n**b**\n\n2"},
	{"tabs without panels", `<div><label>a</label><label>b</label></div>`, "a\n\nb"},
	{
		"alerts",
		`<div class="admonition danger"><p class=admonition-title>Loss</p><p>a</div><div class=note><h3>Note</h3>b</div><div class="text-info">c</div>`,
		"> [!CAUTION]\n> **Loss**\n>\n> a\n\n> [!NOTE]\n> b\n\nc",
	},
	{
		"lazy and zoomable images",
		`<img src=blank.gif data-lazy-src=a.png><noscript><img src=a.png></noscript> <img srcset="b,1.png 1x, b,2.png 2x"> <button><img src=c.png></button>`,
		"![](http://h.test/d/a.png) ![](http://h.test/d/b,2.png) ![](http://h.test/d/c.png)",
	},
	{"TeX source", `<span class=math>\(a_1 &lt;b\)</span><div class=math>\[x^*\]</div><script type=math/tex>y</script>`, "$a_1 < b$\n\n$$\nx^*\n$$\n\n$y$"},
	{"TeX in text", `<script src=mathjax.js></script>a \(b_*\) c`, "a $b_*$ c"},
	{
		"KaTeX",
		`<span><math><semantics><mi>π</mi><annotation encoding=application/x-tex>\pi</annotation></semantics></math></span><span aria-hidden=true>π</span>`,
		`$\pi$`,
	},
	{"MathML", `<math><mfrac><msup><mi>a</mi><mn>2</mn></msup><msqrt><mi>b</mi></msqrt></mfrac></math>`, `$\frac{a^{2}}{\sqrt{b}}$`},
	{"numbers beside code", "<table><tr><td><pre>1\n2</pre><td><pre><code data-lang=go>a\n\tb</code></pre></table>", "´´´go\na\n\tb\n´´´"},
	{"a row for each line", `<table><tr><td class=blob-num><td>a<tr><td class=blob-num><td><tr><td class=blob-num><td> b</table>`, "´´´\na\n\n b\n´´´"},
	{"lines of code", `<div class=language-ts><span>ts</span><pre><span class=line><span class=ln>1</span>a</span><span class=line> <span class=number>2</span></span></pre></div>`, "´´´ts\na\n 2\n´´´"},
	{"countdown", `<ol reversed><li>c<li hidden>x<li>b<li>a</ol>`, "3. c\n2. b\n1. a"},
	{"given numbers", `<ol><li value=9>a</li><ul><li>b</ul><li>c<li value=20>d<li><li>e</ol>`, "9. a\n   - b\n10. c\n20. d\n22. e"},
	{"given number in an inner list", `<ul><li>a<ol><li value=7>b</ol></ul>`, "- a\n\n  7. b"},
	{"countdown past zero", `<ol reversed start=0><li>a<li>b</ol>`, "0. a\n- -1. b"},
	{"ruby", `<ruby>満<rp>(<rt>まん<rp>)</rp>潮<rt>ちょう</ruby>は <ruby>汉<rt>hàn</rt>字<rt>zì</ruby>`, "満潮(まんちょう)は 汉字(hàn zì)"},
	{
		"struck out",
		`<style>a:hover{text-decoration:line-through} /* c */ p .x, .y { color: red; text-decoration: line-through }</style><p>` +
			`<span style="TEXT-DECORATION: red line-through">1</span> or <span class=line-through>2</span> or <span class=oldPrice>€3.50</span> or ` +
			`<span class=x>4</span> or <a class=hover:line-through>5</a> or <span class=price-compare>€6 €7</span> or <span class=gold-price>8</span>`,
		"~~1~~ or ~~2~~ or ~~€3.50~~ or ~~4~~ or 5 or €6 €7 or 8",
	},
	{
		"buttons that are content",
		`<div><button><span>get</span><span>/tides/{port}</span></button></div><p>Mind the <button>ebb</button>.</p><button>Copy</button>` +
			`<table><tr><td><button>port</button><td>object <button>Edit</button></table>`,
		"get /tides/{port}\n\nMind the ebb.\n\n|  |  |\n| --- | --- |\n| port | object |",
	},
	{
		"utility classes",
		`<p>a<p class=tw-hidden>x<p class=d-none>x<p class="hidden md:block">b<p class=md:hidden>x<p class="d-none d-lg-flex">c<p class="d-block d-md-none">x` +
			`<p class=overflow-hidden>d<p class=print:hidden>e<p class=hidden-xs>f<p class=visible-xs>x<p class="md:hidden lg:block">g<p data-unshown>x`,
		"a\n\nb\n\nc\n\nd\n\ne\n\nf\n\ng",
	},
	{
		"more utility classes",
		`<p class="visible-xs visible-lg">a<p class="hidden xs:block">b<p class="hidden @md:list-item">c<p class="hidden tw-md:line-clamp-2">d` +
			`<p class=tw:hidden>x<p class=ng-hide>x<p style="display:none;display:block">e`,
		"a\n\nb\n\nc\n\nd\n\ne",
	},
	{
		"twin for screen readers",
		`<p>Now <span class=sr-only>€12</span><span aria-hidden=true>€12</span>, <span aria-hidden=true>×</span><span class=sr-only>Close</span>`,
		"Now €12,",
	},
	{"source of a long comment", `<div><p>` + long + `</div><div class=tw-hidden>**` + long + `**</div>`, long},
	{
		"endpoints",
		`<div><button><b>post</b> /2010/Calls</button></div><div><button>GET v1/x</button></div><button>Get $5/month</button><button>Delete</button>`,
		"**post** /2010/Calls\n\nGET v1/x",
	},
	{"button that opens a sentence", `<p><button>Save</button> stores the file.`, "Save stores the file."},
	{"ruby in other places", `<ruby><span>東<rt>ひがし</rt></span></ruby><pre><ruby>潮<rt>しお</ruby></pre>`, "東(ひがし)\n\n´´´\n潮(しお)\n´´´"},
	{
		"struck out by other rules",
		`<style>@media screen{.a{text-decoration:line-through}} .b,a:hover{text-decoration:line-through} @media print{.c{text-decoration:line-through}}</style>` +
			`<p><span class=a>1</span> or <span class=b>2</span> or <span class=c>3</span> or <span class=price--old>1&nbsp;299,00 €</span>`,
		"~~1~~ or ~~2~~ or 3 or ~~1 299,00 €~~",
	},
	{"layout table", "<table><tr><td><h1>T</h1><td>a</table>", "# T\n\na"},
}

func TestConvert(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, err := convert(t, c.markup, Options{})
			if want := strings.ReplaceAll(c.want, "´", "`") + "\n"; got != want {
				t.Errorf("got (%v)\n%s\nwant\n%s", err, got, want)
			}
		})
	}
}

func selectors(t *testing.T, texts string) (list []*extract.Selector) {
	t.Helper()
	for text := range strings.FieldsSeq(texts) {
		selector, err := extract.Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, selector)
	}
	return list
}

func TestSelectorsAndEmptyPages(t *testing.T) {
	const page = `<nav>a</nav><main>b<i>c</i></main><div hidden>d<p>e</div>`
	for _, c := range []struct {
		markup, content, drop, want string
		err                         error
	}{
		{markup: page, content: "div nav p", want: "a\n\nd\n\ne\n"},
		{markup: page, drop: "i", want: "b\n"},
		{markup: page, content: "div", drop: "//p", want: "d\n"},
		{markup: page, content: "table", err: ErrNoMatch},
		{markup: page, drop: "body", err: ErrAllDropped},
		{markup: page, content: "p", drop: "div", err: ErrAllDropped},
		{markup: `<div id=app></div><script src=app.js></script>`, drop: "div", err: ErrNeedsScript},
		{markup: "", err: ErrNoText},
	} {
		got, err := convert(t, c.markup, Options{selectors(t, c.content), selectors(t, c.drop)})
		if got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestAFragmentIsSeenAsPartOfItsPage(t *testing.T) {
	doc, err := extract.Parse([]byte(`<style>.x{text-decoration:line-through}</style>` + sentences +
		`<div><span class=x>€18</span> €12<p hidden>` + long + `</div><div hidden>asked for</div>`))
	if err != nil {
		t.Fatal(err)
	}
	convert := Fragments(doc, weburl.NewBase("http://h.test/", nil))
	for i, want := range []string{"~~€18~~ €12", "asked for"} {
		if got := convert(selectors(t, "div")[0].Select(doc)[i]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// It would not end if every choice of ancestors were tried.
func TestARuleOfThePageIsCheapInADeepTree(t *testing.T) {
	got, _ := convert(t, `<style>x div div div{text-decoration:line-through}</style>`+strings.Repeat("<div>", 500)+strings.Repeat("<div>a</div>", 1000), Options{})
	if strings.Count(got, "a") != 1000 || strings.Contains(got, "~") {
		t.Errorf("got %.50q", got)
	}
}

func TestFrontMatter(t *testing.T) {
	about := maincontent.About{Title: "a: \"b\"\n---", Language: "no"}
	for text, want := range map[string]string{
		"# T\n":                      "---\nurl: \"u\"\ntitle: \"a: \\\"b\\\"\\n---\"\nlanguage: \"no\"\n---\n\n# T\n",
		"---\ntitle: T\n---\ntext\n": "---\nurl: \"u\"\nlanguage: \"no\"\ntitle: T\n---\ntext\n",
	} {
		if got := WithFrontMatter(text, "u", about); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLinks(t *testing.T) {
	source := strings.ReplaceAll(`---
see: http://no.test/
---
# A & B
[a](1 "title") [![b](no.png)](<2 2>) [a label on
two lines](3_(x)?a&amp;b) ´[c](no)´ <http://4.test/> http://5.test/a. [http://no.test/](6\))
´´´´md
´´´
[d](no)
´´´´
<a href="7" rel=nofollow>e</a>
[f]: 8
[^1]: no
`, "´", "`")
	want := `<title>A &amp; B` + "\n" + `</title><a href="1"></a><a href="2 2"></a><a href="3_(x)?a&amp;b"></a><a href="http://4.test/"></a>` +
		`<a href="http://5.test/a"></a><a href="6)"></a><a href="7" rel=nofollow><a href="8"></a>`
	if got := string(Links([]byte(source))); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// Whatever the text and however its marks nest, a Markdown parser must read the same text back.
func TestTextSurvivesAParser(t *testing.T) {
	pieces := strings.Fields(`a b 1 é . ) ( [ ] ! * _ ~ # - + = | : \ ` + "`" + ` &amp; amp; &lt; > " --- 1. <br> <p> <b> </b> <i> </i> <s> </s>
		<code> </code> <sup> </sup> <a/href=x> </a> <h2> </h2> <ul><li> <li> </ul> <blockquote> </blockquote>`)
	pieces = append(pieces, " ", " ", " ", "a", "b")
	toHTML := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	random := rand.New(rand.NewPCG(1, 2))
	letters := func(markup string) string {
		doc, _ := extract.Parse([]byte(markup))
		return strings.NewReplacer(" ", "", "\n", "", "^", "").Replace(dom.CollectText(doc))
	}
	for range 5000 {
		markup := ""
		for range 1 + random.IntN(12) {
			markup += pieces[random.IntN(len(pieces))]
		}
		text, _ := convert(t, markup, Options{Content: selectors(t, "body")})
		var back strings.Builder
		if err := toHTML.Convert([]byte(text), &back); err != nil || letters(back.String()) != letters(markup) {
			t.Errorf("%q\nbecame %q\nwhich reads %q (%v)", markup, text, back.String(), err)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, c := range cases {
		f.Add(c.markup)
	}
	f.Fuzz(func(t *testing.T, markup string) {
		if got, _ := convert(t, markup, Options{}); got != printable(got) {
			t.Errorf("control character or invalid UTF-8 in %q", got)
		}
	})
}

// BenchmarkGrowth should take about ten times as long for ten times the input.
func BenchmarkGrowth(b *testing.B) {
	for _, shape := range [][3]string{
		{"spans", "", "<span>word </span>"},
		{"marks", "", "<b>a.</b>b<a href=x><i>c</i></a>"},
		{"paragraphs", "", "<p>word"},
		{"rows", "<table>", "<tr><td>row<td>3.5<td>3.5"},
		{"items", "<ul>", "<li><a href=x>word</a>"},
		{"lines", "", "- word<br>"},
		{"labels", "", "<label>a</label><label>b</label>."},
		{"readings", "<ruby>", "a<rt>b</rt>"},
		{"buttons", "", "<button>/a</button>"},
		{"posts", "", "<div><a href=u>me</a> 2020<p>" + long + "</div>"},
		{"quotes", "", strings.Repeat("<blockquote>word", 10)},
	} {
		for _, n := range []int{3000, 30000} {
			b.Run(fmt.Sprint(shape[0], "/", n), func(b *testing.B) {
				doc, err := extract.Parse([]byte(shape[1] + strings.Repeat(shape[2], n)))
				if err != nil {
					b.Fatal(err)
				}
				b.ReportAllocs()
				for b.Loop() {
					if _, err := Convert(doc, weburl.NewBase("http://h.test/", nil), Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
