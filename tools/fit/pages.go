package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/publicsuffix"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

// A sample is a line of the data.
type sample struct {
	ID, Kind, URL, HTML string
	Content             string   `json:"main_content"`
	With, Without       []string // in place of Content: passages that are content, and that are not
}

// A page is a sample made ready to learn from.
type page struct {
	id, kind, site string
	outline        *maincontent.Outline
	scorer
	labels  []float32 // by block, the share of its words that are content
	weights []float32 // by block, how much it can change the page's score
}

// A scorer rates a choice of blocks from 0 to 1.
type scorer interface{ score(kept []bool) float64 }

// kept returns for each block whether its box is kept.
func (p *page) kept(keep []bool) []bool {
	kept := make([]bool, len(p.outline.Blocks))
	for k, block := range p.outline.Blocks {
		kept[k] = keep[block]
	}
	return kept
}

// group puts all pages of a site in the same one of n groups.
func (p *page) group(salt string, n int) int {
	h := fnv.New32a()
	_, _ = io.WriteString(h, salt+p.site) // a hash takes anything
	return int(h.Sum32()>>8) % n
}

// numbering gives each text a number.
type numbering struct {
	numbers map[string]int32
	texts   []string
}

func (n *numbering) of(text []byte) (int32, bool) {
	number, ok := n.numbers[string(text)]
	if !ok {
		if n.numbers == nil {
			n.numbers = map[string]int32{}
		}
		number = int32(len(n.texts))
		n.texts = append(n.texts, string(text))
		n.numbers[n.texts[number]] = number
	}
	return number, true
}

type corpus struct {
	pages        []*page
	terms, words numbering
}

func (c *corpus) read(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := json.NewDecoder(bufio.NewReader(file)); ; {
		var s sample
		if err = lines.Decode(&s); err == nil {
			err = c.addSample(s)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
}

func (c *corpus) split(text string) (words []int32) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '_' }) {
		number, _ := c.words.of([]byte(word))
		words = append(words, number)
	}
	return words
}

func (c *corpus) addSample(s sample) error {
	doc, err := extract.Parse([]byte(s.HTML))
	if err != nil {
		return err
	}
	address, err := url.Parse(s.URL)
	if err != nil {
		return err
	}
	site, _ := publicsuffix.EffectiveTLDPlusOne(address.Hostname()) // or else the host itself
	p := &page{id: s.ID, kind: s.Kind, site: cmp.Or(site, address.Hostname())}
	if len(s.With)+len(s.Without) > 0 {
		c.addPassages(p, doc, s.With, s.Without)
	} else {
		c.addFullText(p, doc, s.Content)
	}
	return nil
}

// outline sets the outline of p, and returns the page's text in order.
func (c *corpus) outline(p *page, doc *html.Node) (pieces []piece) {
	var holders []*html.Node
	reader := maincontent.Reader{Term: c.terms.of, OnText: func(block *html.Node, text string) {
		holders, pieces = append(holders, block), append(pieces, piece{text: text})
	}}
	doc = maincontent.Assemble(doc)
	p.outline = reader.Read(doc, maincontent.NewView(doc, nil, nil))
	numbers := map[*html.Node]int{}
	for k, block := range p.outline.Blocks {
		numbers[p.outline.Nodes[block]] = k + 1
	}
	for i := range pieces {
		pieces[i].block = numbers[holders[i]] - 1
	}
	return slices.DeleteFunc(pieces, func(piece piece) bool { return piece.block < 0 })
}

// A piece is the text of one node.
type piece struct {
	block int
	text  string
}

func (c *corpus) addFullText(p *page, doc *html.Node, content string) {
	pieces := c.outline(p, doc)
	t := fullText{c.split(content), make([][]int32, len(p.outline.Blocks))}
	for _, piece := range pieces {
		t.words[piece.block] = append(t.words[piece.block], c.split(piece.text)...)
	}
	if len(t.truth) > 0 {
		t.label(p)
	}
	c.add(p, t)
}

func (c *corpus) add(p *page, labels scorer) {
	p.scorer, p.outline.Nodes = labels, nil // frees the tree
	c.pages = append(c.pages, p)
}
