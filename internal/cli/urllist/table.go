package urllist

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// headLines is how many lines tell the shape of a list.
const headLines = 200

// A shape says where the URLs of a list are.
type shape struct {
	skip      int    // lines of titles and headings
	separator string // between cells; "" for a plain list
	column    int
	width     int    // cells in a row
	heading   string // joined files repeat it
}

var (
	withScheme = regexp.MustCompile(`(?i)^https?://`)
	bareHost   = regexp.MustCompile(`^(([\pL\d_-]+\.)+\pL[\pL\d-]+|localhost|\d+(\.\d+){3})(:\d+)?([/?#]|$)`)
	// headings are the names of a column of URLs, the surest first.
	headings = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^(urls?|uris?|loc)$`),
		regexp.MustCompile(`(?i)^(links?|address(es)?|(web)?sites?|domains?|hosts?|(top |landing )?pages?|(page|full)[ _]?url)$`),
		regexp.MustCompile(`(?i)^([\pL\d]+[ _-])?urls?([ _-][\pL\d]+)?$`),
	}
	word     = regexp.MustCompile(`^\p{Lu}\p{Ll}+$`)
	phrase   = regexp.MustCompile(`\s`)
	number   = regexp.MustCompile(`^[\d.]+%?$`)
	fileName = regexp.MustCompile(`\.[a-z]{2,4}$`)
)

func isURL(cell string) bool { return withScheme.MatchString(cell) || bareHost.MatchString(cell) }

func isHeading(cell string) bool {
	return slices.ContainsFunc(headings, func(name *regexp.Regexp) bool { return name.MatchString(cell) })
}

// url returns what is meant as a URL in the row that begins with line, or "".
func (s shape) url(line string, more func() (string, bool)) (string, error) {
	if s.separator == "" {
		if text := clean(line); text != s.heading {
			return text, nil
		}
		return "", nil
	}
	cells, err := splitRow(line, s.separator, more)
	switch {
	case err != nil || s.column >= len(cells) || cells[s.column] == s.heading || isComment(cells):
		return "", err
	case slices.ContainsFunc(cells[min(s.width, len(cells)):], func(cell string) bool { return cell != "" }):
		return "", fmt.Errorf("more than %d cells; put quotes around a cell that holds %q", s.width, s.separator)
	}
	return clean(cells[s.column]), nil
}

// isComment spares a row that only begins with a number such as "#1".
func isComment(cells []string) bool {
	return isMarkup(cells[0]) || strings.HasPrefix(cells[0], "#") && strings.Trim(cells[0], "#0123456789") != ""
}

// A row is a line of the head, or several, that is not empty.
type row struct {
	cells   []string
	endLine int
}

func splitHead(head []string, separator string) (rows []row) {
	in := lineReader{ahead: head}
	for line, ok := in.next(); ok; line, ok = in.next() {
		if cells, err := splitRow(line, separator, in.next); err == nil && strings.Join(cells, "") != "" && !isComment(cells) {
			rows = append(rows, row{cells, in.number})
		}
	}
	return rows
}

// detect finds the shape of a list from its first lines. A heading that it knows
// is the best evidence, then any row that stands above URLs, then the rows alone.
func detect(head []string, name string) (shape, error) {
	tables := map[string][]row{}
	separators := []string{"\t", ";", ","}
	for _, separator := range separators {
		tables[separator] = splitHead(head, separator)
	}
	for _, isHeader := range []func([]string) bool{
		func(cells []string) bool { return slices.ContainsFunc(cells, isHeading) },
		func(cells []string) bool {
			return len(cells) > 1 && len(slices.DeleteFunc(slices.Clone(cells), func(c string) bool { return c == "" })) > 1
		},
	} {
		for _, separator := range separators {
			if s, err := underHeader(tables[separator], separator, isHeader); s.skip > 0 || err != nil {
				return s, err
			}
		}
	}
	for _, separator := range separators {
		if s, err := withoutHeader(tables[separator], separator, strings.EqualFold(filepath.Ext(name), ".csv")); s.separator != "" || err != nil {
			return s, err
		}
	}
	if rows := tables[","]; len(rows) > 0 && isHeading(clean(head[rows[0].endLine-1])) {
		return shape{skip: rows[0].endLine}, nil
	}
	return shape{}, nil
}

func underHeader(rows []row, separator string, isHeader func([]string) bool) (shape, error) {
	for i, r := range rows {
		if slices.ContainsFunc(r.cells, withScheme.MatchString) || isURL(r.cells[0]) {
			if i > 0 && len(r.cells) > 1 && !isURL(r.cells[0]) || i == 0 && len(r.cells) <= 2 && !isURL(r.cells[0]) {
				continue // a title such as "Property,https://example.com/"
			}
			break
		}
		if !isHeader(r.cells) || slices.ContainsFunc(r.cells, isURL) {
			continue
		}
		if i+1 == len(rows) {
			if i == 0 && slices.ContainsFunc(r.cells, isHeading) {
				return shape{skip: r.endLine}, nil // an export without rows
			}
			break
		}
		if len(r.cells) == 1 {
			if next := rows[i+1].cells[0]; isURL(clean(next)) || i == 0 {
				return shape{skip: r.endLine, heading: r.cells[0]}, nil
			}
			continue
		}
		// A title has no URLs right below it, though the first row may lack its own.
		if !slices.ContainsFunc(r.cells, isHeading) && !slices.ContainsFunc(rows[i+1].cells, isURL) {
			continue
		}
		column, err := chooseColumn(r.cells, rows[i+1:])
		if column >= 0 || err != nil {
			return shape{skip: r.endLine, separator: separator, column: column, width: len(r.cells), heading: r.cells[max(column, 0)]}, err
		}
	}
	return shape{}, nil
}

// chooseColumn returns the column of URLs, or -1 if there is none.
func chooseColumn(header []string, rows []row) (int, error) {
	type test struct {
		name *regexp.Regexp
		cell func(string) bool
	}
	for _, t := range []test{{headings[0], isURL}, {headings[1], withScheme.MatchString}, {nil, withScheme.MatchString}, {headings[1], isURL}, {nil, isURL}} {
		var columns []int
		for i, name := range header {
			urls, others := 0, 0
			for _, r := range rows {
				if i < len(r.cells) && t.cell(r.cells[i]) {
					urls++
				} else if i < len(r.cells) && r.cells[i] != "" {
					others++
				}
			}
			if urls > 0 && urls >= others && (t.name == nil || t.name.MatchString(name)) {
				columns = append(columns, i)
			}
		}
		switch {
		case len(columns) == 1:
			return columns[0], nil
		case len(columns) > 1:
			return -1, fmt.Errorf("the columns %.40q and %.40q both hold URLs; head only the one to crawl URL", header[columns[0]], header[columns[1]])
		}
	}
	return -1, nil
}

// looksLikeRow reports whether cells are more likely that than the pieces of one
// URL. A word alone does not tell, as in "/city/Paris,Texas", unless the file's name
// or a number beside it does.
func looksLikeRow(cells []string, namedCSV bool) bool {
	rest := cells[1:]
	has := func(pattern *regexp.Regexp) bool { return slices.ContainsFunc(rest, pattern.MatchString) }
	switch {
	case !isURL(cells[0]), strings.Join(rest, "") == "":
		return true
	case strings.Contains(cells[0], "?"):
		return false
	}
	return has(withScheme) || !fileName.MatchString(rest[len(rest)-1]) && (has(phrase) || has(word) && (namedCSV || has(number)))
}

// withoutHeader tells rows from URLs that hold the separator, as those of maps do.
func withoutHeader(rows []row, separator string, namedCSV bool) (shape, error) {
	all := len(rows)
	if rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return len(r.cells) < 2 }); 2*len(rows) <= all {
		return shape{}, nil
	}
	s := shape{separator: separator}
	for _, r := range rows {
		s.width = max(s.width, len(r.cells))
	}
	numbers := make([]string, s.width)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i + 1)
	}
	evidence := len(slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !looksLikeRow(r.cells, namedCSV) }))
	even := len(rows) == all && !slices.ContainsFunc(rows, func(r row) bool { return len(r.cells) != s.width })
	var err error
	switch {
	case separator == "\t" && len(rows) == all, even && 2*evidence >= len(rows), evidence == len(rows):
		// A line of one cell must not be lost for lacking the column.
		if s.column, err = chooseColumn(numbers, rows); s.column == 0 || s.column > 0 && len(rows) == all {
			return s, nil
		}
	case namedCSV && even:
		err = fmt.Errorf("cannot tell whether %q ends the URL or is part of it; put a heading above each column, and URL above the URLs", separator)
	}
	return shape{}, err
}
