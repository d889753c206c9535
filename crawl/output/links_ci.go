package output

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/termtext"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	File    string       `xml:"file,attr,omitempty"`
	Line    int          `xml:"line,attr,omitempty"`
	Failure *junitResult `xml:"failure"`
	Skipped *junitResult `xml:"skipped"`
}

type junitResult struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

// printJUnit writes a test case for each bad link, and one for the check itself:
// some CI servers take a report without tests for an error.
func printJUnit(w *bufio.Writer, c *Check) {
	suite := junitSuite{Name: "links", Cases: []junitCase{{Name: "the check is complete", Class: "links"}}}
	if c.Incomplete != "" {
		suite.Cases[0].Skipped = &junitResult{Message: c.Incomplete}
		suite.Skipped++
	}
	for _, link := range c.Links {
		test := junitCase{Name: termtext.Line(link.URL), Class: "links"}
		if c.Files && len(link.Places) > 0 {
			test.File, test.Line = link.Places[0].Page, link.Places[0].Line
		}
		var places []string
		for _, place := range link.Places {
			places = append(places, c.where(place))
		}
		if result := (&junitResult{fault(link), strings.Join(places, "\n")}); link.Result == crawl.Broken {
			test.Failure = result
			suite.Failures++
		} else {
			test.Skipped = result
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, test)
	}
	suite.Tests = len(suite.Cases)
	report, _ := xml.MarshalIndent(struct { // it holds only plain data
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	fmt.Fprintf(w, "%s%s\n", xml.Header, report)
}

// How GitHub Actions escapes the parts of a workflow command.
var (
	githubMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	githubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// printGitHub writes an annotation for each place of a bad link.
func printGitHub(w *bufio.Writer, c *Check) {
	if c.Incomplete != "" {
		fmt.Fprintf(w, "::warning title=Incomplete link check::%s\n", githubMessage.Replace(c.Incomplete))
	}
	for _, link := range c.Links {
		command := "::warning title=Link not checked"
		if link.Result == crawl.Broken {
			command = "::error title=Broken link"
		}
		message := fmt.Sprintf("%s (%s)", termtext.Line(link.URL), fault(link))
		if len(link.Places) == 0 {
			fmt.Fprintf(w, "%s::%s\n", command, githubMessage.Replace(message))
		}
		for _, place := range link.Places {
			var file string
			if c.Files {
				file = fmt.Sprintf(",file=%s,line=%d", githubProperty.Replace(termtext.Line(place.Page)), max(place.Line, 1))
			}
			fmt.Fprintf(w, "%s%s::%s\n", command, file, githubMessage.Replace(message+" "+c.where(place)))
		}
	}
}
