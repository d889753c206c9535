package tuning

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle"
)

type settings = autothrottle.Settings

var withoutPolicy = cmpopts.IgnoreFields(settings{}, "Policy", "made")

func parse(line string) (*Flags, error) {
	var f Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.Register(set)
	f.RegisterConcurrency(set, "")
	f.RegisterDebug(set, "")
	return &f, set.Parse(strings.Fields(line))
}

// resolve lays each line over the ones before it.
func resolve(lines ...string) (Tuning, error) {
	merged := &Flags{}
	for _, line := range lines {
		f, err := parse(line)
		if err != nil {
			return Tuning{}, err
		}
		merged = f.Over(merged)
	}
	return merged.Resolve(Adaptive)
}

func TestResolve(t *testing.T) {
	const s = time.Second
	for _, tt := range []struct {
		base, line, policy string
		want               settings
	}{
		{"", "", Adaptive, settings{}},
		{"", "--politeness gentle --max-rate 120/m --max-wait 1m", Adaptive, settings{Politeness: autothrottle.Gentle, MaxRate: 2, MaxWait: time.Minute}},
		{"", "--policy fixed", Fixed, settings{}},
		{"", "--api --max-concurrency 20", Adaptive, settings{MaxConcurrency: 20, StartConcurrency: 64, IgnoreLatency: true}},
		{"--api", "--policy fixed", Fixed, settings{}},
		{"", "--policy scrapy", Scrapy, settings{TargetConcurrency: 1, StartDelay: 5 * s, MaxDelay: 60 * s, Jitter: 0.5}},
		{"", "--target-concurrency 2 --start-delay 0 --jitter 0", Scrapy, settings{TargetConcurrency: 2, MaxDelay: 60 * s}},
		{"", "-s DOWNLOAD_DELAY=2", Adaptive, settings{MinDelay: 2 * s}},
		{"", "-s AUTOTHROTTLE_ENABLED=0 -s DOWNLOAD_DELAY=2", Fixed, settings{MinDelay: 2 * s, Jitter: 0.5}},
		{"", "-s AUTOTHROTTLE_ENABLED=False -s RANDOMIZE_DOWNLOAD_DELAY=False", Fixed, settings{}},
		{"", "-s AUTOTHROTTLE_ENABLED=1 -s AUTOTHROTTLE_TARGET_CONCURRENCY=0.5 -s AUTOTHROTTLE_START_DELAY=1 " +
			"-s AUTOTHROTTLE_MAX_DELAY=9 -s DOWNLOAD_DELAY_JITTER=0.1 -s CONCURRENT_REQUESTS_PER_DOMAIN=3",
			Scrapy, settings{TargetConcurrency: 0.5, StartDelay: s, MaxDelay: 9 * s, Jitter: 0.1, MaxConcurrency: 3}},
		{"--min-delay 1 --max-concurrency 2", "-s DOWNLOAD_DELAY=3", Adaptive, settings{MinDelay: 3 * s, MaxConcurrency: 2}},
		{"--target-concurrency 4", "--policy fixed", Fixed, settings{}},
		{"--politeness brisk", "--policy fixed", Fixed, settings{}},
		{"--policy fixed --jitter 0", "--target-concurrency 4", Scrapy, settings{TargetConcurrency: 4, StartDelay: 5 * s, MaxDelay: 60 * s}},
	} {
		got, err := resolve(tt.base, tt.line)
		if err != nil || got.Policy != tt.policy {
			t.Errorf("%q over %q: policy %q, %v; want %q", tt.line, tt.base, got.Policy, err, tt.policy)
		}
		if diff := cmp.Diff(filled(t, tt.want), filled(t, got.Settings), withoutPolicy); diff != "" {
			t.Errorf("%q over %q (-want +got):\n%s", tt.line, tt.base, diff)
		}
	}
}

// filled returns s as a slot sees it, with the defaults filled in.
func filled(t *testing.T, s settings) settings {
	t.Helper()
	throttle, err := autothrottle.New(autothrottle.Config{Settings: s})
	if err != nil {
		t.Fatal(err)
	}
	throttle.SetCrawlDelay("host", time.Second)
	status, _ := throttle.Status("host")
	return status.Settings
}

func TestScrapySettingsBeyondThePace(t *testing.T) {
	got, err := resolve("-s AUTOTHROTTLE_DEBUG=True -s CONCURRENT_REQUESTS=16")
	if err != nil || !got.Debug || got.Concurrency != 16 {
		t.Errorf("got %+v, %v; want debug on and a concurrency of 16", got, err)
	}
}

func TestSlotsOverrideSingleHosts(t *testing.T) {
	got, err := resolve(
		`-s DOWNLOAD_SLOTS={"Bücher.example":{"concurrency":1,"delay":9}}`,
		`--max-rate 5/s -s DOWNLOAD_SLOTS={"bücher.example":{"delay":1.5,"randomize_delay":true}}`)
	if err != nil {
		t.Fatal(err)
	}
	own := got.Settings
	got.Hosts["xn--bcher-kva.example"](&own)
	want := settings{MaxRate: 5, MaxConcurrency: 1, MinDelay: 1500 * time.Millisecond, Jitter: 0.5}
	if diff := cmp.Diff(want, own, withoutPolicy); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestErrorsNameWhatWasTyped(t *testing.T) {
	for line, want := range map[string]string{
		"--policy fixed --target-concurrency 2":                          "--target-concurrency belongs to the scrapy policy, but --policy selects fixed",
		"-s AUTOTHROTTLE_ENABLED=0 -s AUTOTHROTTLE_TARGET_CONCURRENCY=2": "but AUTOTHROTTLE_ENABLED selects fixed",
		"--policy scrapy --politeness gentle":                            "--politeness belongs to the adaptive policy",
		"--jitter 3":                                                     "--jitter must be from 0 to 1",
		"-s DOWNLOAD_DELAY_JITTER=-1":                                    "DOWNLOAD_DELAY_JITTER must be from 0 to 1",
		"--min-delay 2 --max-delay 1":                                    "--max-delay must",
		"--target-concurrency 0":                                         "not above 0",
		"--max-concurrency 0":                                            "1 or more",
		"--policy fast":                                                  "not adaptive, scrapy or fixed",
		"-s DOWNLOAD_DELY=1":                                             "did you mean DOWNLOAD_DELAY?",
		"-s DOWNLOAD_DELAY":                                              "not NAME=VALUE",
		"-s AUTOTHROTTLE_ENABLED=maybe":                                  `AUTOTHROTTLE_ENABLED: "maybe" is not`,
		"-s DOWNLOAD_SLOTS={'a':{}}":                                     "is not JSON",
		`-s DOWNLOAD_SLOTS={"a":{"dely":1}}`:                             "did you mean delay?",
		`-s DOWNLOAD_SLOTS={"http://a":{}}`:                              "without a scheme",
		`--max-delay 1 -s DOWNLOAD_SLOTS={"a":{"delay":2}}`:              "host a: --max-delay must",
	} {
		if _, err := resolve(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", line, err, want)
		}
	}
}

func TestTheSettingsOfNewerScrapy(t *testing.T) {
	got, err := resolve(`-s CONCURRENT_REQUESTS=0 -s DOWNLOAD_SLOTS={"a.example":{"jitter":0.2,"randomize_delay":false}}`)
	if err != nil {
		t.Fatal(err)
	}
	own := got.Settings
	if got.Hosts["a.example"](&own); own.Jitter != 0.2 || got.Concurrency != 0 {
		t.Errorf("a jitter of %v and a concurrency of %d", own.Jitter, got.Concurrency)
	}
}
