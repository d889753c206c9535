package cookies

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	dateToken = regexp.MustCompile(`[^\t -/;-@\[-` + "`" + `{-~]+`)
	// In the order in which a token is tried: time, day, month, year.
	dateParts = [...]*regexp.Regexp{
		regexp.MustCompile(`^(\d\d?):(\d\d?):(\d\d?)(?:\D|$)`),
		regexp.MustCompile(`^(\d\d?)(?:\D|$)`),
		regexp.MustCompile(`^(` + months + `)`),
		regexp.MustCompile(`^(\d{2,4})(?:\D|$)`),
	}
)

const months = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"

// parseCookieDate follows RFC 6265, section 5.1.1, and returns the zero time for
// what is no date. net/http knows only two of the forms that servers send.
func parseCookieDate(text string) time.Time {
	var found [len(dateParts)][]string
	missing := len(found)
	for _, token := range dateToken.FindAllString(strings.ToLower(text), -1) {
		for i, part := range dateParts {
			if found[i] != nil {
				continue
			}
			if found[i] = part.FindStringSubmatch(token); found[i] != nil {
				missing--
				break
			}
		}
	}
	if missing > 0 {
		return time.Time{}
	}
	number := func(part, group int) int {
		n, _ := strconv.Atoi(found[part][group]) // a few digits
		return n
	}
	hour, minute, second, day, year := number(0, 1), number(0, 2), number(0, 3), number(1, 1), number(3, 1)
	if year < 70 {
		year += 2000
	} else if year < 100 {
		year += 1900
	}
	date := time.Date(year, time.Month(strings.Index(months, found[2][1])/len("jan|")+1), day, hour, minute, second, 0, time.UTC)
	if year < 1601 || hour > 23 || minute > 59 || second > 59 || date.Day() != day {
		return time.Time{}
	}
	return date
}
