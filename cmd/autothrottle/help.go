package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	groupAnnotation = "group"
	leadingGroup    = "Most used"
	helpWidth       = 100
)

// flagGroup adds the flags that define declares to cmd. The help lists them
// under title, in the order of their declaration.
func flagGroup(cmd *cobra.Command, title string, define func(*pflag.FlagSet)) {
	group := orderedFlagSet()
	define(group)
	group.VisitAll(func(f *pflag.Flag) { _ = group.SetAnnotation(f.Name, groupAnnotation, []string{title}) }) // it fails only for an unknown name
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(group)
}

// leadWith moves the flags that most people need out of their groups, to the top of the help.
func leadWith(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Lookup(name).Annotations[groupAnnotation] = []string{leadingGroup}
	}
}

// showOnly keeps all other flags of the set out of the help. They still work.
func showOnly(flags *pflag.FlagSet, names ...string) {
	flags.VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(names, f.Name) })
}

func orderedFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	return flags
}

func printUsage(cmd *cobra.Command) error {
	var b strings.Builder
	b.WriteString("Usage:\n")
	if cmd.HasParent() {
		fmt.Fprintf(&b, "  %s\n", cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&b, "  %s COMMAND [flags]\n\nCommands:\n", cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				fmt.Fprintf(&b, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
			}
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(&b, "\nExamples:\n%s\n", cmd.Example)
	}
	printFlagGroups(&b, cmd.Flags())
	_, err := io.WriteString(cmd.OutOrStderr(), b.String())
	return err
}

func printFlagGroups(b *strings.Builder, flags *pflag.FlagSet) {
	titles := []string{leadingGroup}
	groups := map[string]*pflag.FlagSet{leadingGroup: orderedFlagSet()}
	flags.VisitAll(func(f *pflag.Flag) {
		title := "Flags"
		if annotation := f.Annotations[groupAnnotation]; annotation != nil {
			title = annotation[0]
		}
		if !slices.Contains(titles, title) {
			titles = append(titles, title)
			groups[title] = orderedFlagSet()
		}
		groups[title].AddFlag(f)
	})
	for _, title := range titles {
		if groups[title].HasAvailableFlags() {
			fmt.Fprintf(b, "\n%s:\n%s", title, groups[title].FlagUsagesWrapped(helpWidth))
		}
	}
}
