package proxy

import (
	"time"

	"github.com/autothrottle/autothrottle"
)

const (
	// Fewer requests than this say little about who sets the pace.
	enoughRequests = 5
	// The clients set a host's pace if their waits add up to less than this share of the time.
	waitedShare = 0.1
	// The hosts that come after so many are counted only in the totals.
	maxWaitHosts = 1000
)

// Waits sums up a throttle's decisions. The zero value is ready. It is read once the proxy is closed.
type Waits struct {
	Sent, Refused int
	Longest       time.Duration
	hosts         map[string]HostWaits
}

// HostWaits is how one host's requests have waited for their turns.
type HostWaits struct {
	Key         string
	Sent        int
	Reason      string // for the latest pace
	waited      time.Duration
	first, last time.Time
}

// Observe is for [autothrottle.Config.OnDecision].
func (w *Waits) Observe(d autothrottle.Decision) {
	w.Sent++
	if d.Refused() {
		w.Refused++
	}
	w.Longest = max(w.Longest, d.Waited)
	host, known := w.hosts[d.Key]
	if !known {
		if len(w.hosts) == maxWaitHosts {
			return
		}
		if w.hosts == nil {
			w.hosts = map[string]HostWaits{}
		}
		host = HostWaits{Key: d.Key, first: d.Sent}
	}
	host.Sent, host.Reason, host.waited, host.last = host.Sent+1, d.Reason, host.waited+d.Waited, d.Time
	w.hosts[d.Key] = host
}

// Busiest returns the host that was sent the most requests.
func (w *Waits) Busiest() (busiest HostWaits) {
	for _, host := range w.hosts {
		if host.Sent > busiest.Sent || host.Sent == busiest.Sent && host.Key < busiest.Key {
			busiest = host
		}
	}
	return busiest
}

// HeldByClients reports whether requests came more slowly than the throttle would have let them leave.
func (h HostWaits) HeldByClients() bool {
	return h.Sent >= enoughRequests && h.waited.Seconds() < waitedShare*h.last.Sub(h.first).Seconds()
}
