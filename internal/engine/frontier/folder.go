package frontier

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// The reasons for which Open refuses a folder. It changes nothing in it.
var (
	ErrLocked      = errors.New("another process is using it")
	ErrNewerFormat = errors.New("it was written by a newer autothrottle")
	ErrNotState    = errors.New("it holds other files and no crawl state; name a new or empty folder")
)

// formatVersion changes whenever an older release could misread a folder.
const (
	formatVersion = 2
	formatLine    = "autothrottle state format %d\n"
	formatFile    = "FORMAT"
	lockFile      = "LOCK"
	indexFile     = "index.db"
)

// A folder names a store's files.
type folder struct {
	path      string
	temporary bool // nothing in it need survive a crash
}

var numberedFile = regexp.MustCompile(`^(seen|journal)-[0-9a-f]{16}$`)

// IsStateFile reports whether a store may have a file of this name in its folder.
func IsStateFile(name string) bool {
	return name == formatFile || name == lockFile || strings.HasPrefix(name, indexFile) || numberedFile.MatchString(name)
}

func (d folder) file(name string) string  { return filepath.Join(d.path, name) }
func (d folder) run(id uint64) string     { return d.file(fmt.Sprintf("seen-%016x", id)) }
func (d folder) journal(id uint64) string { return d.file(fmt.Sprintf("journal-%016x", id)) }

// create makes a private file: requests can carry credentials.
func (d folder) create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
}

// sync makes a new file, and its name, survive a power cut.
func (d folder) sync(file *os.File) error {
	if d.temporary {
		return nil
	}
	if err := file.Sync(); err != nil || runtime.GOOS == "windows" { // which cannot sync a folder
		return err
	}
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// discard deletes a file that is of no use. If that fails, a later sweep will.
func discard(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
}

// acquire locks the folder, creating and marking it if it is new.
func (d folder) acquire() (*flock.Flock, error) {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return nil, err
	}
	if err := d.checkFormat(); err != nil {
		return nil, err
	}
	lock := flock.New(d.file(lockFile))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	return lock, err
}

func (d folder) checkFormat() error {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(d.file(formatFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The folder is new, or its first run died or filled the disk in mid-line.
	rest, begun := strings.CutPrefix(fmt.Sprintf(formatLine, formatVersion), string(text))
	if begun && rest != "" && !slices.ContainsFunc(entries, isForeign) {
		return d.writeFormat()
	}
	var version int
	if _, err := fmt.Sscanf(string(text), formatLine, &version); err != nil || version < 1 {
		return ErrNotState
	}
	if version > formatVersion {
		return fmt.Errorf("%w (format %d; this one reads up to %d)", ErrNewerFormat, version, formatVersion)
	}
	return nil
}

// upgrade marks a folder of an older format, which has opened whole, as one of this.
// So far, each format has only added to the one before.
func (d folder) upgrade() error {
	if text, err := os.ReadFile(d.file(formatFile)); err != nil || string(text) == fmt.Sprintf(formatLine, formatVersion) {
		return err
	}
	return d.writeFormat()
}

// hasHistory reports whether the folder holds a file that is written only after the index.
func (d folder) hasHistory() bool {
	entries, _ := os.ReadDir(d.path) // it has just been read, or made
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return numberedFile.MatchString(e.Name()) })
}

// isForeign overlooks what systems put in a folder that its owner calls empty.
func isForeign(e fs.DirEntry) bool {
	return !slices.Contains([]string{formatFile, "lost+found", ".DS_Store", ".gitkeep"}, e.Name())
}

func (d folder) writeFormat() error {
	// Not truncated: a process that started with this one may be reading it.
	file, err := os.OpenFile(d.file(formatFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = fmt.Fprintf(file, formatLine, formatVersion); err == nil {
		err = d.sync(file)
	}
	return errors.Join(err, file.Close())
}

// sweep deletes the journals and runs that m does not name, and that no merge
// is writing.
func (d folder) sweep(m *manifest, merging *merge) error {
	keep := []string{d.journal(m.Journal)}
	if merging != nil {
		keep = append(keep, d.run(merging.id))
	}
	for _, r := range m.Runs {
		keep = append(keep, d.run(r.ID))
	}
	entries, err := os.ReadDir(d.path)
	for _, e := range entries {
		if path := d.file(e.Name()); numberedFile.MatchString(e.Name()) && !slices.Contains(keep, path) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
