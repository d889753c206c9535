package lab

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/autothrottle/autothrottle/internal/cli/configfile"
	"github.com/autothrottle/autothrottle/internal/cli/suggest"
	"github.com/autothrottle/autothrottle/throttletest"
)

// ReadScenario reads a scenario in TOML. Its keys are the flags' names:
//
//	duration = "10m"
//
//	[server]
//	workers = 4
//
//	[[phase]]
//	at = "5m"
//	workers = 1
//
//	[[compare]]
//	policy = "scrapy"
func ReadScenario(r io.Reader) (Scenario, error) {
	var s Scenario
	top, err := configfile.Decode(r)
	if err != nil {
		return s, err
	}
	if len(top) == 0 {
		return s, errors.New("the file describes nothing; begin with a [server] table")
	}
	for _, key := range slices.Sorted(maps.Keys(top)) {
		switch canonical(key) {
		case "server":
			err = s.readServer(top[key])
		case "phase":
			err = eachTable("[[phase]]", top[key], s.addPhase)
		case "compare":
			err = eachTable("[[compare]]", top[key], s.addCandidate)
		default:
			err = s.readRunSetting(key, top[key])
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *Scenario) readServer(value any) error {
	table, ok := value.(map[string]any)
	if !ok || s.server != nil {
		return errors.New("describe one server, under [server]")
	}
	settings, err := settingsOf(table)
	if err == nil {
		s.server, err = settings, apply(serverFields(&throttletest.Config{}), settings...)
	}
	for _, given := range settings {
		if _, unknown := find(runFields(&trial{}), given.name); unknown == nil {
			return fmt.Errorf("%s belongs at the top of the file, above [server]", given.name)
		}
	}
	if err != nil {
		return fmt.Errorf("[server]: %w", err)
	}
	return nil
}

func (s *Scenario) readRunSetting(key string, value any) error {
	fields := runFields(&trial{})
	if _, unknown := find(fields, canonical(key)); unknown != nil {
		if _, unknown := find(serverFields(&throttletest.Config{}), canonical(key)); unknown == nil {
			return fmt.Errorf("%s belongs under [server]", key)
		}
		if canonical(key) == "seed" {
			return errors.New("the seed is not part of a scenario; give it as --seed")
		}
		names := []string{"server", "phase", "compare"}
		for _, f := range fields {
			names = append(names, f.name)
		}
		return fmt.Errorf("unknown key %q; did you mean %s?", key, suggest.Nearest(key, names))
	}
	settings, err := settingsOf(map[string]any{key: value})
	if err != nil {
		return err
	}
	s.run = append(s.run, settings...)
	return apply(fields, settings...)
}

// eachTable reads an array of tables, or a single table in its place.
func eachTable(heading string, value any, add func([]setting) error) error {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	for i, item := range items {
		table, ok := item.(map[string]any)
		if !ok {
			return fmt.Errorf("give each entry a table of its own, under %s", heading)
		}
		settings, err := settingsOf(table)
		if err == nil {
			err = add(settings)
		}
		if err != nil {
			return fmt.Errorf("%s number %d: %w", heading, i+1, err)
		}
	}
	return nil
}

func settingsOf(table map[string]any) ([]setting, error) {
	var settings []setting
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name := canonical(key)
		if seen[name] {
			return nil, fmt.Errorf("%s is given twice", name)
		}
		seen[name] = true
		switch value := table[key].(type) {
		case map[string]any, []any:
			return nil, fmt.Errorf("%s takes one value, not a table or an array", key)
		case float64:
			settings = append(settings, setting{name, strconv.FormatFloat(value, 'f', -1, 64)})
		default:
			settings = append(settings, setting{name, fmt.Sprint(value)})
		}
	}
	return settings, nil
}
