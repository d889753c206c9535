package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
)

const (
	// MaxRepeatedBody is the largest request body that can be sent again.
	MaxRepeatedBody = 32 << 20
	// A larger body than this waits in a file, so that a long queue costs little memory.
	maxBodyInMemory = 32 << 10
)

var errNotKept = errors.New("the request's body is too large to send again")

// keepBody makes req's body repeatable, within MaxRepeatedBody. Reading ahead also
// shows when the client leaves: over HTTP/1.1, that news is behind the body.
func keepBody(req *http.Request) (*upload, error) {
	if req.Body == nil {
		return nil, nil //nolint:nilnil // there is nothing to discard
	}
	if req.ContentLength >= 0 && req.ContentLength <= maxBodyInMemory {
		body := make([]byte, req.ContentLength)
		_, err := io.ReadFull(req.Body, body)
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
		return nil, err
	}
	u := &upload{source: req.Body}
	u.changed.L = &u.mu
	if req.ContentLength > MaxRepeatedBody {
		return u, nil
	}
	var err error
	if u.file, err = os.CreateTemp("", "autothrottle-upload-"); err != nil {
		return u, nil //nolint:nilerr // it can still be sent once
	}
	_ = os.Remove(u.file.Name()) // where the system allows, no crash can leave it behind
	req.Body, _ = u.open()
	req.GetBody = u.open
	go u.record()
	return u, nil
}

// An upload copies a body to a file as it arrives. Each attempt to send it
// follows that file, and so waits for no more than the client has sent.
type upload struct {
	source io.Reader
	file   *os.File

	mu      sync.Mutex
	changed sync.Cond
	size    int64
	err     error     // why the body has ended
	rest    io.Reader // set if the file will hold no more of it
	current *attempt  // the only one that may read
}

func (u *upload) record() {
	chunk := make([]byte, bufferSize)
	for more := true; more; {
		n, err := u.source.Read(chunk)
		kept := u.size+int64(n) <= MaxRepeatedBody
		if kept {
			_, failed := u.file.WriteAt(chunk[:n], u.size)
			kept = failed == nil
		}
		u.mu.Lock()
		if kept {
			u.size, u.err = u.size+int64(n), err
		} else {
			u.rest = io.MultiReader(bytes.NewReader(chunk[:n]), u.source)
		}
		u.mu.Unlock()
		u.changed.Broadcast()
		more = kept && err == nil
	}
}

func (u *upload) open() (io.ReadCloser, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.rest != nil {
		return nil, errNotKept
	}
	u.current = &attempt{upload: u}
	u.changed.Broadcast()
	return u.current, nil
}

// arriving reports whether the client may have more to send.
func (u *upload) arriving() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.err == nil
}

func (u *upload) discard() {
	if u.file != nil {
		_ = u.file.Close()
		_ = os.Remove(u.file.Name())
	}
}

type attempt struct {
	*upload
	offset int64
}

func (a *attempt) Read(p []byte) (int, error) {
	a.mu.Lock()
	for a.current == a && a.offset == a.size && a.err == nil && a.rest == nil {
		a.changed.Wait()
	}
	open, kept, err, rest := a.current == a, a.size-a.offset, a.err, a.rest
	a.mu.Unlock()
	switch {
	case !open:
		return 0, os.ErrClosed
	case kept > 0:
		n, err := a.file.ReadAt(p[:min(int64(len(p)), kept)], a.offset)
		a.offset += int64(n)
		return n, err
	case rest != nil:
		return rest.Read(p)
	}
	return 0, err
}

func (a *attempt) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == a {
		a.current = nil
		a.changed.Broadcast()
	}
	return nil
}
