//go:build !unix

package main

import (
	"os"
	"os/exec"
	"syscall"
)

var passedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// relate passes nothing on, since a console signals every program that is attached to it.
func relate(*exec.Cmd) (send func(os.Signal)) { return func(os.Signal) {} }
