package maincontent

import (
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func parse(t *testing.T, markup string) *html.Node {
	t.Helper()
	doc, err := html.Parse(strings.NewReader(markup))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func mainText(t *testing.T, markup string) (text string) {
	t.Helper()
	doc := parse(t, markup)
	changes := Find(doc, NewView(doc, nil, nil))
	var walk func(n *html.Node, keep bool)
	walk = func(n *html.Node, keep bool) {
		if change, ok := changes[n]; ok {
			keep = change
		}
		if keep && n.Type == html.TextNode {
			text += n.Data + " "
		}
		for child := range n.ChildNodes() {
			walk(child, keep)
		}
	}
	walk(doc, false)
	return text
}

func TestFindWithoutLandmarks(t *testing.T) {
	for language, sentence := range map[string]string{
		"English":  "The office publishes the height of the tide for every hour, and the pilots check it against the gauge. ",
		"Russian":  "Управление порта публикует высоту прилива на каждый час, а лоцманы сверяют её с показаниями прибора на причале. ",
		"Japanese": "港湾事務所は一年の毎時の潮位を公表しており、水先人はそれを岸壁の計器と照らし合わせて確認している。",
	} {
		paragraphs := strings.Repeat("<p>"+strings.Repeat(sentence, 3), 5)
		links := "<ul>" + strings.Repeat("<li><a href=/x>stray link here</a>", 20) + "</ul>"
		got := mainText(t, `<div>`+links+`</div><div><div><h1>Headline</h1>`+paragraphs+`<p>Short.<pre>listing</pre><figure><img src=a.png><figcaption>Photo of the quay</figure>`+paragraphs+
			`<div class=share-buttons><a href=/s>stray share</a></div></div><div class=widget>`+links+`</div></div><div class=copyright>stray rights</div>`)
		if strings.Count(got, sentence) != 30 || strings.Contains(got, "stray") {
			t.Errorf("%s: got %q", language, got)
		}
		for _, want := range []string{"Headline", "Short.", "listing", "the quay"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s: %q is missing", language, want)
			}
		}
	}
}

func TestAnIndexIsContent(t *testing.T) {
	got := mainText(t, `<nav><a href=/>stray</a></nav><main><h1>Index</h1><ul>`+strings.Repeat("<li><a href=/x>an entry</a>", 500))
	if n := strings.Count(got, "an entry"); n != 500 || strings.Contains(got, "stray") {
		t.Errorf("%d entries in %.50q", n, got)
	}
}

func TestThreadKeepsItsAuthors(t *testing.T) {
	post := `<div class=post><aside class=author><a href=/u>skipper</a><ul><li>Posts: 12</ul></aside><div class=post-body><p>` +
		strings.Repeat("I moored there last year, and the tide was higher than I had thought. ", 5) + `</div></div>`
	got := mainText(t, `<div itemtype=https://schema.org/DiscussionForumPosting>`+strings.Repeat(post, 6))
	if n := strings.Count(got, "skipper"); n != 6 {
		t.Errorf("%d authors in %q", n, got)
	}
}

func TestDescribe(t *testing.T) {
	got := Describe(parse(t, `<html lang=no><title> A
		title</title><meta property=og:description content=D><svg><title>icon</title></svg><script type=application/ld+json>
		{"@graph": [{"@type": "WebSite", "author": "site"},
		{"@type": ["NewsArticle"], "author": [{"name": "A"}, "B"], "datePublished": "2020-01-02"}]}</script>`))
	if want := (About{"A title", "D", "A, B", "2020-01-02", "no", isArticle}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestModelIsReadAsWritten(t *testing.T) {
	if model, _ := builtIn(); model.String() != strings.ReplaceAll(modelText, "\r", "") {
		t.Error("model.txt changes when it is read and written")
	}
}
