// Package metricshttp serves the command's metrics to Prometheus.
package metricshttp

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Address reads PORT, :PORT or HOST:PORT. Metrics name the hosts being crawled,
// so without a host they are served on loopback only.
func Address(text string) (string, error) {
	addr := strings.TrimSpace(text)
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%q is not a port or HOST:PORT, such as 9090 or 0.0.0.0:9090", text)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// A Server answers GET /metrics until it is closed.
type Server struct {
	http http.Server
	addr net.Addr
}

// Serve serves c, and the Go runtime's and the process's own metrics, on an
// address from [Address].
func Serve(addr string, c prometheus.Collector) (*Server, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))

	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w", err)
	}
	s := &Server{addr: listener.Addr(), http: http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
	}}
	go func() { _ = s.http.Serve(listener) }() // it ends with Close
	return s, nil
}

// URL returns where the metrics are.
func (s *Server) URL() string { return "http://" + s.addr.String() + "/metrics" }

// Close stops the server.
func (s *Server) Close() error { return s.http.Close() }
