package trace

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle"
)

// flushAfter is how much of a trace a killed process can lose.
const flushAfter = time.Second

// A Writer records decisions. It is safe for concurrent use.
type Writer struct {
	mu      sync.Mutex
	out     io.WriteCloser
	buffer  *bufio.Writer
	encoder *json.Encoder
	flusher *time.Timer // nil while the buffer is empty
	closed  bool
	err     error
}

// Create starts a trace in the file at path, replacing what it held.
func Create(path string, run Run) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, err
	}
	return NewWriter(file, run), nil
}

// Append starts a run at the end of the trace at path, which need not exist.
func Append(path string, run Run) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	if endsMidLine(path) {
		if _, err := file.WriteString("\n"); err != nil {
			return nil, cmp.Or(err, file.Close())
		}
	}
	return NewWriter(file, run), nil
}

// endsMidLine reports whether path is a regular file whose writer died in its last line.
func endsMidLine(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true // a spare newline does no harm
	}
	defer file.Close()
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}

// NewWriter starts a run on out, which Close will close.
func NewWriter(out io.WriteCloser, run Run) *Writer {
	w := &Writer{out: out, buffer: bufio.NewWriterSize(out, 64<<10)}
	w.encoder = json.NewEncoder(w.buffer)
	w.encoder.SetEscapeHTML(false)
	w.write(struct {
		envelope
		Start
	}{envelope{Version, kindStart}, run.Start()})
	return w
}

// Record adds a decision. An error is kept for Close.
func (w *Writer) Record(d autothrottle.Decision) {
	w.write(struct {
		envelope
		Event
	}{envelope{Version, kindDecision}, EventOf(d)})
}

func (w *Writer) write(line any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || w.err != nil {
		return
	}
	w.err = w.encoder.Encode(line)
	if w.flusher == nil {
		w.flusher = time.AfterFunc(flushAfter, w.flush)
	}
}

func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.flusher = nil
		w.err = cmp.Or(w.err, w.buffer.Flush())
	}
}

// Close writes what is buffered and returns the first error that the trace
// met. Decisions recorded afterwards are dropped.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.closed = true
		if w.flusher != nil {
			w.flusher.Stop()
		}
		w.err = cmp.Or(w.err, w.buffer.Flush(), w.out.Close())
	}
	if w.err != nil {
		return fmt.Errorf("writing the trace: %w", w.err)
	}
	return nil
}
