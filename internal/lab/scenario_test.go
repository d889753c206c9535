package lab

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/throttletest"
)

const shop = `duration = "2m"

[server]
latency = "80ms"
workers = 4
errors = 0.01
limit = "600/m"

[[phase]]
at = "1m"
workers = 1

[[phase]]
at = 90
limit = "none"

[[compare]]
policy = "fixed"
min-delay = 0.2

[[compare]]
name = "ours"
target-concurrency = 2
`

// build makes the experiment of a file, if there is one, and flags.
func build(file string, args ...string) (Experiment, error) {
	var s, base Scenario
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	s.RegisterRun(flags)
	s.RegisterServer(flags)
	err := flags.Parse(args)
	if err == nil && file != "" {
		base, err = ReadScenario(strings.NewReader(file))
	}
	if err != nil {
		return Experiment{}, err
	}
	return s.Over(base).Experiment(nil, false)
}

func mustBuild(t *testing.T, file string, args ...string) Experiment {
	t.Helper()
	e, err := build(file, args...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEverySpellingGivesTheSameScenario(t *testing.T) {
	first := throttletest.Behavior{Latency: 80 * ms, Workers: 4, Errors: 0.01, Limit: throttletest.Limit{Rate: 10}}
	second := first
	second.Workers = 1
	third := second
	third.Limit.Rate = 0
	want := throttletest.Config{Behavior: first, Phases: []throttletest.Phase{{At: time.Minute, Behavior: second}, {At: 90 * time.Second, Behavior: third}}}

	for name, e := range map[string]Experiment{
		"file":       mustBuild(t, shop),
		"notepad":    mustBuild(t, "\ufeff"+strings.ReplaceAll(shop, "\n", "\r\n")),
		"other keys": mustBuild(t, strings.NewReplacer("[server]", "[Server]", "min-delay", "MIN_DELAY", "0.01", `"1 %"`, `"80ms"`, `"80 ms"`).Replace(shop)),
		"overridden": mustBuild(t, strings.Replace(shop, "80ms", "1s", 1), "--latency=0.08"),
		"flags": mustBuild(t, "", "--duration=120", "--latency=80ms", "--workers=4", "--errors=1%", "--limit=10",
			"--phase", "at=90s,limit=0", "--phase", "workers = 1, at = 1m",
			"--compare", "fixed --min-delay=0.2", "--compare", "name=ours target-concurrency=2"),
	} {
		fixed, ours := e.trials[0], e.trials[1]
		if diff := cmp.Diff(want, fixed.hosts[0].Server); diff != "" {
			t.Errorf("%s: server (-want +got):\n%s", name, diff)
		}
		if fixed.name != "fixed min-delay=0.2" || fixed.settings.MinDelay != 200*ms || fixed.duration != 2*time.Minute ||
			ours.name != "ours" || ours.policy != "scrapy" || ours.settings.TargetConcurrency != 2 {
			t.Errorf("%s: trials %+v", name, e.trials)
		}
	}
}

func TestScenarioFigures(t *testing.T) {
	e := mustBuild(t, "", "--duration=100s", "--skip=50s", "--workers=4", "--phase", "at=20s workers=2",
		"--compare", "fixed max-concurrency=2", "--compare", "fixed max-concurrency=6")
	cases := run(t, Options{}, e)[0].Cases
	for i, want := range []struct{ latency, inFlight, slowdown float64 }{{100, 2, 1}, {300, 6, 3}} {
		m := cases[i]
		if m.Pages != 1000 || m.Rate != 20 || m.Latency != want.latency || m.InFlight != want.inFlight || m.Slowdown != want.slowdown {
			t.Errorf("%s: %d pages, %v/s, %v ms, %v in flight, slowdown %v; want 1000, 20, %+v",
				m.Name, m.Pages, m.Rate, m.Latency, m.InFlight, m.Slowdown, want)
		}
	}
}

func TestRequestsThatHangCountTowardsThePeak(t *testing.T) {
	e := mustBuild(t, "", "--duration=2m", "--phase", "at=1s down=hang", "--compare", "fixed min-delay=1s max-concurrency=5")
	if m := run(t, Options{}, e)[0].Cases[0]; m.Peak != 5 {
		t.Errorf("peak %d, want 5", m.Peak)
	}
}

func TestAServerSlowerThanTheTimeoutIsPointedOut(t *testing.T) {
	for latency, want := range map[string]bool{"80": true, "80ms": false} {
		if about := mustBuild(t, "", "--latency="+latency).About; strings.Contains(about, "takes 1m20s, which is beyond the timeout of 30s") != want {
			t.Errorf("latency %s: %q", latency, about)
		}
	}
}

func TestAnEndlessScenarioIsRefusedEarly(t *testing.T) {
	for _, c := range []struct {
		args    []string
		refused bool
	}{{nil, true}, {[]string{"--phase", "at=1s latency=1s"}, false}} {
		e := mustBuild(t, "", append(c.args, "--latency=0", "--compare=fixed")...)
		a := attempt{trial: e.trials[0]}
		err := a.run(t.Context())
		if responses := a.meters[siteName].responses; (err != nil) != c.refused || responses < projectEvery || responses > 2*projectEvery {
			t.Errorf("%q: got %v after %d responses", c.args, err, responses)
		}
	}
}

func TestScenarioErrorsNameTheCause(t *testing.T) {
	for _, test := range []struct {
		file string
		args []string
		want string
	}{
		{file: "# nothing\n", want: "describes nothing"},
		{file: "[server]\nlatency = 80ms\n", want: "line 2"},
		{file: "[server]\nwokers = 4\n", want: `[server]: unknown setting "wokers"; did you mean workers?`},
		{file: "[server]\nworkers = [4]\n", want: "workers takes one value"},
		{file: "[server]\nerrors = 5\n", want: `errors: "5" is not a share`},
		{file: "[server]\nnoise = nan\n", want: "noise:"},
		{file: "[server]\nheavy-pages = 0.1\nheavy_pages = 0.2\n", want: "given twice"},
		{file: "[server]\nduration = 60\n", want: "belongs at the top"},
		{file: "[[server]]\nworkers = 4\n", want: "one server"},
		{file: "workers = 4\n", want: "belongs under [server]"},
		{file: "[[phases]]\nat = 1\n", want: "did you mean phase?"},
		{file: "[[phase]]\nworkers = 1\n", want: "[[phase]] number 1: at must say"},
		{file: "compare = ['adaptive']\n", want: "a table of its own"},
		{file: "[[compare]]\npolicy = 'fixed'\ntarget-concurrency = 2\n", want: "belongs to the scrapy policy"},
		{file: strings.Repeat("[[compare]]\npolicy = 'fixed'\n", 33), want: "at most 32"},
		{args: []string{"--phase", "at=1m noise=0,5"}, want: `"0,5" is not a number`},
		{args: []string{"--phase", "at=1h workers=1"}, want: "would never begin"},
		{args: []string{"--phase", "at=1m workers=1", "--phase", "at=60 workers=2"}, want: "two phases"},
		{args: []string{"--compare", "scrapy 4"}, want: "not NAME=VALUE"},
		{args: []string{"--compare", "fixed max-concurrency=5000"}, want: "at most 1000"},
		{args: []string{"--workers=2", "--queue=0"}, want: "none for no limit"},
		{args: []string{"--phase", "at=1m workers=0"}, want: "none for no limit"},
		{args: []string{"--burst=5"}, want: "burst has no effect without limit"},
		{args: []string{"--skip=10m"}, want: "leaves nothing"},
		{args: []string{"--duration=1.5"}, want: "whole number of seconds"},
		{args: []string{"--duration=24h", "--visitors=10000"}, want: "shorten the duration"},
	} {
		if _, err := build(test.file, test.args...); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q %q: got %v, want %q", test.file, test.args, err, test.want)
		}
	}
}
