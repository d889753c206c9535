package tournament

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/throttletest"
)

// A Server is one random draw from a kind.
type Server struct {
	Number int
	Kind   string
	Config throttletest.Config
}

// A kind turns a plain server, with noise and some distance but no limit on
// workers, into one with a particular difficulty.
type kind struct {
	name  string
	shape func(dice, *throttletest.Config)
}

var kinds = []kind{
	{"knee", func(d dice, c *throttletest.Config) { c.Workers = d.count(1, 12) }},
	{"visitors", func(d dice, c *throttletest.Config) { c.Workers = d.count(2, 16); d.addVisitors(&c.Behavior) }},
	{"one core", func(d dice, c *throttletest.Config) { c.Cores = 1; d.mayAddVisitors(&c.Behavior) }},
	{"cores", func(d dice, c *throttletest.Config) { c.Cores = d.count(2, 8); d.mayAddVisitors(&c.Behavior) }},
	{"drift", func(d dice, c *throttletest.Config) { d.addPool(c); c.Drift = d.between(0.15, 0.45) }},
	{"slow", func(d dice, c *throttletest.Config) {
		c.Latency, c.Noise = d.duration(1e3, 4e3), d.between(0.2, 0.8)
		d.addPool(c)
	}},
	{"noisy", func(d dice, c *throttletest.Config) { c.Noise = d.between(0.5, 1) }},
	{"heavy", func(d dice, c *throttletest.Config) { d.addPool(c); c.HeavyPages = d.between(0.02, 0.1) }},
	{"sections", func(d dice, c *throttletest.Config) {
		d.addPool(c)
		c.SlowSections, c.Site.Flat = d.between(0.1, 0.4), true
	}},
	{"cache", func(d dice, c *throttletest.Config) { d.addPool(c); c.CacheHits = d.between(0.2, 0.8) }},
	{"hidden cache", func(d dice, c *throttletest.Config) {
		d.addPool(c)
		c.CacheHits, c.HiddenCache = d.between(0.2, 0.8), true
	}},
	{"cached core", func(d dice, c *throttletest.Config) {
		c.Cores, c.CacheHits = 1, d.between(0.3, 0.9)
		d.mayAddVisitors(&c.Behavior)
	}},
	{"kinds of page", func(d dice, c *throttletest.Config) {
		d.addPool(c)
		c.SlowSections, c.Site.Sections, c.Site.SectionPages = d.between(0.2, 0.5), 12, 20
	}},
	{"full link", func(d dice, c *throttletest.Config) {
		c.Site.PageSize = d.count(100e3, 1e6)
		c.Link = float64(c.Site.PageSize) / (c.Latency + c.Network).Seconds() * d.scaled(0.3, 2)
	}},
	{"backends", func(d dice, c *throttletest.Config) {
		c.Workers, c.Second = d.count(4, 16), throttletest.Backend{Share: d.between(0.2, 0.5), Workers: d.count(1, 3)}
	}},
	{"distant", func(d dice, c *throttletest.Config) { d.addPool(c); c.Network = d.duration(150, 400) }},
	{"wobble", func(d dice, c *throttletest.Config) {
		c.Latency, c.Noise, c.Network = d.duration(0.1, 0.6), 1, d.duration(6, 12)
	}},
	{"errors", func(d dice, c *throttletest.Config) {
		d.addPool(c)
		c.Errors, c.Broken = d.between(0.01, 0.08), c.Site.Path(d.count(5, 500))
	}},
	{"bucket", func(d dice, c *throttletest.Config) {
		c.Limit = d.refusal()
		c.Limit.Rate, c.Limit.Burst = d.rateBelowCap(c), d.count(2, 40)
	}},
	{"window", func(d dice, c *throttletest.Config) {
		c.Limit = d.refusal()
		c.Limit.Window = pick(d, time.Second, time.Second, 5*time.Second, 10*time.Second)
		c.Limit.Quota = int(math.Ceil(d.rateBelowCap(c) * c.Limit.Window.Seconds()))
	}},
	{"connections", func(d dice, c *throttletest.Config) { c.Limit = d.refusal(); c.Limit.Connections = d.count(1, 6) }},
	{"overflow", func(d dice, c *throttletest.Config) {
		c.Workers, c.Queue = d.count(1, 6), d.count(1, 3)
		c.Overflow = pick(d, http.StatusBadGateway, http.StatusGatewayTimeout, throttletest.Reset)
	}},
	{"visitors come", func(d dice, c *throttletest.Config) {
		c.Workers = d.count(2, 8)
		visited := c.Behavior
		d.addVisitors(&visited)
		c.Phases = []throttletest.Phase{{At: d.duration(20e3, 120e3), Behavior: visited}}
	}},
	{"changing", func(d dice, c *throttletest.Config) {
		c.Workers = d.count(4, 16)
		worse := c.Behavior
		if d.IntN(2) == 0 {
			d.addVisitors(&worse)
		} else {
			worse.Workers = c.Workers / d.count(2, 4)
		}
		d.addSpell(c, worse, d.duration(120e3, 240e3))
	}},
	{"outage", func(d dice, c *throttletest.Config) {
		d.addPool(c)
		down := c.Behavior
		down.Down = pick(d, http.StatusServiceUnavailable, http.StatusBadGateway, throttletest.Reset, throttletest.Hang)
		d.addSpell(c, down, d.duration(5e3, 60e3))
	}},
}

