package output

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"unicode"
)

// A Tree is a folder with a Markdown file for each page. It is safe for
// concurrent use, and follows no symbolic link that leaves the folder.
type Tree struct{ root *os.Root }

// OpenTree opens the folder dir, and creates it if need be.
func OpenTree(dir string) (*Tree, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &Tree{root}, err
}

// Save replaces the file for a URL, whole or not at all, and returns its path
// within the tree.
func (t *Tree) Save(pageURL, markdown string) (string, error) {
	name := treePath(pageURL)
	dir, base := path.Split(name)
	// No page's name begins with a dot, and a resumed crawl reuses what a kill left.
	partial := dir + "." + base + ".part"
	err := t.root.MkdirAll(dir, 0o777)
	if err == nil {
		if err = t.root.WriteFile(partial, []byte(markdown), 0o666); err != nil {
			_ = t.root.Remove(partial) // it may not exist
		} else {
			err = t.root.Rename(partial, name)
		}
	}
	if err != nil {
		return "", fmt.Errorf("saving under %s: %w", t.root.Name(), err)
	}
	return name, nil
}

// Close releases the folder.
func (t *Tree) Close() error { return t.root.Close() }

const (
	extension = ".md"
	indexName = "index"
	// File systems allow 255 bytes in a name, and some only 1,024 in a path.
	maxNameLength = 120
	maxDirLength  = 500
)

var (
	plainName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]*[a-z0-9_-])?$`)
	plainHost = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*)(?::(\d+))?$`)
	// Windows takes these for devices, whatever follows a dot.
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
	hashDigits = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")
)

// treePath maps a normalised URL to a relative path, such as
// example.com/docs/intro.html.md. It needs no memory of other URLs to keep
// them apart, even where case or Unicode form is ignored: a part of the URL is
// either plain lower-case ASCII, or gets "~" and a hash of its exact spelling.
func treePath(pageURL string) string {
	scheme, rest, _ := strings.Cut(pageURL, "://")
	rest, query, hasQuery := strings.Cut(rest, "?")
	host, rest, _ := strings.Cut(rest, "/")

	dir := hostFolder(scheme, host)
	for len(dir) < maxDirLength {
		segment, after, more := strings.Cut(rest, "/")
		if !more {
			break
		}
		// A folder must not take the name of a page's file.
		dir, rest = dir+"/"+safeName(segment, !strings.HasSuffix(segment, extension)), after
	}
	if hasQuery {
		rest += "?" + query
	}
	if rest == "" {
		return dir + "/" + indexName + extension
	}
	return dir + "/" + safeName(rest, rest != indexName) + extension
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
