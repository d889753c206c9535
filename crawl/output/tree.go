package output

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/url"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/crawl"
)

// A tree is a folder with a file for each URL. It is safe for concurrent use, by
// several processes too, and follows no symbolic link that leaves the folder.
type tree struct {
	root   *os.Root
	folder string // see crawl.File
}

func openTree(dir, folder string) (*tree, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &tree{root, folder}, err
}

// save makes a URL's file hold its Markdown. One that already does keeps its time.
func (t *tree) save(pageURL, markdown string) (crawl.File, error) {
	file := crawl.File{Folder: t.folder, Name: treePath(pageURL), Size: int64(len(markdown)), Sum: xxh3.HashString(markdown)}
	if t.holds(file) {
		return file, nil
	}
	return t.write(file.Name, strings.NewReader(markdown))
}

// has reports whether the file is there, and has its size.
func (t *tree) has(file crawl.File) bool {
	info, err := t.root.Lstat(file.Name)
	return err == nil && info.Mode().IsRegular() && info.Size() == file.Size
}

// holds is has, for the very bytes.
func (t *tree) holds(file crawl.File) bool {
	if !t.has(file) {
		return false
	}
	opened, err := t.root.Open(file.Name)
	if err != nil {
		return false
	}
	defer opened.Close()
	sum := xxh3.New()
	_, err = io.Copy(sum, opened)
	return err == nil && sum.Sum64() == file.Sum
}

var errNotOurs = errors.New("the file has been changed")

// remove deletes a file if it is as it was written, and the folders that this leaves empty.
func (t *tree) remove(file crawl.File) error {
	if _, err := t.root.Lstat(file.Name); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if !t.holds(file) {
		return errNotOurs
	}
	err := t.root.Remove(file.Name)
	for dir := path.Dir(file.Name); err == nil && dir != "."; dir = path.Dir(dir) {
		if info, err := t.root.Lstat(dir); err != nil || !info.IsDir() || t.root.Remove(dir) != nil {
			break
		}
	}
	return err
}

// write replaces a file whole or not at all.
func (t *tree) write(name string, content io.Reader) (file crawl.File, err error) {
	partial, out, err := t.createBeside(name)
	if err == nil {
		sum := xxh3.New()
		file.Size, err = io.Copy(io.MultiWriter(out, sum), content)
		if file.Folder, file.Name, file.Sum = t.folder, name, sum.Sum64(); err == nil {
			err = t.root.Rename(partial, name) // while it is locked
		}
		if err != nil {
			_ = t.root.Remove(partial)
		}
		err = errors.Join(err, out.Close())
	}
	if err != nil {
		return crawl.File{}, fmt.Errorf("saving under %s: %w", t.root.Name(), err)
	}
	return file, nil
}

// createBeside returns an empty file that no other crawl is writing. No page's name
// begins with a dot, and the names are few, so that what a kill has left is used again.
func (t *tree) createBeside(name string) (partial string, out *os.File, err error) {
	dir, base := path.Split(name)
	if err := t.root.MkdirAll(dir, 0o777); err != nil {
		return "", nil, err
	}
	for n := range maxWriters {
		if partial = dir + "." + base + ".part"; n > 0 {
			partial += strconv.Itoa(n)
		}
		if out, err = t.root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|exclusiveUnlessLocked, 0o666); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", nil, err
		}
		if !lockedByAnother(out) {
			// Its last writer may have renamed it since it was opened.
			ours, errOurs := out.Stat()
			if named, err := t.root.Lstat(partial); errOurs == nil && err == nil && os.SameFile(ours, named) && (ours.Size() == 0 || out.Truncate(0) == nil) {
				return partial, out, nil
			}
		}
		_ = out.Close() // nothing was written
	}
	return "", nil, fmt.Errorf("too many crawls are writing %s", name)
}

const (
	extension  = ".md"
	indexName  = "index"
	maxWriters = 100
	// File systems allow 255 bytes in a name, and some only 1,024 in a path.
	maxNameLength = 120
	maxDirLength  = 500
)

