// Package demo crawls a built-in site on loopback that slows down and
// recovers, and prints how the pace follows it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/throttletest"
)

const (
	workTime = 40 * time.Millisecond
	barWidth = 15
)

// An act is a stretch of time in which the site keeps its number of workers.
type act struct {
	seconds, workers int
	story            string
}

var acts = []act{
	{5, 6, "The site is healthy"},
	{5, 2, "The site slows down"},
	{5, 6, "The site recovers"},
}

func (a act) capacity() float64 { return float64(a.workers) / workTime.Seconds() }

// Run plays the demo, in about 15 seconds.
func Run(ctx context.Context, out io.Writer) error { return play(ctx, out, acts) }

func play(ctx context.Context, out io.Writer, acts []act) error {
	server, err := throttletest.Start(site(acts))
	if err != nil {
		return err
	}
	defer server.Close()
	s := stage{out: out, server: server, throttle: &autothrottle.Throttle{}, began: time.Now()}
	crawler, err := crawl.New(crawl.Config{Start: []string{server.URL}, Throttle: s.throttle})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(ctx)
	crawled := make(chan struct{})
	go func() {
		defer close(crawled)
		_, err := crawler.Run(ctx)
		stop(errors.Join(errors.New("the demo's crawl ended early"), err))
	}()
	err = s.narrate(ctx, acts)
	stop(nil)
	<-crawled
	return err
}

func site(acts []act) throttletest.Config {
	c := throttletest.Config{Site: throttletest.Site{Pages: 100_000, PageSize: 4000}}
	var at time.Duration
	for _, a := range acts {
		behavior := throttletest.Behavior{Workers: a.workers, Latency: workTime}
		if at == 0 {
			c.Behavior = behavior
		} else {
			c.Phases = append(c.Phases, throttletest.Phase{At: at, Behavior: behavior})
		}
		at += time.Duration(a.seconds) * time.Second
	}
	return c
}

// A stage prints what the server and the throttle see.
type stage struct {
	out      io.Writer
	server   *throttletest.Server
	throttle *autothrottle.Throttle
	began    time.Time
	err      error // of the first write that failed
}

func (s *stage) printf(format string, args ...any) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.out, format, args...)
	}
}

func (s *stage) narrate(ctx context.Context, acts []act) error {
	address, err := url.Parse(s.server.URL)
	if err != nil {
		return err
	}
	s.printf("Crawling a built-in site at %s, with no tuning.\n", s.server.URL)
	s.printf("The bar is the crawl's pace (#), and what else the site could serve (.).\n\n")
	s.printf("TIME %*s LATENCY  REASON\n", barWidth+5, "PAGES/S")
	screen := progress.New(s.out)
	var now time.Duration
	for _, a := range acts {
		s.printf("%s: it can serve %.0f pages a second.\n", a.story, a.capacity())
		for range a.seconds {
			now += time.Second
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-time.After(time.Until(s.began.Add(now))):
			}
			served := s.server.StatsBetween(now-time.Second, now).Served
			slot, _ := s.throttle.Status(autothrottle.HostKey(address))
			s.printf("%s\n", screen.Fit(fmt.Sprintf("%4s %-*s %4d %7s  %s", now, barWidth, bar(float64(served), a.capacity(), acts[0].capacity()),
				served, progress.Duration(slot.Latency), slot.Reason)))
			if s.err != nil {
				return s.err
			}
		}
	}
	stats := s.server.Stats()
	s.printf("\n%s, on average %.2f times as slow as on an idle site.\nNext: autothrottle crawl URL\n",
		progress.Plural(stats.Served, "page"), stats.Slowdown())
	return s.err
}

func bar(pace, capacity, full float64) string {
	cells := func(rate float64) int { return min(barWidth, int(math.Round(barWidth*rate/full))) }
	return strings.Repeat("#", cells(pace)) + strings.Repeat(".", max(0, cells(capacity)-cells(pace)))
}
