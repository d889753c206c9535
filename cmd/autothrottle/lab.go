package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/internal/cli/tuning"
	"github.com/autothrottle/autothrottle/internal/lab"
	"github.com/autothrottle/autothrottle/internal/lab/report"
)

type labCommand struct {
	options    lab.Options
	list, json bool
	reportPath string

	scenario     lab.Scenario
	scenarioPath string
	tuning       tuning.Flags
	// Any flag of these groups asks for a scenario.
	comparison, server, pacing *pflag.FlagSet
}

func newLabCommand() *cobra.Command {
	c := labCommand{options: lab.Options{Seed: 1}}
	cmd := &cobra.Command{
		Use:   "lab [flags] [NAME...]",
		Short: "Run experiments on the throttle, or try settings on a model of your site",
		Long: `Run experiments on the throttle, or try settings on a model of your site.

With no NAME, it reproduces the twelve experiments published for Scrapy's AutoThrottle,
and exits 1 if one misses its figures. "questions" runs five more, and "all" both groups.
Describe a server instead, by flags or in a file, to compare policies and settings on it.
Nothing leaves this machine.`,
		Example: `  autothrottle lab
  autothrottle lab converge-1 fast-404 --real --report lab.html
  autothrottle lab questions
  autothrottle lab --latency 80ms --workers 4 --visitors 10/s
  autothrottle lab --limit 10/s --compare adaptive --compare 'scrapy target-concurrency=2'
  autothrottle lab --scenario shop.toml`,
		Args: cobra.ArbitraryArgs,
		RunE: c.run,
	}
	flagGroup(cmd, "Running", func(flags *pflag.FlagSet) {
		flags.BoolVar(&c.list, "list", false, "list the experiments")
		flags.BoolVar(&c.options.Real, "real", false, "use loopback sockets and the real clock, not virtual time")
		flags.Func("seed", "the `NUMBER` that fixes the jitter and the noise (default 1)", c.setSeed)
		flags.BoolVar(&c.json, "json", false, "print a JSON line for each experiment")
		flags.StringVar(&c.reportPath, "report", "", "also write charts and a step view to the HTML page `FILE`")
	})
	flagGroup(cmd, "Your own scenario", func(flags *pflag.FlagSet) {
		flags.StringVar(&c.scenarioPath, "scenario", "", "read it from this TOML `FILE`, whose keys are these flags; flags win")
		c.scenario.RegisterRun(flags)
		c.comparison = flags
	})
	flagGroup(cmd, "Its server", func(flags *pflag.FlagSet) {
		c.scenario.RegisterServer(flags)
		c.server = flags
	})
	flagGroup(cmd, "Its client (for every --compare row, or else a row of its own)", func(flags *pflag.FlagSet) {
		c.tuning.Register(flags)
		c.pacing = flags
	})
	cmd.AddCommand(newTournamentCommand())
	return cmd
}

func (c *labCommand) setSeed(text string) (err error) {
	if c.options.Seed, err = strconv.ParseUint(strings.TrimSpace(text), 10, 64); err != nil {
		return fmt.Errorf("%q is not a whole number, 0 or more", text)
	}
	return nil
}

func (c *labCommand) run(cmd *cobra.Command, names []string) error {
	if c.list && c.json {
		return usageErrorf("--list has no JSON form; leave out --json")
	}
	if c.list {
		return lab.WriteList(cmd.OutOrStdout())
	}
	experiments, err := c.experiments(names)
	if err != nil {
		return usageError{err}
	}
	page := namedFile{"--report", c.reportPath}
	if page.sameAs(namedFile{path: c.scenarioPath}) {
		return usageErrorf("--report would overwrite the scenario, %s", c.scenarioPath)
	}
	if err := page.checkWritable(); err != nil {
		return err
	}
	if c.reportPath != "" {
		c.options.Report = report.New("autothrottle lab")
	}
	if c.options.Real && !c.json {
		cmd.PrintErrln("Running on loopback sockets, in real time...")
	}
	results, err := lab.Run(cmd.Context(), experiments, c.options)
	if err == nil {
		err = errors.Join(c.print(cmd, results), lab.Mismatches(results))
	}
	// What came before an error or Ctrl-C is still worth a page.
	if c.reportPath != "" {
		if cmd.Context().Err() != nil {
			c.options.Report.Interrupt()
		}
		err = errors.Join(err, prefixed("--report", c.options.Report.WriteFile(c.reportPath)))
	}
	return err
}

func (c *labCommand) print(cmd *cobra.Command, results []lab.Result) error {
	if c.json {
		return lab.WriteJSON(cmd.OutOrStdout(), results)
	}
	return lab.WriteText(cmd.OutOrStdout(), results)
}

func (c *labCommand) experiments(names []string) ([]lab.Experiment, error) {
	given := cmp.Or(firstChanged(c.comparison), firstChanged(c.server), firstChanged(c.pacing))
	if given == "" {
		return lab.Select(names)
	}
	if len(names) > 0 {
		return nil, fmt.Errorf("--%s describes a scenario of your own, which cannot be combined with %q; "+
			"quote a value that holds spaces", given, names[0])
	}
	saved, err := c.readScenario()
	if err != nil {
		return nil, err
	}
	var pacing *tuning.Flags
	if firstChanged(c.pacing) != "" {
		pacing = &c.tuning
	}
	experiment, err := c.scenario.Over(saved).Experiment(pacing, c.options.Real)
	return []lab.Experiment{experiment}, err
}

func (c *labCommand) readScenario() (lab.Scenario, error) {
	if !c.comparison.Changed("scenario") {
		return lab.Scenario{}, nil
	}
	file, err := os.Open(c.scenarioPath)
	if err != nil {
		return lab.Scenario{}, prefixed("--scenario", err)
	}
	defer file.Close()
	saved, err := lab.ReadScenario(file)
	return saved, prefixed(c.scenarioPath, err)
}

// firstChanged names a flag of the group that the user gave, or returns "".
func firstChanged(group *pflag.FlagSet) (name string) {
	group.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			name = cmp.Or(name, f.Name)
		}
	})
	return name
}
