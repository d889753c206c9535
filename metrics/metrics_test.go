package metrics_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/metrics"
)

type rig struct {
	t         *testing.T
	collector *metrics.Collector
	throttle  *autothrottle.Throttle
}

func newRig(t *testing.T, o metrics.Options, s autothrottle.Settings) rig {
	t.Helper()
	if s.Policy == nil {
		s.Policy = autothrottle.Fixed
	}
	collector := metrics.New(o)
	throttle, err := autothrottle.New(autothrottle.Config{Settings: s, OnDecision: collector.Observe})
	if err != nil {
		t.Fatal(err)
	}
	collector.Watch(throttle)
	return rig{t, collector, throttle}
}

func (r rig) acquire(key string) *autothrottle.Permit {
	permit, err := r.throttle.Acquire(r.t.Context(), key)
	if err != nil {
		r.t.Error(err)
	}
	return &permit
}

// scrape returns the text that Prometheus would get, having checked that it parses.
func (r rig) scrape() string {
	r.t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(r.collector)
	families, err := registry.Gather()
	if err != nil {
		r.t.Fatal(err)
	}
	var text strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			r.t.Fatal(err)
		}
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if _, err := parser.TextToMetricFamilies(strings.NewReader(text.String())); err != nil {
		r.t.Fatal(err)
	}
	return text.String()
}

func (r rig) expect(lines ...string) {
	r.t.Helper()
	text := r.scrape()
	for _, line := range lines {
		if !strings.Contains(text, "\nautothrottle_"+line+"\n") {
			r.t.Errorf("no %s in:\n%s", line, text)
		}
	}
}

func TestOutcomes(t *testing.T) {
	for _, c := range []struct {
		want    string
		outcome autothrottle.Outcome
	}{
		{"success", autothrottle.Outcome{}},
		{"success", autothrottle.Outcome{Status: 304}},
		{"redirect", autothrottle.Outcome{Status: 302}},
		{"client_error", autothrottle.Outcome{Status: 404}},
		{"server_error", autothrottle.Outcome{Status: 500}},
		{"refused", autothrottle.Outcome{Status: 429}},
		{"refused", autothrottle.Outcome{Status: 503}},
		{"refused", autothrottle.Outcome{Status: 403, Header: http.Header{"Retry-After": {"1"}}}},
		{"timeout", autothrottle.Outcome{Err: fmt.Errorf("read: %w", os.ErrDeadlineExceeded)}},
		{"network_error", autothrottle.Outcome{Err: errors.New("reset")}},
	} {
		r := newRig(t, metrics.Options{}, autothrottle.Settings{})
		r.acquire("a").Done(c.outcome)
		r.expect(`requests_total{host="a",outcome="` + c.want + `"} 1`)
		if timed := strings.Contains(r.scrape(), "latency_seconds_count"); timed != (c.outcome.Err == nil) {
			t.Errorf("%+v: latency recorded: %v", c.outcome, timed)
		}
	}
}

type steady autothrottle.Pace

func (p steady) Pace() autothrottle.Pace                            { return autothrottle.Pace(p) }
func (p steady) Observe(autothrottle.Observation) autothrottle.Pace { return autothrottle.Pace(p) }

func TestEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, metrics.Options{}, autothrottle.Settings{Policy: func(autothrottle.Settings) autothrottle.Policy {
			return steady{Delay: 2 * time.Second, Concurrency: 3, Limit: 0.6}
		}})
		r.collector.WatchQueue(func() int64 { return 42 })
		defer r.acquire("a").Release()
		r.acquire("a").Done(autothrottle.Outcome{Status: 429, Latency: 250 * time.Millisecond, RetryAfter: 30 * time.Second})
		var waiter sync.WaitGroup
		defer waiter.Wait()
		waiter.Go(func() { r.acquire("a").Release() })
		time.Sleep(10 * time.Second)

		r.expect(
			`requests_total{host="a",outcome="refused"} 1`,
			`latency_seconds_sum{host="a"} 0.25`,
			`wait_seconds_sum{host="a"} 2`,
			`in_flight_requests{host="a"} 1`,
			`waiting_requests{host="a"} 1`,
			`delay_seconds{host="a"} 2`,
			`allowed_concurrency{host="a"} 3`,
			`learned_limit_requests_per_second{host="a"} 0.6`,
			`pause_remaining_seconds{host="a"} 20`,
			`queued_urls 42`,
		)
		if problems, err := testutil.CollectAndLint(r.collector); err != nil || len(problems) > 0 {
			t.Errorf("promlint: %v, %v", problems, err)
		}
		for line := range strings.Lines(r.scrape()) {
			if f := strings.Fields(line); f[1] == "TYPE" && !strings.Contains(string(manual), "`"+f[2]+"` | "+f[3]) {
				t.Errorf("docs/metrics.md lacks the %s %s", f[3], f[2])
			}
		}
	})
}

func TestHostLabelsAreBounded(t *testing.T) {
	for maxHosts, labelled := range map[int]int{0: 100, 3: 3, -1: 0} {
		r := newRig(t, metrics.Options{MaxHosts: maxHosts}, autothrottle.Settings{})
		const hosts = 500
		var requests sync.WaitGroup
		for i := range hosts {
			requests.Go(func() { r.acquire(fmt.Sprint("host", i)).Report(autothrottle.Outcome{}) })
		}
		r.scrape() // while they run
		requests.Wait()
		r.expect(
			fmt.Sprintf(`requests_total{host="(other)",outcome="success"} %d`, hosts-labelled),
			fmt.Sprintf(`in_flight_requests{host="(other)"} %d`, hosts-labelled),
		)
		for name, want := range map[string]int{"requests_total": labelled + 1, "delay_seconds": labelled} {
			if got := testutil.CollectAndCount(r.collector, "autothrottle_"+name); got != want {
				t.Errorf("MaxHosts %d: %d series of %s, want %d", maxHosts, got, name, want)
			}
		}
	}
}

func TestOddHostText(t *testing.T) {
	r := newRig(t, metrics.Options{}, autothrottle.Settings{})
	long := "x" + strings.Repeat("é", 5000)
	for _, key := range []string{"", "a\"} 1\nb\\", "bücher.example", "\xff", "\xfe", "(other)", long + "1", long + "2"} {
		r.acquire(key).Report(autothrottle.Outcome{})
	}
	r.expect(
		`in_flight_requests{host=""} 1`,
		`in_flight_requests{host="a\"} 1\nb\\"} 1`,
		`in_flight_requests{host="bücher.example"} 1`,
		`in_flight_requests{host="(other)"} 1`,
		"in_flight_requests{host=\"\uFFFD\"} 2",
		`in_flight_requests{host="`+long[:259]+"\uFFFD\"} 2",
	)
}

func TestNothingWatched(t *testing.T) {
	if n := testutil.CollectAndCount(metrics.New(metrics.Options{})); n != 0 {
		t.Errorf("%d series from a new collector", n)
	}
}
