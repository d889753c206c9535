package tuning

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/cli/suggest"
)

// enabledSetting, turned off, means the fixed policy with Scrapy's jitter.
const enabledSetting = "AUTOTHROTTLE_ENABLED"

func (f *Flags) scrapySettings() map[string]setter {
	return map[string]setter{
		enabledSetting:                    into(&f.policy, onOff(Scrapy, Fixed)),
		"AUTOTHROTTLE_TARGET_CONCURRENCY": into(&f.targetConcurrency, positive(parseNumber)),
		"AUTOTHROTTLE_START_DELAY":        into(&f.startDelay, ParseDuration),
		"AUTOTHROTTLE_MAX_DELAY":          into(&f.maxDelay, positive(ParseDuration)),
		"AUTOTHROTTLE_DEBUG":              into(&f.debug, parseBool),
		"DOWNLOAD_DELAY":                  into(&f.minDelay, ParseDuration),
		"DOWNLOAD_DELAY_JITTER":           into(&f.jitter, parseNumber),
		"RANDOMIZE_DOWNLOAD_DELAY":        into(&f.jitter, parseRandomize),
		"CONCURRENT_REQUESTS_PER_DOMAIN":  into(&f.maxConcurrency, atLeast(1)),
		"CONCURRENT_REQUESTS":             into(&f.concurrency, atLeast(0)), // Scrapy's "no limit" leaves the crawler's own cap
		"DOWNLOAD_SLOTS":                  f.setSlots,
	}
}

func (f *Flags) slotSettings() map[string]setter {
	return map[string]setter{
		"concurrency":     into(&f.maxConcurrency, atLeast(1)),
		"delay":           into(&f.minDelay, ParseDuration),
		"jitter":          into(&f.jitter, parseNumber),
		"randomize_delay": into(&f.jitter, parseRandomize),
	}
}

// setScrapy takes the NAME=VALUE of one -s flag.
func (f *Flags) setScrapy(assignment string) error {
	name, text, ok := strings.Cut(assignment, "=")
	if !ok {
		return fmt.Errorf("%q is not NAME=VALUE", assignment)
	}
	name = strings.TrimSpace(name)
	if flag, ok := counterparts[name]; ok {
		return fmt.Errorf("%s is not a throttling setting; see %s", name, flag)
	}
	return setNamed(f.scrapySettings(), name, text)
}

// counterparts holds the flags for Scrapy settings that -s does not take.
var counterparts = map[string]string{
	"CLOSESPIDER_PAGECOUNT":   "--max-pages",
	"DEFAULT_REQUEST_HEADERS": "--header",
	"DEPTH_LIMIT":             "--max-depth",
	"DOWNLOAD_MAXSIZE":        "--max-body-size",
	"DOWNLOAD_TIMEOUT":        "--timeout",
	"JOBDIR":                  "--state",
	"RETRY_TIMES":             "--retries",
	"ROBOTSTXT_OBEY":          "--ignore-robots",
	"USER_AGENT":              "--user-agent",
}

// setSlots reads DOWNLOAD_SLOTS as Scrapy does from a command line: as JSON.
func (f *Flags) setSlots(_, text string) error {
	var slots map[string]map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &slots) != nil {
		return fmt.Errorf(`%q is not JSON such as {"example.com": {"concurrency": 1, "delay": 2}}`, text)
	}
	for _, name := range slices.Sorted(maps.Keys(slots)) {
		host, err := HostKey(name)
		if err != nil {
			return err
		}
		if slots[name]["jitter"] != nil {
			delete(slots[name], "randomize_delay") // Scrapy prefers the newer key
		}
		for _, key := range slices.Sorted(maps.Keys(slots[name])) {
			if err := setNamed(f.Host(host).slotSettings(), key, strings.Trim(string(slots[name][key]), `"`)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func setNamed(settings map[string]setter, name, text string) error {
	set, ok := settings[name]
	if !ok {
		return fmt.Errorf("unknown setting %q; did you mean %s?", name, suggest.Nearest(name, slices.Sorted(maps.Keys(settings))))
	}
	if err := set(name, text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func parseRandomize(text string) (float64, error) {
	return onOff(autothrottle.ScrapyDefaults().Jitter, 0)(text)
}

// onOff returns a parser of a switch that chooses between two values.
func onOff[T any](on, off T) func(string) (T, error) {
	return func(text string) (T, error) {
		isOn, err := parseBool(text)
		if isOn {
			return on, nil
		}
		return off, err
	}
}
