package markdown

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

// maxSpannedColumns bounds the empty cells that a span can add to a row.
const maxSpannedColumns = 64

// shown is childElements without the hidden ones.
func (c *converter) shown(n *html.Node, names ...string) []*html.Node {
	return slices.DeleteFunc(childElements(n, names...), c.view.Hides)
}

func (c *converter) rowsOf(table *html.Node) (rows []*html.Node) {
	for _, group := range slices.Concat(c.shown(table, "thead"), c.shown(table, "tbody"), c.shown(table, "tfoot")) {
		rows = append(rows, c.shown(group, "tr")...)
	}
	return slices.DeleteFunc(rows, func(row *html.Node) bool { return elementFrom(row.FirstChild) == nil })
}

func isHeaderRow(row *html.Node) bool {
	return row.Parent.Data == "thead" || !slices.ContainsFunc(childElements(row, "td"), func(cell *html.Node) bool {
		text, small := label(cell)
		return text != "" || !small
	})
}

func (c *converter) table(table *html.Node, x context) {
	rows := c.rowsOf(table)
	switch {
	case !x.muted && c.numberedListing(table, rows, x):
	case x.muted || c.cellStart > 0 || len(rows) == 0 || len(rows) == 1 && x.inAlert || !maincontent.IsGrid(table):
		c.division(table, x)
	default:
		for _, caption := range c.shown(table, "caption") {
			c.division(caption, x)
		}
		c.grid(rows, x)
	}
}

// grid writes rows as a table whose first row is its header.
func (c *converter) grid(rows []*html.Node, x context) {
	c.endParagraph()
	x.list = nil
	c.startBlock()
	c.out = append(c.out, '|')
	var takenUntil [maxSpannedColumns]int // by column, the first row that no cell above covers
	headerWidth, width := 0, 1
	if isHeaderRow(rows[0]) {
		headerWidth = c.row(rows[0], 0, &takenUntil, x)
		rows = rows[1:]
	}
	headerEnd := len(c.out)
	c.startLine()
	lineStart := string(c.out[headerEnd:])
	c.out = c.out[:headerEnd]
	for y, row := range rows {
		c.out = append(append(c.out, lineStart...), '|')
		width = max(width, c.row(row, y+1, &takenUntil, x))
	}
	// Only the header must be of full width.
	width = max(width, headerWidth)
	rest := strings.Repeat("  |", width-headerWidth) + lineStart + "|" + strings.Repeat(" --- |", width)
	c.out = slices.Insert(c.out, headerEnd, []byte(rest)...)
}

// row writes the cells of row number y, and returns how many.
func (c *converter) row(row *html.Node, y int, takenUntil *[maxSpannedColumns]int, x context) (column int) {
	for _, cell := range c.shown(row, "td", "th") {
		for ; column < maxSpannedColumns && takenUntil[column] > y; column++ {
			c.out = append(c.out, "  |"...)
		}
		c.cell(cell, x)
		for covered := column; covered < min(column+span(cell, "colspan"), maxSpannedColumns); covered++ {
			takenUntil[covered] = y + span(cell, "rowspan")
		}
		column++
	}
	return column
}

func span(cell *html.Node, name string) int {
	text := attr(cell, name)
	if text == "" {
		return 1
	}
	n, _ := strconv.Atoi(strings.TrimSpace(text)) // unreadable means 1
	return min(max(n, 1), 65534)                  // HTML's own limit
}

func (c *converter) cell(cell *html.Node, x context) {
	outer := c.containers
	c.out = append(c.out, ' ')
	c.containers, c.cellStart = nil, len(c.out)
	c.division(cell, x)
	if text := c.out[c.cellStart:]; bytes.ContainsRune(text, '|') { // also in code
		c.out = append(c.out[:c.cellStart], bytes.ReplaceAll(text, []byte("|"), []byte(`\|`))...)
	}
	c.out = append(c.out, " |"...)
	c.containers, c.cellStart = outer, 0
}
