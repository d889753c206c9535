package maincontent

import "iter"

// A series says how a box stands to the lists of like things on the page. An
// item is a box with siblings that look like it: a comment, a card, a section.
// A teaser is a short item that is there to lead to another page.
type series struct {
	item        int32   // the nearest item of several blocks that it is in, or 0
	twins       float32 // how many of it and its siblings look the same
	twinsBefore float32
	inTeaser    bool
	teaserWords float32 // in it
	datedWords  float32 // in its items that have a date and are no teasers, as comments are
}

// children yields the boxes directly in box i.
func (o *Outline) children(i int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for child := i + 1; child < o.boxes[i].end; child = o.boxes[child].end {
			if !yield(child) {
				return
			}
		}
	}
}

func (o *Outline) findSeries() []series {
	all := make([]series, len(o.boxes))
	type family struct {
		parent int32
		look   uint32
	}
	type census struct{ boxes, teasers float32 }
	families := map[family]census{}
	for i := 1; i < len(all); i++ {
		b := &o.boxes[i]
		c := families[family{b.parent, b.look}]
		all[i].twinsBefore = c.boxes
		families[family{b.parent, b.look}] = census{c.boxes + 1, c.teasers + one(b.couldTease())}
	}
	for i := int32(1); i < int32(len(all)); i++ {
		b, s := &o.boxes[i], &all[i]
		c := families[family{b.parent, b.look}]
		s.twins, s.item = c.boxes, all[b.parent].item
		if c.boxes > 1 && b.all.blocks > 1 {
			s.item = i
		}
		s.inTeaser = all[b.parent].inTeaser || b.couldTease() && c.teasers >= 2 && 2*c.teasers > c.boxes
	}
	for i := int32(len(all)) - 1; i > 0; i-- {
		b, s := &o.boxes[i], &all[i]
		if s.inTeaser {
			s.teaserWords = b.all.words
		} else if s.item == i && b.all.dates > 0 && b.all.headings <= 1 {
			s.datedWords = b.all.words
		}
		all[b.parent].teaserWords += s.teaserWords
		all[b.parent].datedWords += s.datedWords
	}
	return all
}

// couldTease reports whether a box is short, and has a title or a picture that leads elsewhere.
func (b *box) couldTease() bool {
	const longest = 100 // words
	return b.all.words > 0 && b.all.words < longest && b.titleLinks <= 3 && (b.titleLinks > 0 || b.all.linkedImages > 0 || b.all.cutOff > 0 && b.all.links > 0)
}

func (f *Features) addSeries(r *Row, k int) {
	i := f.Blocks[k]
	s, page := &f.series[i], &f.boxes[0].all
	r.group = "series."
	r.add("inTeaser", one(s.inTeaser))
	r.add("teaserNext", one(f.series[f.Blocks[min(k+1, len(f.Blocks)-1)]].inTeaser))
	r.add("pageTeasers", f.series[0].teaserWords/page.words)
	r.add("pageDated", f.series[0].datedWords/page.words)
	r.add("twins", s.twins)
	r.group = "item."
	item := &f.boxes[s.item]
	r.add("twins", f.series[s.item].twins)
	r.add("twinsBefore", f.series[s.item].twinsBefore)
	r.add("words", item.all.words)
	r.add("dates", item.all.dates/item.all.blocks)
	r.add("titleLinks", item.titleLinks/item.all.blocks)
	r.add("cutOff", item.all.cutOff/item.all.blocks)
}
