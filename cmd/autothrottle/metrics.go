package main

import (
	"github.com/autothrottle/autothrottle/internal/cli/metricshttp"
	"github.com/autothrottle/autothrottle/metrics"
)

func (p *pacer) serveMetrics(queued func() int) error {
	if p.options.metrics == "" {
		return nil
	}
	address, err := metricshttp.Address(p.options.metrics)
	if err != nil {
		return usageErrorf("--metrics: %w", err)
	}
	collector := metrics.New(metrics.Options{})
	collector.Watch(p.throttle)
	collector.WatchQueue(func() int64 { return int64(queued()) })
	p.observers = append(p.observers, collector.Observe)

	server, err := metricshttp.Serve(address, collector)
	if err != nil {
		return prefixed("--metrics", err)
	}
	p.atEnd(server.Close)
	if !p.options.quiet {
		p.display.Println("Serving metrics at " + server.URL())
	}
	return nil
}
