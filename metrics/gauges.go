package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/autothrottle/autothrottle"
)

var (
	hostLabel = []string{"host"}

	inFlight    = prometheus.NewDesc("autothrottle_in_flight_requests", "Requests that hold a place in their slot.", hostLabel, nil)
	waiting     = prometheus.NewDesc("autothrottle_waiting_requests", "Callers that wait for a place in their slot.", hostLabel, nil)
	delay       = prometheus.NewDesc("autothrottle_delay_seconds", "The gap in force between two requests.", hostLabel, nil)
	concurrency = prometheus.NewDesc("autothrottle_allowed_concurrency", "The most requests in flight that the pace allows.", hostLabel, nil)
	limit       = prometheus.NewDesc("autothrottle_learned_limit_requests_per_second", "The server's rate limit, once learned.", hostLabel, nil)
	pause       = prometheus.NewDesc("autothrottle_pause_remaining_seconds", "What is left of a pause; 0 without one.", hostLabel, nil)
	queuedURLs  = prometheus.NewDesc("autothrottle_queued_urls", "URLs that the crawl has yet to fetch.", nil, nil)

	gauges = []*prometheus.Desc{inFlight, waiting, delay, concurrency, limit, pause, queuedURLs}
)

func (c *Collector) collectSlots(metrics chan<- prometheus.Metric, slots []autothrottle.SlotStatus) {
	byHost := make(map[string]autothrottle.SlotStatus)
	for _, slot := range slots {
		host := c.label(slot.Key)
		slot.InFlight += byHost[host].InFlight
		slot.Waiting += byHost[host].Waiting
		byHost[host] = slot
	}
	for host, slot := range byHost {
		gauge := func(desc *prometheus.Desc, value float64) {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, host)
		}
		gauge(inFlight, float64(slot.InFlight))
		gauge(waiting, float64(slot.Waiting))
		if host == otherHosts {
			continue // paces do not add up
		}
		gauge(delay, slot.Delay.Seconds())
		gauge(concurrency, float64(slot.Concurrency))
		gauge(pause, max(time.Until(slot.PausedUntil), 0).Seconds())
		if slot.Limit > 0 {
			gauge(limit, slot.Limit)
		}
	}
}
