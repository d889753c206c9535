package tournament

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/sim"
)

const (
	// FairSlowdown is the most that the best fixed pace may slow a visitor.
	FairSlowdown = 1.25
	// HarmfulSlowdown is a clear miss of that aim.
	HarmfulSlowdown = 1.35
)

// A Score is how one client did on one server.
type Score struct {
	Rate float64 // pages a second
	// Slowdown is that of a visitor who comes by, whether or not any did.
	Slowdown float64
	// Download is how many times longer a download over the same link would take.
	Download float64
	Requests int
	Refused  int // by a limit or a full queue
}

func (s Score) fair() bool { return s.Slowdown <= FairSlowdown && s.Refused == 0 }

// A Length ends a crawl after a time, or else after a number of pages.
type Length struct {
	Time  time.Duration
	Pages int
}

// Play crawls the server with the given settings, in virtual time.
func Play(ctx context.Context, server Server, settings autothrottle.Settings, length Length) (Score, error) {
	server.Config.Site.Pages = length.Pages
	result, err := sim.Run(ctx, sim.Config{
		Throttle: autothrottle.Config{Settings: settings}, Hosts: []sim.Host{{Server: server.Config}},
		Duration: length.Time, Retries: 2, Seed: server.Config.Seed,
	})
	if err != nil {
		return Score{}, err
	}
	f := result.Total()
	return Score{
		Rate: float64(f.Pages) / cmp.Or(length.Time, result.Elapsed).Seconds(), Slowdown: f.Harm(), Download: f.LinkSlowdown(),
		Requests: f.Requests, Refused: f.Refused + f.Overflowed,
	}, nil
}

// BestFixed finds, with hindsight, the fastest fixed pace that is fair to the
// server, among all pairs of a number in flight and a delay. It also reports
// whether the server needs pacing: whether the cap alone is unfair to it.
func BestFixed(ctx context.Context, server Server, length Length) (best Score, needsPacing bool, err error) {
	const (
		maxConcurrency = 8
		precision      = 1.02
		slowest        = 200 // times slower than unpaced
	)
	try := func(concurrency int, delay float64) Score {
		score, failure := Play(ctx, server, autothrottle.Settings{
			Policy: autothrottle.Fixed, MaxConcurrency: concurrency, MinDelay: time.Duration(delay * float64(time.Second)),
		}, length)
		if err = cmp.Or(err, failure); score.fair() && score.Rate > best.Rate {
			best = score
		}
		return score
	}
	if try(maxConcurrency, 0).fair() {
		return best, false, err
	}
	c := server.Config
	shortest := (c.Latency.Seconds()*(1-c.CacheHits) + c.Network.Seconds()) / maxConcurrency
	for concurrency, paced := 1, false; concurrency <= maxConcurrency; concurrency++ {
		if paced = paced || !try(concurrency, 0).fair(); !paced {
			continue
		}
		// Only a delay that would beat the best so far is worth a search.
		fair, unfair := min(1/(precision*best.Rate), shortest*slowest), shortest
		if !try(concurrency, fair).fair() {
			break // and more in flight would be no fairer
		}
		for fair > precision*unfair {
			if delay := math.Sqrt(fair * unfair); try(concurrency, delay).fair() {
				fair = delay
			} else {
				unfair = delay
			}
		}
	}
	return best, true, err
}
