package maincontent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// sentences are in languages whose words the model mostly does not know.
var sentences = map[string]string{
	"English":  "The office publishes the height of the tide for every hour, and the pilots check it against the gauge. ",
	"Finnish":  "Satamatoimisto julkaisee vuoroveden korkeuden joka tunnille, ja luotsit vertaavat sitä laiturin mittariin ennen lähtöä. ",
	"Russian":  "Управление порта публикует высоту прилива на каждый час, а лоцманы сверяют её с показаниями прибора на причале. ",
	"Arabic":   "ينشر مكتب الميناء ارتفاع المد لكل ساعة من السنة، ويقارنه المرشدون بقراءة المقياس على الرصيف قبل الإبحار. ",
	"Japanese": "港湾事務所は一年の毎時の潮位を公表しており、水先人はそれを岸壁の計器と照らし合わせて確認している。",
}

// inEachLanguage checks that what markup marks KEEP is kept, and that what it marks STRAY is not.
// In markup, TEXT stands for a sentence and TITLE for its first few words. A # is a running number.
func inEachLanguage(t *testing.T, markup string) {
	t.Helper()
	for n := 0; strings.Contains(markup, "#"); n++ {
		markup = strings.Replace(markup, "#", fmt.Sprint(n), 1)
	}
	for language, sentence := range sentences {
		letters := []rune(sentence)
		got := mainText(t, strings.NewReplacer("TEXT", sentence, "TITLE", string(letters[:len(letters)/3])).Replace(markup))
		if kept, want := strings.Count(got, "KEEP"), strings.Count(markup, "KEEP"); kept != want || strings.Contains(got, "STRAY") {
			t.Errorf("%s: %d of %d parts are kept, and %d stray ones", language, kept, want, strings.Count(got, "STRAY"))
		}
	}
}

var (
	paragraphs = strings.Repeat("<p>KEEP # TEXT TEXT TEXT</p>", 4)
	menu       = "<div><ul>" + strings.Repeat("<li><a href=/m#>STRAY #</a>", 12) + "</ul></div>"
)

func TestTextBetweenParagraphsIsKeptWhateverItIsCalled(t *testing.T) {
	for _, name := range []string{"sidebar", "related", "promo", "share-box", "comments", "footer", "widget"} {
		t.Run(name, func(t *testing.T) {
			box := `<div class=` + name + `><p><b>KEEP TITLE</b><p>KEEP TEXT TEXT</div>`
			inEachLanguage(t, `<meta property=og:type content=article>`+menu+`<div><h1>KEEP TITLE</h1>`+paragraphs+box+paragraphs+`<div class=`+name+`>KEEP TITLE TITLE.</div>`+paragraphs+`</div>`+menu)
		})
	}
}

func TestAChapterIsKeptWhole(t *testing.T) {
	pager := `<ul><li><a accesskey=p href=a.html>STRAY</a><li>STRAY TITLE<li><a accesskey=n href=b.html>STRAY</a></ul>`
	contents := `<div class=toc><dl>` + strings.Repeat(`<dt><a href=s#.html>KEEP # TITLE</a>`, 8) + `</dl></div>`
	note := `<div class=sidebar><p class=title><b>KEEP TITLE</b><div>KEEP TEXT TEXT</div></div>`
	inEachLanguage(t, pager+`<div><div><h1>KEEP TITLE</h1></div>`+contents+`<div class=highlights><div>KEEP TEXT</div></div>`+note+
		`<div><h2>KEEP TITLE</h2>`+paragraphs+note+`</div></div>`+pager)
}

func TestClutterIsKnownByItsShape(t *testing.T) {
	for name, clutter := range map[string]string{
		"teasers":    `<h3>STRAY</h3>` + strings.Repeat(`<div><a href=/a#><img src=#.jpg></a><h4><a href=/a#>STRAY # TITLE</a></h4><p>STRAY # TEXT</div>`, 4),
		"most read":  `<h3>STRAY</h3><ol>` + strings.Repeat(`<li><a href=/a#>STRAY # TITLE</a>`, 5) + `</ol>`,
		"dialog":     `<div class="ui modal"><p>STRAY TEXT TEXT</div>`,
		"share row":  `<span>STRAY</span>` + strings.Repeat(`<a href="https://s#.test/?u=https%3A%2F%2Fh.test">STRAY</a> `, 4),
		"newsletter": `<h3>STRAY TITLE</h3><p>STRAY TEXT<form><input type=email><button>STRAY</button></form>`,
		"comments": `<h3>STRAY 4</h3>` + strings.Repeat(`<div><div><img src=#.png><b>STRAY #</b> <time>3.4.2021 14:05</time></div><p>STRAY # TEXT</p><a href=?r=#>STRAY</a></div>`, 4) +
			`<form><p>STRAY TEXT</p><textarea name=t></textarea><input></form>`,
	} {
		article := `<h1>KEEP TITLE</h1>` + paragraphs + paragraphs
		t.Run(name+" after the article", func(t *testing.T) {
			inEachLanguage(t, menu+`<div><div>`+article+`</div><div>`+clutter+`</div></div>`+menu)
		})
		t.Run(name+" at its end", func(t *testing.T) {
			inEachLanguage(t, `<meta property=og:type content=article>`+menu+`<article>`+article+`<div>`+clutter+`</div></article>`+menu)
		})
	}
}

