package main

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
)

func resolved(t *testing.T, args ...string) *crawlOptions {
	t.Helper()
	o := new(crawlOptions)
	cmd := o.command()
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	if err := o.resolve(cmd, []string{"a.test"}); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	o.tuning.Settings.Policy = nil // functions do not compare; tuning.Policy names it
	return o
}

// Each flag changes its own setting and no other, from the command line or a file.
func TestFlagsReachTheCrawl(t *testing.T) {
	type (
		config   = crawl.Config
		settings = autothrottle.Settings
	)
	patterns := []*regexp.Regexp{regexp.MustCompile("a,b")}
	for flag, change := range map[string]func(*config, *settings){
		"include=a,b":                  func(c *config, _ *settings) { c.Include = patterns },
		"exclude=a,b":                  func(c *config, _ *settings) { c.Exclude = patterns },
		"no-adjust=a":                  func(c *config, _ *settings) { c.NoAdjust = regexp.MustCompile("(?:a)") },
		"subdomains=true":              func(c *config, _ *settings) { c.Subdomains = true },
		"no-follow=true":               func(c *config, _ *settings) { c.NoFollow = true },
		"sitemaps=true":                func(c *config, _ *settings) { c.Sitemaps = true },
		"ignore-robots=true":           func(c *config, _ *settings) { c.IgnoreRobots = true },
		"ignore-traps=true":            func(c *config, _ *settings) { c.IgnoreTraps = true },
		"allow-private=true":           func(c *config, _ *settings) { c.AllowPrivate = true },
		"max-pages=3":                  func(c *config, _ *settings) { c.MaxPages = 3 },
		"max-pages-per-host=3":         func(c *config, _ *settings) { c.MaxHostPages = 3 },
		"max-depth=3":                  func(c *config, _ *settings) { c.MaxDepth = 3 },
		"max-depth=0":                  func(c *config, _ *settings) { c.NoFollow = true },
		"concurrency=3":                func(c *config, _ *settings) { c.Concurrency = 3 },
		"set=CONCURRENT_REQUESTS=3":    func(c *config, _ *settings) { c.Concurrency = 3 },
		"max-bandwidth=2MB/s":          func(c *config, _ *settings) { c.MaxBandwidth = 2e6 },
		"max-bandwidth-per-host=60B/m": func(c *config, _ *settings) { c.MaxHostBandwidth = 1 },
		"group-by=domain":              func(c *config, _ *settings) { c.GroupBy = crawl.ByDomain },
		"group-by=IP":                  func(c *config, _ *settings) { c.GroupBy = crawl.ByIP },
		"header=x-a: 1, 2":             func(c *config, _ *settings) { c.Header = map[string][]string{"X-A": {"1, 2"}} },
		"user-agent=mine":              func(c *config, _ *settings) { c.UserAgent = "mine" },
		"timeout=1.5":                  func(c *config, _ *settings) { c.Timeout = 1500 * time.Millisecond },
		"retries=5":                    func(c *config, _ *settings) { c.Retries = 5 },
		"retries=0":                    func(c *config, _ *settings) { c.Retries = -1 },
		"max-body-size=1KiB":           func(c *config, _ *settings) { c.MaxBodySize = 1024 },
		"state=dir":                    func(c *config, _ *settings) { c.State = "dir" },
		"politeness=gentle":            func(_ *config, s *settings) { s.Politeness = autothrottle.Gentle },
		"max-rate=120/m":               func(_ *config, s *settings) { s.MaxRate = 2 },
		"max-concurrency=3":            func(_ *config, s *settings) { s.MaxConcurrency = 3 },
		"start-delay=2":                func(_ *config, s *settings) { s.StartDelay = 2 * time.Second },
		"min-delay=250ms":              func(_ *config, s *settings) { s.MinDelay = 250 * time.Millisecond },
		"set=DOWNLOAD_DELAY=0.25":      func(_ *config, s *settings) { s.MinDelay = 250 * time.Millisecond },
		"max-delay=2m":                 func(_ *config, s *settings) { s.MaxDelay = 2 * time.Minute },
		"max-wait=1h":                  func(_ *config, s *settings) { s.MaxWait = time.Hour },
		"jitter=0.1":                   func(_ *config, s *settings) { s.Jitter = 0.1 },
	} {
		want := resolved(t)
		change(&want.config, &want.tuning.Settings)

		file := filepath.Join(t.TempDir(), "crawl.toml")
		if err := os.WriteFile(file, []byte(strings.Replace(flag, "=", "='", 1)+"'"), 0o600); err != nil {
			t.Fatal(err)
		}
		for way, got := range map[string]*crawlOptions{"flag": resolved(t, "--"+flag), "file": resolved(t, "--config", file)} {
			if len(got.config.Hosts) == 0 {
				got.config.Hosts = nil
			}
			if !reflect.DeepEqual(got.config, want.config) || !reflect.DeepEqual(got.tuning.Settings, want.tuning.Settings) {
				t.Errorf("%s %s:\n got %+v %+v\nwant %+v %+v", way, flag, got.config, got.tuning.Settings, want.config, want.tuning.Settings)
			}
		}
	}
}
