package throttletest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	// never is later than any run, and small enough to add to.
	never = time.Duration(math.MaxInt64 / 4)

	earlyGrace   = 100 * time.Millisecond
	cacheSpeedup = 50
	driftPeriod  = 3 * time.Second
)

// Model is a server in virtual time. It has no clock: each call says how long
// the server has been running, and a time earlier than the last is taken as the
// last. A Model is not safe for concurrent use.
type Model struct {
	site     Site
	seed     uint64
	behavior Behavior
	phases   []Phase // still to come
	script   []Step  // still to come
	random   *rand.Rand

	now         time.Duration
	lastArrival time.Duration // negative before the first
	inside      deadlines     // when each of the client's requests leaves
	hanging     int           // requests that hang on a Server's sockets
	machine     machine
	unfinished  []*job // the client's, on shared cores, until they have left
	limiter     limiter
	linkFree    time.Duration // when the last body so far will have left
	quietFrom   time.Duration // with quietUntil, the running Retry-After
	quietUntil  time.Duration
	timeline    timeline

	// Visitors draw from a source of their own, so that they are the same
	// people at the same times whatever the client does.
	visitorRandom *rand.Rand
	nextVisitor   time.Duration
	undisturbed   machine // serves them as if there were no client
}

// A machine does its work in one of these ways at a time.
type machine struct {
	workers [2]pool // the first backend and the second
	cores   cores
}

// Reply is a server's answer to one request.
type Reply struct {
	// Status is an HTTP status, [Reset] or [Hang].
	Status int
	// Latency is the time until the headers, or the reset, reach the client.
	// On shared cores it is the least that this can be: see [Model.Overrun].
	Latency time.Duration
	// Body is the further time until the body has.
	Body time.Duration
	// Header holds Retry-After, Location, Cache-Status and rate-limit fields, or is nil.
	Header http.Header

	job     *job          // on shared cores
	counted time.Duration // the job's finish, as Latency has it
}

// NewModel returns a server that has just started.
func NewModel(c Config) (*Model, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	m := &Model{
		site: c.Site, seed: mix(c.Seed), behavior: c.Behavior, lastArrival: -1,
		phases: slices.Clone(c.Phases), script: slices.Clone(c.Script),
		random:        rand.New(rand.NewPCG(mix(c.Seed), 1)),
		visitorRandom: rand.New(rand.NewPCG(mix(^c.Seed), 2)),
	}
	m.expectVisitor(0)
	return m, nil
}

// Serve answers a request for path that arrives at now.
func (m *Model) Serve(now time.Duration, path string) Reply {
	m.Advance(now)
	now = m.now
	stats, inside := m.timeline.at(now), m.countInside()
	stats.Requests++
	stats.Peak = max(stats.Peak, inside+m.hanging+1)
	if m.lastArrival >= 0 {
		stats.addGap(now - m.lastArrival)
	}
	m.lastArrival = now
	if now > m.quietFrom && now < m.quietUntil {
		stats.Early++
	}

	reply := m.answer(path, inside, stats)
	reply.Latency += m.behavior.Network
	if reply.Status/100 == 2 {
		stats.Served++
		reply.Body = m.behavior.Body + m.transmit(now, stats)
	}
	if reply.job != nil {
		reply.job.lingers = m.behavior.Network + reply.Body
		m.unfinished = append(m.unfinished, reply.job)
	} else {
		m.inside.push(now + reply.Latency + reply.Body)
	}
	return reply
}

// transmit returns how long a body takes on the link. Bodies take turns as their requests
// arrived, so that one with a slow header holds up no other.
func (m *Model) transmit(now time.Duration, stats *Stats) time.Duration {
	if m.behavior.Link == 0 {
		return 0
	}
	m.linkFree = min(max(m.linkFree, now)+fromSeconds(float64(m.site.PageSize)/m.behavior.Link), never)
	stats.onLink += float64(m.linkFree - now)
	return m.linkFree - now
}

// Overrun is to be called when a reply's Latency has passed. On shared cores,
// later arrivals may have held its request up. Overrun adds that time to Latency
// and returns it, and is called again after it, until it returns zero.
func (m *Model) Overrun(now time.Duration, r *Reply) time.Duration {
	if r.job == nil {
		return 0
	}
	m.Advance(now)
	more := m.machine.cores.finish(r.job) - r.counted
	if more < time.Microsecond { // rounding
		return 0
	}
	r.Latency, r.counted = r.Latency+more, r.counted+more
	return more
}

