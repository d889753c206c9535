package crawl

import (
	"sync"

	"github.com/zeebo/xxh3"
)

// maxHandovers bounds the memory of [handovers]. The URLs of a loop are
// usually asked for close together.
const maxHandovers = 100_000

// handovers remembers the redirects that ended at a URL with a record of its
// own. If they form a loop, each URL would leave the page to the next.
type handovers struct {
	mu sync.Mutex
	to map[uint64]uint64 // by hash
}

// closeLoop notes a handover, unless it would lead back to from.
func (h *handovers) closeLoop(from, to string) bool {
	first, target := xxh3.HashString(from), xxh3.HashString(to)
	h.mu.Lock()
	defer h.mu.Unlock()
	for at, hops := target, 0; at != 0 && hops < MaxRedirects; hops++ {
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
