package metrics_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/metrics"
)

func Example() {
	collector := metrics.New(metrics.Options{})
	throttle, err := autothrottle.New(autothrottle.Config{OnDecision: collector.Observe})
	if err != nil {
		log.Fatal(err)
	}
	collector.Watch(throttle)
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) // serve this at /metrics

	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	client := &http.Client{Transport: &autothrottle.Transport{Throttle: throttle}}
	resp, err := client.Get(site.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()

	scrape := httptest.NewRecorder()
	handler.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "autothrottle_requests_total") {
			fmt.Print(line)
		}
	}
	// Output: autothrottle_requests_total{host="127.0.0.1",outcome="client_error"} 1
}
