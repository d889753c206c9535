package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/net/proxy"
)

// The exit codes of a shell.
const (
	exitCannotRun exitStatus = 126
	exitNotFound  exitStatus = 127
)

// childOptions holds the flags of the run command.
type childOptions struct {
	relayOptions
	table bool
}

func newRunCommand() *cobra.Command {
	o := new(childOptions)
	cmd := &cobra.Command{
		Use:                   "run [flags] -- COMMAND [ARG...]",
		DisableFlagsInUseLine: true,
		Short:                 "Run any program, unchanged, and pace its requests",
		Long: `Run starts a proxy on loopback, and runs a command with the variables that send Scrapy, requests,
httpx, curl, wget, git, Node and Go through it. The proxy holds each request until its host can take
it, and sends a refused one again. To see the answers it ends the command's TLS, with a key that
exists only in memory, and verifies the server's certificate itself.

The input, output, signals and exit code are the command's.`,
		Example: `  autothrottle run -- scrapy crawl shop
  autothrottle run --max-rate 5/s --report pace.html -- python sync.py`,
		RunE: o.run,
	}
	cmd.Flags().SetInterspersed(false)
	o.flags(cmd, func(f *pflag.FlagSet) {
		f.BoolVar(&o.table, "table", false, "show the live table, for a command that leaves the terminal alone")
	})
	return cmd
}

func (o *childOptions) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usageErrorf("no command given, as in: autothrottle run -- scrapy crawl shop")
	}
	r, err := o.newRelay(cmd)
	if err != nil {
		return err
	}
	status, err := o.supervise(r, exec.Command(args[0], args[1:]...))
	if err = cmp.Or(err, r.close()); status == 0 {
		return err
	}
	if err != nil {
		r.display.Println("autothrottle: " + err.Error())
	}
	return status
}

func (o *childOptions) supervise(r *relay, child *exec.Cmd) (_ exitStatus, err error) {
	if child.Env, err = startFor(r); err != nil {
		return 0, err
	}
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := startWithSignals(r, child); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, err
	} else if errors.Is(err, context.Canceled) {
		return 0, err
	} else if err != nil {
		return exitCannotRun, err
	}
	stop := func() {}
	if o.table {
		stop = r.showTable()
	}
	_ = child.Wait() // its state says the same
	r.drain()
	stop()

	if counts := r.proxy.Counts(); counts.Requests > 0 {
		r.summarize()
	} else {
		for _, line := range progress.NoRequest(counts, cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))) {
			r.display.Println(line)
		}
	}
	if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(interruption(status.Signal()).exitCode()), nil
	}
	return exitStatus(child.ProcessState.ExitCode()), nil
}

// startFor starts a proxy for one command, and returns that command's environment.
func startFor(r *relay) (env []string, err error) {
	if r.config.Authority, err = proxy.NewAuthority(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "autothrottle-run-")
	if err != nil {
		return nil, err
	}
	r.atEnd(func() error { return os.RemoveAll(dir) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	variables, err := r.config.Authority.Environment("http://"+listener.Addr().String(), dir)
	if err != nil {
		return nil, err
	}
	env, r.sharesEnvironment = os.Environ(), true
	for _, v := range variables {
		env = append(env, v.Name+"="+v.Value)
	}
	return env, r.start(listener)
}

// startWithSignals starts child. From then on it decides what a signal means, and how long to take over it.
func startWithSignals(r *relay, child *exec.Cmd) error {
	send, signals := relate(child), make(chan os.Signal, 8)
	signal.Notify(signals, passedSignals...)
	signal.Stop(interrupts)
	// A child inherits the ignoring of a signal, but not the catching. It should ignore only nohup's.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	switch {
	case signal.Ignored(syscall.SIGHUP):
		defer r.reloadOnHangUp()
	case r.options.configFile != "":
		r.reloadOnHangUp()
	default:
		signal.Notify(signals, syscall.SIGHUP)
	}
	if err := r.cmd.Context().Err(); err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	go func() {
		for s := range signals {
			if s == os.Interrupt || s == syscall.SIGTERM {
				r.signalled.Store(true)
			}
			send(s)
		}
	}()
	return nil
}
