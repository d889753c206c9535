// Command autothrottle crawls sites as fast as they can comfortably serve, and
// no faster. Run "autothrottle --help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/redact"
)

const (
	exitFailure    = 1
	exitUsage      = 2
	exitIncomplete = 3
)

func main() {
	ctx := interruptContext()
	cmd, err := newRootCommand().ExecuteContextC(ctx)
	os.Exit(finish(ctx, cmd, err))
}

// finish reports how a command ended and returns the exit code.
func finish(ctx context.Context, cmd *cobra.Command, err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	stop, interrupted := errors.AsType[interruption](context.Cause(ctx))
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, stop) {
		cmd.PrintErrln("autothrottle:", termtext.Block(redact.Passwords(err.Error())))
	}
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case interrupted:
		return stop.exitCode()
	case errors.Is(err, errIncomplete):
		return exitIncomplete
	case misused:
		cmd.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	default:
		return exitFailure
	}
}

var errIncomplete = errors.New("incomplete")

// An exitStatus ends the command with that code, and without a message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// A usageError is a mistake in what the user typed. It ends the command with
// exit code 2, where any other error gives 1.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// usageArgs makes a check of the arguments fail with a usage error.
func usageArgs(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError{err}
		}
		return nil
	}
}

// prefixed puts what failed before err, unless that is nil.
func prefixed(what string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
