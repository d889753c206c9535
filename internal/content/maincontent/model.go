package maincontent

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

// A Model scores the blocks of a page.
type Model struct {
	Terms   []string
	Weights []Weight // by term
	// The first forest scores each block alone. The second corrects it, knowing what the first made of the others.
	Forests [2]Forest
}

// Choose returns for each box of o whether it is content.
func (m *Model) Choose(o *Outline) []bool {
	f := o.Features(m.Weights)
	return f.Choose(m.Chances(f))
}

// Chances returns for each block the chance that its words are content.
func (m *Model) Chances(f *Features) []float32 {
	odds := make([]float32, len(f.Blocks))
	m.Forests[0].AddOdds(odds, f)
	f.SetGuess(odds)
	m.Forests[1].AddOdds(odds, f)
	return chancesOf(odds)
}

// featureNames returns the names of a row's values.
func featureNames() []string {
	root := &html.Node{}
	root.AppendChild(&html.Node{Type: html.TextNode, Data: "word"})
	f := Reader{Term: func([]byte) (int32, bool) { return 0, false }}.Read(root, View{}).Features(nil)
	f.SetGuess([]float32{0})
	row := Row{Names: []string{}}
	f.Fill(&row, 0)
	return row.Names
}

const modelHeader = `# Written by tools/fit; docs/design/main-content.md has the method and credits the data.
# Numbers are log odds that a block is content.
#   term WORD HERE BELOW   a word of text; with a dot, of a tag, class, id or role; with a slash, of a link's path
#   tree FOREST TREE       FOREST is 0 or 1; TREE is a number, or (FEATURE<LIMIT TREE-IF-SO TREE-IF-NOT)
`

// String returns the model as parseModel reads it.
func (m *Model) String() string {
	var lines []string
	for i, w := range m.Weights {
		if w != (Weight{}) {
			lines = append(lines, fmt.Sprintf("term %s %v %v\n", m.Terms[i], w.Here, w.Below))
		}
	}
	slices.Sort(lines)
	names := featureNames()
	for i, forest := range m.Forests {
		for _, tree := range forest {
			lines = append(lines, fmt.Sprintf("tree %d %s\n", i, formatTree(tree, 0, names)))
		}
	}
	return modelHeader + strings.Join(lines, "")
}

func formatTree(tree []Branch, at uint16, names []string) string {
	b := tree[at]
	if b.Else == 0 {
		return fmt.Sprint(b.Value)
	}
	return fmt.Sprintf("(%s<%v %s %s)", names[b.Feature], b.Value, formatTree(tree, at+1, names), formatTree(tree, b.Else, names))
}

// parseModel reads the model that is built in, and panics if that is damaged.
func parseModel(text string) *Model {
	m, names := &Model{}, featureNames()
	for line := range strings.Lines(text) {
		words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '(' || r == ')' || r == '\n' || r == '\r' })
		switch words[0] {
		case "term":
			m.Terms, m.Weights = append(m.Terms, words[1]), append(m.Weights, Weight{number(words[2]), number(words[3])})
		case "tree":
			forest := &m.Forests[int(number(words[1]))]
			*forest = append(*forest, parseTree(nil, words[2:], names))
		}
	}
	return m
}

// parseTree appends the subtree that starts at the first word not yet in tree.
func parseTree(tree []Branch, words, names []string) []Branch {
	at := len(tree)
	name, limit, isQuestion := strings.Cut(words[at], "<")
	if !isQuestion {
		return append(tree, Branch{Value: number(name)})
	}
	feature := slices.Index(names, name)
	if feature < 0 {
		panic("the model asks for the unknown feature " + name)
	}
	tree = parseTree(append(tree, Branch{Feature: uint16(feature), Value: number(limit)}), words, names)
	tree[at].Else = uint16(len(tree))
	return parseTree(tree, words, names)
}

func number(text string) float32 {
	value, err := strconv.ParseFloat(text, 32)
	if err != nil {
		panic(err)
	}
	return float32(value)
}
