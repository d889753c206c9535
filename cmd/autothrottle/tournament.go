package main

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/internal/lab/tournament"
)

func newTournamentCommand() *cobra.Command {
	const maxServers, maxMinutes = 100_000, 24 * 60
	var (
		options tournament.Options
		minutes int
		json    bool
	)
	cmd := &cobra.Command{
		Use:   "tournament [flags]",
		Short: "Compare the policies on random servers",
		Long: `Compare the policies on random servers, in virtual time.

Each server is crawled by adaptive, by scrapy at 1, 4 and 8, by AIMD and Gradient2, and at the
best fixed pace: the fastest, found by search, that draws no refusal and would slow a visitor
by at most 1.25x. Servers that need pacing are reported apart from those that can take the cap.
Each is also crawled for 50, 200 and 1,000 pages. With the defaults it takes a few minutes.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageErrorf("the tournament takes only flags, not %q", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Servers < 1 || options.Servers > maxServers {
				return usageErrorf("--servers must be from 1 to %d, not %d", maxServers, options.Servers)
			}
			if minutes < 1 || minutes > maxMinutes {
				return usageErrorf("--minutes must be from 1 to %d, not %d", maxMinutes, minutes)
			}
			options.Length = time.Duration(minutes) * time.Minute
			cmd.PrintErrf("Crawling %d servers for %d virtual minutes each...\n", options.Servers, minutes)
			rounds, err := tournament.Run(cmd.Context(), options)
			if err != nil {
				return err
			}
			if json {
				return tournament.WriteJSON(cmd.OutOrStdout(), rounds)
			}
			return tournament.WriteText(cmd.OutOrStdout(), rounds)
		},
	}
	flagGroup(cmd, "Running", func(flags *pflag.FlagSet) {
		flags.IntVar(&options.Servers, "servers", 300, "draw `N` servers")
		flags.IntVar(&minutes, "minutes", 10, "crawl each for `N` virtual minutes")
		flags.Uint64Var(&options.Seed, "seed", 1, "the `NUMBER` that fixes the servers")
		flags.BoolVar(&json, "json", false, "print a JSON line for each policy in each crawl")
	})
	return cmd
}
