package proxy

import "sync/atomic"

// Counts are what has become of the clients' requests so far.
type Counts struct {
	Tunnels    int // CONNECTs, which are not counted as requests
	Requests   int
	Answered   int // by the server
	TurnedAway int // by the proxy, with Retry-After
	Failed     int // without an answer from the server
	GaveUp     int // the client left while it waited for its turn
	Bytes      int64
	Capped     bool // one of the Caps has made a request or an answer wait
}

type counters struct {
	tunnels, requests, answered, turnedAway, failed, gaveUp, bytes atomic.Int64

	closing atomic.Bool // from then on, it is not the client that ends a request
}

// Counts may be called at any time.
func (p *Proxy) Counts() Counts {
	c := &p.counts
	return Counts{
		Tunnels: int(c.tunnels.Load()), Requests: int(c.requests.Load()), Answered: int(c.answered.Load()),
		TurnedAway: int(c.turnedAway.Load()), Failed: int(c.failed.Load()), GaveUp: int(c.gaveUp.Load()), Bytes: c.bytes.Load(),
		Capped: p.caps.bound.Load(),
	}
}
