package frontier

import (
	"syscall"
	"unsafe"

	bolt "go.etcd.io/bbolt"
)

// releaseMapping takes the index's pages out of the process's resident set.
// They stay in the page cache, and the mapping stays valid.
func releaseMapping(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}

// preferHugePages suits a large table that is read at random, where every
// look-up would otherwise miss the TLB as well as the cache. It is only advice.
func preferHugePages[T any](table []T) {
	const hugePage = 2 << 20
	start := uintptr(unsafe.Pointer(unsafe.SliceData(table)))
	end := (start + uintptr(len(table))*unsafe.Sizeof(table[0])) &^ (hugePage - 1)
	if start = (start + hugePage - 1) &^ (hugePage - 1); start < end {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_HUGEPAGE)
	}
}
