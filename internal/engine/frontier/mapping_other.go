//go:build !linux

package frontier

import bolt "go.etcd.io/bbolt"

// releaseMapping leaves it to the system to reclaim the index's clean pages.
func releaseMapping(*bolt.Tx) {}

func preferHugePages[T any]([]T) {}
