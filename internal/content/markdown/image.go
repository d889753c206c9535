package markdown

import (
	"strings"

	"golang.org/x/net/html"
)

var altEscaper = strings.NewReplacer("[", `\[`, "]", `\]`, `\`, `\\`, "<", "&lt;", "`", "\\`", "*", `\*`)

func (c *converter) image(img *html.Node, x context) {
	if x.muted || attr(img, "width") == "1" && attr(img, "height") == "1" && !hasAttr(img, "data-src") {
		return
	}
	alt, url := strings.Join(strings.Fields(printable(attr(img, "alt"))), " "), c.imageURL(img)
	next := elementFrom(img.NextSibling)
	switch {
	case next != nil && next.Data == "noscript" && findNear(next, "img") != nil: // that one is the real image
	case url == "":
		c.addText(alt, styleOf(x))
	case url != c.lastImage || img.Parent.Data != "noscript":
		s := styleOf(x)
		s.marks |= verbatim
		c.add("!["+altEscaper.Replace(alt)+"]("+destinationEscaper.Replace(url)+")", s)
		c.lastImage = url
	}
}

var imageAttributes = strings.Fields("data-src data-lazy-src data-original data-original-src data-actualsrc data-lazy data-lazyload " +
	"data-echo data-srcset data-lazy-srcset src srcset")

// imageURL finds an image's address. Where a script loads it lazily, src is only a placeholder.
func (c *converter) imageURL(img *html.Node) string {
	sources := []*html.Node{img}
	if img.Parent.Data == "picture" {
		sources = append(sources, elementFrom(img.Parent.FirstChild))
	}
	for _, name := range imageAttributes {
		for _, n := range sources {
			ref := attr(n, name)
			if strings.HasSuffix(name, "srcset") {
				ref = lastCandidate(ref)
			}
			if ref == "" || strings.HasPrefix(name, "data-") && !strings.ContainsAny(ref, "./") { // a switch, such as "true"
				continue
			}
			if url := c.absolute(ref); url != "" {
				return url
			}
		}
	}
	return ""
}

// lastCandidate returns the last URL of a srcset, which is mostly the largest image.
func lastCandidate(srcset string) (ref string) {
	for {
		srcset = strings.TrimLeft(srcset, ", \t\n")
		if srcset == "" {
			return ref
		}
		end := strings.IndexAny(srcset, " \t\n")
		if end < 0 {
			return strings.TrimRight(srcset, ",")
		}
		var ended bool
		if ref, ended = strings.CutSuffix(srcset[:end], ","); ended {
			srcset = srcset[end:]
		} else {
			_, srcset, _ = strings.Cut(srcset[end:], ",")
		}
	}
}
