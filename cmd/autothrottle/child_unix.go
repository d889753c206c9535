//go:build unix

package main

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

var passedSignals = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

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
			if s == syscall.SIGINT || s == syscall.SIGQUIT || s == syscall.SIGTERM {
				to = -to // and so to the programs that a script has started
			}
			_ = syscall.Kill(to, s.(syscall.Signal)) // it may have ended
		}
	}
	// To read the terminal it must stay in our group, where Ctrl-C reaches it without us.
	return func(s os.Signal) {
		foreground, _ := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
		ours, _ := unix.Getpgid(0)
		if typed := foreground == ours && (s == syscall.SIGINT || s == syscall.SIGQUIT); !typed {
			_ = child.Process.Signal(s)
		}
	}
}
