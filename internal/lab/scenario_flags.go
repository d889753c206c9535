package lab

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/internal/cli/tuning"
	"github.com/autothrottle/autothrottle/throttletest"
)

// RegisterRun adds the flags that say what to compare and for how long.
func (s *Scenario) RegisterRun(flags *pflag.FlagSet) {
	flags.Func("compare", "add a row with these `SETTINGS`, as in 'scrapy target-concurrency=4' (repeatable)",
		func(text string) error { return s.addCandidate(splitSettings(text)) })
	register(flags, runFields(&trial{}), &s.run)
}

// RegisterServer adds the flags that describe the server.
func (s *Scenario) RegisterServer(flags *pflag.FlagSet) {
	register(flags, serverFields(&throttletest.Config{}), &s.server)
	flags.Func("phase", "`CHANGES` to the server from a time on, as in 'at=5m workers=1' (repeatable)",
		func(text string) error { return s.addPhase(splitSettings(text)) })
}

// register checks each value on scratch fields, and keeps its text for later,
// when it can be laid over a file's.
func register(flags *pflag.FlagSet, scratch []field, kept *[]setting) {
	for _, f := range scratch {
		flags.Func(f.name, f.usage, func(text string) error {
			*kept = append(*kept, setting{f.name, text})
			return f.set(text)
		})
	}
}

var (
	spacedEquals = regexp.MustCompile(`\s*=\s*`)
	// A comma between digits stays in its value, to be refused there.
	separator = regexp.MustCompile(`[,;]?\s+|[,;]([^\d])|[,;]$`)
)

// splitSettings reads "NAME=VALUE" pairs apart by spaces or commas. A word
// without "=" becomes a setting without a name.
func splitSettings(text string) []setting {
	var settings []setting
	for word := range strings.FieldsSeq(separator.ReplaceAllString(spacedEquals.ReplaceAllString(text, "="), " $1")) {
		name, value, named := strings.Cut(word, "=")
		if !named {
			name, value = "", word
		}
		settings = append(settings, setting{canonical(strings.TrimLeft(name, "-")), value})
	}
	return settings
}

func canonical(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// addCandidate takes pacing settings, and perhaps a name. A bare first word is
// the policy.
func (s *Scenario) addCandidate(settings []setting) error {
	if len(settings) == 0 {
		return errors.New("name a policy or a setting")
	}
	c := candidate{flags: &tuning.Flags{}}
	var words []string
	for i, given := range settings {
		switch {
		case given.name == "name":
			c.name = strings.TrimSpace(given.text)
			continue
		case given.name == "" && i > 0:
			return fmt.Errorf("%q is not NAME=VALUE", given.text)
		case given.name == "" || given.name == "policy":
			given.name, words = "policy", append([]string{given.text}, words...)
		default:
			words = append(words, given.String())
		}
		if err := c.flags.Set(given.name, given.text); err != nil {
			return err
		}
	}
	c.name = cmp.Or(c.name, strings.Join(words, " "))
	s.candidates = append(s.candidates, c)
	return nil
}

func (s *Scenario) addPhase(settings []setting) error {
	var p phase
	fields := append(behaviorFields(&throttletest.Behavior{}), field{name: "at", set: into(&p.at, parseDuration)})
	for _, given := range settings {
		switch given.name {
		case "":
			return fmt.Errorf("%q is not NAME=VALUE, as in 'at=5m workers=1'", given.text)
		case "crawl-delay":
			return errors.New("crawl-delay cannot change during a crawl")
		case "at":
		default:
			p.changes = append(p.changes, given)
		}
		if err := apply(fields, given); err != nil {
			return err
		}
	}
	switch {
	case p.at == 0:
		return errors.New("at must say when the phase begins, later than 0")
	case p.changes == nil:
		return errors.New("the phase changes nothing")
	}
	s.phases = append(s.phases, p)
	return nil
}
