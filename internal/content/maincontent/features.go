package maincontent

import (
	"math"
	"slices"

	"golang.org/x/net/html/atom"
)

// Features describes the blocks of an outline to the model, as rows of numbers.
type Features struct {
	*Outline
	scores   []termScore // by box
	places   []place     // by box
	series   []series    // by box
	guess    *guess      // what the first forest made of the page, once it has been asked
	prose    spread      // of the page's prose
	repeats  map[uint32]float32
	shapes   map[uint32]tally
	marked   landmark
	articles float32
}

// termScore is what the words of a box say, in log odds of being content.
type termScore struct {
	text, name, inline float32 // its own
	path, worst, best  float32 // the names of it and its ancestors: their sum and extremes
	textBelow          float32 // what its text, as a heading, says of what follows
}

type place struct {
	wordsBefore  float32
	withHeadline int32   // the nearest ancestor that also holds the headline
	copyNumber   float32 // how many earlier blocks have the same words
	section      float32 // the lowest textBelow of the headings that it stands under
}

// A Weight says how a term changes the log odds of being content: Here for
// the block that has it, and Below for the blocks inside an element of that
// name, or under a heading with that word.
type Weight struct{ Here, Below float32 }

// Terms calls f with each term that bears on a block, and by how much.
func (o *Outline) Terms(block int32, f func(term int32, below bool, strength float32)) {
	each := func(s span, below bool) {
		for _, term := range o.terms[s.from:s.to] {
			f(term, below, s.strength())
		}
	}
	b := &o.boxes[block]
	each(b.text, false)
	each(b.names, false)
	each(b.inline, false)
	if b.heading > 0 {
		each(o.boxes[b.heading].text, true)
	}
	for ; block > 0; block = o.boxes[block].parent {
		each(o.boxes[block].names, true)
	}
}

// strength keeps a long list of terms from outweighing a short one.
func (s span) strength() float32 { return float32(1 / math.Sqrt(float64(max(s.to-s.from, 1)))) }

func (o *Outline) weigh(s span, weights []Weight) (here, below float32) {
	for _, term := range o.terms[s.from:s.to] {
		here, below = here+weights[term].Here, below+weights[term].Below
	}
	return here * s.strength(), below * s.strength()
}

// Features prepares the rows, given the weight of each term.
func (o *Outline) Features(weights []Weight) *Features {
	f := &Features{
		Outline: o, scores: make([]termScore, len(o.boxes)), places: make([]place, len(o.boxes)),
		repeats: map[uint32]float32{}, shapes: map[uint32]tally{},
	}
	var words, mainWords, prose float32
	var sections [7]float32 // by heading level
	for i := range int32(len(o.boxes)) {
		b, score, at := &o.boxes[i], &f.scores[i], &f.places[i]
		parent := f.scores[b.parent]
		here, below := o.weigh(b.names, weights)
		*score = termScore{name: here + below, path: parent.path + below, worst: min(parent.worst, below), best: max(parent.best, below)}
		score.text, score.textBelow = o.weigh(b.text, weights)
		score.inline, _ = o.weigh(b.inline, weights)

		*at = place{wordsBefore: words, withHeadline: f.places[b.parent].withHeadline}
		if o.holds(i, o.headline) {
			at.withHeadline = i
		}
		words += b.own.words
		f.articles += one(b.tag == atom.Article)
		if b.own.words == 0 {
			continue
		}
		f.marked |= b.within
		mainWords += b.own.words * one(b.within&inMain != 0)
		prose += b.own.prose * one(b.within&(inNav|inFooter) == 0)
		if b.level > 0 {
			clear(sections[b.level:])
			sections[b.level] = score.textBelow
		}
		at.section = min(sections[2], sections[3], sections[4], sections[5], sections[6])
		at.copyNumber = f.repeats[b.digest]
		f.repeats[b.digest]++
		alike := f.shapes[b.shape]
		alike.add(&b.own)
		f.shapes[b.shape] = alike
	}
	if mainWords < minProse && prose > 4*mainWords { // it says "Loading", and the page is elsewhere
		f.marked &^= inMain
	}
	f.prose, f.series = o.spreadOfProse(), o.findSeries()
	return f
}

