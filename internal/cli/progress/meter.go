package progress

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
)

const (
	maxHosts = 10
	// smoothing is the time over which a shown rate forgets its past.
	smoothing = 2 * time.Second
	// steadySmoothing is that of the rate behind the time left, which should not jump.
	steadySmoothing = time.Minute
)

// A Source is a running crawl.
type Source struct {
	Progress func() crawl.Progress
	Status   func(key string) (autothrottle.SlotStatus, bool)
}

// A view is one reading of a crawl.
type view struct {
	crawl.Progress
	rate    float64
	left    time.Duration // for the URLs that are known to wait; zero if that cannot be told
	busiest []hostView
}

type hostView struct {
	crawl.HostProgress
	slot autothrottle.SlotStatus
	rate float64
}

// A meter turns a crawl's counts into rates.
type meter struct {
	source Source
	last   time.Duration
	total  counter
	steady counter
	hosts  map[string]counter
}

// A counter is a count and a moving average of its growth.
type counter struct {
	count       int
	sum, weight float64
}

func (c counter) advance(count int, elapsed, over time.Duration) counter {
	kept := math.Exp(-elapsed.Seconds() / over.Seconds())
	return counter{count, c.sum*kept + float64(max(0, count-c.count)), c.weight*kept + elapsed.Seconds()}
}

func (c counter) rate() float64 {
	if c.weight == 0 {
		return 0
	}
	return c.sum / c.weight
}

func (m *meter) read() view {
	v := view{Progress: m.source.Progress()}
	elapsed := v.Elapsed - m.last
	m.total = m.total.advance(v.Records, elapsed, smoothing)
	v.rate = m.total.rate()
	const tooSlowToTell = 1e-3
	if m.steady = m.steady.advance(v.Records, elapsed, steadySmoothing); m.steady.rate() > tooSlowToTell {
		v.left = time.Duration(min(float64(v.Queued)/m.steady.rate(), math.MaxInt32)) * time.Second
	}

	counters := make(map[string]counter, len(v.Hosts))
	hosts := make([]hostView, len(v.Hosts))
	for i, host := range v.Hosts {
		c, known := m.hosts[host.Key]
		if !known && m.last > 0 {
			c.count = host.Records // it was idle, and its count is not news
		}
		counters[host.Key] = c.advance(host.Records, elapsed, smoothing)
		hosts[i] = hostView{HostProgress: host, rate: counters[host.Key].rate()}
	}
	m.hosts, m.last = counters, v.Elapsed

	slices.SortFunc(hosts, func(a, b hostView) int {
		return cmp.Or(cmp.Compare(math.Round(b.rate), math.Round(a.rate)), cmp.Compare(b.Queued, a.Queued), cmp.Compare(a.Key, b.Key))
	})
	v.busiest = hosts[:min(len(hosts), maxHosts)]
	for i := range v.busiest {
		v.busiest[i].slot, _ = m.source.Status(v.busiest[i].Key)
	}
	return v
}
