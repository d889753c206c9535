package autothrottle

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/redact"
)

// A plan is a Throttle's settings as they were given, checked, and with the
// defaults filled in. It is never changed, so slots may point into it.
type plan struct {
	given Settings
	all   *Settings
	hosts map[string]*Settings // by lower-case name
	// aliases holds the names with a scheme or port, by their host, unless that has an entry itself.
	aliases map[string][]string
}

func newPlan(s Settings, hosts map[string]func(*Settings)) (plan, error) {
	if err := s.Validate(); err != nil {
		return plan{}, err
	}
	s.Quotas = slices.Clone(s.Quotas)
	p := plan{given: s, all: new(s.withDefaults()), hosts: make(map[string]*Settings, len(hosts))}
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		own, err := overridden(s, host, hosts[host])
		if err != nil {
			return plan{}, err
		}
		p.hosts[strings.ToLower(host)] = own
	}
	return p, nil
}

// hostOf returns the host in a name such as https://example.com or example.com:8443, or else the name.
func hostOf(name string) string {
	if _, err := netip.ParseAddr(name); err == nil {
		return name
	}
	if !strings.Contains(name, "://") {
		name = "//" + name
	}
	if u, err := url.Parse(name); err == nil && u.Host != "" && strings.Trim(u.Path, "/") == "" && u.User == nil {
		return HostKey(u)
	}
	return strings.TrimPrefix(name, "//")
}

func (p *plan) findAliases() {
	p.aliases = map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(p.hosts)) {
		if host := hostOf(name); p.hosts[host] == nil {
			p.aliases[host] = append(p.aliases[host], name)
		}
	}
}

// aliasesFor returns the entries that stand for a request's host. A key that has a
// scheme or port itself is the user's way of telling those apart, and takes no other's.
func (p *plan) aliasesFor(key, host string) []string {
	if len(p.aliases) == 0 {
		return nil
	}
	key = strings.ToLower(key)
	names := p.aliases[cmp.Or(host, key)]
	if len(names) == 0 || p.hosts[key] != nil || hostOf(key) != key {
		return nil
	}
	return names
}

// entryFor returns the name under which a request's host would have an entry.
func (p *plan) entryFor(key, host string) string {
	if names := p.aliasesFor(key, host); names != nil {
		return names[0]
	}
	return host
}

// ambiguity returns an error if several entries stand for the one slot of a request.
func (p *plan) ambiguity(to target) error {
	if names := p.aliasesFor(to.key, to.host); len(names) > 1 {
		return &SettingError{Host: names[0], Name: "Hosts", Problem: fmt.Sprintf(
			"and for %q name one slot, %q: keep one entry, or tell them apart with Transport.Key", redact.Key(names[1]), redact.Key(to.key))}
	}
	return nil
}

func overridden(s Settings, host string, override func(*Settings)) (*Settings, error) {
	if override != nil {
		s.Quotas = slices.Clone(s.Quotas)
		override(&s)
		s.Quotas = slices.Clone(s.Quotas)
	}
	if _, rest, isURL := strings.Cut(host, "://"); isURL && strings.Contains(strings.TrimSuffix(rest, "/"), "/") {
		return nil, &SettingError{Host: host, Name: "Hosts", Problem: "must name a host, not a URL with a path; to pace a path apart, give it a key"}
	}
	if err := s.check(); err != nil {
		err.Host = host
		return nil, err
	}
	return new(s.withDefaults()), nil
}

// settingsFor takes the entry that names the key, or else the one that names its host.
func (p *plan) settingsFor(key, host string) *Settings {
	if p.all == nil {
		p.all = new(Settings{}.withDefaults())
	}
	return cmp.Or(p.hosts[strings.ToLower(key)], p.hosts[p.entryFor(key, host)], p.all)
}

