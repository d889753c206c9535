package fetch

import (
	"bufio"
	"net"
	"runtime"
	"sync"
)

// maxBatch is how much may wait to be written before a writer waits too.
const maxBatch = 64 << 10

// A batchedConn spares an HTTP/2 connection system calls, which cost more than
// all else that a request does. Requests that are ready together leave in one
// write, and their answers come in few reads. Until batch is called, it does nothing.
// A failed write shows in the next one, and Close drops what has not yet left.
type batchedConn struct {
	net.Conn
	reader *bufio.Reader

	mu               sync.Mutex
	taken            sync.Cond // pending has been emptied
	pending, writing []byte
	flushing         bool
	err              error
}

func (c *batchedConn) batch() { c.reader, c.taken.L = bufio.NewReaderSize(c.Conn, 32<<10), &c.mu }

func (c *batchedConn) Read(p []byte) (int, error) {
	if c.reader == nil {
		return c.Conn.Read(p)
	}
	return c.reader.Read(p)
}

func (c *batchedConn) Write(p []byte) (int, error) {
	if c.reader == nil {
		return c.Conn.Write(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.pending) >= maxBatch && c.err == nil {
		c.taken.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	if c.pending = append(c.pending, p...); !c.flushing {
		c.flushing = true
		go c.flush()
	}
	return len(p), nil
}

func (c *batchedConn) flush() {
	runtime.Gosched() // whoever is about to write joins in
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.pending) > 0 && c.err == nil {
		c.pending, c.writing = c.writing[:0], c.pending
		c.mu.Unlock()
		_, err := c.Conn.Write(c.writing)
		c.mu.Lock()
		c.err = err // the reader meets the break too, after what the server sent before it
		c.taken.Broadcast()
	}
	c.flushing = false
}
