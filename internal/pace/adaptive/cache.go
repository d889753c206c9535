package adaptive

// A cache follows the answers that say that a cache gave them. They tell nothing
// of the origin server and put no load on it, but they do take places in flight.
type cache struct {
	hits    mean    // the share of recent answers
	latency mean    // of a hit
	missAt  float64 // when the origin last answered

	// For a cache that does not say so.
	floor          float64 // the least latency of late
	near           mean    // the share of answers near that
	plain, squared mean    // of latencies: their ratio is the mean that weighs each by its length
}

func (c *cache) add(s *sample) {
	c.hits.count = max(c.hits.count, 1) // as if after a miss, so that one hit does not prove a rule
	if c.hits.tally(s.cached, cacheSpan); s.cached {
		c.latency.add(c.latency.bound(s.latency), 1, cacheSpan)
	}
}

// overlaps takes a miss, and reports whether it was at the origin with the one before, in places meant for hits.
func (c *cache) overlaps(s *sample) bool {
	before := c.missAt
	c.missAt = s.at
	return s.sent < before && max(s.load, s.inFlight) > 1 && c.hits.value > commonHits
}

// suspects reports whether an answer that is no marked hit looks like one: unmarked, or stale.
// Such an answer is no evidence that there is no queue, but it still counts as load.
func (c *cache) suspects(latency float64) bool {
	const floorCreep, span = 1.002, 64 // the floor follows a server that has moved
	if c.floor *= floorCreep; c.floor == 0 || latency < c.floor {
		c.floor = latency
	}
	near := latency < nearFloor*c.floor+wobble/2
	c.near.tally(near, span)
	c.plain.add(latency, 1, span)
	c.squared.add(latency*latency, 1, span)
	return near && c.near.value > commonHits && hitSpeedup*max(latency, wobble) < c.squared.value/c.plain.value
}

// misses is the share of requests that reach the origin.
func (c *cache) misses() float64 { return max(1-c.hits.value, tiny) }

func (c *cache) answersAll() bool { return c.misses()*cacheSpan < 1 }

// dilution is the number of requests in flight for each one that is at the origin.
func (c *cache) dilution(missLatency float64) float64 {
	if missLatency == 0 {
		return 1 / c.misses()
	}
	return 1 + c.hits.value*c.latency.value/(c.misses()*missLatency)
}
