// Package tournament compares policies on many random servers, in virtual
// time, against the best fixed pace that hindsight can find for each.
package tournament

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/autothrottle/autothrottle"
)

// Options say how large a tournament is.
type Options struct {
	Servers int
	Seed    uint64
	Length  time.Duration // of each server's long crawl
}

// shortCrawls are the numbers of pages in each server's other crawls.
var shortCrawls = []int{50, 200, 1000}

// A Player is one way to pace a crawl.
type Player struct {
	Name     string
	Settings autothrottle.Settings
}

// Players are the contestants. The first is the default policy.
var Players = []Player{
	{Name: "adaptive"}, scrapyAt("scrapy at 1", 1), scrapyAt("scrapy at 4", 4), scrapyAt("scrapy at 8", 8),
	{"aimd", autothrottle.Settings{Policy: newAIMD}}, {"gradient2", autothrottle.Settings{Policy: newGradient2}},
}

func scrapyAt(name string, target float64) Player {
	s := autothrottle.ScrapyDefaults()
	s.TargetConcurrency = target
	return Player{name, s}
}

// A Round is what happened in one crawl of one server.
type Round struct {
	Server Server
	Length Length
	// NeedsPacing says that running at the cap would be unfair to it.
	NeedsPacing bool
	Best        Score
	Scores      []Score // in the order of Players
}

// Share is a player's rate over that of the best fixed pace. It can pass 1 on a
// server that changes, or by being unfair. With no fair pace at all, it is 1.
func (r Round) Share(player int) float64 {
	if r.Best.Rate == 0 {
		return 1
	}
	return r.Scores[player].Rate / r.Best.Rate
}

// Run plays every round. The result depends on the options alone.
func Run(ctx context.Context, o Options) ([]Round, error) {
	var rounds []Round
	for n := range o.Servers {
		server := Draw(o.Seed, n)
		rounds = append(rounds, Round{Server: server, Length: Length{Time: o.Length}})
		for _, pages := range shortCrawls {
			rounds = append(rounds, Round{Server: server, Length: Length{Pages: pages}})
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for n := range rounds {
		group.Go(func() error { return rounds[n].play(ctx) })
	}
	return rounds, group.Wait()
}

func (r *Round) play(ctx context.Context) (err error) {
	r.Scores = make([]Score, len(Players))
	for i, p := range Players {
		if r.Scores[i], err = Play(ctx, r.Server, p.Settings, r.Length); err != nil {
			return err
		}
	}
	r.Best, r.NeedsPacing, err = BestFixed(ctx, r.Server, r.Length)
	return err
}
