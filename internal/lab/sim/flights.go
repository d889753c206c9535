package sim

import (
	"container/heap"
	"context"
	"syscall"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/throttletest"
)

// flight is a request that has left and not yet ended.
type flight struct {
	at       time.Duration // of its next event
	order    uint64        // among events of one instant
	host     *host
	page     page
	permit   autothrottle.Permit
	reply    throttletest.Reply
	err      error
	cutShort bool // the body timed out
	reading  bool // its header has come, and its body is under way
	resting  bool // it has ended, and its page waits to be asked for again
}

// setReply turns what the server did into what the client will see.
func (f *flight) setReply(reply throttletest.Reply, timeout time.Duration) {
	reply.Latency = max(reply.Latency, MinLatency)
	f.err, f.cutShort, f.reading = nil, false, false
	switch {
	case reply.Status == throttletest.Hang || reply.Latency >= timeout:
		reply, f.err = throttletest.Reply{Latency: timeout}, context.DeadlineExceeded
	case reply.Status == throttletest.Reset:
		reply, f.err = throttletest.Reply{Latency: reply.Latency}, syscall.ECONNRESET
	case reply.Latency+reply.Body > timeout:
		reply.Body, f.cutShort = timeout-reply.Latency, true
	}
	f.reply = reply
}

// flights orders requests by their next event, and reuses their memory.
type flights struct {
	heap   flightHeap
	spare  []*flight
	pushed uint64
}

func (fs *flights) new() *flight {
	last := len(fs.spare) - 1
	if last < 0 {
		return new(flight)
	}
	f := fs.spare[last]
	fs.spare = fs.spare[:last]
	return f
}

func (fs *flights) free(f *flight) { fs.spare = append(fs.spare, f) }

func (fs *flights) push(at time.Duration, f *flight) {
	fs.pushed++
	f.at, f.order = at, fs.pushed
	heap.Push(&fs.heap, f)
}

func (fs *flights) next() (time.Duration, bool) {
	if len(fs.heap) == 0 {
		return 0, false
	}
	return fs.heap[0].at, true
}

func (fs *flights) pop() *flight { return heap.Pop(&fs.heap).(*flight) }

type flightHeap []*flight

func (h flightHeap) Len() int      { return len(h) }
func (h flightHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *flightHeap) Push(x any)   { *h = append(*h, x.(*flight)) }

func (h flightHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h *flightHeap) Pop() any {
	last := len(*h) - 1
	f := (*h)[last]
	*h = (*h)[:last]
	return f
}