// Reconfigure replaces [Config.Settings] and [Config.Hosts] while the Throttle
// is in use. Every slot keeps the server's orders and what it has spent of its
// quotas. [Adaptive] keeps what it has learned, and any other [Resumer] carries
// on from the present pace. Those who wait keep their places. On a
// [*SettingError], nothing changes.
func (t *Throttle) Reconfigure(s Settings, hosts map[string]func(*Settings)) error {
	p, err := newPlan(s, hosts)
	if err != nil {
		return err
	}
	t.planning.Lock()
	defer t.planning.Unlock()
	t.adopt(p)
	return nil
}

// ReconfigureHost is [Throttle.Reconfigure] for one entry of [Config.Hosts],
// which it adds or replaces. A nil override removes the entry.
func (t *Throttle) ReconfigureHost(host string, override func(*Settings)) error {
	t.planning.Lock()
	defer t.planning.Unlock()
	t.mu.Lock()
	p := t.plan
	t.mu.Unlock()
	own, err := overridden(p.given, host, override)
	if err != nil {
		return err
	}
	hosts := map[string]*Settings{}
	maps.Copy(hosts, p.hosts)
	if p.hosts = hosts; override == nil {
		delete(hosts, strings.ToLower(host))
	} else {
		hosts[strings.ToLower(host)] = own
	}
	t.adopt(p)
	return nil
}

func (t *Throttle) adopt(p plan) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p.findAliases()
	t.plan = p
	var queues []*queue
	for host, ceiling := range t.ceilings {
		queues = append(queues, &ceiling.queue)
		if own := p.hosts[host]; own != nil {
			ceiling.configure(ceilingOf(own))
		} else {
			delete(t.ceilings, host)
		}
	}
	for _, s := range t.slots.byKey {
		queues = append(queues, &s.queue)
		t.refresh(s)
	}
	// A host may have gained or lost its ceiling, and so its queue.
	var waiters []*waiter
	for _, q := range queues {
		for _, l := range q.lines {
			waiters = append(waiters, l.waiters...)
		}
	}
	for _, w := range waiters {
		w.leave()
		w.ceiling = t.ceilingOver(w.slot, w.host)
		w.join()
	}
	for _, s := range t.slots.byKey {
		t.serve(s)
		s.ceilings = slices.DeleteFunc(s.ceilings, func(c *slot) bool { return t.ceilings[c.key] != c })
	}
}

func (t *Throttle) refresh(s *slot) {
	if settings := t.plan.settingsFor(s.key, s.home); settings != s.settings {
		s.configure(settings)
	}
}

// request finds the slots that a request must pass.
func (t *Throttle) request(now time.Time, to target) request {
	s := t.slot(now, to.key)
	if s.home == "" && to.host != "" && to.host != to.key {
		s.home = strings.Clone(to.host)
		t.refresh(s)
	}
	r := request{slot: s, ceiling: t.ceilingOver(s, to.host)}
	r.Path = to.path
	r.resolve()
	return r
}

// ceilingOver returns the ceiling that s's requests to a host must pass, or nil.
// Without a host, the key is taken for one.
func (t *Throttle) ceilingOver(s *slot, host string) *slot {
	if len(t.plan.hosts) == 0 {
		return nil
	}
	if host = t.plan.entryFor(s.key, host); host == "" {
		host = strings.ToLower(s.key)
	}
	own := t.plan.hosts[host]
	if own == nil {
		return nil
	}
	ceiling := t.ceilings[host]
	if ceiling == nil {
		if t.ceilings == nil {
			t.ceilings = map[string]*slot{}
		}
		ceiling = newSlot(strings.Clone(host), ceilingOf(own))
		t.ceilings[ceiling.key] = ceiling
	}
	if !slices.Contains(s.ceilings, ceiling) {
		s.ceilings = append(s.ceilings, ceiling)
	}
	return ceiling
}

// ceilingOf keeps the caps among a host's settings. Each key's own slot does the learning.
func ceilingOf(host *Settings) *Settings {
	s := *host
	s.Policy, s.MinDelay, s.Jitter = Fixed, time.Duration(float64(s.MinDelay)*(1-s.Jitter)), 0
	return &s
}
