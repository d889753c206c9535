package main

import "syscall"

// endWithParent passes on the one signal that cannot be caught.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
