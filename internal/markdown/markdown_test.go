package markdown

import (
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/internal/extract"
	"github.com/autothrottle/autothrottle/internal/weburl"
)

func convert(t *testing.T, markup string) string {
	t.Helper()
	doc, err := extract.Parse([]byte(markup))
	if err != nil {
		t.Skip(err)
	}
	before := extract.HTML(doc)
	text, err := Convert(doc, weburl.NewBase("http://h.test/d/p", nil))
	if err != nil {
		t.Fatal(err)
	}
	if extract.HTML(doc) != before {
		t.Error("the tree was changed")
	}
	return text
}

const prose = "High water is at six."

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
	{"text stays text", "<p>&lt;b&gt; &amp;lt; *a* \x1b[0m 2<sup>31</sup>", `&lt;b&gt; &amp;lt; \*a* [0m 2<sup>31</sup>`},
	{"emphasis", `<b>a</b> <b>Note:</b>b <em><code>n</code></em>th`, "**a** <b>Note:</b>b ´n´th"},
	{"inline code", `<code>a</code><code>&lt;b</code> <code><a href=a>c</a></code>`, "´a<b´ [´c´](http://h.test/d/a)"},
	{"code block", "<div class=highlight-go><pre><span class=linenos>1</span>a &lt; b\n\n\n\t```\n</pre></div>", "´´´´go\na < b\n\n\n\t´´´\n´´´´"},
	{"code in a quote", "<blockquote><p>q</p><pre>a\n b</pre></blockquote>", "> q\n> \n> ´´´\n> a\n>  b\n> ´´´"},
	{"signature", `<dl><dt class=sig>f(<em>*a</em>)<a class=headerlink href=#f>¶</a><dd>Does.</dl>`, "´f(*a)´\n\nDoes."},
	{"outline", `<dl><dt>a<dd><dl><dt>b</dl><dt>c</dl>`, "- a\n  \n  - b\n- c"},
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
	{"layout table", "<table><tr><td><h1>T</h1><td>a</table>", "# T\n\na"},
}

func TestConvert(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got, want := convert(t, c.markup), strings.ReplaceAll(c.want, "´", "`")+"\n"; got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
	if got := convert(t, ""); got != "" {
		t.Errorf("an empty page gives %q", got)
	}
}

func FuzzConvert(f *testing.F) {
	for _, c := range cases {
		f.Add(c.markup)
	}
	f.Fuzz(func(t *testing.T, markup string) {
		if got := convert(t, markup); got != printable(got) {
			t.Errorf("control character or invalid UTF-8 in %q", got)
		}
	})
}
