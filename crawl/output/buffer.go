package output

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

const (
	bufferSize = 64 << 10
	// flushDelay bounds how long a reader of a pipe waits for a record.
	flushDelay = 50 * time.Millisecond
)

// A buffer gathers whole records and passes them on together, so that its
// destination never ends in part of one. Its first error is final.
type buffer struct {
	mu      sync.Mutex
	w       io.Writer
	file    *os.File // w, if that is a regular file
	size    int64    // bytes of whole records in w
	pending []byte
	timer   *time.Timer
	err     error
}

func (b *buffer) write(record []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return b.err
	}
	first := len(b.pending) == 0
	b.pending = append(b.pending, record...)
	switch {
	case len(b.pending) >= bufferSize:
		b.flushLocked()
	case b.timer == nil:
		b.timer = time.AfterFunc(flushDelay, func() { _ = b.flush() }) // the next call returns the error
	case first:
		b.timer.Reset(flushDelay)
	}
	return b.err
}

func (b *buffer) flush() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushLocked()
	return b.err
}

func (b *buffer) flushLocked() {
	if b.err != nil || len(b.pending) == 0 {
		return
	}
	if _, b.err = b.w.Write(b.pending); b.err == nil {
		b.size += int64(len(b.pending))
	} else if b.file != nil {
		// A full disk takes part of a write.
		b.err = errors.Join(b.err, b.file.Truncate(b.size))
	}
	b.pending = b.pending[:0]
}

// openFile opens path for writing, and changes nothing in it.
func openFile(path string) (f *os.File, regular bool, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err = os.OpenFile(path, os.O_WRONLY, 0)
		return f, false, err
	}
	if f, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return nil, false, err
	}
	if lockedByAnother(f) {
		return nil, false, errors.Join(errors.New(path+" is being written by another crawl; give each one a file of its own"), f.Close())
	}
	return f, true, nil
}
