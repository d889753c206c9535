package extract

import (
	"bytes"
	"slices"
)

// countCopies estimates the elements that a page's tree has beyond its tags. HTML's
// rules copy each formatting element that is left open, such as a <font>, into
// every later paragraph, so that a page of 200 kB can make a tree of gigabytes.
func countCopies(text []byte) (copies int) {
	const (
		wrappers = 4   // so many may well be around all the paragraphs, and not copied
		maxOpen  = 512 // as in the parser
	)
	var open [][]byte // start tags; the parser keeps only a few that are alike
	for {
		_, text, _ = bytes.Cut(text, []byte("<"))
		if len(text) == 0 {
			return copies
		}
		tag, closes := bytes.CutPrefix(text, []byte("/"))
		if closes && len(open) == 0 {
			continue
		}
		switch name := shortName(tag); string(bytes.TrimRight(name[:], "\x00")) {
		case "", "br", "img":
		case "script":
			for !closes && len(text) > 0 {
				_, text, _ = bytes.Cut(text, []byte("</"))
				closes = shortName(text) == name
			}
		case "td", "th":
			open = open[:0] // nothing is copied into a cell, or out of it
		case "b", "big", "code", "em", "font", "i", "s", "small", "strike", "strong", "tt", "u":
			tag, text, _ = bytes.Cut(tag, []byte(">"))
			if !closes {
				if len(open) < maxOpen && !slices.ContainsFunc(open, func(o []byte) bool { return bytes.Equal(o, tag) }) {
					open = append(open, tag)
				}
				continue
			}
			for i, o := range slices.Backward(open) {
				if shortName(o) == name {
					open = slices.Delete(open, i, i+1)
					break
				}
			}
		default:
			if !closes {
				copies += max(len(open)-wrappers, 0)
			}
		}
	}
}

// shortName returns the start of a tag's name, in lower case.
func shortName(tag []byte) (name [7]byte) {
	for i, c := range tag[:min(len(tag), len(name))] {
		if c <= ' ' || c == '/' || c == '>' {
			break
		}
		name[i] = c | 0x20
	}
	return name
}
