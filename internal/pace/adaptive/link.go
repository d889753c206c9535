package adaptive

import "math"

// A link bounds the requests in flight once their bodies fill the network, be it
// the server's or ours. More would bring no more bytes, and only slow other downloads.
//
// By Little's law, the present rate of pages needs
//
//	rate × (latency + the time of a body that has the link to itself)
//
// requests in flight. Any others are waiting for the link.
type link struct {
	most     int     // requests in flight; zero means no bound
	lone     mean    // seconds for a byte, when no other body is under way
	lastEnd  float64 // of the latest body
	cutSpeed float64 // bytes a second before the bound was lowered, until it has been checked

	// The batch of bodies being gathered.
	since, count, bytes, took float64
}

// add takes a body that ended at a time. latency is that of a usual answer's header.
func (l *link) add(at, size, took, latency float64, inFlight int) {
	if inFlight <= 1 && at-took >= l.lastEnd && size > 0 {
		l.lone.add(took/size, size, 4*max(size, l.lone.count/4))
	}
	if l.count == 0 {
		l.since = max(l.lastEnd, at-took-latency)
	}
	l.lastEnd, l.count, l.bytes, l.took = at, l.count+1, l.bytes+size, l.took+took
	if l.count >= max(leastBodies, 2*float64(inFlight)) && at > l.since {
		l.judge(at-l.since, latency)
		l.count, l.bytes, l.took = 0, 0, 0
	}
}

func (l *link) judge(span, latency float64) {
	speed, perByte, before := l.bytes/span, l.took/l.bytes, l.cutSpeed
	if l.cutSpeed = 0; l.bytes < smallBody*l.count || l.took < wobble*l.count {
		l.most = 0
		return
	}
	if l.lone.count == 0 || perByte < l.lone.value {
		l.lone = mean{perByte, l.bytes / l.count}
	}
	inFlight := (l.count*latency + l.took) / span
	needed := int(math.Ceil(linkSlack * (l.count*latency + l.bytes*l.lone.value) / span))
	switch {
	case speed < keptSpeed*before: // fewer requests did bring fewer bytes, so the link was not full
		l.most, l.lone.value = 0, perByte
	case perByte > crowded*l.lone.value && float64(needed) < inFlight-0.5:
		l.most, l.cutSpeed = needed, speed
	case l.most > 0 && needed > l.most:
		l.most = needed
	}
}
