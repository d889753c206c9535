//go:build !unix

package fetch

// OpenFileLimit returns how many files and sockets the process may hold open.
func OpenFileLimit() int { return 1 << 14 }
