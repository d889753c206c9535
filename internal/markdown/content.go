package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

// content is the part of a page worth keeping. It is found by what the markup
// says of itself. Scoring prose, as reader modes do, would lose the indexes,
// tables and short reference pages that documentation is made of.
type content struct {
	root   *html.Node
	size   int  // of the text in root
	marked bool // the page marks root as its content, so less in it is suspect
}

func findContent(doc *html.Node) content {
	page := content{root: doc, size: measure(doc).all}
	for _, isContent := range []func(*html.Node) bool{isMain, page.isLoneArticle, page.isNamedContent} {
		if found := findOutermost(doc, isContent); len(found) == 1 {
			if size := measure(found[0]).all; size > 0 {
				return content{root: found[0], size: size, marked: true}
			}
		}
	}
	return page
}

func findOutermost(n *html.Node, wanted func(*html.Node) bool) (found []*html.Node) {
	for child := range n.ChildNodes() {
		switch {
		case child.Type != html.ElementNode || isUnseen(child):
		case wanted(child):
			found = append(found, child)
		default:
			found = append(found, findOutermost(child, wanted)...)
		}
	}
	return found
}

func isMain(n *html.Node) bool { return n.Data == "main" || attr(n, "role") == "main" }

// isLoneArticle tells the article that a page is from one of several that it lists.
func (c content) isLoneArticle(n *html.Node) bool {
	if n.Data != "article" || !c.isMostlyIn(n) {
		return false
	}
	return len(findOutermost(c.root, func(n *html.Node) bool { return n.Data == "article" })) == 1
}

func (c content) isNamedContent(n *html.Node) bool {
	return n.Data == "div" && contentName.MatchString(attr(n, "id")) && c.isMostlyIn(n)
}

func (c content) isMostlyIn(n *html.Node) bool { return 2*measure(n).all > c.size }

var (
	contentName    = regexp.MustCompile(`^(?i:main|content|main[-_]?content)$`)
	navigationName = placeName(`nav|nav[-_]?(bar|header|footer|links|menu)|navigation|breadcrumbs?|pagination|pager|` +
		`skip[-_]?(link|nav)|cookie[-_]?(banner|notice|consent)`)
	footerName  = placeName(`footer`)
	marginName  = placeName(`header|masthead|banner|sidebar|menu|related`)
	displayNone = regexp.MustCompile(`(?i)display\s*:\s*none`)
)

// placeName matches a list of classes that has one of names, as in "site-footer".
func placeName(names string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|\s)((site|page|main|global|top|bottom|left|right|side|sub)[-_]?)?(` + names + `)(\s|$)`)
}

// isUnseen reports whether an element shows no text of the page's own.
func isUnseen(n *html.Node) bool {
	switch n.Data {
	case "head", "title", "script", "style", "template", "svg", "iframe", "noembed", "noframes",
		"select", "input", "datalist", "dialog", "annotation":
		return true
	case "html", "body": // hidden only until a script has run
		return false
	case "button": // an accordion's headings are buttons, with content unlike "Copy"
		return !dom.NameIsHeading(n.Parent.Data)
	}
	hidden, ok := dom.GetAttribute(n, "hidden")
	isHidden := ok && hidden != "until-found" || attr(n, "aria-hidden") == "true" || displayNone.MatchString(attr(n, "style"))
	return isHidden && attr(n, "role") != "tabpanel"
}

// isFurniture reports whether an element serves the site rather than the page.
func (c content) isFurniture(n *html.Node) bool {
	if n.Data == "a" {
		return isPermalink(n)
	}
	if !slices.Contains([]string{"div", "nav", "header", "footer", "aside", "ul", "ol", "table", "form", "search"}, n.Data) {
		return false
	}
	role, names := attr(n, "role"), attr(n, "class")
	if !c.marked {
		names += " " + attr(n, "id")
	}
	sure := n.Data == "nav" || n.Data == "search" || role == "navigation" || role == "search" || navigationName.MatchString(names)
	suspect := false
	if !c.marked && !isInArticle(n) {
		sure = sure || n.Data == "footer" || role == "banner" || role == "contentinfo" || footerName.MatchString(names)
		suspect = n.Data == "header" || n.Data == "aside" || role == "complementary" || marginName.MatchString(names)
	}
	if !sure && !suspect {
		return false
	}
	size := measure(n)
	if 5*size.all > 4*c.size {
		return false // whatever it is called, it is all that the page has
	}
	return sure || 3*size.linked > size.all
}

func isInArticle(n *html.Node) bool {
	for parent := range n.Ancestors() {
		if parent.Data == "article" || parent.Data == "blockquote" || parent.Data == "figure" {
			return true
		}
	}
	return false
}

// isPermalink recognises the mark that links a heading to itself.
func isPermalink(a *html.Node) bool {
	return strings.HasPrefix(attr(a, "href"), "#") && strings.Trim(dom.CollectText(a), "¶§#🔗\u200b \t\n") == ""
}

// textSize counts bytes of text: all of it, and that in links.
type textSize struct{ all, linked int }

func measure(n *html.Node) (size textSize) {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode {
			size.all += len(strings.TrimSpace(child.Data))
		} else if child.Type == html.ElementNode && !isUnseen(child) {
			inner := measure(child)
			size.all, size.linked = size.all+inner.all, size.linked+inner.linked
		}
	}
	if n.Data == "a" {
		size.linked = size.all
	}
	return size
}
