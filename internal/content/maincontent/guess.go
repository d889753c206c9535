package maincontent

// likely is the chance above which a block is taken to be content, in scoring the others.
const likely = 0.6

// A guess is where the first forest put the content. It lets the second score a
// block by its company: the flow that it is in, and the blocks that look like it.
type guess struct {
	odds, chances []float32 // by block
	before        []float32 // by box, the words of content expected before it
	sureBefore    []float32 // by box, the words of prose before it that are likely content
	lastSure      []int32   // by block, the nearest other block of such prose on each side, or -1
	nextSure      []int32
	shapes, looks map[uint32]expectation
	sections      map[int32]expectation // by heading
	body          int32                 // the smallest box that has most of that prose
	flow          []int32               // by box, the nearest ancestor with such prose outside the box
	branch        []int32               // by box, the child of flow that it is in
}

// An expectation is how many of some words are expected to be content.
type expectation struct{ content, words float32 }

func (e expectation) plus(chance, words float32) expectation {
	return expectation{e.content + chance*words, e.words + words}
}

// chance is a half when there are no words to go by.
func (e expectation) chance() float32 { return (e.content + 0.5) / (e.words + 1) }

// SetGuess adds features to the rows, made from a first guess of each block's log odds.
func (f *Features) SetGuess(odds []float32) {
	const bodyShare = 0.75
	boxes, blocks := len(f.boxes), len(f.Blocks)
	g := &guess{
		odds: append([]float32(nil), odds...), chances: chancesOf(odds), before: make([]float32, boxes+1), sureBefore: make([]float32, boxes+1),
		lastSure: make([]int32, blocks), nextSure: make([]int32, blocks), flow: make([]int32, boxes), branch: make([]int32, boxes),
		shapes: map[uint32]expectation{}, looks: map[uint32]expectation{}, sections: map[int32]expectation{},
	}
	sure := int32(-1)
	for k, i := range f.Blocks {
		b, chance := &f.boxes[i], g.chances[k]
		g.before[i+1], g.sureBefore[i+1] = chance*b.own.words, b.own.prose*one(chance > likely)
		g.shapes[b.shape], g.looks[b.look] = g.shapes[b.shape].plus(chance, b.own.words), g.looks[b.look].plus(chance, b.own.words)
		if b.level == 0 {
			g.sections[b.heading] = g.sections[b.heading].plus(chance, b.own.words)
		}
		if g.lastSure[k] = sure; g.sureBefore[i+1] > 0 {
			sure = i
		}
	}
	sure = -1
	for k := blocks - 1; k >= 0; k-- {
		if g.nextSure[k] = sure; g.sureBefore[f.Blocks[k]+1] > 0 {
			sure = f.Blocks[k]
		}
	}
	for i := range boxes {
		g.before[i+1] += g.before[i]
		g.sureBefore[i+1] += g.sureBefore[i]
	}
	f.guess = g
	for i := int32(1); i < int32(boxes); i++ {
		parent := f.boxes[i].parent
		if f.sureIn(i) > bodyShare*f.sureIn(0) && f.boxes[i].all.blocks > 1 {
			g.body = i
		}
		g.flow[i], g.branch[i] = g.flow[parent], g.branch[parent]
		if parent == 0 || f.sureIn(parent)-f.sureIn(i) > 0.1*min(f.sureIn(0), 600) {
			g.flow[i], g.branch[i] = parent, i
		}
	}
}

func (f *Features) sureIn(i int32) float32 {
	return f.guess.sureBefore[f.boxes[i].end] - f.guess.sureBefore[i]
}

func (f *Features) expectedIn(i int32) expectation {
	return expectation{f.guess.before[f.boxes[i].end] - f.guess.before[i], f.boxes[i].all.words}
}

func (f *Features) addGuess(r *Row, k int) {
	g, i := f.guess, f.Blocks[k]
	b, total := &f.boxes[i], f.sureIn(0)
	others := func(e expectation) float32 { return e.plus(g.chances[k], -b.own.words).chance() }
	near := func(step int) float32 {
		if k+step < 0 || k+step >= len(g.odds) {
			return 0
		}
		return g.chances[k+step]
	}
	r.group = "guess."
	r.add("odds", g.odds[k])
	r.add("previous", near(-1))
	r.add("next", near(1))
	r.add("neighbours", min(near(-1), near(1)))
	r.add("threeBefore", near(-1)+near(-2)+near(-3))
	r.add("threeAfter", near(1)+near(2)+near(3))
	r.add("parent", others(f.expectedIn(b.outer)))
	r.add("grandparent", others(f.expectedIn(f.boxes[b.outer].outer)))
	r.add("page", f.expectedIn(0).chance())
	r.add("alike", others(g.shapes[b.shape]))
	r.add("alikeShare", ratio(g.shapes[b.shape].content, g.before[len(f.boxes)]))
	r.add("look", others(g.looks[b.look]))
	r.add("lookShare", ratio(g.looks[b.look].content, g.before[len(f.boxes)]))
	section := b.heading
	if b.level > 0 {
		section = i
	}
	r.add("section", g.sections[section].chance())
	r.add("heading", f.expectedIn(b.heading).chance())

	r.group = "sure."
	r.add("total", total)
	r.add("before", ratio(g.sureBefore[i], total))
	r.add("after", ratio(total-g.sureBefore[i+1], total))
	since, until := float32(1e4), float32(1e4)
	if last := g.lastSure[k]; last >= 0 {
		since = f.places[i].wordsBefore - f.places[last].wordsBefore - f.boxes[last].own.words
	}
	if next := g.nextSure[k]; next >= 0 {
		until = f.places[next].wordsBefore - f.places[i].wordsBefore - b.own.words
	}
	r.add("since", since)
	r.add("until", until)
	r.add("gap", since+until)
	r.add("inBody", one(f.holds(g.body, i)))
	r.add("bodySide", one(i >= f.boxes[g.body].end)-one(i < g.body))
	r.add("bodyChance", f.expectedIn(g.body).chance())

	r.group = "flow."
	flow, at := g.flow[i], g.branch[i]
	branch := &f.boxes[at]
	before, after := g.sureBefore[at]-g.sureBefore[flow], g.sureBefore[f.boxes[flow].end]-g.sureBefore[branch.end]
	r.add("before", before)
	r.add("after", after)
	r.add("between", min(before, after))
	r.add("chance", f.expectedIn(flow).chance())
	r.add("isAboveBody", one(flow != g.body && f.holds(flow, g.body)))
	r.add("isMember", one(branch.all.words == b.own.words))

	r.group = "branch."
	all := &branch.all
	r.add("chance", f.expectedIn(at).chance())
	r.add("words", all.words)
	r.add("linked", ratio(all.linked, all.words))
	r.add("elements", ratio(all.elements, all.words))
	r.add("images", ratio(all.images, all.words))
	r.add("embeds", ratio(all.embeds, all.words))
	r.add("fields", all.fields)
	r.add("shares", all.shares)
	r.add("dates", ratio(all.dates, all.blocks))
	r.add("teasers", ratio(f.series[at].teaserWords, all.words))
	r.add("dated", ratio(f.series[at].datedWords, all.words))
	r.add("name", f.scores[at].name)
	r.add("names", f.scores[i].path-f.scores[flow].path)
}
