// Command fit fits the model that finds a page's main content, and scores it on
// sites that it has not seen. See docs/design/main-content.md.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

const (
	firstTrees   = 50
	secondTrees  = 110
	innerFolds   = 3
	misledShare  = 0.5  // of the manuals' pages, that they see with misleading terms: a book may call a note "sidebar"
	foreignShare = 0.25 // of the pages, that the trees see as if their language were unknown
)

func main() {
	folds := flag.Int("folds", 0, "score by cross-validation in `N` groups of sites")
	out := flag.String("o", "", "fit on all pages, and write the model to `FILE`")
	flag.Parse()
	if flag.NArg() == 0 || *folds < 2 && *out == "" {
		log.Fatal("usage: fit [-folds N] [-o FILE] PAGES.jsonl... [FOLDER=SELECTOR]...")
	}
	var c corpus
	for _, name := range flag.Args() {
		var err error
		if dir, selector, isManual := strings.Cut(name, "="); isManual {
			err = c.readManual(dir, selector)
		} else {
			err = c.read(name)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	if *folds > 1 {
		scores := scores{}
		for fold := range *folds {
			held, rest := divide(c.pages, "outer", fold, *folds)
			scores.add(c.fit(rest), held)
		}
		fmt.Println("held out:", scores)
	}
	if *out != "" {
		model, scores := c.fit(c.pages), scores{}
		scores.add(model, c.pages)
		fmt.Println("in sample:", scores)
		if err := os.WriteFile(*out, []byte(model.String()), 0o666); err != nil {
			log.Fatal(err)
		}
	}
}

func divide(pages []*page, salt string, fold, folds int) (held, rest []*page) {
	for _, p := range pages {
		if p.group(salt, folds) == fold {
			held = append(held, p)
		} else {
			rest = append(rest, p)
		}
	}
	return held, rest
}

// fit fits the model's terms and then its trees. The trees learn from what the terms
// say of sites that the terms were not fitted on, as it will be in use.
func (c *corpus) fit(pages []*page) *maincontent.Model {
	random := rand.New(rand.NewPCG(1, 2))
	pages = slices.DeleteFunc(slices.Clone(pages), func(p *page) bool { return p.labels == nil })
	common := commonTerms(pages, len(c.terms.texts))
	model := &maincontent.Model{Terms: c.terms.texts, Weights: fitTerms(pages, common, random)}
	var lessons []lesson
	for fold := range innerFolds {
		held, rest := divide(pages, "inner", fold, innerFolds)
		weights := fitTerms(rest, common, random)
		foreign := c.withoutWords(weights)
		var misleading [4][]maincontent.Weight
		for i := range misleading {
			misleading[i] = shuffled(weights, random)
		}
		for _, p := range held {
			known := weights
			switch draw := random.Float32(); {
			case p.kind == manual && draw < misledShare:
				known = misleading[random.IntN(len(misleading))]
			case draw > 1-foreignShare:
				known = foreign
			}
			lessons = append(lessons, lesson{p, p.outline.Features(known), make([]float32, len(p.labels))})
		}
	}
	model.Forests[0] = fitForest(lessons, firstTrees, random)
	for _, l := range lessons {
		model.Forests[0].AddOdds(l.odds, l.features)
		l.features.SetGuess(l.odds)
	}
	model.Forests[1] = fitForest(lessons, secondTrees, random)
	return model
}

// shuffled deals the weights out anew among the terms that have one.
func shuffled(weights []maincontent.Weight, random *rand.Rand) []maincontent.Weight {
	dealt := slices.Clone(weights)
	var terms []int
	for term, w := range weights {
		if w != (maincontent.Weight{}) {
			terms = append(terms, term)
		}
	}
	for i, j := range random.Perm(len(terms)) {
		dealt[terms[i]] = weights[terms[j]]
	}
	return dealt
}

// withoutWords returns the weights of names alone, which is all that a page in an unknown language matches.
func (c *corpus) withoutWords(weights []maincontent.Weight) []maincontent.Weight {
	names := make([]maincontent.Weight, len(weights))
	for term, text := range c.terms.texts {
		if text[0] == '.' {
			names[term] = weights[term]
		}
	}
	return names
}

// scores has the pages' scores by kind of page.
type scores map[string][]float64

func (s scores) add(model *maincontent.Model, pages []*page) {
	for _, p := range pages {
		s.note(p, p.score(p.kept(model.Choose(p.outline))))
	}
}

func (s scores) note(p *page, score float64) {
	s[p.kind] = append(s[p.kind], score)
	if _, isFull := p.scorer.(fullText); isFull && p.kind != manual {
		s["all"] = append(s["all"], score)
	}
}

func (s scores) String() (text string) {
	for _, kind := range slices.Sorted(maps.Keys(s)) {
		var sum float64
		for _, score := range s[kind] {
			sum += score
		}
		text += fmt.Sprintf(" %s %.4f", kind, sum/float64(len(s[kind])))
	}
	return text
}
