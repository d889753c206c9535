// Package maincontent tells a page's own content from the site around it.
//
// The page is cut into blocks of text. A fitted model, model.txt, gives each
// the chance that it is content, from its words, the names of the elements
// around it, and its place. The elements to keep are then chosen for the tree
// as a whole.
package maincontent

import (
	_ "embed"
	"sync"

	"golang.org/x/net/html"
)

//go:embed model.txt
var modelText string

var builtIn = sync.OnceValues(func() (*Model, Reader) {
	model, numbers := parseModel(modelText), map[string]int32{}
	for i, term := range model.Terms {
		numbers[term] = int32(i)
	}
	return model, Reader{Term: func(word []byte) (int32, bool) {
		number, ok := numbers[string(word)]
		return number, ok
	}}
})

// Find returns the elements at which the content begins (true) or is broken off
// (false), root among them. Every other node goes with its parent.
func Find(root *html.Node, view View) map[*html.Node]bool {
	model, reader := builtIn()
	o := reader.Read(root, view)
	keep := model.Choose(o)
	changes := map[*html.Node]bool{root: keep[0]}
	for i := range o.boxes {
		if keep[i] != keep[o.boxes[i].parent] {
			changes[o.Nodes[i]] = keep[i]
		}
	}
	return changes
}
