package main

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/content/extract"
)

// repeatable ends the help of a flag that may be given more than once.
const repeatable = " (repeatable)"

func appendPattern(patterns *[]*regexp.Regexp) func(string) error {
	return func(text string) error {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return fmt.Errorf("%q is not a regular expression: %s", text, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		}
		*patterns = append(*patterns, pattern)
		return nil
	}
}

// addHeader never repeats the text in an error, since it may be a credential.
func addHeader(header *http.Header) func(string) error {
	return func(text string) error {
		name, value, ok := strings.Cut(text, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return errors.New("a header is written 'Name: value'")
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the value of %s holds a control character", name)
		}
		if *header == nil {
			*header = http.Header{}
		}
		header.Add(name, value)
		return nil
	}
}

func setGrouping(grouping *crawl.Grouping) func(string) error {
	return func(text string) error {
		chosen, ok := map[string]crawl.Grouping{"host": crawl.ByHost, "domain": crawl.ByDomain, "ip": crawl.ByIP}[strings.ToLower(text)]
		if !ok {
			return fmt.Errorf("%q is not host, domain or ip", text)
		}
		*grouping = chosen
		return nil
	}
}

// appendStatuses reads a list such as 401,403,500-599.
func appendStatuses(statuses *[]int) func(string) error {
	return func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			from, to, isRange := strings.Cut(item, "-")
			if !isRange {
				to = from
			}
			low, errLow := strconv.Atoi(strings.TrimSpace(from))
			high, errHigh := strconv.Atoi(strings.TrimSpace(to))
			if errLow != nil || errHigh != nil || low < 100 || low > high || high > 999 {
				return fmt.Errorf("%q is not a status such as 403, or a range such as 500-599", item)
			}
			for status := low; status <= high; status++ {
				*statuses = append(*statuses, status)
			}
		}
		return nil
	}
}

func addSelector(list *[]string) func(string) error {
	return func(selector string) error {
		*list = append(*list, selector)
		_, err := extract.Compile(selector)
		return err
	}
}
