//go:build !unix

package fetch

import "net"

// socketHasInput cannot tell here without waiting.
func socketHasInput(net.Conn) bool { return false }
