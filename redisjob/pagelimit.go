package redisjob

// notPage marks a finish that costs nothing of the page limit.
const notPage = "0"

// A pageLimit is a worker's part of the job's page limit. Redis promises each
// page to one worker, which takes no request without a promise.
type pageLimit struct {
	limit    int // 0 if there is none
	spent    int // by all workers, when Redis last said
	promised int // to this worker: those in use, and spare ones
	written  int // finished here and not yet confirmed
	recent   int // requests taken since the last batch
}

func (b *pageLimit) exhausted() bool { return b.limit > 0 && b.spent >= b.limit }

func (w *worker) pagesInUse() int { return len(w.taken) + w.pageLimit.written }

func (w *worker) withinPageLimit() bool {
	return w.pageLimit.limit == 0 || w.pagesInUse() < w.pageLimit.promised
}

// pagesWanted returns how many pages the worker asks to be promised, and gives
// up any beyond that. Spare pages save waiting for Redis, but near the limit
// a slow host should not sit on those that a fast one could use.
func (w *worker) pagesWanted() int {
	b := &w.pageLimit
	if b.limit == 0 {
		return 0
	}
	spare, waiting := 2*b.recent+min((b.limit-b.spent)/1000, maxUnconfirmed), 0
	for _, h := range w.hosts {
		if n := h.waiting(); n > 0 && !h.leaving() {
			waiting += n
			if h.refused {
				spare++
			}
		}
	}
	wanted := w.pagesInUse() + min(spare, waiting)
	b.promised, b.recent = min(b.promised, wanted), 0
	return wanted
}