var (
	plainName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]*[a-z0-9_-])?$`)
	plainHost = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*)(?::(\d+))?$`)
	// A version such as 3.11 is more often a folder than a file.
	fileExtension = regexp.MustCompile(`\.(tar\.)?\d?[A-Za-z][A-Za-z0-9]{0,7}$`)
	// Windows takes these for devices, whatever follows a dot.
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
	hashDigits = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")
)

// typeExtensions is not the system's table, so that a path is the same on every machine.
var typeExtensions = map[string]string{
	"text/html": ".html", "application/xhtml+xml": ".xhtml", "text/css": ".css", "text/javascript": ".js", "application/javascript": ".js",
	"text/plain": ".txt", "text/csv": ".csv", "text/markdown": ".md", "text/xml": ".xml", "application/xml": ".xml",
	"application/json": ".json", "application/pdf": ".pdf", "application/zip": ".zip", "image/svg+xml": ".svg",
	"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "image/avif": ".avif",
}

// treePath maps a normalised URL to a relative path, such as
// example.com/docs/intro.html.md. It need not know other URLs to keep
// them apart, even where case or Unicode form is ignored: a part of the URL is
// either plain lower-case ASCII, or gets "~" and a hash of its exact spelling.
func treePath(pageURL string) string {
	dir, rest := splitPath(pageURL, func(name string) bool { return strings.HasSuffix(name, extension) })
	if rest == "" {
		return dir + "/" + indexName + extension
	}
	return dir + "/" + safeName(rest, rest != indexName) + extension
}

// downloadPath is treePath for a body. A plain file name stays as it is. Any
// other gets its hash before an extension: its own, or one for its type.
func downloadPath(bodyURL, contentType string) string {
	dir, rest := splitPath(bodyURL, fileExtension.MatchString)
	name, _, _ := strings.Cut(rest, "?")
	own := fileExtension.FindString(name)
	if own != "" && safeName(rest, true) == rest {
		return dir + "/" + rest
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	label := cmp.Or(strings.TrimSuffix(name, own), indexName) + rest[len(name):]
	return dir + "/" + hashedName(label, rest) + cmp.Or(own, typeExtensions[mediaType], ".bin")
}

// splitPath returns the folder for a URL, and the rest of the URL, still to be
// named. A folder must not take a name for which isFile holds.
func splitPath(pageURL string, isFile func(name string) bool) (dir, rest string) {
	scheme, rest, _ := strings.Cut(pageURL, "://")
	rest, query, hasQuery := strings.Cut(rest, "?")
	host, rest, _ := strings.Cut(rest, "/")

	dir = hostFolder(scheme, host)
	for len(dir) < maxDirLength {
		segment, after, more := strings.Cut(rest, "/")
		if !more {
			break
		}
		dir, rest = dir+"/"+safeName(segment, !isFile(segment)), after
	}
	if hasQuery {
		rest += "?" + query
	}
	return dir, rest
}

// hostFolder gives the bare name to https on its usual port, and a name with a
// port to http.
func hostFolder(scheme, host string) string {
	parts := plainHost.FindStringSubmatch(host)
	switch {
	case parts != nil && scheme == "https" && parts[2] == "":
		return safeName(host, true)
	case parts != nil && scheme == "http" && parts[2] == "":
		return safeName(host+"_80", true)
	case parts != nil && scheme == "http":
		return safeName(parts[1]+"_"+parts[2], true)
	}
	return hashedName(host, scheme+"://"+host)
}

func safeName(part string, mayBePlain bool) string {
	if mayBePlain && len(part) <= maxNameLength && plainName.MatchString(part) && !deviceName.MatchString(part) {
		return part
	}
	return hashedName(part, part)
}

// hashedName returns what is readable of label, and 80 bits of identity's hash.
func hashedName(label, identity string) string {
	if decoded, err := url.PathUnescape(label); err == nil {
		label = decoded
	}
	label = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune(".-=", r) {
			return r
		}
		return '_'
	}, label)
	label = strings.TrimLeft(strings.ToValidUTF8(label[:min(len(label), maxNameLength)], ""), ".-")
	if label == "" || deviceName.MatchString(label) {
		label = "_" + label
	}
	sum := sha256.Sum256([]byte(identity))
	return label + "~" + hashDigits.EncodeToString(sum[:10])
}
