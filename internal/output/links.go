package output

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/termtext"
)

var linkSections = []struct {
	title   string
	results []crawl.Result
}{
	{"Broken", []crawl.Result{crawl.Broken}},
	{"Not checked, throttled", []crawl.Result{crawl.Throttled, crawl.Deferred}},
	{"Not checked, forbidden by robots.txt or private", []crawl.Result{crawl.Forbidden}},
}

// PrintLinks lists bad links for people, with the broken ones apart from those
// that could not be checked. Flushing w gives any error.
func PrintLinks(w *bufio.Writer, links []crawl.BadLink) {
	for _, section := range linkSections {
		listed := slices.DeleteFunc(slices.Clone(links), func(l crawl.BadLink) bool { return !slices.Contains(section.results, l.Result) })
		if len(listed) == 0 {
			continue
		}
		fmt.Fprintf(w, "%s (%d):\n", section.title, len(listed))
		for _, link := range listed {
			fmt.Fprintf(w, "  %s  (%s)\n", termtext.Line(link.URL), termtext.Line(fault(link)))
			for _, page := range link.Referrers {
				fmt.Fprintf(w, "      on %s\n", termtext.Line(page))
			}
		}
		fmt.Fprintln(w)
	}
}

func fault(link crawl.BadLink) string {
	text := strings.TrimSpace(fmt.Sprint(link.Status, " ", http.StatusText(link.Status)))
	if link.Err != nil {
		text = link.Err.Error()
	}
	if link.FinalURL != "" && link.FinalURL != link.URL {
		text += ", after a redirect to " + link.FinalURL
	}
	return text
}

// PrintLinksJSON writes a JSON line for each bad link. Flushing w gives any error.
func PrintLinksJSON(w *bufio.Writer, links []crawl.BadLink) {
	quote := func(s string) []byte { return appendJSONString(nil, s) }
	for _, link := range links {
		cause := []byte("null")
		if link.Err != nil {
			cause = quote(link.Err.Error())
		}
		var pages []string
		for _, page := range link.Referrers {
			pages = append(pages, string(quote(page)))
		}
		fmt.Fprintf(w, `{"url":%s,"final_url":%s,"result":%s,"status":%d,"error":%s,"pages":[%s]}`+"\n",
			quote(link.URL), quote(link.FinalURL), quote(string(link.Result)), link.Status, cause, strings.Join(pages, ","))
	}
}
