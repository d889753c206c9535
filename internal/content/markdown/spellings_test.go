package markdown

import (
	"errors"
	"strings"
	"testing"
)

var (
	sentences = strings.Repeat("<p>The office publishes the height of the tide for every hour, and the pilots check it against the gauge.</p>", 16)
	bigMenu   = "<nav>" + strings.Repeat("<a href=/>stray menu entry</a> ", 120) + "</nav>"
	bigFooter = "<footer>" + strings.Repeat("<p>A stray family firm that has sold boats and chandlery on this coast since the war, with love.", 6) + "</footer>"
)

// Each is tried alone and at the end of a long article, where the model has the say.
func TestSpellingsOfGenerators(t *testing.T) {
	for name, c := range map[string][2]string{
		"address":        {`<div class=contact><h2>Contact</h2><address>1 Quay Street<br>Leith</address></div>`, "## Contact\n\n1 Quay Street  \nLeith"},
		"definitions":    {`<dl><dt>Weight<dd>3 kg<dt>Size<dd>4 m</dl>`, "Weight\n\n3 kg\n\nSize\n\n4 m"},
		"heading":        {`<h2 id=share>Share</h2><p>Give the folder to your team.`, "## Share\n\nGive"},
		"two headings":   {`<h2 class=share>Share</h2><h3 class=share>Links</h3><p>Give the folder to your team.`, "## Share\n\n### Links\n\nGive"},
		"Bootstrap tabs": {`<ul class="nav nav-tabs"><li><button role=tab>A</button><li><button role=tab>B</button></ul><div><div role=tabpanel>one</div><div role=tabpanel>two</div></div>`, "**A**\n\none\n\n**B**\n\ntwo"},
		"wrapped tabs":   {`<div><ul><li><a role=tab href=#a>A</a><li><a role=tab href=#b>B</a></ul></div><div role=tabpanel>one</div><div role=tabpanel hidden>two</div>`, "**A**\n\none\n\n**B**\n\ntwo"},
		"plain tabs":     {`<div class=tabs><div><button class=tab>A</button><button class=tab>B</button></div><div class=tab-panel>one</div><div class=tab-panel hidden>two</div></div>`, "**A**\n\none\n\n**B**\n\ntwo"},
		"accordion":      {`<div class=accordion-item><h2><button aria-expanded=false>Mooring</button></h2><div class=collapse>Pontoon C.</div></div>`, "## Mooring\n\nPontoon C."},
		"disclosure":     {`<button aria-expanded=false>Lieferung</button><div hidden><p>Drei Tage.</div>`, "Lieferung\n\nDrei Tage."},
		"question":       {`<h3>可以吗？</h3><div hidden>可以。</div>`, "可以。"},
		"GitHub code":    {`<div class="highlight highlight-text-html-basic"><pre>a</pre></div><pre lang=go>b</pre><pre lang=en>c</pre>`, "```html\na\n```\n\n```go\nb\n```\n\n```\nc"},
		"highlight.js":   {`<pre><code class="hljs elixir">a</code></pre>`, "```elixir\n"},
		"Hexo":           {`<figure class="highlight nim"><table><tr><td class=gutter><pre>1</pre><td><pre>a</pre></table></figure>`, "```nim\na\n"},
		"Docusaurus":     {"<pre><div>a<br></div><div><span>\n</span><br></div><div>b<br></div></pre>", "a\n\nb"},
		"Shiki":          {`<pre><span class=line>a</span><span class=line></span><span class=line>b</span></pre>`, "a\n\nb"},
		"Doxygen":        {"<div class=fragment><div class=line>a {</div>\n<div class=line>  b</div></div>", "```\na {\n  b\n```"},
		"GitHub math":    {`<p>So <math-renderer>$a_{1}^*$</math-renderer>.`, "$a_{1}^*$"},
		"KaTeX display":  {`<span class=katex-display><math><mi>y</mi></math></span>`, "$$\ny\n$$"},
		"KaTeX as HTML":  {`<p>So <span class=katex><span class=katex-html aria-hidden=true>x=1</span></span>.`, "So x=1."},
		"MathJax 2":      {`<p>So <span class=MathJax><math><mi>x</mi></math></span><script type=math/tex>x</script>.`, "So $x$."},
		"dollars":        {`<script>MathJax={tex:{inlineMath:[["$","$"]]}}</script><p>So $a_{1}^*$ costs $5 *or* $6.`, `So $a_{1}^*$ costs $5 \*or\* $6.`},
		"environment":    {`<script src=/mathjax.js></script><p>\begin{align}a_{1}\end{align}`, "$$\n\\begin{align}a_{1}\\end{align}\n$$"},
		"MediaWiki":      {`<h2>History<span class=mw-editsection>[edit]</span></h2><p>Old <span class=lazy-image-placeholder data-src=/a.png></span>`, "## History\n\nOld ![](http://h.test/a.png)"},
		"Hugo Book":      {`<blockquote class="book-hint warning">Hot.</blockquote>`, "> [!WARNING]\n> Hot."},
		"DITA":           {`<div class="note warning">Hot.</div>`, "> [!WARNING]\n> Hot."},
		"DocFX":          {`<div class=WARNING><h5>Warning</h5><p>Hot.</div>`, "> [!WARNING]\n> Hot."},
		"Doxygen's note": {`<dl class="section warning"><dt>Warning<dd>Hot.</dl>`, "> [!WARNING]\n> Hot."},
		"lazy switch":    {`<p>See <img src=/a.png data-lazy=true>`, "/a.png"},
		"lazy picture":   {`<p>See <picture><source data-srcset=/a.png><img src=/blank.gif></picture>`, "/a.png"},
		"zoom":           {`<p>See <button><span class=sr-only>Zoom</span><img src=/a.png></button>`, "/a.png"},
	} {
		for _, before := range []string{"", sentences} {
			got, _ := convert(t, bigMenu+"<main><h1>Tides</h1>"+before+c[0]+"</main>"+bigFooter, Options{})
			if !strings.Contains(got, c[1]) || strings.Contains(got, "stray") {
				t.Errorf("%s, after %d bytes: want %q in %q", name, len(before), c[1], got[max(0, len(got)-200):])
			}
		}
	}
}

func TestMostOfAPageIsNeverLost(t *testing.T) {
	for name, markup := range map[string]string{
		"hidden main":       bigMenu + `<main hidden>` + sentences + `</main>`,
		"hidden in main":    bigMenu + `<main><h1>Tides</h1>` + strings.ReplaceAll(sentences, "<p>", "<p hidden>") + `</main>`,
		"hidden in pieces":  `<h1>Tides</h1>` + strings.Repeat("<p hidden>They check it against the gauge.", 16),
		"main in a nav":     bigFooter + `<div class=navigation><main>` + sentences + `</main></div>`,
		"unclosed template": `<a href=/>Home</a><template><main>` + sentences + `</main>`,
		"unclosed iframe":   `<a href=/>Home</a><iframe src=/a /><main>` + sentences + `</main>`,
	} {
		if got, _ := convert(t, markup, Options{}); strings.Count(got, "the gauge") != 16 {
			t.Errorf("%s: got %.200q", name, got)
		}
	}
}

func TestARequestForScriptsIsNoContent(t *testing.T) {
	got, err := convert(t, `<body><noscript>Please enable JavaScript.</noscript><div id=root></div><script src=a.js></script>`, Options{})
	if !errors.Is(err, ErrNeedsScript) {
		t.Errorf("got %q, %v", got, err)
	}
}
