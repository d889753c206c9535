package adaptive

import (
	"math"
	"strings"
)

// pageKinds is how many kinds of page are remembered.
const pageKinds = 16

// A pageMix counts the answers of each kind of page, in the order of pages.kinds.
type pageMix [pageKinds]float32

// pages keeps the usual latency of each kind of page, so that a change from
// light pages to heavy ones is not taken for a queue. Where every path has the
// same kind, or each a kind of its own, it changes nothing.
type pages struct {
	kinds [pageKinds]pageKind
	last  pageMix // of the latest reading
	shift float64 // the change in log latency that the mix explains, since the first reading
}

type pageKind struct {
	shape      uint32
	log, count float32 // the mean log latency outside probes, and of how many answers
}

// shapeOf hashes what like pages have in common: their depth, their first two
// directories, their extension and the names in their query. Numbers are left
// out, so /2024/05/a and /2019/11/b are alike.
func shapeOf(target string) uint32 {
	path, query, _ := strings.Cut(target, "?")
	h, rest := uint32(1), strings.Trim(path, "/")
	add := func(word string) {
		word = strings.TrimLeft(word, "0123456789")
		for i := range len(word) {
			h = (h ^ uint32(word[i])) * 0x01000193 // FNV-1a
		}
		h = h*31 + 1
	}
	for depth := 0; ; depth++ {
		directory, after, found := strings.Cut(rest, "/")
		if !found {
			break
		}
		if rest = after; depth >= 2 {
			directory = ""
		}
		add(directory)
	}
	_, extension, _ := strings.Cut(rest, ".")
	add(extension)
	for query != "" {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		name, _, _ := strings.Cut(pair, "=")
		add(name)
	}
	return h | 1 // zero is a free place
}

// find returns the place of a path's kind. A new kind takes that of the rarest.
func (p *pages) find(path string) int {
	shape, rarest := shapeOf(path), 0
	for i, k := range &p.kinds {
		if k.shape == shape {
			return i
		}
		if r := p.kinds[rarest]; r.shape != 0 && (k.shape == 0 || k.count < r.count) {
			rarest = i
		}
	}
	if p.kinds[rarest].shape != 0 {
		for i := range p.kinds {
			p.kinds[i].count *= 0.9 // so that kinds which no longer come give way
		}
	}
	p.kinds[rarest] = pageKind{shape: shape}
	return rarest
}

func (k *pageKind) add(latency float64) {
	k.count = min(k.count+1, kindSpan)
	k.log += (float32(math.Log(latency)) - k.log) / k.count
}

// compare takes the mix of the next reading. It moves shift by the change in log
// latency that the new mix explains, and returns the variance of that estimate.
// usual is the log latency of any page, and noise its variance.
func (p *pages) compare(mix *pageMix, usual, noise float64) (variance float64) {
	var total, lastTotal float64
	for i := range mix {
		total, lastTotal = total+float64(mix[i]), lastTotal+float64(p.last[i])
	}
	last := p.last
	if p.last = *mix; total == 0 || lastTotal == 0 {
		return 0
	}
	for i, k := range &p.kinds {
		now, before := float64(mix[i])/total, float64(last[i])/lastTotal
		trust := float64(k.count) / (float64(k.count) + noise/kindSpread + tiny)
		p.shift += (now - before) * trust * (float64(k.log) - usual)
		// What chance alone would change in the mix is already part of the noise.
		variance += max(square(now-before)-now/total-before/lastTotal, 0) * (1 - trust) * kindSpread
	}
	return variance
}
