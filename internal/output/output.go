// Package output writes what a crawl finds: records as JSON Lines or CSV, a
// WARC archive, and a tree of Markdown files.
//
// Files end in a whole record whenever the process does, short of being killed
// in a write. [Writer.Checkpoint] and [Open] fit the crawler's hooks: what was
// written after the last checkpoint is cut off on resuming, and fetched again.
package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/autothrottle/autothrottle/crawl"
)

// Options says what to write, and where.
type Options struct {
	Records string    // a file, whose extension chooses the format; empty for Stdout
	Stdout  io.Writer // takes JSON Lines
	Columns Columns
	WARC    string // a file, compressed if it ends in .gz; empty for none
	// Software names the crawler in the archive.
	Software string
	// KeepRecords and KeepWARC add to a file that the mark does not know,
	// instead of replacing it.
	KeepRecords, KeepWARC bool
}

// A Writer writes records and exchanges, one call at a time.
type Writer struct {
	mark    mark
	rows    rowFormat
	records *file
	warc    *warcFormat
	archive *file
	scratch []byte
}

// A format is what a Writer needs to know to begin or continue a file.
type format interface {
	// layout describes the format to people. A file continues only in the same one.
	layout() string
	// header returns what a new file begins with.
	header() []byte
	// wholeRecords returns the length of r without a torn last record.
	wholeRecords(r *io.SectionReader) (int64, error)
}

// A file is one destination.
type file struct {
	buffer
	name, absolute string
	format         format
	closer         io.Closer
}

// Open opens the files, and continues them from a mark that
// [Writer.Checkpoint] returned, or nil. It changes no file unless all are fit.
func Open(o Options, saved []byte) (*Writer, error) {
	m, err := parseMark(saved)
	if err != nil {
		return nil, err
	}
	w := &Writer{mark: m, rows: rowFormatFor(o.Records, o.Columns)}
	w.records = &file{buffer: buffer{w: o.Stdout}, name: o.Records, format: w.rows}
	err = w.records.open(m, o.KeepRecords)
	if err == nil && o.WARC != "" {
		w.warc = newWARCFormat(o.WARC, o.Software)
		w.archive = &file{name: o.WARC, format: w.warc}
		err = w.archive.open(m, o.KeepWARC)
	}
	for _, f := range w.files() {
		if err == nil {
			err = f.begin()
		}
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// open opens f, if it has a name, and sets its size to the part worth keeping.
func (f *file) open(m mark, keep bool) error {
	if f.name == "" {
		return nil
	}
	opened, regular, err := openFile(f.name)
	if err != nil {
		return err
	}
	f.w, f.closer = opened, opened
	if !regular {
		return nil
	}
	f.file = opened
	if f.absolute, err = filepath.Abs(f.name); err != nil {
		return err
	}
	var found bool
	if f.size, found, err = m.find(f); err != nil || found {
		return err
	}
	info, err := opened.Stat()
	switch {
	case err != nil || info.Size() == 0:
		return err
	case keep:
		if f.size, err = f.format.wholeRecords(io.NewSectionReader(opened, 0, info.Size())); err != nil {
			return fmt.Errorf("cannot add to %s as %s: %w", f.name, f.format.layout(), err)
		}
	case m.resumed:
		// It may hold pages that the crawl will not fetch again.
		return fmt.Errorf("%s is not a file that this crawl was writing, and resuming would replace it; remove it, or name a new file", f.name)
	}
	return nil
}

func (f *file) begin() error {
	if err := f.cut(f.size); err != nil || f.size > 0 {
		return err
	}
	return f.write(f.format.header())
}

func (w *Writer) files() []*file {
	if w.archive == nil {
		return []*file{w.records}
	}
	return []*file{w.records, w.archive}
}

// WriteRecord writes the rows of one URL.
func (w *Writer) WriteRecord(r crawl.Record) error {
	w.scratch = w.rows.appendRecord(w.scratch[:0], &r)
	return w.records.write(w.scratch)
}

// WriteExchange adds a request and its response to the archive.
func (w *Writer) WriteExchange(x *crawl.Exchange) error {
	return w.archive.write(w.warc.exchange(x))
}

// Checkpoint makes all that was written durable, and returns a mark for [Open].
func (w *Writer) Checkpoint() ([]byte, error) {
	for _, f := range w.files() {
		if err := f.flush(); err != nil {
			return nil, err
		}
		if f.file == nil {
			continue
		}
		if err := f.file.Sync(); err != nil {
			return nil, err
		}
		tail, err := tailSum(f.file, f.size)
		if err != nil {
			return nil, fmt.Errorf("%s was changed during the crawl: %w", f.name, err)
		}
		w.mark.Files[f.absolute] = position{Layout: f.format.layout(), Size: f.size, Tail: tail}
	}
	return json.Marshal(w.mark)
}

// Close flushes and closes the files.
func (w *Writer) Close() error {
	var errs []error
	for _, f := range w.files() {
		errs = append(errs, f.flush())
		if f.closer != nil {
			errs = append(errs, f.closer.Close())
		}
	}
	return errors.Join(errs...)
}
