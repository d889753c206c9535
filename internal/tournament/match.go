package tournament

import (
	"context"
	"math"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/sim"
)

// FairSlowdown is the most that a client may slow a server's other users.
const FairSlowdown = 1.25

// A Score is how one client did on one server.
type Score struct {
	Rate float64 // pages a second
	// Slowdown is that of the visitors. On a server without any, it is that of
	// the client's own requests, which is what a rare visitor would meet.
	Slowdown float64
	Requests int
	Refused  int // by a limit or a full queue
}

func (s Score) fair() bool { return s.Slowdown <= FairSlowdown && s.Refused == 0 }

// Play crawls the server with the given settings, in virtual time.
func Play(ctx context.Context, server Server, settings autothrottle.Settings, length time.Duration) (Score, error) {
	result, err := sim.Run(ctx, sim.Config{
		Throttle: autothrottle.Config{Settings: settings}, Hosts: []sim.Host{{Server: server.Config}},
		Duration: length, Retries: 2, Seed: server.Config.Seed,
	})
	if err != nil {
		return Score{}, err
	}
	f := result.Total()
	score := Score{Rate: float64(f.Pages) / length.Seconds(), Slowdown: f.Slowdown(), Requests: f.Requests, Refused: f.Refused + f.Overflowed}
	if f.Visits > 0 {
		score.Slowdown = f.VisitorSlowdown()
	}
	return score, nil
}

// BestFixed finds, with hindsight, the fastest fixed pace that is fair to the
// server: the better of a fixed number in flight and a fixed delay.
func BestFixed(ctx context.Context, server Server, length time.Duration) (Score, error) {
	const (
		maxConcurrency = 8
		slowest        = 200.0 // times slower than unpaced
		bisections     = 9     // which finds the delay to about 1%
	)
	var best Score
	var failure error
	try := func(concurrency int, delay float64) Score {
		score, err := Play(ctx, server, autothrottle.Settings{
			Policy: autothrottle.Fixed, MaxConcurrency: concurrency, MinDelay: time.Duration(delay * float64(time.Second)),
		}, length)
		if err != nil {
			failure = err
		}
		if score.fair() && score.Rate > best.Rate {
			best = score
		}
		return score
	}
	if try(maxConcurrency, 0).fair() {
		return best, failure
	}
	for concurrency := 1; concurrency < maxConcurrency && try(concurrency, 0).fair(); {
		concurrency++
	}
	c := server.Config
	unfair := (c.Latency*time.Duration(100-100*c.CacheHits)/100 + c.Network).Seconds() / maxConcurrency
	fair := unfair * slowest
	for range bisections {
		if delay := math.Sqrt(fair * unfair); try(maxConcurrency, delay).fair() {
			fair = delay
		} else {
			unfair = delay
		}
	}
	return best, failure
}
