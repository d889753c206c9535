package adaptive

import "math"

// A link bounds the requests in flight once their bodies fill the network, be it
// the server's or ours. More would bring no more bytes, and only slow other downloads.
//
// By Little's law, n requests in flight bring n / (latency + time of a body) pages a
// second. Had each body the link to itself, that rate would need only
//
//	n × (latency + time of a lone body) / (latency + time of a body)
//
// requests. The others are waiting for the link.
type link struct {
	most     int     // requests in flight; zero means no bound
	mostAt   float64 // when that was set
	lone     mean    // seconds for a byte, when no other body is under way
	lastEnd  float64 // of the latest body
	cutSpeed float64 // bytes a second before the bound was lowered, until that has been checked

	batch struct{ count, bytes, took, inFlight float64 } // sums
}

// A body is one that has arrived whole.
type body struct {
	at, took, size float64
	inFlight       float64 // requests, its own included, on average while it was under way
	cached         bool
}

// add takes a body. latency is that of a usual answer's header.
func (l *link) add(b body, latency float64) {
	began := b.at - b.took
	if b.inFlight <= 1 && began >= l.lastEnd && b.size > 0 {
		l.lone.add(b.took/b.size, b.size, max(4*b.size, l.lone.count))
	}
	if l.lastEnd = b.at; began < l.mostAt {
		return // it shared the link under another bound
	}
	sum := &l.batch
	sum.count, sum.bytes, sum.took, sum.inFlight = sum.count+1, sum.bytes+b.size, sum.took+b.took, sum.inFlight+b.inFlight
	if sum.count < max(leastBodies, 2*b.inFlight) {
		return
	}
	if most := l.bound(sum.inFlight/sum.count, sum.bytes/sum.count, sum.took/sum.count, latency); most != l.most {
		l.most, l.mostAt = most, b.at
	}
	sum.count, sum.bytes, sum.took, sum.inFlight = 0, 0, 0, 0
}

// bound takes the means of a batch of bodies, and returns the new bound.
func (l *link) bound(inFlight, size, took, latency float64) int {
	speed, perByte, before := inFlight*size/(latency+took), took/size, l.cutSpeed
	if l.cutSpeed = 0; size < smallBody || took < wobble {
		return 0
	}
	if l.lone.count == 0 || perByte < l.lone.value {
		l.lone = mean{perByte, size}
	}
	needed := int(math.Ceil(linkSlack * inFlight * (latency + size*l.lone.value) / (latency + took)))
	switch {
	case speed < keptSpeed*before: // fewer requests did bring fewer bytes, so the link was not full
		l.lone.value = perByte
		return 0
	case perByte > crowded*l.lone.value && float64(needed) < inFlight-0.5:
		l.cutSpeed = speed
		return needed
	case l.most > 0:
		return max(l.most, needed)
	}
	return 0
}
