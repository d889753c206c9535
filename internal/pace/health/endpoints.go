package health

import (
	"maps"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// endpoints finds the paths that always fail while the rest of the host is served.
// A service calls them again and again, and that must not slow its other calls.
//
// Each path is counted twice: as it is, and with its numbers left out, so that
// /export/1 and /export/2 are one endpoint.
type endpoints struct {
	byKey map[uint64]*endpoint
	// shared counts the failures of endpoints that are also served. Those are the host's.
	shared int
}

type endpoint struct {
	failures         int       // since it was last served, each after another path was
	first, countedAt time.Time // of the first and the latest of those
	sharedBefore     int
	served           bool // since its latest failure
	own              bool // its failures have been found to be its own
	heldUntil        time.Time
}

const (
	ownFailures  = 3
	maxEndpoints = 256
	// An ordered wait this long is too dear for the whole host to sit out twice.
	dearWait = 5 * time.Second
	// An endpoint is blamed only while the host has served something this recently.
	recentAnswer = time.Minute
)

// keysOf returns the key of a path, and that of its pattern. They are equal if it has no number.
func keysOf(path string) (keys [2]uint64) {
	const mix = 1099511628211
	for segment := range strings.SplitSeq(path, "/") {
		sum := uint64(14695981039346656037) // FNV-1a, so that a run can be repeated
		for i := range len(segment) {
			sum = (sum ^ uint64(segment[i])) * mix
		}
		keys[0] = keys[0]*mix + sum
		// The 2 of /v2/ numbers no item.
		if keys[1] *= mix; !strings.ContainsAny(segment, "0123456789") || len(segment) == 2 && segment[0] == 'v' {
			keys[1] += sum
		}
	}
	return keys
}

// A patternSet remembers roughly which patterns of path have been served. It may claim more.
type patternSet [4]uint64

const spread = 0x9e3779b97f4a7c15 // takes all of a key into its top bits

func (s *patternSet) add(path string) {
	key := keysOf(path)[1] * spread >> 56
	s[key/64] |= 1 << (key % 64)
}

func (s *patternSet) has(path string) bool {
	key := keysOf(path)[1] * spread >> 56
	return s[key/64]&(1<<(key%64)) != 0
}

func (e *endpoints) answered(path string) {
	if len(e.byKey) == 0 {
		return
	}
	for _, key := range keysOf(path) {
		if known := e.byKey[key]; known != nil {
			known.failures, known.served, known.own = 0, true, false
		}
	}
}

// failed counts a failure at now, and returns the endpoint whose own it is, if any.
// answeredFrom is when the latest request left that has been answered. If mayBeLimited, the
// path's pattern has been served before, and is blamed only once no usual window explains it.
func (e *endpoints) failed(path string, now, answeredFrom time.Time, wait time.Duration, mayBeLimited bool) (own *endpoint, isNew bool) {
	before, needed := e.shared, ownFailures
	if wait >= dearWait && !mayBeLimited {
		needed--
	}
	keys := keysOf(path)
	for i, key := range keys {
		if i == 1 && key == keys[0] {
			break
		}
		known := e.find(key, now)
		isPattern := key == keys[1]
		if known.served || mayBeLimited && isPattern && !known.own {
			e.shared++
		}
		if !known.own && known.sharedBefore != before {
			known.failures = 0 // others have failed meanwhile, so it may be the host's limit that it meets
		}
		if known.failures == 0 {
			known.first = now
		}
		counts := known.failures == 0 || !answeredFrom.Before(known.countedAt)
		if known.served = false; counts {
			known.failures, known.countedAt = known.failures+1, now
		}
		if known.failures >= needed && (!mayBeLimited || !isPattern || now.Sub(known.first) > longestWindow) {
			own, isNew, known.own = known, !known.own && (own == nil || isNew), true
		}
	}
	for _, key := range keys {
		if known := e.byKey[key]; known != nil {
			known.sharedBefore = e.shared
		}
	}
	return own, isNew
}

func (e *endpoints) find(key uint64, now time.Time) *endpoint {
	if known := e.byKey[key]; known != nil {
		return known
	}
	if len(e.byKey) >= maxEndpoints {
		maps.DeleteFunc(e.byKey, func(_ uint64, old *endpoint) bool { return !old.own && !old.heldUntil.After(now) })
	}
	if e.byKey == nil {
		e.byKey = map[uint64]*endpoint{}
	}
	known := new(endpoint)
	if len(e.byKey) < maxEndpoints {
		e.byKey[key] = known
	}
	return known
}

// onOwnEndpoint advises on a failure that is its endpoint's own, and reports whether it was.
// A crawl asks for each URL once, and follows that URL's attempts instead.
func (c *advisor) onOwnEndpoint() bool {
	kind := c.Event.Kind
	if !c.Awaited || c.Path == "" || kind.Suspect() || kind == outcome.Challenged {
		return false
	}
	own, isNew := c.endpoints.failed(c.Path, c.At, c.answeredFrom, c.Event.Wait, kind.Refusal() && c.served.has(c.Path))
	if own == nil || c.At.Sub(c.answeredFrom) > recentAnswer {
		return false
	}
	if c.CountsAs = outcome.Ignored; !kind.Refusal() {
		c.retry()
		return true
	}
	if isNew {
		c.retract()
	}
	c.m.refusals++
	c.Refused, c.Do = true, Again
	if c.PathOnly = c.Event.Wait > 0; !c.PathOnly {
		c.After = doubled(firstRetry, c.m.refusals)
	} else if until := c.At.Add(c.Event.Wait); until.After(own.heldUntil) {
		own.heldUntil = until
	}
	if c.m.refusals >= c.r.MaxRefusals || !c.PathOnly && c.m.refusals > ownFailures {
		c.Do = End
	}
	return true
}

// Held returns the end of the latest wait that was ordered for path alone, and a
// key that the paths which it covers share. The key is zero if there was none.
func (h *Host) Held(path string) (key uint64, until time.Time) {
	if h.trouble == nil || len(h.endpoints.byKey) == 0 || path == "" {
		return 0, until
	}
	for _, k := range keysOf(path) {
		if known := h.endpoints.byKey[k]; known != nil && known.heldUntil.After(until) {
			key, until = k, known.heldUntil
		}
	}
	return key, until
}

// HeldUntil returns the end of the last wait that any path is under.
func (h *Host) HeldUntil() (until time.Time) {
	if h.trouble == nil {
		return until
	}
	for _, known := range h.endpoints.byKey {
		if known.heldUntil.After(until) {
			until = known.heldUntil
		}
	}
	return until
}
