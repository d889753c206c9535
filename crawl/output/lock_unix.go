//go:build unix && !aix && !solaris

package output

import (
	"errors"
	"os"
	"syscall"
)

// lockedByAnother takes an advisory lock that lasts until f is closed. A file
// system without locks is no reason to refuse a crawl.
func lockedByAnother(f *os.File) bool {
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// exclusiveUnlessLocked is the flag that keeps two crawls from one file where locks do not.
const exclusiveUnlessLocked = 0
