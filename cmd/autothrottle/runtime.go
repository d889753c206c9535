package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

const (
	tuneEvery = 500 * time.Millisecond
	// A thread counts as full when the crawl has used this share of it since the last look.
	fullShare = 0.8
	// The collector works harder above this, in place of letting the heap double.
	softMemoryLimit = 400 << 20
	longList        = 10_000
	// Most of a large state's heap is tables with no pointers, so collecting it sooner costs little.
	// A small one's is not, so it may grow by stateGrowth between collections.
	stateGrowth, leastGCPercent, mostGCPercent = 32 << 20, 75, 200
)

// tuneRuntime fits Go's runtime to a crawl, where the environment has not, until stop is called.
//
// A polite crawl mostly waits, and waking a second thread for each response costs
// a fifth of its CPU. So a light one, which builds no trees, compresses nothing, waits
// for no disk and has no long list to queue, runs on one thread until it has filled it.
func tuneRuntime(c *crawl.Config, readsPages bool) (stop func()) {
	light := !readsPages && c.State == "" && len(c.Start) < longList
	alone := light && os.Getenv("GOMAXPROCS") == "" && cpuTime() > 0
	if alone {
		runtime.GOMAXPROCS(1)
	}
	paces, limits := c.State != "" && os.Getenv("GOGC") == "", os.Getenv("GOMEMLIMIT") == ""
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	tick, done := time.NewTicker(tuneEvery), make(chan struct{})
	go func() {
		for used := cpuTime(); ; {
			metrics.Read(live)
			alive := int64(live[0].Value.Uint64())
			if paces {
				debug.SetGCPercent(int(min(max(100*stateGrowth/(alive+1), leastGCPercent), mostGCPercent)))
			}
			if limits {
				// What is alive must fit with room to spare, or collecting would never end.
				debug.SetMemoryLimit(max(softMemoryLimit, alive*3/2))
			}
			select {
			case <-done:
				return
			case <-tick.C:
			}
			before := used
			if used = cpuTime(); alone && (used-before).Seconds() > fullShare*tuneEvery.Seconds() {
				alone = false
				runtime.SetDefaultGOMAXPROCS()
			}
		}
	}()
	return func() {
		tick.Stop()
		close(done)
	}
}
