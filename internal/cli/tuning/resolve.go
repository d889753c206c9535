package tuning

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/autothrottle/autothrottle"
)

var policies = map[string]func(autothrottle.Settings) autothrottle.Policy{
	Adaptive: autothrottle.Adaptive,
	Scrapy:   autothrottle.Scrapy,
	Fixed:    autothrottle.Fixed,
}

// Tuning is a user's choices with the defaults filled in.
type Tuning struct {
	Policy      string // the name of Settings.Policy
	Settings    autothrottle.Settings
	Hosts       map[string]func(*autothrottle.Settings)
	Concurrency int // over all hosts; 0 if it was not given
	Debug       bool
}

// Over returns f's choices, with base's wherever f makes none. A choice of
// policy in f also drops what base says about other policies.
func (f *Flags) Over(base *Flags) *Flags {
	under := *base
	if f.targetConcurrency.given() && !f.policy.given() {
		under.policy, under.politeness, under.api = option[string]{}, option[autothrottle.Politeness]{}, option[bool]{}
	}
	if f.policy.given() && f.policy.value != Scrapy {
		under.targetConcurrency = option[float64]{}
	}
	if f.policy.given() && f.policy.value != Adaptive {
		under.politeness, under.api = option[autothrottle.Politeness]{}, option[bool]{}
	}
	merged := &Flags{
		policy:            f.policy.or(under.policy),
		api:               f.api.or(under.api),
		politeness:        f.politeness.or(under.politeness),
		targetConcurrency: f.targetConcurrency.or(under.targetConcurrency),
		startDelay:        f.startDelay.or(under.startDelay),
		minDelay:          f.minDelay.or(under.minDelay),
		maxDelay:          f.maxDelay.or(under.maxDelay),
		jitter:            f.jitter.or(under.jitter),
		maxConcurrency:    f.maxConcurrency.or(under.maxConcurrency),
		maxRate:           f.maxRate.or(under.maxRate),
		maxWait:           f.maxWait.or(under.maxWait),
		concurrency:       f.concurrency.or(under.concurrency),
		debug:             f.debug.or(under.debug),
		hosts:             map[string]*Flags{},
	}
	maps.Copy(merged.hosts, base.hosts)
	for key, host := range f.hosts {
		merged.hosts[key] = host.Over(cmp.Or(base.hosts[key], &Flags{}))
	}
	return merged
}

// Resolve fills in the defaults and checks the result. Its errors name the
// flag or setting at fault.
func (f *Flags) Resolve(defaultPolicy string) (Tuning, error) {
	settings, err := f.settings(defaultPolicy)
	if err != nil {
		return Tuning{}, err
	}
	t := Tuning{
		Policy:      f.policyName(defaultPolicy),
		Settings:    settings,
		Concurrency: f.concurrency.value,
		Debug:       f.debug.value,
	}
	shared := *f
	shared.hosts = nil
	if len(f.hosts) > 0 {
		t.Hosts = map[string]func(*autothrottle.Settings){}
	}
	for _, key := range slices.Sorted(maps.Keys(f.hosts)) {
		own, err := f.hosts[key].Over(&shared).settings(defaultPolicy)
		if err != nil {
			return Tuning{}, fmt.Errorf("host %s: %w", key, err)
		}
		t.Hosts[key] = func(s *autothrottle.Settings) { *s = own }
	}
	return t, nil
}

func (f *Flags) policyName(defaultPolicy string) string {
	if f.targetConcurrency.given() {
		defaultPolicy = Scrapy
	}
	return cmp.Or(f.policy.value, defaultPolicy)
}

func (f *Flags) settings(defaultPolicy string) (autothrottle.Settings, error) {
	var s autothrottle.Settings
	policy := f.policyName(defaultPolicy)
	switch {
	case f.targetConcurrency.given() && policy != Scrapy:
		return s, fmt.Errorf("%s belongs to the scrapy policy, but %s selects %s; to cap the requests in flight, use --max-concurrency",
			f.targetConcurrency.source, f.policy.source, policy)
	case f.politeness.given() && policy != Adaptive:
		return s, fmt.Errorf("%s belongs to the adaptive policy, but the policy is %s", f.politeness.source, policy)
	case f.api.value && policy != Adaptive:
		return s, fmt.Errorf("%s belongs to the adaptive policy, but the policy is %s", f.api.source, policy)
	case f.api.value:
		s = autothrottle.APIDefaults()
	case policy == Scrapy:
		s = autothrottle.ScrapyDefaults()
	case f.policy.source == enabledSetting:
		s.Jitter = autothrottle.ScrapyDefaults().Jitter
	}
	s.Policy = policies[policy]
	f.politeness.copyTo(&s.Politeness)
	f.targetConcurrency.copyTo(&s.TargetConcurrency)
	f.startDelay.copyTo(&s.StartDelay)
	f.minDelay.copyTo(&s.MinDelay)
	f.maxDelay.copyTo(&s.MaxDelay)
	f.jitter.copyTo(&s.Jitter)
	f.maxConcurrency.copyTo(&s.MaxConcurrency)
	f.maxRate.copyTo(&s.MaxRate)
	f.maxWait.copyTo(&s.MaxWait)
	return s, f.blame(s.Validate())
}

// blame rewrites an error about a field of Settings in the user's own words.
func (f *Flags) blame(err error) error {
	invalid, ok := errors.AsType[*autothrottle.SettingError](err)
	if !ok {
		return err
	}
	source := map[string]string{
		"TargetConcurrency": f.targetConcurrency.source,
		"StartDelay":        f.startDelay.source,
		"MinDelay":          f.minDelay.source,
		"MaxDelay":          f.maxDelay.source,
		"Jitter":            f.jitter.source,
		"MaxConcurrency":    f.maxConcurrency.source,
		"MaxRate":           f.maxRate.source,
		"MaxWait":           f.maxWait.source,
	}[invalid.Name]
	return fmt.Errorf("%s %s", cmp.Or(source, invalid.Name), invalid.Problem)
}
