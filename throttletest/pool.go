package throttletest

import "time"

// deadlines is a min-heap of times. It avoids container/heap, whose boxing
// would be most of the cost of a simulated request.
type deadlines []time.Duration

func (d *deadlines) push(t time.Duration) {
	h := append(*d, t)
	for i := len(h) - 1; i > 0; {
		parent := (i - 1) / 2
		if h[parent] <= h[i] {
			break
		}
		h[parent], h[i] = h[i], h[parent]
		i = parent
	}
	*d = h
}

func (d *deadlines) pop() time.Duration {
	h := *d
	earliest, last := h[0], len(h)-1
	h[0] = h[last]
	h = h[:last]
	for i := 0; ; {
		child := 2*i + 1
		if child+1 < last && h[child+1] < h[child] {
			child++
		}
		if child >= last || h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
		i = child
	}
	*d = h
	return earliest
}

// after forgets the times up to now and counts the rest.
func (d *deadlines) after(now time.Duration) int {
	for len(*d) > 0 && (*d)[0] <= now {
		d.pop()
	}
	return len(*d)
}

// pool is a set of workers behind a first-come, first-served queue. Under that
// order a request's finish is known on arrival, so nothing needs a timer.
type pool struct {
	busy    deadlines // when each worker finishes all that it has been given
	waiting deadlines // when each queued request starts
}

// take gives the pool a piece of work and returns its time there.
func (p *pool) take(b *Behavior, workers int, now, work time.Duration) time.Duration {
	if workers == 0 {
		return work
	}
	start := now
	for p.busy.after(now) >= workers {
		start = p.busy.pop()
	}
	if b.Queue > 0 && start > now {
		p.waiting.after(now)
		p.waiting.push(start)
	}
	finish := min(start+work, never)
	p.busy.push(finish)
	return finish - now
}

// wait is how long a request that came now would wait for a worker.
func (p *pool) wait(workers int, now time.Duration) time.Duration {
	if workers == 0 || p.busy.after(now) < workers {
		return 0
	}
	return p.busy[0] - now
}

func (p *pool) full(b *Behavior, now time.Duration) bool {
	return b.Queue > 0 && p.waiting.after(now) >= b.Queue
}
