package output

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

func printed(format string) string {
	var out strings.Builder
	c := Check{Files: true, Incomplete: "page limit", Links: []crawl.BadLink{
		{URL: "a%20b", Status: 404, Result: crawl.Broken, Places: []crawl.Place{{Page: "x,y:.html", Line: 3, Text: "]]><b>\x1b\n::error::"}}},
		{URL: "c", Status: 429, Result: crawl.Throttled},
	}}
	check(c.Print(&out, format))
	return out.String()
}

func TestGitHubAnnotationsKeepTextInert(t *testing.T) {
	want := `::warning title=Incomplete link check::page limit
::error title=Broken link,file=x%2Cy%3A.html,line=3::a%2520b (404 Not Found) on x,y:.html:3  "]]><b>\x1b\n::error::"
::warning title=Link not checked::c (429 Too Many Requests)
`
	if got := printed("github"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestJUnitReadsBack(t *testing.T) {
	var report struct {
		Suite junitSuite `xml:"testsuite"`
	}
	check(xml.Unmarshal([]byte(printed("junit")), &report))
	s := report.Suite
	if s.Tests != 3 || s.Failures != 1 || s.Skipped != 2 || s.Cases[0].Skipped.Message != "page limit" ||
		s.Cases[1].Line != 3 || !strings.Contains(s.Cases[1].Failure.Detail, "]]><b>") || s.Cases[2].Failure != nil {
		t.Errorf("got %s", printed("junit"))
	}
}