func TestAShortPostLosesItsCommentsAndTheirForm(t *testing.T) {
	post := `<article><h1>KEEP TITLE</h1><p>KEEP TEXT</article>`
	comment := `<div><div><img src=#.png><b>STRAY #</b> <time>3.4.2021 14:05</time></div><p>STRAY # TEXT</p><a href=?r=#>STRAY</a></div>`
	form := `<div><h2>STRAY</h2><form><p>STRAY TEXT<p>STRAY <textarea name=t></textarea><p>STRAY <input type=email></form></div>`
	for _, comments := range []int{0, 1, 8} {
		t.Run(fmt.Sprint(comments), func(t *testing.T) {
			inEachLanguage(t, menu+`<main>`+post+`<div>`+strings.Repeat(comment, comments)+form+`</div></main>`+menu)
		})
	}
}

func TestAShortPageKeepsTheTextBesideItsForm(t *testing.T) {
	inEachLanguage(t, menu+`<main><article><h1>KEEP TITLE</h1><p>KEEP TEXT</article><div><p>KEEP TEXT TEXT</p><form><input type=email><input></form></div></main>`+menu)
}

func TestTheFirstOfASeriesOfPostsIsNotTheArticle(t *testing.T) {
	post := `<article><h1>KEEP # TITLE</h1><p>KEEP # TEXT TEXT TEXT <time>3.4.2021</time></article>`
	inEachLanguage(t, menu+`<main><div>`+post+post+`</div><div>`+strings.Repeat(post, 4)+`<form><input type=email><input></form></div></main>`+menu)
}

func TestAListingKeepsItsTeasers(t *testing.T) {
	inEachLanguage(t, menu+`<main><h1>KEEP TITLE</h1>`+
		strings.Repeat(`<div><a href=/a#><img src=#.jpg></a><h2><a href=/a#>KEEP # TITLE</a></h2><p>KEEP # TEXT</div>`, 12)+`</main>`+menu)
}

func TestNotesAreKept(t *testing.T) {
	inEachLanguage(t, menu+`<main><h1>KEEP TITLE</h1>`+paragraphs+`<blockquote><p>KEEP TEXT<footer>KEEP TITLE</footer></blockquote>`+paragraphs+
		`<footer class=footnotes><ol><li>KEEP TEXT<li>KEEP TITLE</ol></footer></main>`+menu)
}

func TestASectionThatShowsAFieldIsNoSignUp(t *testing.T) {
	inEachLanguage(t, menu+`<main><h1>KEEP TITLE</h1>`+paragraphs+`<section><h2>KEEP TITLE</h2><p>KEEP TEXT TEXT<p>KEEP TEXT</p><input type=email></section>`+paragraphs+`</main>`+menu)
}

func TestReferencesAreNoTeasers(t *testing.T) {
	inEachLanguage(t, `<meta property=og:type content=article>`+menu+`<article><h1>KEEP TITLE</h1>`+paragraphs+paragraphs+
		`<section><h2>KEEP</h2><ol>`+strings.Repeat(`<li><a href=https://s#.test/a>KEEP TITLE TITLE</a>, 2019.`, 5)+`</ol></section></article>`+menu)
}

func TestTheLeadIsKept(t *testing.T) {
	inEachLanguage(t, menu+`<article><header><h1>KEEP TITLE</h1><p class=teaser>KEEP TEXT</p></header><div>`+paragraphs+paragraphs+`</div></article>`+menu)
}

func TestPostsKeepTheirBylines(t *testing.T) {
	post := `<div class=entry><div class=header><a href=/u>KEEP</a> on <time>2021-04-03</time></div><div class=body><p>KEEP # TEXT TEXT TEXT</div></div>`
	inEachLanguage(t, menu+`<main><h1>KEEP TITLE</h1>`+strings.Repeat(post, 4)+`</main>`+menu)
}

func TestALogoBeforeTheContentIsDropped(t *testing.T) {
	doc := parse(t, `<p><a href=/><img src=logo.png></a></p><h1>Tides</h1><p><a href=big.png><img src=small.png></a><p>`+sentences["English"])
	changes, logo := Find(doc, NewView(doc, nil, nil)), doc.FirstChild.LastChild.FirstChild
	if keep, isChange := changes[logo]; keep || !isChange || !changes[doc] || len(changes) != 2 {
		t.Errorf("got %v, want the whole page but for its logo", changes)
	}
}

func TestChoosingNeedsNoTree(t *testing.T) {
	text := strings.Repeat("<p>"+strings.Repeat(sentences["English"], 3)+"</p>", 4)
	root, err := html.Parse(strings.NewReader("<article>" + text + `<ol><li><a href="//a.test">a</a></ol><div class=footnotes>1. Tides</div></article>`))
	if err != nil {
		t.Fatal(err)
	}
	model, reader := builtIn()
	o := reader.Read(root, View{})
	want := model.Choose(o)
	if o.Nodes = nil; !slices.Equal(model.Choose(o), want) {
		t.Error("the choice differs without the nodes")
	}
}
