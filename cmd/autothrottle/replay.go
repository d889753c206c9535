package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/internal/cli/tuning"
	"github.com/autothrottle/autothrottle/internal/lab/replay"
	"github.com/autothrottle/autothrottle/internal/lab/report"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// previewLength is how much of a log is read to infer its settings.
const previewLength = 16 << 20

type replayCommand struct {
	tuning     tuning.Flags
	pacing     *pflag.FlagSet
	json       bool
	reportPath string
}

func newReplayCommand() *cobra.Command {
	var c replayCommand
	cmd := &cobra.Command{
		Use:   "replay [flags] FILE",
		Short: "Explain a recorded run, one response at a time",
		Long: `Explain a recorded run, one response at a time.

FILE, or - for standard input, is a trace from crawl --trace, a log with Scrapy's
or our debug lines, or runs in JSON. A log holds no settings: give the crawl's own,
or give none to have them inferred from a file's delays.`,
		Example: `  autothrottle replay crawl.trace --report crawl.html
  autothrottle replay scrapy.log --target-concurrency 2 --start-delay 1s
  autothrottle replay runs.jsonl --json`,
		Args: usageArgs(func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("replay takes one FILE, or - for standard input, and was given %d", len(args))
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd, args[0]) },
	}
	flagGroup(cmd, "Output", func(flags *pflag.FlagSet) {
		flags.BoolVar(&c.json, "json", false, "print a JSON line for each step, with times in seconds")
		flags.StringVar(&c.reportPath, "report", "", "also write charts and a step view to the HTML page `FILE`")
	})
	flagGroup(cmd, "The crawl's settings, for a log (here the default policy is scrapy)", func(flags *pflag.FlagSet) {
		c.tuning.Register(flags)
		c.pacing = flags
	})
	return cmd
}

func (c *replayCommand) run(cmd *cobra.Command, path string) error {
	opts, err := c.options()
	if err != nil {
		return usageError{err}
	}
	input, name := os.Stdin, "standard input"
	if path != "-" {
		if input, err = os.Open(path); err != nil {
			return err
		}
		defer input.Close()
		name = path
	}
	if isOpenAs(input, c.reportPath) {
		return usageErrorf("--report would overwrite the input, %s", name)
	}
	if info, err := input.Stat(); err == nil && info.Mode().IsRegular() {
		opts.Preview = io.NewSectionReader(input, 0, previewLength)
	}

	out := bufio.NewWriter(cmd.OutOrStdout())
	sink := &reportingSink{Sink: &replay.Table{Out: out}}
	if c.json {
		sink.Sink = &replay.Lines{Out: out, Notes: cmd.ErrOrStderr()}
	}
	if c.reportPath != "" {
		sink.report = report.New("Replay of " + filepath.Base(name))
	}
	source := flushingReader{in: interruptibleReader(cmd.Context(), input), out: out, readOn: sink.report != nil}
	err = replay.Replay(source, opts, sink)
	switch outErr := out.Flush(); {
	case outErr != nil && !errors.Is(outErr, syscall.EPIPE):
		err = outErr
	case errors.Is(err, syscall.EPIPE):
		err = nil // a reader such as head has seen enough
	case err != nil:
		err = fmt.Errorf("%s: %w", name, err)
	}
	if sink.report != nil && cmd.Context().Err() != nil {
		sink.report.Interrupt()
	}
	// What came before an error or Ctrl-C is still worth a page.
	return cmp.Or(sink.writeReport(c.reportPath), err)
}

func (c *replayCommand) options() (replay.Options, error) {
	t, err := c.tuning.Resolve(tuning.Scrapy)
	if err != nil {
		return replay.Options{}, err
	}
	return replay.Options{
		Tuning: trace.Run{Policy: t.Policy, Settings: t.Settings, Hosts: t.Hosts}.Start(),
		Tuned:  firstChanged(c.pacing) != "",
	}, nil
}

// isOpenAs reports whether path names the open file.
func isOpenAs(file *os.File, path string) bool {
	open, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(open, named)
}

// interruptibleReader ends with ctx, even while r waits on a pipe or a terminal.
func interruptibleReader(ctx context.Context, r io.Reader) io.Reader {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, r)
		writer.CloseWithError(err)
	}()
	return reader
}

// A flushingReader shows what has been explained before it waits for more.
type flushingReader struct {
	in     io.Reader
	out    *bufio.Writer
	readOn bool // whether the input is still wanted once the output has failed
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil && !r.readOn {
		return 0, err
	}
	return r.in.Read(p)
}

// A reportingSink passes a replay on, and to a report if there is one.
type reportingSink struct {
	replay.Sink
	report *report.Report
	run    *report.Run
}

func (s *reportingSink) Run(run replay.Run) {
	s.Sink.Run(run)
	if s.report != nil {
		s.run = s.report.AddReplay(run)
	}
}

func (s *reportingSink) Step(step replay.Step) {
	s.Sink.Step(step)
	if s.run != nil {
		s.run.Step(step)
	}
}

func (s *reportingSink) Note(text string) {
	s.Sink.Note(text)
	if s.run != nil {
		s.run.Note(text)
	}
}

// writeReport leaves an earlier page alone if the input held no run.
func (s *reportingSink) writeReport(path string) error {
	if s.run == nil {
		return nil
	}
	return prefixed("--report", s.report.WriteFile(path))
}
