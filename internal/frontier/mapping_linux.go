package frontier

import (
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// releaseMapping takes the index's pages out of the process's resident set.
// They stay in the page cache, and the mapping stays valid.
func releaseMapping(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