// Draw returns server number n of a seed. The kinds take turns.
func Draw(seed uint64, n int) Server {
	d := dice{rand.New(rand.NewPCG(seed, uint64(n)))}
	k := kinds[n%len(kinds)]
	c := throttletest.Config{Seed: d.Uint64()}
	c.Latency, c.Noise, c.Network = d.duration(20, 500), d.between(0.1, 0.5), d.duration(2, 60)
	k.shape(d, &c)
	return Server{Number: n, Kind: k.name, Config: c}
}

// String describes the server in a line.
func (s Server) String() string {
	c := s.Config
	text := fmt.Sprintf("%v work, %v away", c.Latency.Round(time.Millisecond/10), c.Network.Round(time.Millisecond))
	add := func(when bool, format string, args ...any) {
		if when {
			text += ", " + fmt.Sprintf(format, args...)
		}
	}
	add(c.Workers > 0, "%d workers", c.Workers)
	add(c.Second.Share > 0, "%d more for %.0f%% of requests", c.Second.Workers, 100*c.Second.Share)
	add(c.CacheHits > 0, "%.0f%% cached", 100*c.CacheHits)
	add(c.Link > 0, "%d kB at %.0f kB/s", c.Site.PageSize/1000, c.Link/1000)
	add(c.Cores > 0, "%d shared cores", c.Cores)
	add(c.Visitors > 0, "%.0f%% used by visitors", 100*c.Visitors*c.Latency.Seconds()/float64(c.Workers+c.Cores))
	add(c.Limit.Rate > 0, "%.1f/s in bursts of %d", c.Limit.Rate, c.Limit.Burst)
	add(c.Limit.Quota > 0, "%d per %v", c.Limit.Quota, c.Limit.Window)
	add(c.Limit.Connections > 0, "%d connections", c.Limit.Connections)
	add(c.Limit.RetryAfter > 0, "Retry-After %v", c.Limit.RetryAfter)
	return text
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) between(low, high float64) float64 { return low + d.Float64()*(high-low) }

// scaled draws evenly on a logarithmic scale, as sizes and speeds are spread.
func (d dice) scaled(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) count(low, high int) int { return int(d.scaled(float64(low), float64(high+1))) }

func (d dice) duration(lowMs, highMs float64) time.Duration {
	return time.Duration(d.scaled(lowMs, highMs) * float64(time.Millisecond))
}

// addPool gives a third of the servers workers and a third shared cores, and half of those visitors.
func (d dice) addPool(c *throttletest.Config) {
	switch d.IntN(3) {
	case 1:
		c.Workers = d.count(1, 16)
	case 2:
		c.Cores = d.count(1, 8)
	}
	d.mayAddVisitors(&c.Behavior)
}

func (d dice) mayAddVisitors(b *throttletest.Behavior) {
	if d.IntN(2) == 0 {
		d.addVisitors(b)
	}
}

func (d dice) addVisitors(b *throttletest.Behavior) {
	b.Visitors = d.between(0.2, 0.7) * float64(b.Workers+b.Cores) / b.Latency.Seconds()
}

func (d dice) addSpell(c *throttletest.Config, during throttletest.Behavior, length time.Duration) {
	from := d.duration(60e3, 240e3)
	c.Phases = []throttletest.Phase{{At: from, Behavior: during}, {At: from + length, Behavior: c.Behavior}}
}

func (d dice) refusal() throttletest.Limit {
	return throttletest.Limit{
		Status:     pick(d, http.StatusTooManyRequests, http.StatusServiceUnavailable),
		RetryAfter: pick(d, 0, 0, time.Second, 2*time.Second, 5*time.Second),
	}
}

// rateBelowCap is a limit that a client with eight requests in flight would hit.
func (d dice) rateBelowCap(c *throttletest.Config) float64 {
	return d.scaled(0.08, 0.7) * 8 / (c.Latency + c.Network).Seconds()
}
