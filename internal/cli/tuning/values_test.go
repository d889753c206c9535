package tuning

import (
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "250 ms": 250 * time.Millisecond, "0": 0, "2": 2 * time.Second,
		"0.29": 290 * time.Millisecond, ".5": 500 * time.Millisecond, "1e-3": time.Millisecond, " 1m30s ": 90 * time.Second,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "soon", "-1", "-1s", "NaN", "Inf", "1e300", "1,5", "1 5"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %v, want an error", text, got)
		}
	}
}

func TestRates(t *testing.T) {
	for text, want := range map[string]float64{"5/s": 5, "120/m": 2, "120 / min": 2, "1800/h": 0.5, "2.5": 2.5, "1/4s": 0.25} {
		if got, err := ParseRate(text); err != nil || got != want {
			t.Errorf("ParseRate(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0/s", "-1/s", "5/week", "/s", "1/0s", "Inf/s"} {
		if got, err := ParseRate(text); err == nil {
			t.Errorf("ParseRate(%q) = %v, want an error", text, got)
		}
	}
}

func TestBandwidths(t *testing.T) {
	for text, want := range map[string]Bandwidth{"2MB/s": 2e6, "500k": 5e5, "1MiB": 1 << 20, "60MB/min": 1e6, "1000": 1000} {
		var got Bandwidth
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("Set(%q) gave %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "fast", "1,5MB", "10Mbit/s", "-1MB"} {
		var got Bandwidth
		if got.Set(text) == nil {
			t.Errorf("Set(%q) gave %d, want an error", text, got)
		}
	}
}
