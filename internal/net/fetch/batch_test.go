package fetch

import (
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
)

func batched(conn net.Conn) *batchedConn {
	c := &batchedConn{Conn: conn}
	c.batch()
	return c
}

func TestBatchedWritesArriveInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		c := batched(client)
		go func() {
			for rest := megabyte; rest != "" && write(c, rest[:1024]); {
				rest = rest[1024:]
			}
		}()
		synctest.Wait()
		c.mu.Lock()
		held := len(c.pending) + len(c.writing)
		c.mu.Unlock()
		if held > 2*maxBatch {
			t.Errorf("%d bytes wait for a server that reads nothing", held)
		}
		got := make([]byte, len(megabyte))
		if _, err := io.ReadFull(server, got); err != nil || string(got) != megabyte {
			t.Errorf("other bytes arrived, with error %v", err)
		}
	})
}

func TestCloseFreesABatchedWriter(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		client, _ := net.Pipe()
		c, stopped := batched(client), make(chan struct{})
		go func() {
			for write(c, megabyte) {
			}
			close(stopped)
		}()
		synctest.Wait()
		_ = c.Close()
		<-stopped
	})
}

type brokenPipe struct{ net.Conn }

func (brokenPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

// A server may send its last responses, or its reason for leaving, and hang up before we have read them.
func TestFailedWriteLosesNothingThatHasArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		c := batched(brokenPipe{client})
		go func() { write(server, "last words"); _ = server.Close() }()
		write(c, "window update")
		synctest.Wait()
		if write(c, "request") {
			t.Error("the failure was not passed on")
		}
		if got, err := io.ReadAll(c); string(got) != "last words" {
			t.Errorf("read %q, error %v", got, err)
		}
	})
}
