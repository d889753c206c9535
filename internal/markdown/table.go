package markdown

import (
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/marker"
	"golang.org/x/net/html"
)

// maxSpannedColumns bounds the empty cells that a span can add to a row.
const maxSpannedColumns = 64

func children(n *html.Node, names ...string) (found []*html.Node) {
	for child := range n.ChildNodes() {
		if child.Type == html.ElementNode && slices.Contains(names, child.Data) && !isUnseen(child) {
			found = append(found, child)
		}
	}
	return found
}

// tableRows returns the cells of each row that has any.
func tableRows(table *html.Node) (rows [][]*html.Node) {
	for _, group := range slices.Concat(children(table, "thead"), children(table, "tbody"), children(table, "tfoot")) {
		for _, row := range children(group, "tr") {
			if cells := children(row, "td", "th"); len(cells) > 0 {
				rows = append(rows, cells)
			}
		}
	}
	return rows
}

func isHeaderRow(cells []*html.Node) bool {
	isData := func(cell *html.Node) bool { return cell.Data == "td" && measure(cell).all > 0 }
	return cells[0].Parent.Parent.Data == "thead" || !slices.ContainsFunc(cells, isData)
}

// isLayout reports whether a table only places its content on the screen.
func isLayout(table *html.Node, rows [][]*html.Node) bool {
	if role := attr(table, "role"); len(rows) == 0 || role == "presentation" || role == "none" {
		return true
	}
	if slices.ContainsFunc(rows[0], func(cell *html.Node) bool { return cell.Data == "th" }) {
		return false
	}
	if len(rows) == 1 && contains(table, func(n *html.Node) bool { return n.Data == "p" || n.Data == "li" }) {
		return true // columns of text
	}
	return !slices.ContainsFunc(rows, func(cells []*html.Node) bool { return len(cells) > 1 }) ||
		contains(table, func(n *html.Node) bool { return n.Data == "table" || n.Data == "pre" || dom.NameIsHeading(n.Data) })
}

// copyTable copies a table as a plain grid whose first row is its header.
func (s simplifier) copyTable(to, table *html.Node) {
	rows := tableRows(table)
	if s.inCell || isLayout(table, rows) {
		s.copyChildren(add(to, "div"), table)
		return
	}
	for _, caption := range children(table, "caption") {
		s.copyChildren(add(to, "p"), caption)
	}
	s.inCell = true
	grid := add(to, "table")
	if !isHeaderRow(rows[0]) {
		add(grid, "tr")
	}
	var takenUntil [maxSpannedColumns]int // by column, the first row that no cell above covers
	for y, cells := range rows {
		row, x := add(grid, "tr"), 0
		for _, cell := range cells {
			for ; x < maxSpannedColumns && takenUntil[x] > y; x++ {
				add(row, "td")
			}
			s.copyChildren(add(row, "td"), cell)
			end := x + span(cell, "colspan", maxSpannedColumns)
			for covered := x; covered < min(end, maxSpannedColumns); covered++ {
				takenUntil[covered] = y + span(cell, "rowspan", len(rows))
			}
			x++
		}
	}
}

func span(cell *html.Node, name string, limit int) int {
	n, _ := strconv.Atoi(strings.TrimSpace(attr(cell, name))) // unreadable means 1
	return min(max(n, 1), limit)
}

// renderTable writes a grid that copyTable made.
func renderTable(ctx converter.Context, w converter.Writer, table *html.Node) converter.RenderStatus {
	var rows [][]string
	columns := 0
	for _, row := range children(table, "tr") {
		var cells []string
		for _, cell := range children(row, "td") {
			cells = append(cells, renderCell(ctx, cell))
		}
		rows, columns = append(rows, cells), max(columns, len(cells))
	}
	if columns == 0 {
		return converter.RenderSuccess
	}
	// Only the header must be of full width.
	header := append(rows[0], make([]string, columns-len(rows[0]))...)
	write(w, "\n\n")
	for _, cells := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, columns)}, rows[1:]) {
		write(w, "| ", strings.Join(cells, " | "), " |\n")
	}
	return write(w, "\n")
}

func renderCell(ctx converter.Context, cell *html.Node) string {
	// Every pipe is escaped here, also in code, so the library must escape none.
	text := strings.ReplaceAll(renderChildren(ctx, cell), string(marker.MarkerEscaping)+"|", "|")
	text = string(ctx.UnEscapeContent([]byte(strings.TrimSpace(text))))
	return lineBreaks.ReplaceAllString(strings.ReplaceAll(text, "|", `\|`), "<br>")
}
