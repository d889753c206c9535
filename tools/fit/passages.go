package main

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
)

// passages label a page with a few that are content and a few that are not. All text is reduced to its letters.
type passages struct {
	with, without []string
	pieces        []piece
}

const (
	passageWeight  = 0.12 // of a block that has a passage; a page labelled in full weighs about 1
	inferredWeight = 0.3  // of all the blocks of a page that are labelled by their place, for each label
)

func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			return r
		}
		return -1
	}, text)
}

func (c *corpus) addPassages(p *page, doc *html.Node, with, without []string) {
	s := passages{with, without, c.outline(p, doc)}
	for _, list := range [][]string{with, without} {
		for i := range list {
			list[i] = letters(list[i])
		}
	}
	for i := range s.pieces {
		s.pieces[i].text = letters(s.pieces[i].text)
	}
	s.label(p)
	c.add(p, s)
}

// find returns, for each place where the page has a passage, the blocks that it lies in.
func (s passages) find(passage string) (places [][]int) {
	var text strings.Builder
	var ends []int
	for _, piece := range s.pieces {
		text.WriteString(piece.text)
		ends = append(ends, text.Len())
	}
	for from := 0; passage != ""; from += len(passage) {
		at := strings.Index(text.String()[from:], passage)
		if at < 0 {
			break
		}
		from += at
		var blocks []int
		for i, _ := slices.BinarySearch(ends, from+1); ; i++ {
			if blocks = append(blocks, s.pieces[i].block); ends[i] >= from+len(passage) {
				break
			}
		}
		places = append(places, blocks)
	}
	return places
}

// label marks the blocks that have a passage, and then those whose place leaves little doubt.
func (s passages) label(p *page) {
	p.labels, p.weights = make([]float32, len(p.outline.Blocks)), make([]float32, len(p.outline.Blocks))
	mark := func(blocks []int, label, weight float32) {
		for _, k := range blocks {
			if p.weights[k] == 0 {
				p.labels[k], p.weights[k] = label, weight
			}
		}
	}
	var content, clutter []int
	for _, passage := range s.with {
		if places := s.find(passage); len(places) == 1 { // of several, any one may be meant
			mark(places[0], 1, passageWeight/float32(len(slices.Compact(places[0]))))
			content = append(content, places[0][0])
		}
	}
	for _, passage := range s.without {
		blocks := slices.Compact(slices.Concat(s.find(passage)...))
		mark(blocks, 0, passageWeight/float32(len(blocks)))
		clutter = append(clutter, blocks...)
	}
	if len(content) == 0 {
		return
	}
	nodes := make([]*html.Node, len(p.outline.Blocks))
	for k, block := range p.outline.Blocks {
		nodes[k] = p.outline.Nodes[block]
	}
	for label, blocks := range [][]int{beside(nodes, content, clutter), between(nodes, content)} {
		var words float32
		for _, k := range blocks {
			words += min(p.outline.Words(k)+1, 150)
		}
		for _, k := range blocks {
			mark([]int{k}, float32(label), inferredWeight*min(p.outline.Words(k)+1, 150)/(words+50))
		}
	}
}

// between returns the blocks that lie among those of the content, and are siblings of one.
func between(nodes []*html.Node, content []int) (found []int) {
	for k := slices.Min(content); k < slices.Max(content); k++ {
		if slices.ContainsFunc(content, func(c int) bool { return nodes[c].Parent == nodes[k].Parent }) {
			found = append(found, k)
		}
	}
	return found
}

// beside returns the blocks in the largest elements that have clutter, but neither content nor a headline.
func beside(nodes []*html.Node, content, clutter []int) (found []int) {
	holdsContent, holdsClutter := map[*html.Node]bool{}, map[*html.Node]bool{}
	for k, n := range nodes {
		for isContent := n.Data == "h1" || slices.Contains(content, k); isContent && n != nil; n = n.Parent {
			holdsContent[n] = true
		}
	}
	outermost := func(n *html.Node) *html.Node {
		for n.Parent != nil && !holdsContent[n.Parent] {
			n = n.Parent
		}
		return n
	}
	for _, k := range clutter {
		holdsClutter[outermost(nodes[k])] = true
	}
	for k, n := range nodes {
		if !holdsContent[n] && holdsClutter[outermost(n)] {
			found = append(found, k)
		}
	}
	return found
}

// score returns the F1 of the passages.
func (s passages) score(kept []bool) float64 {
	var text strings.Builder
	for _, piece := range s.pieces {
		if kept[piece.block] {
			text.WriteString(piece.text)
		}
	}
	found := func(list []string) (n float64) {
		for _, passage := range list {
			if passage != "" && strings.Contains(text.String(), passage) {
				n++
			}
		}
		return n
	}
	right, wrong := found(s.with), found(s.without)
	if len(s.with) == 0 {
		return 1 - min(wrong, 1)
	}
	return 2 * right / (right + wrong + float64(len(s.with)))
}
