package fetch

import "sync"

const (
	// keptBuffer is the largest buffer that a Response keeps for its next use,
	// outside the memory budget.
	keptBuffer = 128 << 10
	// spareBuffer is the largest that is kept for whoever needs one next.
	spareBuffer = 4 << 20
)

var spareBuffers sync.Pool

func doubled(b []byte) int64 { return max(2*int64(cap(b)), 16<<10) }

// charged is how much of the budget b stands for.
func charged(b []byte) int64 {
	if cap(b) <= keptBuffer {
		return 0
	}
	return int64(cap(b))
}

// resized returns b's bytes in a buffer of size or more. The lease must already cover size.
func (r *Response) resized(b []byte, size int64) []byte {
	if size > keptBuffer && size <= spareBuffer {
		if spare, ok := spareBuffers.Get().(*[]byte); ok && int64(cap(*spare)) >= size && r.Lease.Indulge(int64(cap(*spare))-size) {
			return append(*spare, b...)
		}
	}
	return append(make([]byte, 0, size), b...)
}

// recycle gives up a buffer that is too large to keep.
func recycle(b *[]byte) {
	if cap(*b) > keptBuffer {
		if cap(*b) <= spareBuffer {
			spareBuffers.Put(new((*b)[:0]))
		}
		*b = nil
	}
}
