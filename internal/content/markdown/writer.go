package markdown

import (
	"bytes"
	"slices"
	"strings"
)

// maxNesting bounds quotes and lists within each other, since each adds to
// every line inside it. Deeper ones are written at this depth.
const maxNesting = 16

// A writer lays out blocks, in one pass. Nothing is written for a container or
// a gap until text follows, so empty elements leave no trace.
type writer struct {
	paragraph
	out        []byte
	containers []container
	tight      bool // no blank line is due before the next block
	heading    int  // the level of the paragraph, if it is a heading
	cellStart  int  // in a table's cell, which must stay on one line, where it began; else 0
}

// A container is a quote or a list item.
type container struct {
	marker, indent string // before its first line, and before the others
	alert          string // the kind of alert that a quote is
	started        bool
}

func (c *container) isQuote() bool { return c.indent == "> " }

// within calls write inside a container.
func (w *writer) within(marker, indent string, write func()) {
	w.endParagraph()
	outer := len(w.containers)
	if outer < maxNesting {
		w.containers = append(w.containers, container{marker: marker, indent: indent})
	}
	write()
	w.endParagraph()
	w.containers = w.containers[:outer]
}

// innermost returns the container that the next block goes in, or nil.
func (w *writer) innermost() *container {
	if len(w.containers) == 0 {
		return nil
	}
	return &w.containers[len(w.containers)-1]
}

func (w *writer) startBlock() {
	if len(w.out) > 0 && !w.tight && w.cellStart == 0 {
		w.blankLine()
	}
	w.tight = false
	w.startLine()
}

func (w *writer) blankLine() {
	w.out = append(w.out, '\n')
	for _, c := range w.containers {
		if c.started {
			w.out = append(w.out, c.indent...)
		}
	}
	w.out = bytes.TrimRight(w.out, " ")
}

func (w *writer) startLine() {
	switch {
	case len(w.out) == w.cellStart:
	case w.cellStart > 0:
		w.out = append(w.out, "<br>"...)
	default:
		w.out = append(w.out, '\n')
	}
	for i := range w.containers {
		if c := &w.containers[i]; !c.started {
			w.out, c.started = append(w.out, c.marker...), true
			if c.alert != "" {
				w.out = append(w.out, "[!"+c.alert+"]"...)
				w.startLine()
				return
			}
		} else if w.cellStart == 0 {
			w.out = append(w.out, c.indent...)
		}
	}
}

// block writes lines as they are.
func (w *writer) block(text string) {
	w.endParagraph()
	w.startBlock()
	first := true
	for line := range strings.SplitSeq(text, "\n") {
		if line == "" {
			w.blankLine()
		} else if !first {
			w.startLine()
		}
		w.out, first = append(w.out, line...), false
	}
}

// onlyNamesAlert reports whether the paragraph is a title such as "Note", which the alert's first line says.
func (w *writer) onlyNamesAlert() bool {
	c := w.innermost()
	return c != nil && !c.started && c.alert != "" && bytes.EqualFold(bytes.TrimSuffix(w.text, []byte(":")), []byte(c.alert))
}

func (w *writer) endParagraph() {
	if w.isEmpty() || w.onlyNamesAlert() {
		w.reset()
		return
	}
	text := w.markdown(w.heading == 0 && w.cellStart == 0)
	w.reset()
	w.startBlock()
	if w.heading > 0 {
		w.out = append(w.out, "###### "[6-w.heading:]...)
		if bare := bytes.TrimRight(text, "#"); len(bare) < len(text) && (len(bare) == 0 || bare[len(bare)-1] == ' ') {
			text = slices.Insert(text, len(bare), '\\') // it would close the heading
		}
		w.heading = 0
	}
	for line := range bytes.Lines(text) {
		line, more := bytes.CutSuffix(line, []byte("\n"))
		if w.out = append(w.out, line...); more {
			if w.cellStart == 0 {
				w.out = append(w.out, "  "...)
			}
			w.startLine()
		}
	}
}
