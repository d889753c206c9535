package trap

import (
	"sync"

	"github.com/zeebo/xxh3"
)

// maxHandovers bounds the memory of [Handovers]. The URLs of a loop are
// usually asked for close together.
const maxHandovers = 100_000

// Handovers remembers the redirects that ended at a URL with a record of its
// own. If they form a loop, each URL would leave the page to the next.
type Handovers struct {
	mu sync.Mutex
	to map[uint64]uint64 // by hash
}

// CloseLoop notes a handover, unless it would lead back to from within maxHops.
func (h *Handovers) CloseLoop(from, to string, maxHops int) bool {
	first, target := xxh3.HashString(from), xxh3.HashString(to)
	h.mu.Lock()
	defer h.mu.Unlock()
	for at, hops := target, 0; at != 0 && hops < maxHops; hops++ {
		if at = h.to[at]; at == first {
			return true
		}
	}
	if h.to == nil || len(h.to) >= maxHandovers {
		h.to = map[uint64]uint64{}
	}
	h.to[first] = target
	return false
}
