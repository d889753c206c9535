package adaptive

// A stream measures the work that a server does after it has sent the header, as PHP
// does while it renders a page. Latency leaves that out, but it takes the core all the same.
//
// The time of a body may just as well be distance. They differ in a probe: work is
// stretched along with the work before the header, and distance is not.
type stream struct {
	calm            mean    // the time of a body outside probes
	headers, bodies mean    // what probes have added to each
	probedAt        float64 // when a probe was last answered
}

// addHeader takes what a probe has added to one answer's latency.
func (s *stream) addHeader(at, added float64) {
	s.probedAt = at
	s.headers.add(added, 1, streamSpan)
}

// addBody takes a body from the origin.
func (s *stream) addBody(b body) {
	const rounding = 1e-6
	if b.at-b.took > s.probedAt+rounding {
		s.calm.add(s.calm.bound(b.took), 1, streamSpan)
	} else {
		s.bodies.add(s.calm.bound(b.took)-s.calm.value, 1, streamSpan)
	}
}

// work is the server's whole work on a page, as a multiple of that before the header.
func (s *stream) work(latency float64) float64 {
	if s.headers.value <= clearQueue*latency { // slower bodies are then the network's doing
		return 1
	}
	// The header's work is taken to be at least a third of its latency.
	return 1 + min(max(s.bodies.value/s.headers.value, 0), 3*s.calm.value/latency, mostStreamed)
}
