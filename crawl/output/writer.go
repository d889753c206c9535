package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/engine/result"
)

// destinations are what a writer writes to.
type destinations struct {
	records  string    // empty for stdout
	stdout   io.Writer // takes JSON Lines
	columns  columns
	warc     string // empty for none
	software string
	shared   bool // a job counts a returning worker's earlier pages as written
	pass     crawl.Pass
}

// A writer writes records and exchanges, one call at a time. Its files end in a whole record
// whenever the process does, short of being killed in a write. What was written after the
// last checkpoint is cut off on resuming, and fetched again.
type writer struct {
	mark    mark
	rows    rowFormat
	records *file
	warc    *warcFormat
	archive *file
	scratch []byte

	refresh   bool
	unchanged bool // it has met such a page
}

// A format is what a writer needs to know to begin or continue a file.
type format interface {
	// layout describes the format to people. A file continues only in the same one.
	layout() string
	// header returns what a new file begins with.
	header() []byte
	// wholeRecords returns the length of r without a last record that a crawl has
	// torn, and what must be added there before the next.
	wholeRecords(r *io.SectionReader) (size int64, end string, err error)
}

// A file is one destination.
type file struct {
	buffer
	name, absolute string
	format         format
	keep           bool     // it is added to, not replaced
	opened         *os.File // nil for stdout
	regular        bool
	private        bool

	start int64    // how much of it stays
	end   string   // see wholeRecords
	draft *os.File // takes the writes, until the crawl has fetched something to put in the file

	carried carried
}