func (o *Outline) holds(outer, inner int32) bool { return outer <= inner && inner < o.boxes[outer].end }

// Words returns the number of words in the kth block.
func (o *Outline) Words(k int) float32 { return o.boxes[o.Blocks[k]].own.words }

// A spread is how a page's prose lies among its boxes.
type spread struct {
	before []float32 // by box
	core   int32     // the box that most directly holds most of it
}

func (o *Outline) spreadOfProse() spread {
	s := spread{before: make([]float32, len(o.boxes)+1)}
	held := make([]float32, len(o.boxes))
	for i := range o.boxes {
		b := &o.boxes[i]
		s.before[i+1] = s.before[i] + b.own.prose
		held[b.outer] += b.own.prose
		held[o.boxes[b.outer].outer] += b.own.prose / 2
	}
	s.core = int32(slices.Index(held, slices.Max(held)))
	return s
}

// A Row holds the features of a block.
type Row struct {
	Values []float32
	Names  []string // filled only if not nil
	group  string
}

func (r *Row) add(name string, value float32) {
	r.Values = append(r.Values, value)
	if r.Names != nil {
		r.Names = append(r.Names, r.group+name)
	}
}

func ratio(part, whole float32) float32 { return part / max(whole, 1) }

// Fill sets r to the features of the kth block.
func (f *Features) Fill(r *Row, k int) {
	r.Values = r.Values[:0]
	i := f.Blocks[k]
	f.addBlock(r, i)
	f.addPlace(r, i)
	f.addPage(r)
	for side, group := range []string{"previous.", "next."} {
		r.group = group
		j := f.Blocks[min(max(k-1+2*side, 0), len(f.Blocks)-1)]
		r.add("words", f.boxes[j].own.words)
		r.add("linked", ratio(f.boxes[j].own.linked, f.boxes[j].own.words))
		r.add("terms", f.scores[j].path+f.scores[j].text)
	}
	outer := i
	for _, group := range ancestors {
		outer, r.group = f.boxes[outer].outer, group
		all := &f.boxes[outer].all
		r.add("words", all.words)
		r.add("linked", ratio(all.linked, all.words))
		r.add("prose", ratio(all.prose, all.words))
		r.add("blockLength", ratio(all.words, all.blocks))
		r.add("images", ratio(all.images, all.words))
		r.add("controls", ratio(all.controls, all.words))
		r.add("fields", ratio(all.fields+all.shares, all.words))
		r.add("elements", ratio(all.elements, all.words))
		r.add("teasers", ratio(f.series[outer].teaserWords, all.words))
	}
	f.addProse(r, i)
	f.addSeries(r, k)
	if f.guess != nil {
		f.addGuess(r, k)
	}
}

var ancestors = []string{"parent.", "grandparent.", "greatGrandparent."}

