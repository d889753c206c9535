package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/internal/cli/suggest"
)

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "autothrottle",
		Short: "Fetch from any site as fast as it can comfortably serve, and no faster",
		Example: `  autothrottle demo
  autothrottle crawl example.com -o pages.jsonl
  autothrottle check example.com
  autothrottle run -- scrapy crawl shop`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          usageArgs(knownCommand),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.PrintErr(cmd.UsageString(), "\n")
			return usageErrorf("no command given")
		},
	}
	root.AddCommand(
		newCrawlCommand(),
		newCheckCommand(),
		newRunCommand(),
		newProxyCommand(),
		newDemoCommand(),
		newLabCommand(),
		newReplayCommand(),
		newStatusCommand(),
		newDeleteCommand(),
	)
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		cmd.Version = root.Version
		// Left to itself cobra adds -v, which people type to mean "verbose".
		cmd.Flags().Bool("version", false, "print the version")
	}
	root.SetVersionTemplate("autothrottle {{.Version}}\n")
	root.SetUsageFunc(printUsage)
	root.SetFlagErrorFunc(explainFlagError)
	return root
}

// knownCommand refuses any argument, since one that names a command never gets here.
func knownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	root.SuggestionsMinimumDistance = 2
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q; to crawl a site, use 'autothrottle crawl URL'", args[0])
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		// A long name after one dash arrives as a run of short ones.
		name, _, _ := strings.Cut(cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()), "=")
		if meant := suggest.Likely(name, flagNames(cmd.Flags())); meant != "" && len(name) > 1 {
			return usageErrorf("%w; did you mean --%s?", err, meant)
		}
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return usageErrorf("--%s: %w", invalid.GetFlag().Name, invalidValueCause(err))
	}
	return usageError{err}
}

// invalidValueCause drops pflag's own words from an error, since they repeat
// the value, which may hold a password.
func invalidValueCause(err error) error {
	if syntax, ok := errors.AsType[*strconv.NumError](err); ok && syntax.Func == "ParseBool" {
		return fmt.Errorf("%q is not true or false", syntax.Num)
	}
	return errors.Unwrap(err)
}

func flagNames(flags *pflag.FlagSet) []string {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return names
}

// version returns the module version that the Go tool recorded in the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
