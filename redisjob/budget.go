package redisjob

// notPage marks a finish that costs nothing of the page limit.
const notPage = "0"

// A budget is a worker's part of the job's page limit. Redis promises each
// page to one worker, which takes no request without a promise.
type budget struct {
	limit    int // 0 if there is none
	spent    int // by all workers, when Redis last said
	promised int // to this worker: those in use, and spare ones
	written  int // finished here and not yet confirmed
	recent   int // requests taken since the last batch
}

func (b *budget) exhausted() bool { return b.limit > 0 && b.spent >= b.limit }

func (w *worker) pagesInUse() int { return len(w.taken) + w.budget.written }

func (w *worker) withinBudget() bool {
	return w.budget.limit == 0 || w.pagesInUse() < w.budget.promised
}

// pagesWanted returns how many pages the worker asks to be promised, and gives
// up any beyond that. Spare pages save waiting for Redis, but near the limit
// a slow host should not sit on those that a fast one could use.
func (w *worker) pagesWanted() int {
	b := &w.budget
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