func (f *Features) addBlock(r *Row, i int32) {
	b, score := &f.boxes[i], &f.scores[i]
	words, read := b.own.words, min(b.own.words, maxTextTerms)
	r.group = ""
	r.add("words", words)
	r.add("linked", b.own.linked/words)
	r.add("jumps", b.jumps/words)
	r.add("stops", b.own.stops/words)
	r.add("endsInStop", one(b.endsInStop))
	r.add("capitals", b.capitals/words)
	r.add("numbers", b.numbers/words)
	r.add("bold", b.bold/words)
	r.add("italic", b.italic/words)
	r.add("price", b.own.prices)
	r.add("date", b.own.dates)
	r.add("cutOff", b.own.cutOff)
	r.add("links", b.own.links)
	r.add("shares", b.own.shares)
	r.add("images", b.all.images)
	r.add("code", b.own.code/words)
	r.add("likeTitle", b.titleWords/read)
	r.add("likeDescription", b.summaryWords/read)
	r.add("copies", f.repeats[b.digest])
	r.add("copyNumber", f.places[i].copyNumber)
	r.add("headingLevel", float32(b.level))
	r.add("isParagraph", one(b.tag == atom.P))
	r.add("isCodeOrTable", one(b.tag == atom.Pre || b.tag == atom.Table))

	r.group = "terms."
	below := f.scores[b.heading].textBelow
	r.add("all", score.text+score.name+score.inline+f.scores[b.parent].path+below)
	r.add("text", score.text)
	r.add("name", score.name)
	r.add("inline", score.inline)
	r.add("path", score.path)
	r.add("worstName", score.worst)
	r.add("bestName", score.best)
	r.add("heading", below)
	r.add("worstHeading", f.places[i].section)

	r.group = "alike."
	alike := f.shapes[b.shape]
	r.add("blocks", alike.blocks)
	r.add("share", alike.words/f.boxes[0].all.words)
	r.add("linked", alike.linked/alike.words)
	r.add("blockLength", alike.words/alike.blocks)
}

var landmarkNames = []string{"main", "article", "nav", "header", "footer", "aside", "form", "item", "quote", "figure", "concealed", "articleBody", "furniture"}

func (f *Features) addPlace(r *Row, i int32) {
	b, at, page := &f.boxes[i], &f.places[i], &f.boxes[0].all
	r.group = "in."
	for bit, name := range landmarkNames {
		r.add(name, one(b.within&(1<<bit) != 0))
	}
	r.group = ""
	r.add("outsideMain", one(f.marked&^b.within&inMain != 0))
	r.add("outsideArticleBody", one(f.marked&^b.within&inArticleBody != 0))
	r.add("position", at.wordsBefore/page.words)
	r.add("wordsAfter", page.words-at.wordsBefore-b.own.words)
	r.add("sinceHeading", at.wordsBefore-f.places[b.heading].wordsBefore)
	r.group = "headline."
	r.add("distance", at.wordsBefore-f.places[f.headline].wordsBefore)
	r.add("sharedArticle", one(f.headline > 0 && f.boxes[at.withHeadline].within&inArticle != 0))
	r.add("sharedBox", f.boxes[at.withHeadline].all.words/page.words)
}

func (f *Features) addPage(r *Row) {
	page := &f.boxes[0].all
	r.group = "page."
	r.add("words", page.words)
	r.add("prose", page.prose/page.words)
	r.add("linked", page.linked/page.words)
	r.add("prices", page.prices/page.blocks)
	r.add("code", page.code/page.words)
	r.add("articles", f.articles)
	r.add("isArticle", one(f.kind&isArticle != 0))
	r.add("isProduct", one(f.kind&isProduct != 0))
	r.add("isThread", one(f.kind&isThread != 0))
	r.add("isList", one(f.kind&isList != 0))
}

func (f *Features) addProse(r *Row, i int32) {
	b, s, total := &f.boxes[i], &f.prose, f.boxes[0].all.prose
	r.group = "prose."
	r.add("total", total)
	r.add("before", ratio(s.before[i], total))
	r.add("sinceHeadline", s.before[i]-s.before[f.headline])
	r.add("withHeadline", ratio(f.boxes[f.places[i].withHeadline].all.prose, total))
	r.add("alike", ratio(f.shapes[b.shape].prose, total))
	r.add("coreShare", ratio(f.boxes[s.core].all.prose, total))
	r.add("coreSide", one(i >= f.boxes[s.core].end)-one(i < s.core))
	r.add("inCore", one(f.holds(s.core, i))*ratio(f.boxes[s.core].all.prose, total))
	r.add("inParent", ratio(f.boxes[b.outer].all.prose, total))
	r.add("inGrandparent", ratio(f.boxes[f.boxes[b.outer].outer].all.prose, total))
}
