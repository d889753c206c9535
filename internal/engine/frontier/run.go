package frontier

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sort"
)

// A run is an immutable file of sorted fingerprints.
type run struct {
	ID    uint64 `json:"id"`
	Count int64  `json:"count"`
	file  *os.File
}

const (
	// probeSize is how many fingerprints one read of a search covers.
	probeSize = 128
	// streamBuffer is the buffer for reading or writing a run in order.
	streamBuffer = 64 << 10
)

func (r *run) open(dir folder) (err error) {
	if r.file, err = os.Open(dir.run(r.ID)); err != nil {
		return err
	}
	info, err := r.file.Stat()
	if err == nil && info.Size() != r.Count*fingerprintSize {
		return fmt.Errorf("%w: %s has the wrong size", errDamaged, info.Name())
	}
	return err
}

// has searches by interpolation. Fingerprints are uniform, so that takes two
// or three reads at any size, with no index in memory.
func (r *run) has(f Fingerprint, buf *[probeSize * fingerprintSize]byte) (bool, error) {
	from, to := int64(0), r.Count
	low, high := uint64(0), uint64(math.MaxUint64)
	for from < to {
		share := float64(f.hi-low) / (float64(high-low) + 1)
		start := from + int64(share*float64(to-from)) - probeSize/2
		start = max(from, min(start, to-probeSize))
		n := int(min(probeSize, to-start))
		if _, err := r.file.ReadAt(buf[:n*fingerprintSize], start*fingerprintSize); err != nil {
			return false, err
		}
		at := func(i int) Fingerprint { return readFingerprint(buf[i*fingerprintSize:]) }
		switch first, last := at(0), at(n-1); {
		case f.compare(first) < 0:
			to, high = start, first.hi
		case f.compare(last) > 0:
			from, low = start+int64(n), last.hi
		default:
			_, found := sort.Find(n, func(i int) int { return f.compare(at(i)) })
			return found, nil
		}
	}
	return false, nil
}

// A runReader reads a run in order.
type runReader struct {
	in      *bufio.Reader
	current Fingerprint
	err     error
}

func (r *run) reader() *runReader {
	all := io.NewSectionReader(r.file, 0, r.Count*fingerprintSize)
	return &runReader{in: bufio.NewReaderSize(all, streamBuffer)}
}

func (r *runReader) next() bool {
	b, err := r.in.Peek(fingerprintSize)
	if err != nil {
		if !errors.Is(err, io.EOF) {
			r.err = err
		}
		return false
	}
	r.current = readFingerprint(b)
	_, _ = r.in.Discard(fingerprintSize) // cannot fail after Peek
	return true
}

// writeRun creates a run from what fill emits, which must be in order.
func writeRun(dir folder, id uint64, fill func(emit func(Fingerprint) error) error) (*run, error) {
	file, err := dir.create(dir.run(id))
	if err != nil {
		return nil, err
	}
	r := &run{ID: id, file: file}
	out := bufio.NewWriterSize(file, streamBuffer)
	scratch := make([]byte, 0, fingerprintSize)
	err = fill(func(f Fingerprint) error {
		r.Count++
		_, err := out.Write(f.Append(scratch))
		return err
	})
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		err = dir.sync(file)
	}
	if err != nil {
		discard(file)
		return nil, err
	}
	return r, nil
}

func mergeRuns(ctx context.Context, dir folder, id uint64, runs []*run) (*run, error) {
	return writeRun(dir, id, func(emit func(Fingerprint) error) error {
		var readers []*runReader
		for _, r := range runs {
			if in := r.reader(); in.next() {
				readers = append(readers, in)
			} else if in.err != nil {
				return in.err
			}
		}
		for len(readers) > 0 && ctx.Err() == nil {
			least := 0
			for i, in := range readers {
				if in.current.compare(readers[least].current) < 0 {
					least = i
				}
			}
			in := readers[least]
			if err := emit(in.current); err != nil {
				return err
			}
			if !in.next() {
				if in.err != nil {
					return in.err
				}
				readers = slices.Delete(readers, least, least+1)
			}
		}
		return ctx.Err()
	})
}
