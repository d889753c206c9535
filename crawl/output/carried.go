package output

import (
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/autothrottle/autothrottle/crawl"
)

// carried says where a file has rows that failed pages have carried over from an earlier run.
// A retry writes those pages again, so it first takes these out. Each is a start and an end, in order.
type carried [][2]int64

// maxCarried bounds the mark, which every checkpoint stores.
const maxCarried = 2000

func isCarried(r *crawl.Record) bool {
	return r.Taken != nil && r.Change == "" && r.Result != crawl.Fetched && r.Result != crawl.Redirected
}

func (c carried) add(from, to int64) carried {
	if last := len(c) - 1; last >= 0 && c[last][1] == from {
		c[last][1] = to
	} else if from < to && len(c) < maxCarried {
		c = append(c, [2]int64{from, to})
	}
	return c
}

func (c carried) size() (size int64) {
	for _, span := range c {
		size += span[1] - span[0]
	}
	return size
}

// rest reads what else the first size bytes of r hold, but for the first skip bytes of that.
func (c carried) rest(r io.ReaderAt, size, skip int64) io.Reader {
	var parts []io.Reader
	var from int64
	for _, span := range append(slices.Clip(c), [2]int64{size, size}) {
		if length := span[0] - from; length > skip {
			parts, skip = append(parts, io.NewSectionReader(r, from+skip, length-skip)), 0
		} else {
			skip -= length
		}
		from = span[1]
	}
	return io.MultiReader(parts...)
}

// restSum returns what tailSum will, once the rows have been taken out.
func (c carried) restSum(r io.ReaderAt, size int64) (uint32, error) {
	if len(c) == 0 {
		return 0, nil
	}
	tail, err := io.ReadAll(c.rest(r, size, max(0, size-c.size()-tailSize)))
	return crc32.ChecksumIEEE(tail), err
}

// dropCarried replaces f by a copy without its carried rows, so that a crash leaves the one or the other.
func (f *file) dropCarried() error {
	if len(f.carried) == 0 {
		return nil
	}
	name, err := filepath.EvalSymlinks(f.name)
	if err != nil {
		return err
	}
	info, err := f.opened.Stat()
	if err != nil {
		return err
	}
	shorter, err := os.CreateTemp(filepath.Dir(name), ".autothrottle-")
	if err != nil {
		return err
	}
	defer discard(shorter)
	size, err := io.Copy(shorter, f.carried.rest(f.opened, f.start, 0))
	if err := errors.Join(err, shorter.Chmod(info.Mode()), shorter.Sync(), shorter.Close()); err != nil {
		return err
	}
	err = errors.Join(f.opened.Close(), os.Rename(shorter.Name(), name)) // Windows replaces no file that is open
	if f.opened = nil; err == nil {
		f.opened, _, err = openFile(name)
	}
	f.w, f.start, f.carried = f.opened, size, nil
	return err
}
