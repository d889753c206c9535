package output

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/net/folder"
)

// A Check gathers the result of a link check, and prints it. Its zero value is empty.
type Check struct {
	// Links are those that Add has been given, in order of URL.
	Links []crawl.BadLink
	// Files says that pages are named by their paths, not by URLs.
	Files bool
	// Incomplete says why links may have been missed. It is empty for a whole check.
	Incomplete string
}

// Add can be a crawl's OnBadLink. It joins links with the same URL, as /#a and /index.html#a
// have once they are named by their file. It never fails.
func (c *Check) Add(link crawl.BadLink) error {
	i, known := slices.BinarySearchFunc(c.Links, link.URL, func(l crawl.BadLink, u string) int { return cmp.Compare(l.URL, u) })
	if known {
		c.Links[i].Places = append(c.Links[i].Places, link.Places...)
	} else {
		c.Links = slices.Insert(c.Links, i, link)
	}
	slices.SortStableFunc(c.Links[i].Places, func(a, b crawl.Place) int { return cmp.Or(cmp.Compare(a.Page, b.Page), a.Line-b.Line) })
	return nil
}

// Broken counts the links that are at fault, and not merely unchecked.
func (c *Check) Broken() (n int) {
	for _, link := range c.Links {
		if link.Result == crawl.Broken {
			n++
		}
	}
	return n
}

var checkFormats = map[string]func(*bufio.Writer, *Check){"text": printText, "json": printJSON, "junit": printJUnit, "github": printGitHub}

// Print writes the links in a format: "text", "json" for JSON Lines, "junit", or "github" for annotations in GitHub Actions.
func (c *Check) Print(w io.Writer, format string) error {
	printer := checkFormats[format]
	if printer == nil {
		return fmt.Errorf("must be text, json, junit or github, not %q", format)
	}
	out := bufio.NewWriter(w)
	printer(out, c)
	return out.Flush()
}

var linkSections = []string{
	"Broken", "Not checked, throttled", "Not checked, blocked by a bot challenge", "Not checked, forbidden by robots.txt or private", "Not checked",
}

// section returns the heading that a link stands under.
func section(link crawl.BadLink) string {
	switch {
	case link.Result == crawl.Broken:
		return linkSections[0]
	case link.Result == crawl.Throttled, link.Result == crawl.Deferred:
		return linkSections[1]
	case link.Result == crawl.Blocked:
		return linkSections[2]
	case link.Result == crawl.Forbidden && !errors.Is(link.Err, folder.ErrUnreadable):
		return linkSections[3]
	}
	return linkSections[4]
}

// printText lists bad links for people, with the broken ones apart from those that could not be checked.
func printText(w *bufio.Writer, c *Check) {
	for _, title := range linkSections {
		listed := slices.DeleteFunc(slices.Clone(c.Links), func(l crawl.BadLink) bool { return section(l) != title })
		if len(listed) == 0 {
			continue
		}
		fmt.Fprintf(w, "%s (%d):\n", title, len(listed))
		for _, link := range listed {
			fmt.Fprintf(w, "  %s  (%s)\n", termtext.Line(link.URL), fault(link))
			for _, place := range link.Places {
				fmt.Fprintf(w, "      %s\n", c.where(place))
			}
		}
		fmt.Fprintln(w)
	}
}

// fault and where each return a line of inert text.
func fault(link crawl.BadLink) string {
	text := strings.TrimSpace(fmt.Sprint(link.Status, " ", http.StatusText(link.Status)))
	if link.Err != nil {
		text = link.Err.Error()
	}
	if link.FinalURL != "" && link.FinalURL != link.URL {
		text += ", after a redirect to " + link.FinalURL
	}
	return termtext.Line(text)
}

func (c *Check) where(place crawl.Place) string {
	text := "on " + place.Page
	if c.Files && place.Line > 0 {
		text += fmt.Sprint(":", place.Line) // which editors and terminals can open
	} else if place.Line > 0 {
		text += fmt.Sprint("  line ", place.Line)
	}
	if place.Text != "" {
		text += `  "` + place.Text + `"`
	}
	return termtext.Line(text)
}

// printJSON writes a line for each bad link.
func printJSON(w *bufio.Writer, c *Check) {
	quote := func(s string) []byte { return appendJSONString(nil, s) }
	for _, link := range c.Links {
		cause := []byte("null")
		if link.Err != nil {
			cause = quote(link.Err.Error())
		}
		var pages, places []string
		for _, place := range link.Places {
			pages = append(pages, string(quote(place.Page)))
			places = append(places, fmt.Sprintf(`{"page":%s,"line":%d,"text":%s}`, quote(place.Page), place.Line, quote(place.Text)))
		}
		fmt.Fprintf(w, `{"url":%s,"final_url":%s,"result":%s,"status":%d,"error":%s,"pages":[%s],"places":[%s]}`+"\n",
			quote(link.URL), quote(link.FinalURL), quote(string(link.Result)), link.Status, cause, strings.Join(slices.Compact(pages), ","), strings.Join(places, ","))
	}
}
