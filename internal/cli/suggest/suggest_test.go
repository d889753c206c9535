package suggest

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"AUTOTHROTTLE_MAX_DELAY", "AUTOTHROTTLE_START_DELAY", "DOWNLOAD_DELAY", "DOWNLOAD_DELAY_JITTER"}
	for typed, want := range map[string]string{
		"DOWNLOAD_DELY":           "DOWNLOAD_DELAY",
		"download_delay":          "DOWNLOAD_DELAY",
		"START_DELAY":             "AUTOTHROTTLE_START_DELAY",
		"AUTO_THROTTLE_MAXDELAYS": "AUTOTHROTTLE_MAX_DELAY",
		"jitter":                  "DOWNLOAD_DELAY_JITTER",
	} {
		if got := Nearest(typed, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", typed, got, want)
		}
	}
}

func TestLikelyMakesNoWildGuess(t *testing.T) {
	names := []string{"each", "max-pages", "output", "set"}
	for typed, want := range map[string]string{"max_page": "max-pages", "out": "output", "ouptut": "output", "output-file": "output", "zzzz": "", "state": ""} {
		if got := Likely(typed, names); got != want {
			t.Errorf("Likely(%q) = %q, want %q", typed, got, want)
		}
	}
}
