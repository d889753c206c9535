package maincontent

import (
	"cmp"
	"encoding/json"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// About is what a page says of itself in <meta> elements and JSON-LD. What it
// does not say is empty.
type About struct {
	Title, Description, Author, Date, Language string

	kind pageKind
}

// A pageKind is the set of things that a page says it is.
type pageKind uint8

const (
	isArticle pageKind = 1 << iota
	isProduct
	isThread
	isList
)

var pageKinds = map[string]pageKind{
	"article": isArticle, "newsarticle": isArticle, "blogposting": isArticle, "techarticle": isArticle,
	"product": isProduct, "productgroup": isProduct,
	"discussionforumposting": isThread, "qapage": isThread, "question": isThread,
	"collectionpage": isList, "itemlist": isList, "product.group": isList,
}

// Describe reads what the page under root says of itself.
func Describe(root *html.Node) About {
	d := description{said: map[string]string{}}
	d.read(root)
	first := func(keys ...string) string {
		for _, key := range keys {
			if value := strings.Join(strings.Fields(d.said[key]), " "); value != "" {
				return value
			}
		}
		return ""
	}
	return About{
		Title:       first("<title>", "og:title", "ld:headline"),
		Description: first("description", "og:description", "ld:description"),
		Author:      first("author", "ld:author", "dc.creator", "citation_author"),
		Date:        first("article:published_time", "ld:datePublished", "datepublished", "date", "dc.date", "citation_date", "<time>"),
		Language:    first("<html>", "content-language"),
		kind:        d.kind | pageKinds[first("og:type")],
	}
}

type description struct {
	said map[string]string // the first value under each key
	kind pageKind
}

func (d *description) note(key, value string) {
	if d.said[key] == "" {
		d.said[key] = value
	}
}

func (d *description) read(parent *html.Node) {
	for n := range parent.ChildNodes() {
		if n.Type != html.ElementNode || n.Namespace != "" {
			continue
		}
		switch n.DataAtom {
		case atom.Html:
			d.note("<html>", Attr(n, "lang"))
		case atom.Title:
			d.note("<title>", leadingText(n))
		case atom.Time:
			if Attr(n, "itemprop") == "datePublished" || HasClass(n, "published", "dt-published") {
				d.note("<time>", Attr(n, "datetime"))
			}
		case atom.Meta:
			key := cmp.Or(Attr(n, "property"), Attr(n, "name"), Attr(n, "itemprop"), Attr(n, "http-equiv"))
			d.note(strings.ToLower(key), Attr(n, "content"))
		case atom.Script:
			var data any
			if Attr(n, "type") == "application/ld+json" && json.Unmarshal([]byte(leadingText(n)), &data) == nil {
				d.readLinkedData(data)
			}
		}
		if itemType := Attr(n, "itemtype"); itemType != "" {
			d.kind |= pageKinds[strings.ToLower(itemType[strings.LastIndexByte(itemType, '/')+1:])] & isThread
		}
		d.read(n)
	}
}

func (d *description) readLinkedData(data any) {
	switch data := data.(type) {
	case []any:
		for _, item := range data {
			d.readLinkedData(item)
		}
	case map[string]any:
		var kind pageKind
		for _, name := range names(data["@type"]) {
			kind |= pageKinds[strings.ToLower(name)]
		}
		if d.kind |= kind; kind != 0 || data["datePublished"] != nil {
			for _, key := range []string{"headline", "description", "author", "datePublished"} {
				d.note("ld:"+key, html.UnescapeString(strings.Join(names(data[key]), ", ")))
			}
		}
		d.readLinkedData(data["@graph"])
		d.readLinkedData(data["mainEntity"])
	}
}

// names returns the texts of a JSON-LD value: a text, a thing with a name, or a list of those.
func names(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case map[string]any:
		return names(value["name"])
	case []any:
		for _, item := range value {
			texts = append(texts, names(item)...)
		}
	}
	return texts
}
