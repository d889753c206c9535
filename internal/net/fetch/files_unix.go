//go:build unix

package fetch

import "syscall"

// OpenFileLimit returns how many files and sockets the process may hold open.
func OpenFileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<20))
}
