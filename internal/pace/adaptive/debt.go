package adaptive

// A debt is the time that our requests have spent in flight beyond what the load
// allows. Cruising more slowly pays it back, so probes add nothing to the mean harm.
type debt struct {
	seconds  float64
	queued   float64 // what crowds of our own have added to their latency, not yet in seconds
	repaidAt float64
	probed   bool // a probe has run since then
}

// charge adds an answer. One that may have met a queue of our making is split into a usual latency and the rest.
func (w *window) charge(latency float64, crowded bool) {
	if crowded {
		w.debt.queued += latency - w.gauge.calm.value
		latency = w.gauge.calm.value
	}
	w.debt.seconds += latency
}

// repay takes from the debt what has been allowed since the last time. That waits
// for the end of a probe, which shows what should have been allowed meanwhile.
func (w *window) repay() {
	d, allowed := &w.debt, w.size
	if w.gauge.current().step != cruising {
		d.probed = true
		return
	}
	if d.probed {
		allowed = w.likely
	}
	// Only part of a usual latency is spent in the server, but all of a queue is. On one core,
	// a second there uses up 1/harm seconds of the allowance. With room to spare, it was only noise.
	if w.likely < max(w.reach, w.tried) {
		d.seconds += d.queued * min(max(w.size*w.gauge.work()/harm, 1), mostQueueCost)
	}
	owed := d.seconds - allowed*(w.now-d.repaidAt)
	*d = debt{seconds: min(max(owed, -mostCredit*w.gauge.calm.value), mostDebt*w.round()), repaidAt: w.now}
}

// isRepaid reports whether little enough is owed for another probe.
func (w *window) isRepaid() bool { return w.debt.seconds <= w.round() }

// repaying lowers a load to pay back the debt, or raises it to use a credit.
func (w *window) repaying(load float64) float64 {
	return max(load-w.debt.seconds/(w.gauge.usual()+tiny)*min(load, 1)/repayRounds, load*(1-repayShare))
}