// countInside counts the client's requests that have not left the server.
func (m *Model) countInside() int {
	m.unfinished = slices.DeleteFunc(m.unfinished, func(j *job) bool { return j.finished+j.lingers <= m.now+time.Microsecond })
	return m.inside.after(m.now) + len(m.unfinished)
}

// Advance lets time pass until now, so that [Model.Stats] counts the visitors
// who came after the last request.
func (m *Model) Advance(now time.Duration) {
	m.now = max(m.now, min(now, never-1))
	for len(m.phases) > 0 && m.phases[0].At <= m.now {
		next := &m.phases[0]
		m.serveVisitors(next.At)
		m.behavior, m.phases = next.Behavior, m.phases[1:]
		m.expectVisitor(next.At)
	}
	m.serveVisitors(m.now)
}

// Stats returns the figures for the whole seconds that begin at or after from
// and before to.
func (m *Model) Stats(from, to time.Duration) Stats {
	s := m.timeline.between(from, to)
	s.span = float64(max(roundUp(min(to, m.now))-from, 0))
	return s
}

func (m *Model) answer(path string, inside int, stats *Stats) Reply {
	b := &m.behavior
	step, scripted := m.nextStep()
	if b.Down != 0 {
		return Reply{Status: b.Down}
	}
	admitted, wait := m.limiter.admit(&b.Limit, m.now, inside)
	reply := Reply{Status: http.StatusOK, Header: m.limiter.announce(&b.Limit, m.now)}
	switch {
	case !admitted:
		stats.Refused++
		m.refuse(&reply, wait)
	case scripted:
		reply.Status = cmp.Or(step.Status, http.StatusOK)
		m.work(&reply, float64(step.Latency), stats)
	case m.chance(b.Drops):
		reply.Status = Reset
	case m.chance(b.Errors), b.Broken != "" && path == b.Broken:
		reply.Status = http.StatusInternalServerError
	case !m.site.has(path):
		reply.Status = http.StatusNotFound
	case m.site.moved(path):
		reply.Status = http.StatusMovedPermanently
		reply.set("Location", strings.TrimSuffix(path, movedSuffix))
	case m.among(b.CacheHits, "cached", path):
		reply.Latency = noisy(float64(b.Latency)/cacheSpeedup, b.Noise, m.random)
		if !b.HiddenCache {
			reply.set("Cache-Status", "throttletest; hit")
		}
	default:
		m.work(&reply, m.cost(path), stats)
	}
	return reply
}

func (m *Model) nextStep() (Step, bool) {
	if len(m.script) == 0 {
		return Step{}, false
	}
	step := m.script[0]
	if m.script[0].Count--; step.Count <= 1 {
		m.script = m.script[1:]
	}
	return step, true
}

func (m *Model) refuse(reply *Reply, wait time.Duration) {
	limit := &m.behavior.Limit
	reply.Status = cmp.Or(limit.Status, http.StatusTooManyRequests)
	if limit.RetryAfter == 0 || reply.Status < 0 {
		return
	}
	wait = roundUp(max(wait, limit.RetryAfter))
	reply.set("Retry-After", wholeSeconds(wait))
	if m.now >= m.quietUntil {
		m.quietFrom, m.quietUntil = m.now+m.behavior.Network+earlyGrace, m.now+wait
	}
}

// cost is the mean work for path, in nanoseconds.
func (m *Model) cost(path string) float64 {
	b := &m.behavior
	cost := float64(b.Latency)
	if m.among(b.HeavyPages, "heavy", path) {
		cost *= cmp.Or(b.HeavyFactor, 10)
	}
	if b.SlowSections > 0 {
		if section, ok := m.site.section(path); ok && m.among(b.SlowSections, "slow", section) {
			cost *= cmp.Or(b.SlowFactor, 4)
		}
	}
	return cost
}

// work has the client's request worked on, unless the queue is full.
func (m *Model) work(reply *Reply, mean float64, stats *Stats) {
	b := &m.behavior
	backend := m.backend(m.random)
	if m.machine.workers[backend].full(b, m.now) {
		stats.Overflowed++
		reply.Status = cmp.Or(b.Overflow, http.StatusBadGateway)
		return
	}
	work := noisy(mean*m.drift(m.now), b.Noise, m.random)
	if reply.Latency, reply.job = m.start(&m.machine, backend, client, m.now, work); reply.job != nil {
		reply.counted = m.machine.cores.finish(reply.job)
		reply.Latency = reply.counted - m.now
	}
}