// openWriter opens the files, and continues them from a mark that checkpoint
// has returned, or nil. It changes no file unless all are fit.
func openWriter(d destinations, saved []byte) (*writer, error) {
	m, err := parseMark(saved)
	if err != nil {
		return nil, err
	}
	m.NoRows = len(d.columns.fields) > 0 && (m.NoRows || m.Barren)
	m.Barren = m.Barren && !d.shared
	w := &writer{mark: m, refresh: d.pass.Refresh, rows: rowFormatFor(d.records, d.columns)}
	w.records = &file{buffer: buffer{w: d.stdout}, name: d.records, format: w.rows, keep: d.shared}
	if d.warc != "" {
		w.warc = newWARCFormat(d.warc, d.software)
		// A refresh's revisit records refer to the archive's earlier responses.
		w.archive = &file{name: d.warc, format: w.warc, keep: d.shared || d.pass.Refresh}
	}
	for _, f := range w.files() {
		if err == nil {
			err = f.open(m, d.pass.Intact)
		}
	}
	if err == nil && d.pass.Retry {
		m.forgetCarried()
		err = w.records.dropCarried()
	}
	for _, f := range w.files() {
		if err == nil {
			err = f.begin(m.Barren)
		}
	}
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// open opens f, if it has a name, and finds the part worth keeping.
func (f *file) open(m mark, intact bool) (err error) {
	if f.name == "" {
		return nil
	}
	if f.opened, f.regular, err = openFile(f.name); err != nil {
		return err
	}
	if f.w = f.opened; !f.regular {
		return nil
	}
	if f.absolute, err = filepath.Abs(f.name); err != nil {
		return err
	}
	info, err := f.opened.Stat()
	if err != nil {
		return err
	}
	at, found, err := m.find(f)
	if m.Barren && (err != nil || !f.keep) {
		at, found, err = position{}, false, nil // the crawl has nothing in it
	}
	switch f.start, f.carried = at.Size, at.Carried; {
	case err != nil, f.start == info.Size(), found && !intact:
	case found, f.keep: // what follows the mark of an intact crawl is someone else's
		if f.start, f.end, err = f.format.wholeRecords(io.NewSectionReader(f.opened, 0, info.Size())); err != nil {
			return fmt.Errorf("cannot add to %s as %s: %w", f.name, f.format.layout(), err)
		}
	case m.resumed && !m.Barren:
		// It may hold pages that the crawl will not fetch again.
		return fmt.Errorf("%s is not a file that this crawl was writing, and resuming would replace it; remove it, or name a new file", f.name)
	}
	return err
}

// begin makes f ready for records. While the crawl is barren, a file that holds anything is left alone.
func (f *file) begin(barren bool) error {
	if f.regular {
		info, err := f.opened.Stat()
		if err != nil {
			return err
		}
		if f.file, f.size = f.opened, f.start; barren && info.Size() > 0 {
			if f.draft, err = os.CreateTemp("", "autothrottle-"); err != nil {
				return err
			}
			_ = os.Remove(f.draft.Name()) // so that not even a kill leaves it, where the system allows
			f.file, f.size = f.draft, 0
		}
		if f.w = f.file; info.Size() != f.size && f.draft == nil {
			err = f.file.Truncate(f.size)
		}
		if _, seekErr := f.file.Seek(f.size, io.SeekStart); err != nil || seekErr != nil {
			return errors.Join(err, seekErr)
		}
	}
	if f.start > 0 {
		return f.write([]byte(f.end))
	}
	return f.write(f.format.header())
}

// publish moves the draft, if there is one, into the file.
func (f *file) publish() error {
	if f.draft == nil {
		return nil
	}
	if err := f.flush(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err = f.opened.Truncate(f.start); f.err == nil {
		_, f.err = f.opened.Seek(f.start, io.SeekStart)
	}
	if f.err == nil {
		_, f.err = io.Copy(f.opened, io.NewSectionReader(f.draft, 0, f.size))
	}
	discard(f.draft)
	f.w, f.file, f.size, f.draft = f.opened, f.opened, f.start+f.size, nil
	return f.err
}

func discard(draft *os.File) {
	_ = draft.Close()
	_ = os.Remove(draft.Name())
}

func (w *writer) files() []*file {
	switch {
	case w == nil:
		return nil
	case w.archive == nil:
		return []*file{w.records}
	}
	return []*file{w.records, w.archive}
}

// writeRecord writes the rows of one URL.
func (w *writer) writeRecord(r *crawl.Record) error {
	if w.mark.Barren && (*result.Record)(r).IsNews() {
		w.mark.Barren = false
		for _, f := range w.files() {
			if err := f.publish(); err != nil {
				return err
			}
		}
	}
	w.unchanged = w.unchanged || r.Change == crawl.Unchanged
	w.scratch = w.rows.appendRecord(w.scratch[:0], r)
	w.mark.NoRows = w.mark.NoRows && !w.rows.hasFound()
	if f := w.records; w.refresh && f.regular && isCarried(r) {
		f.mu.Lock()
		from := f.size + int64(len(f.pending))
		f.mu.Unlock()
		f.carried = f.carried.add(from, from+int64(len(w.scratch)))
	}
	return w.records.write(w.scratch)
}

// writeExchange adds a request and its response to the archive.
func (w *writer) writeExchange(x *crawl.Exchange) error {
	if x.SetAside { // a replay would show it in place of the page
		return nil
	}
	if x.Private && !w.archive.private {
		if err := w.archive.makePrivate(); err != nil {
			return err
		}
	}
	return w.archive.write(w.warc.exchange(x))
}

// makePrivate lets only its owner read f.
func (f *file) makePrivate() error {
	f.private = true
	for _, opened := range []*os.File{f.opened, f.draft} {
		if opened != nil && f.regular {
			if err := opened.Chmod(0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkpoint makes all that was written durable, and returns a mark for openWriter.
func (w *writer) checkpoint() ([]byte, error) {
	for _, f := range w.files() {
		if err := f.flush(); err != nil {
			return nil, err
		}
		if !f.regular {
			continue
		}
		if err := f.opened.Sync(); err != nil {
			return nil, err
		}
		at := position{Layout: f.format.layout(), Size: f.size, Carried: f.carried}
		if w.mark.Barren {
			at.Size, at.Carried = f.start, nil
		}
		var err error
		if at.Tail, err = tailSum(f.opened, at.Size); err == nil {
			at.Rest, err = at.Carried.restSum(f.opened, at.Size)
		}
		if err != nil {
			return nil, fmt.Errorf("%s was changed during the crawl: %w", f.name, err)
		}
		if delete(w.mark.Files, f.absolute); f.keep || !w.mark.Barren {
			w.mark.Files[f.absolute] = at
		}
	}
	return json.Marshal(w.mark)
}

// close flushes and closes the files. w may be nil.
func (w *writer) close() error {
	var errs []error
	for _, f := range w.files() {
		if errs = append(errs, f.flush()); f.draft != nil {
			discard(f.draft)
		}
		if f.opened != nil {
			errs = append(errs, f.opened.Close())
		}
	}
	return errors.Join(errs...)
}

func (w *writer) warnings() (warnings []string) {
	for _, f := range w.files() {
		if f.draft != nil {
			warnings = append(warnings, "no page was fetched, so "+f.name+" is left as it was")
		} else if f == w.archive && f.regular && f.start == 0 && w.unchanged {
			warnings = append(warnings, f.name+" is a new file; load the earlier archive with it, or unchanged pages may not replay")
		}
	}
	return warnings
}
