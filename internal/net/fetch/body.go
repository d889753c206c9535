package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
)

// A Meter is told of body bytes as they arrive, and says how long to pause
// before reading more.
type Meter func(bytes int) time.Duration

// Stream returns the body as it arrives, still in its content coding, within the
// limits on size and time. It stands in for ReadBody, and lasts until Release.
// meter may be nil.
func (r *Response) Stream(ctx context.Context, meter Meter) io.Reader {
	r.arrival = arrival{response: r, ctx: ctx, meter: meter, limit: r.client.options.MaxBodySize}
	return &r.arrival
}

// ReadBody reads the whole body into Raw. If it is longer than a positive
// prefix, only that many bytes are read, which is no error. meter may be nil.
func (r *Response) ReadBody(ctx context.Context, prefix int64, meter Meter) error {
	r.Stream(ctx, meter)
	if prefix > 0 {
		r.arrival.limit, r.arrival.cuts = prefix, true
	}
	err := r.collect(ctx, &r.arrival)
	r.finish(false) // unless the end of the body has already kept the connection
	return err
}

func (r *Response) collect(ctx context.Context, body *arrival) error {
	for {
		if len(r.Raw) == cap(r.Raw) && body.wantsMore() {
			size := doubled(r.Raw)
			if r.length > int64(len(r.Raw)) && r.length <= max(size, spareBuffer) {
				size = r.length // a larger claim is believed only once much of it has come
			}
			if size = min(size, body.limit+1); size > keptBuffer && !r.Lease.Arrive(size-charged(r.Raw)) {
				return r.collectOnDisk(ctx, body)
			}
			r.Raw = r.resized(r.Raw, size)
		}
		n, err := body.Read(r.Raw[len(r.Raw):cap(r.Raw)])
		if r.Raw = r.Raw[:len(r.Raw)+n]; err == io.EOF { //nolint:errorlint // a wrapped one is a cut connection
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Collect reads into Raw a stream that turns out to be needed whole.
func (r *Response) Collect(ctx context.Context, body io.Reader) (err error) {
	if r.Raw, err = io.ReadAll(io.LimitReader(body, keptBuffer)); err != nil || len(r.Raw) < keptBuffer {
		return err
	}
	return r.collectOnDisk(ctx, body)
}

// collectOnDisk lets a body for which there is no room arrive in a temporary file.
// Only when it is whole does it wait for memory, so a slow host holds none.
func (r *Response) collectOnDisk(ctx context.Context, body io.Reader) error {
	file, err := os.CreateTemp("", "autothrottle-body-")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	_ = os.Remove(file.Name()) // where that works, not even a crash leaves it behind
	defer os.Remove(file.Name())
	defer file.Close()
	_, err = file.Write(r.Raw)
	size := int64(len(r.Raw))
	recycle(&r.Raw)
	r.Raw = r.Raw[:0]
	r.Lease.Release()
	if err == nil {
		var rest int64
		rest, err = io.Copy(file, body)
		size += rest
	}
	if err == nil {
		err = r.Lease.Take(ctx, size)
	}
	if err == nil {
		r.Raw = r.resized(nil, size)[:size]
		_, err = file.ReadAt(r.Raw, 0)
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Path == file.Name() {
		return fmt.Errorf("%w: %w", ErrNoRoom, failed)
	}
	return err
}

// Received is how much of the body has arrived.
func (r *Response) Received() int64 { return r.arrival.read }

func (r *Response) tooLarge() error {
	return fmt.Errorf("%w: the limit is %s", ErrBodyTooLarge, humanize.IBytes(uint64(r.client.options.MaxBodySize)))
}

// An arrival reads a body from its connection.
type arrival struct {
	response *Response
	ctx      context.Context
	meter    Meter
	limit    int64
	cuts     bool // the limit ends the body, and is no error

	read, windowStart   int64
	windowEnd, lastByte time.Time
	err                 error
}

// wantsMore reports whether the next Read may bring bytes.
func (a *arrival) wantsMore() bool {
	switch r := a.response; {
	case a.err != nil:
	case a.read > a.limit, r.length > a.limit && !a.cuts:
		a.err = r.tooLarge()
	case a.read == r.length:
		a.err = io.EOF
		r.finish(true)
	case a.read == a.limit && a.cuts:
		a.err = io.EOF
	}
	return a.err == nil
}

func (a *arrival) Read(p []byte) (int, error) {
	if !a.wantsMore() {
		return 0, a.err
	}
	r := a.response
	if a.windowEnd.IsZero() || a.read-a.windowStart >= DripBytes {
		a.windowEnd, a.windowStart = time.Now().Add(DripWindow), a.read
		r.setDeadline(earlier(a.windowEnd, r.deadline))
	}
	if a.cuts {
		p = p[:min(int64(len(p)), a.limit-a.read)]
	}
	if a.meter != nil {
		p = p[:min(len(p), 16<<10)]
	}
	n, err := r.body.Read(p)
	if a.read += int64(n); n > 0 {
		a.lastByte = time.Now()
	}
	if a.meter != nil && n > 0 {
		if pause := a.meter(n); err == nil && pause > 0 && a.read != r.length {
			// The clock stops for waits of our own making.
			r.deadline, a.windowEnd = r.deadline.Add(pause), a.windowEnd.Add(pause)
			r.setDeadline(earlier(a.windowEnd, r.deadline))
			err = sleep(a.ctx, pause)
		}
	}
	switch {
	case err == nil, a.read > a.limit, a.read == r.length:
	case errors.Is(err, io.EOF) && r.length < 0:
		a.err = io.EOF
		r.finish(true)
	default:
		a.err = a.explain(err)
	}
	return n, nil
}

// explain names the cause of a failed read.
func (a *arrival) explain(err error) error {
	switch now, r := time.Now(), a.response; {
	case !now.Before(r.deadline):
		return timeoutError{"the body", r.client.options.Timeout}
	case now.Before(a.windowEnd):
		return fmt.Errorf("body cut short after %d bytes: %w", a.read, unexpected(err))
	case now.Sub(a.lastByte) > DripWindow*3/4:
		return timeoutError{"more of the body", DripWindow}
	}
	return ErrDrip
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
