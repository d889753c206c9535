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
	Content             string `json:"main_content"`
}

// A page is a sample made ready to learn from.
type page struct {
	id, kind, site string
	outline        *maincontent.Outline
	truth          []int32   // the words of the content
	words          [][]int32 // by block
	labels         []float32 // by block, the share of its words that are content
	weights        []float32 // by block, how much it can change the page's score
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
	c.add(&page{id: s.ID, kind: s.Kind, site: cmp.Or(site, address.Hostname())}, doc, s.Content)
	return nil
}

func (c *corpus) add(p *page, doc *html.Node, content string) {
	p.truth = c.split(content)
	words := map[*html.Node][]int32{}
	reader := maincontent.Reader{Term: c.terms.of, OnText: func(block *html.Node, text string) {
		words[block] = append(words[block], c.split(text)...)
	}}
	doc = maincontent.Assemble(doc)
	p.outline = reader.Read(doc, maincontent.NewView(doc, nil, nil))
	for _, block := range p.outline.Blocks {
		p.words = append(p.words, words[p.outline.Nodes[block]])
	}
	p.outline.Nodes = nil // frees the tree
	p.label()
	c.pages = append(c.pages, p)
}

// label finds the content's words among the page's. The longest common runs
// go first, so a heading is found above its text and not in the table of
// contents. The words left over are shared among all their occurrences.
func (p *page) label() {
	all := slices.Concat(p.words...)
	found, used := make([]bool, len(all)), make([]bool, len(p.truth))
	for _, r := range commonRuns(all, p.truth) {
		for i := range r.length {
			if !found[r.inPage+i] && !used[r.inTruth+i] {
				found[r.inPage+i], used[r.inTruth+i] = true, true
			}
		}
	}
	wanted, spare := map[int32]float32{}, map[int32]float32{}
	for i, word := range p.truth {
		if !used[i] {
			wanted[word]++
		}
	}
	for i, word := range all {
		if !found[i] {
			spare[word]++
		}
	}
	for _, words := range p.words {
		var content float32
		for i, word := range words {
			if found[i] {
				content++
			} else {
				content += min(1, wanted[word]/spare[word])
			}
		}
		found = found[len(words):]
		size := float32(len(words))
		p.labels = append(p.labels, content/max(size, 1))
		p.weights = append(p.weights, min(size+1, 150)/(float32(len(p.truth))+0.25*float32(len(all))+50))
	}
}

type run struct{ inPage, inTruth, length int }

// commonRuns returns the runs of three words or more that both texts have, longest first.
func commonRuns(all, truth []int32) (runs []run) {
	const shortest = 3
	starts := map[[shortest]int32][]int{}
	for j := range len(truth) - shortest + 1 {
		key := [shortest]int32(truth[j:])
		starts[key] = append(starts[key], j)
	}
	for i := range len(all) - shortest + 1 {
		for _, j := range starts[[shortest]int32(all[i:])] {
			if i > 0 && j > 0 && all[i-1] == truth[j-1] {
				continue
			}
			length := shortest
			for i+length < len(all) && j+length < len(truth) && all[i+length] == truth[j+length] {
				length++
			}
			runs = append(runs, run{i, j, length})
		}
	}
	slices.SortStableFunc(runs, func(a, b run) int { return b.length - a.length })
	return runs
}

// score returns the F1 of the words in the boxes that are kept.
func (p *page) score(keep []bool) float64 {
	wanted := map[int32]int{}
	for _, word := range p.truth {
		wanted[word]++
	}
	right, got := 0, 0
	for k, block := range p.outline.Blocks {
		if !keep[block] {
			continue
		}
		got += len(p.words[k])
		for _, word := range p.words[k] {
			if wanted[word]--; wanted[word] >= 0 {
				right++
			}
		}
	}
	if got+len(p.truth) == 0 {
		return 1
	}
	return 2 * float64(right) / float64(got+len(p.truth))
}
