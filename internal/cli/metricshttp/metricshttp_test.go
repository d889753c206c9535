package metricshttp

import "testing"

func TestABarePortBindsToLoopback(t *testing.T) {
	for text, want := range map[string]string{
		"9090": "127.0.0.1:9090", ":9090": "127.0.0.1:9090", "0.0.0.0:9090": "0.0.0.0:9090", "[::1]:9090": "[::1]:9090",
		"localhost": "", "70000": "", "http://localhost:9090": "",
	} {
		if got, err := Address(text); got != want || (err != nil) != (want == "") {
			t.Errorf("Address(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}
