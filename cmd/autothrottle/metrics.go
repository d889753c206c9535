package main

import (
	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/metricshttp"
	"github.com/autothrottle/autothrottle/metrics"
)

func (r *run) serveMetrics(crawler *crawl.Crawler) error {
	if r.metrics == "" {
		return nil
	}
	address, err := metricshttp.Address(r.metrics)
	if err != nil {
		return usageErrorf("--metrics: %w", err)
	}
	collector := metrics.New(metrics.Options{})
	collector.Watch(r.config.Throttle)
	collector.WatchQueue(func() int64 { return int64(crawler.Progress().Queued) })
	r.observers = append(r.observers, collector.Observe)

	server, err := metricshttp.Serve(address, collector)
	if err != nil {
		return prefixed("--metrics", err)
	}
	r.atEnd(server.Close)
	if !r.quiet {
		r.display.Println("Serving metrics at " + server.URL())
	}
	return nil
}
