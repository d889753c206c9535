package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/redisjob"
)

func newStatusCommand() *cobra.Command {
	return jobCommand("status", "Show a shared crawl's workers, progress and paused hosts",
		func(cmd *cobra.Command, name string, job *redisjob.Job) error {
			status, err := job.Status(cmd.Context())
			if err != nil {
				return err
			}
			return printStatus(cmd.OutOrStdout(), name, status)
		})
}

func newDeleteCommand() *cobra.Command {
	return jobCommand("delete", "Delete a shared crawl from Redis, once its workers have stopped",
		func(cmd *cobra.Command, name string, job *redisjob.Job) error {
			if err := job.Delete(cmd.Context()); err != nil {
				return err
			}
			cmd.PrintErrf("Deleted job %s.\n", name)
			return nil
		})
}

// jobCommand returns a command that acts on the job named by --redis and --job.
func jobCommand(verb, short string, act func(cmd *cobra.Command, name string, job *redisjob.Job) error) *cobra.Command {
	var url, name, configFile string
	cmd := &cobra.Command{
		Use:     verb + " --redis URL --job NAME",
		Short:   short,
		Example: "  autothrottle " + verb + " --redis redis://localhost --job news",
		Args:    usageArgs(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := loadConfig(configFile, cmd); err != nil {
				return usageError{err}
			}
			if url == "" || name == "" {
				return usageErrorf("%s needs --redis and --job", verb)
			}
			client, err := connect(cmd.Context(), url, nil)
			if err != nil {
				return err
			}
			defer client.Close()
			job, err := redisjob.New(client, name, redisjob.Options{})
			if err != nil {
				return usageErrorf("--job: %w", err)
			}
			return act(cmd, name, job)
		},
	}
	cmd.Flags().StringVar(&url, "redis", "", "the Redis server's `URL`, as in redis://localhost:6379")
	cmd.Flags().StringVar(&name, "job", "", "the job's `NAME`")
	cmd.Flags().StringVar(&configFile, "config", "", "take both from the crawl's TOML `FILE`")
	return cmd
}

func printStatus(out io.Writer, name string, s redisjob.Status) error {
	state := "running"
	switch {
	case s.Done && s.Pending > 0:
		state = "finished at its page limit"
	case s.Done && s.Deferred > 0:
		state = "finished for now; run it again later for the deferred URLs"
	case s.Done:
		state = "finished"
	case len(s.Workers) == 0:
		state = "waiting for workers"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Job %s: %s (created %s)\n", name, state, s.Created.Format(time.RFC3339))
	fmt.Fprintf(&text, "%s done, %s waiting on %s, %s deferred\n",
		progress.Plural(s.Finished, "URL"), progress.Count(s.Pending), progress.Plural(s.Hosts, "host"), progress.Count(s.Deferred))
	if len(s.Workers) > 0 {
		text.WriteString("\nWORKER\tHOSTS\tDONE\tLAST SEEN\n")
	}
	for _, w := range s.Workers {
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s ago\n", termtext.Line(w.ID), progress.Count(w.Hosts), progress.Count(w.Finished), progress.Duration(w.LastSeen))
	}
	if len(s.Paused) > 0 {
		text.WriteString("\nPAUSED HOST\tFOR ANOTHER\n")
	}
	for _, p := range s.Paused {
		fmt.Fprintf(&text, "%s\t%s\n", termtext.Line(p.Host), progress.Duration(p.Remaining))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}
