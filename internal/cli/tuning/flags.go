// Package tuning turns what people type, as flags, Scrapy settings or keys of
// a TOML file, into the settings of a throttle.
//
//	var flags tuning.Flags
//	flags.Register(cmd.Flags())
//	...
//	t, err := flags.Resolve(tuning.Adaptive) // any error is a usage error
package tuning

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/cli/suggest"
)

// The names of the policies.
const (
	Adaptive = "adaptive"
	Scrapy   = "scrapy"
	Fixed    = "fixed"
)

// Flags holds the pacing choices that a user made, and only those, so that one
// set can be laid over another. The zero value holds none.
type Flags struct {
	policy            option[string]
	api               option[bool]
	politeness        option[autothrottle.Politeness]
	targetConcurrency option[float64]
	startDelay        option[time.Duration]
	minDelay          option[time.Duration]
	maxDelay          option[time.Duration]
	jitter            option[float64]
	maxConcurrency    option[int]
	maxRate           option[float64]
	maxWait           option[time.Duration]

	concurrency option[int]
	debug       option[bool]
	hosts       map[string]*Flags
}

// An option is a value and the flag or Scrapy setting that gave it.
type option[T any] struct {
	value  T
	source string // empty if nothing did
}

func (o option[T]) given() bool { return o.source != "" }

func (o option[T]) or(other option[T]) option[T] {
	if o.given() {
		return o
	}
	return other
}

func (o option[T]) copyTo(dst *T) {
	if o.given() {
		*dst = o.value
	}
}

// A setter parses text into one option, and notes where it came from.
type setter func(source, text string) error

func into[T any](o *option[T], parse func(string) (T, error)) setter {
	return func(source, text string) error {
		v, err := parse(text)
		if err == nil {
			*o = option[T]{v, source}
		}
		return err
	}
}

type flag struct {
	name  string
	set   setter
	usage string
}

func (f *Flags) pacingFlags() []flag {
	return []flag{
		{"politeness", into(&f.politeness, parsePoliteness), "the adaptive policy's `LEVEL` of care: gentle, normal (default) or brisk"},
		{"max-rate", into(&f.maxRate, ParseRate), "highest `RATE` of requests to a host, as in 5/s or 100/m"},
		{"max-concurrency", into(&f.maxConcurrency, atLeast(1)), "at most `N` requests in flight to a host (default 8)"},
		{"policy", into(&f.policy, parsePolicy), "`NAME` of the pacing rule: adaptive, scrapy or fixed"},
		{"target-concurrency", into(&f.targetConcurrency, positive(parseNumber)), "aim for `N` requests in flight; selects the scrapy policy (default 1)"},
		{"start-delay", into(&f.startDelay, ParseDuration), "first `DURATION` between requests (5s under scrapy)"},
		{"min-delay", into(&f.minDelay, ParseDuration), "shortest `DURATION` between requests; the fixed policy's delay"},
		{"max-delay", into(&f.maxDelay, positive(ParseDuration)), "longest `DURATION` that the policy may choose (default 60s)"},
		{"jitter", into(&f.jitter, parseNumber), "vary each delay by up to this `FRACTION` (0.5 under scrapy, else 0)"},
		{"max-wait", into(&f.maxWait, positive(ParseDuration)), "defer a host that asks for a pause above this `DURATION` (default 10m)"},
	}
}

// Register adds the pacing flags and -s to flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	f.RegisterPacing(flags)
	flags.FuncP("set", "s", "a Scrapy setting, as `NAME=VALUE` (repeatable)", f.setScrapy)
}

// RegisterPacing adds the pacing flags alone.
func (f *Flags) RegisterPacing(flags *pflag.FlagSet) {
	for _, flag := range f.pacingFlags() {
		flags.Func(flag.name, flag.usage, flag.set.from("--"+flag.name))
	}
	flags.BoolFunc("api", "for an API built for many callers: 64 at once, slowed by refusals but not by latency", into(&f.api, parseBool).from("--api"))
}

// RegisterConcurrency adds --concurrency, which -s can also set.
func (f *Flags) RegisterConcurrency(flags *pflag.FlagSet, usage string) {
	flags.Func("concurrency", usage, into(&f.concurrency, atLeast(1)).from("--concurrency"))
}

// RegisterDebug adds --debug, which -s can also set.
func (f *Flags) RegisterDebug(flags *pflag.FlagSet, usage string) {
	flags.BoolFunc("debug", usage, into(&f.debug, parseBool).from("--debug"))
}

func (s setter) from(source string) func(string) error {
	return func(text string) error { return s(source, text) }
}

// Set sets one pacing flag by its name, such as "min-delay".
func (f *Flags) Set(name, text string) error {
	var names []string
	for _, flag := range f.pacingFlags() {
		if flag.name == name {
			if err := flag.set(name, text); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		}
		names = append(names, flag.name)
	}
	return fmt.Errorf("unknown setting %q; did you mean %s?", name, suggest.Nearest(name, names))
}

func parsePolicy(text string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if policies[name] == nil {
		return "", fmt.Errorf("%q is not adaptive, scrapy or fixed", text)
	}
	return name, nil
}

func parsePoliteness(text string) (autothrottle.Politeness, error) {
	var level autothrottle.Politeness
	if level.UnmarshalText([]byte(strings.ToLower(strings.TrimSpace(text)))) != nil {
		return level, fmt.Errorf("%q is not gentle, normal or brisk", text)
	}
	return level, nil
}

func parseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		return false, fmt.Errorf("%q is not 1, 0, true or false", text)
	}
	return on, nil
}
