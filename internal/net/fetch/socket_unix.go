//go:build unix

package fetch

import (
	"errors"
	"net"
	"syscall"
)

// socketHasInput reports, without waiting, whether the peer has sent anything
// or hung up. It may use up a byte.
func socketHasInput(c net.Conn) (found bool) {
	socket, ok := c.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			_, err := syscall.Read(int(fd), make([]byte, 1)) // Go's sockets do not block
			found = !errors.Is(err, syscall.EAGAIN)
		})
	}
	return found || err != nil
}
