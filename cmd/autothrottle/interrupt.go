package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// flushTime is how long a command has to wind up after a signal. It keeps the
// promise of an exit within two seconds even when the output is blocked.
const flushTime = 1800 * time.Millisecond

// An interruption is the signal that cancelled the command's context.
type interruption syscall.Signal

func (i interruption) Error() string { return syscall.Signal(i).String() }

// exitCode follows the shell's convention: 130 for Ctrl-C, 143 for SIGTERM.
func (i interruption) exitCode() int { return 128 + int(i) }

// interrupts feeds interruptContext. A command that handles the signals itself stops it.
var interrupts = make(chan os.Signal, 1)

// interruptContext returns a context that Ctrl-C or SIGTERM cancels.
func interruptContext() context.Context {
	// A closed pipe becomes a write error, so that the crawl cleans up.
	signal.Ignore(syscall.SIGPIPE)

	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		stop := interruption(syscall.SIGINT)
		if <-interrupts == syscall.SIGTERM {
			stop = interruption(syscall.SIGTERM)
		}
		cancel(stop)
		time.Sleep(flushTime)
		os.Exit(stop.exitCode())
	}()
	return ctx
}
