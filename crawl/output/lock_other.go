//go:build !unix || aix || solaris

package output

import "os"

// lockedByAnother cannot tell on systems without flock.
func lockedByAnother(*os.File) bool { return false }

const exclusiveUnlessLocked = os.O_EXCL
