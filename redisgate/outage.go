package redisgate

import (
	"sync"
	"time"

	"github.com/autothrottle/autothrottle"
)

// health makes one piece of news of many members' failures. On a cluster, some
// keys can be lost while others work; Redis is back when none is failing.
type health struct {
	mu      sync.Mutex
	notify  func(error)
	lost    bool
	failing map[*member]struct{}
}

func (h *health) record(m *member, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		delete(h.failing, m)
	} else {
		if h.failing == nil {
			h.failing = make(map[*member]struct{})
		}
		h.failing[m] = struct{}{}
	}
	if lost := len(h.failing) > 0; lost != h.lost {
		h.lost = lost
		h.notify(err)
	}
}

func (h *health) silence() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notify = func(error) {}
}

// forget drops a member that has gone idle, which shows nothing about Redis.
func (h *health) forget(m *member) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.failing, m)
}

// serveAlone lets a request go without Redis if its cautious turn has come,
// and returns when to look again.
func (m *member) serveAlone(now time.Time, status autothrottle.SlotStatus) (next time.Time) {
	m.mu.Lock()
	m.elsewhere = 0
	m.mu.Unlock()
	gap := m.outageGap(status)
	turn := latest(m.admittedAt.Add(gap), m.pausedUntil, status.PausedUntil)
	if !turn.After(now) && m.admitIfNoneInFlight() {
		m.admittedAt, turn = now, now.Add(gap)
	}
	m.screen(now, turn, gap, status)
	if turn.After(now) && turn.Before(m.retryAt) {
		return turn
	}
	return m.retryAt
}

// outageGap keeps all the processes together at half the shared pace or less,
// provided that each does the same.
func (m *member) outageGap(status autothrottle.SlotStatus) time.Duration {
	concurrency := status.Concurrency
	if m.shared.Concurrency > 0 {
		concurrency = min(concurrency, m.shared.Concurrency)
	}
	gap := max(m.shared.Gap.duration(), status.Delay, status.Latency/time.Duration(max(concurrency, 1)))
	share := micros(2 * float64(max(m.shared.Members, 1)) * float64(toMicros(gap)))
	return max(share.duration(), m.gate.outageDelay)
}
