// Package metrics is a Prometheus collector for an [autothrottle.Throttle].
// The metrics are listed in docs/metrics.md.
package metrics

import (
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/redact"
)

const (
	defaultMaxHosts = 100
	// otherHosts labels all hosts past the bound. No host name looks like it.
	otherHosts = "(other)"
	// maxLabel has room for the longest DNS name and a port.
	maxLabel = 260
)

// Options configure a [Collector]. The zero value needs no tuning.
type Options struct {
	// MaxHosts is how many keys get a host label of their own, first come first
	// served; the rest share "(other)". Zero means 100, and negative none.
	MaxHosts int
}

// A Collector is a [prometheus.Collector]. Give [Collector.Observe] to
// [autothrottle.Config.OnDecision], and the Throttle to [Collector.Watch]. It
// is safe for concurrent use.
type Collector struct {
	requests      *prometheus.CounterVec
	latency, wait *prometheus.HistogramVec
	maxHosts      int

	mu       sync.Mutex
	hosts    map[string]struct{}
	throttle *autothrottle.Throttle
	queued   func() int64
}

// New returns a Collector that is not yet registered.
func New(o Options) *Collector {
	if o.MaxHosts == 0 {
		o.MaxHosts = defaultMaxHosts
	}
	return &Collector{
		maxHosts: o.MaxHosts, hosts: make(map[string]struct{}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "autothrottle_requests_total", Help: "Requests that were answered or failed, by outcome.",
		}, []string{"host", "outcome"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "autothrottle_latency_seconds", Help: "Time that the server took to answer.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}, hostLabel),
		wait: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "autothrottle_wait_seconds", Help: "Time that a request waited for its turn.",
			Buckets: []float64{.001, .01, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300},
		}, hostLabel),
	}
}

// Observe counts one request.
func (c *Collector) Observe(d autothrottle.Decision) {
	host := c.label(d.Key)
	c.requests.WithLabelValues(host, outcome(d.Outcome)).Inc()
	c.wait.WithLabelValues(host).Observe(d.Waited.Seconds())
	if d.Err == nil {
		c.latency.WithLabelValues(host).Observe(d.Latency.Seconds())
	}
}

// Watch makes each scrape read t's pace and requests in flight. It replaces
// any Throttle watched before.
func (c *Collector) Watch(t *autothrottle.Throttle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.throttle = t
}

// WatchQueue makes each scrape call length for the number of URLs that a crawl
// has yet to fetch. Scrapes may overlap.
func (c *Collector) WatchQueue(length func() int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queued = length
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	c.requests.Describe(descs)
	c.latency.Describe(descs)
	c.wait.Describe(descs)
	for _, desc := range gauges {
		descs <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	c.requests.Collect(metrics)
	c.latency.Collect(metrics)
	c.wait.Collect(metrics)
	c.mu.Lock()
	throttle, queued := c.throttle, c.queued
	c.mu.Unlock()
	if throttle != nil {
		c.collectSlots(metrics, throttle.Snapshot())
	}
	if queued != nil {
		metrics <- prometheus.MustNewConstMetric(queuedURLs, prometheus.GaugeValue, float64(queued()))
	}
}

// label never takes a label back: that would bound one scrape, but not the
// series that Prometheus stores.
func (c *Collector) label(key string) string {
	key = redact.Key(key)
	host := strings.ToValidUTF8(key[:min(len(key), maxLabel)], "\uFFFD")
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.hosts[host]; known {
		return host
	}
	if len(c.hosts) >= c.maxHosts {
		return otherHosts
	}
	host = strings.Clone(host) // the key may be a piece of something much larger
	c.hosts[host] = struct{}{}
	return host
}

func outcome(o autothrottle.Outcome) string {
	var timeout interface{ Timeout() bool }
	switch {
	case o.Refused():
		return "refused"
	case errors.As(o.Err, &timeout) && timeout.Timeout():
		return "timeout"
	case o.Err != nil:
		return "network_error"
	case o.Status >= http.StatusInternalServerError:
		return "server_error"
	case o.Status >= http.StatusBadRequest:
		return "client_error"
	case o.Status >= http.StatusMultipleChoices && o.Status != http.StatusNotModified:
		return "redirect"
	}
	return "success"
}