// backend draws the number of the backend that a request goes to.
func (m *Model) backend(r *rand.Rand) int {
	if share := m.behavior.Second.Share; share > 0 && r.Float64() < share {
		return 1
	}
	return 0
}

// start gives a machine some work. Workers know how long it will take, and cores return a job.
func (m *Model) start(on *machine, backend int, o owner, now, work time.Duration) (time.Duration, *job) {
	b, stats := &m.behavior, m.timeline.at(now)
	if b.Cores > 0 {
		return 0, on.cores.add(work, o)
	}
	p, size := &on.workers[backend], [...]Backend{{1 - b.Second.Share, b.Workers}, b.Second}[backend]
	before := float64(p.wait(size.Workers, now))
	took := p.take(b, size.Workers, now, work)
	stats.finish(o, work, took)
	// A passer-by's wait runs down to zero, so its sum over time is half its square.
	if after := float64(p.wait(size.Workers, now)); after > before && b.Latency > 0 {
		stats.addDelay(o, size.Share*(after*after-before*before)/2/(float64(b.Latency)*m.drift(now)))
	}
	return took, nil
}

func (m *Model) runCores(until time.Duration) {
	m.machine.cores.count, m.undisturbed.cores.count = m.behavior.Cores, m.behavior.Cores
	if in, alone := m.machine.cores.advance(until, &m.timeline), m.undisturbed.cores.advance(until, &m.timeline); in+alone > 0 {
		latest := m.timeline.of(until)
		latest.addDelay(visitor, in)
		latest.addDelay(undisturbedVisitor, alone)
	}
}

// drift is the factor on all work at a time.
func (m *Model) drift(at time.Duration) float64 {
	sigma := m.behavior.Drift
	if sigma == 0 {
		return 1
	}
	normal := math.Sqrt2 * math.Erfinv(2*fraction(m.seed+mix(uint64(at/driftPeriod)))-1)
	return math.Exp(sigma * (normal - sigma/2))
}

func (m *Model) serveVisitors(before time.Duration) {
	b := &m.behavior
	for at := m.nextVisitor; at < before; at = m.nextVisitor {
		m.runCores(at)
		work := noisy(float64(b.Latency)*m.drift(at), b.Noise, m.visitorRandom)
		m.timeline.at(at).Visits++
		backend := m.backend(m.visitorRandom)
		m.start(&m.machine, backend, visitor, at, work)
		m.start(&m.undisturbed, backend, undisturbedVisitor, at, work)
		m.expectVisitor(at)
	}
	m.runCores(before)
}

// expectVisitor draws the next arrival of a Poisson process. The process has no
// memory, so drawing afresh at a change of phase is exact.
func (m *Model) expectVisitor(after time.Duration) {
	m.nextVisitor = never
	if rate := m.behavior.Visitors; rate > 0 {
		m.nextVisitor = after + fromSeconds(m.visitorRandom.ExpFloat64()/rate)
	}
}

func (m *Model) chance(share float64) bool { return share > 0 && m.random.Float64() < share }

// among reports whether name falls in the share of names that have a trait.
// The answer depends on the seed, but not on when or how often it is asked.
func (m *Model) among(share float64, trait, name string) bool {
	return share > 0 && fraction(hash(hash(m.seed, trait), name)) < share
}

func (r *Reply) set(name, value string) {
	if r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header.Set(name, value)
}

// noisy draws from the log-normal distribution with the given mean.
func noisy(mean, sigma float64, r *rand.Rand) time.Duration {
	if sigma > 0 {
		mean *= math.Exp(sigma * (r.NormFloat64() - sigma/2))
	}
	return time.Duration(min(mean, float64(never)))
}

// hash is FNV-1a from a chosen start; hash/maphash cannot be given a seed.
func hash(h uint64, s string) uint64 {
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 0x100000001b3
	}
	return h
}

// mix is the SplitMix64 step, which makes neighbouring numbers unrelated.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// fraction maps x evenly onto [0, 1).
func fraction(x uint64) float64 { return float64(mix(x)>>11) / (1 << 53) }
