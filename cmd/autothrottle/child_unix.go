//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

var passedSignals = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

func asksToStop(s os.Signal) bool {
	return s == syscall.SIGINT || s == syscall.SIGQUIT || s == syscall.SIGTERM
}

// relate prepares child so that each signal reaches it once, and returns what
// passes one on. Scrapy, for one, takes a second Ctrl-C to mean "drop everything".
func relate(child *exec.Cmd) (send func(os.Signal)) {
	child.SysProcAttr = new(syscall.SysProcAttr)
	endWithParent(child.SysProcAttr)
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		// In a process group of its own, it misses what a supervisor sends to all of ours.
		child.SysProcAttr.Setpgid = true
		return func(s os.Signal) {
			to := child.Process.Pid
			if asksToStop(s) {
				to = -to // and so to the programs that a script has started
			}
			_ = syscall.Kill(to, s.(syscall.Signal)) // it may have ended
		}
	}
	_ = terminal.Close()
	// To read the terminal it must stay in our group, where Ctrl-C reaches it without us.
	current := startBystander()
	return func(s os.Signal) {
		if asksToStop(s) {
			asked := current
			if current = startBystander(); asked.saw(s) {
				return
			}
		}
		_ = child.Process.Signal(s)
	}
}

// A bystander is an idle process in our group. Go does not say who sent a signal,
// but one that the bystander got too went to the whole group, and not to us alone.
type bystander struct {
	shell *exec.Cmd
	input io.Closer
}

// startBystander returns nil on a system without a shell.
func startBystander() *bystander {
	shell := exec.Command("/bin/sh", "-c", `trap 'exit 1' INT QUIT TERM; trap '' HUP USR1 USR2; read line; exit 0`)
	input, err := shell.StdinPipe() // which also ends it when we end
	if err != nil || shell.Start() != nil {
		return nil
	}
	return &bystander{shell, input}
}

// saw ends the bystander, and reports whether s had reached it.
func (w *bystander) saw(s os.Signal) bool {
	if w == nil {
		return s != syscall.SIGTERM // the others have keys
	}
	_ = w.input.Close()
	return w.shell.Wait() != nil
}
