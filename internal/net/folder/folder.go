// Package folder answers for a site's build folder as a static server would,
// so that its links can be checked before it is published.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// DefaultURL is where a site lies whose address is not known. No real host can have the name.
const DefaultURL = "http://folder.invalid/"

// ErrUnreadable is the error for a file that may exist, such as a symbolic link that leaves the folder.
var ErrUnreadable = errors.New("cannot be read within the folder")

// types are those of the files that can hold links. A check opens no other.
var types = map[string]string{".html": "text/html", ".htm": "text/html", ".xhtml": "application/xhtml+xml", ".css": "text/css"}

// A Site is a folder at a URL. It is safe for concurrent use.
type Site struct {
	files     fs.FS
	base      string // canonical, and ends in a slash
	cleanURLs bool
	rules     []rule
}

// New puts files at the URL base, as a person typed it. With cleanURLs, /page also leads to page.html.
func New(files fs.FS, base string, cleanURLs bool) (*Site, error) {
	base, err := weburl.ParseTyped(base)
	if err != nil {
		return nil, err
	}
	if strings.Contains(base, "?") {
		return nil, errors.New("a folder's URL has no query")
	}
	return &Site{files, strings.TrimSuffix(base, "/") + "/", cleanURLs, readRules(files, weburl.Origin(base))}, nil
}

// Holds reports whether the canonical URL u lies in the site. A nil Site holds none.
func (s *Site) Holds(u string) bool {
	if s == nil {
		return false
	}
	rest, ok := s.cutBase(u)
	return ok && (rest == "" || rest[0] == '/' || rest[0] == '?')
}

// cutBase disregards the scheme, since a site's old links to itself often keep http.
func (s *Site) cutBase(u string) (rest string, ok bool) {
	_, u, _ = strings.Cut(u, "://")
	_, base, _ := strings.Cut(s.base, "://")
	return strings.CutPrefix(u, strings.TrimSuffix(base, "/"))
}

// Name returns the path within the folder that a URL of the site spells.
func (s *Site) Name(u string) string {
	u, _, _ = strings.Cut(u, "#")
	u, _, _ = strings.Cut(u, "?")
	rest, _ := s.cutBase(u)
	name, _ := url.PathUnescape(strings.TrimPrefix(rest, "/")) // a canonical URL has no bad escape
	return name
}

func (s *Site) url(name string) string {
	u, _ := weburl.Resolve(s.base, "./"+(&url.URL{Path: name}).EscapedPath()) // a relative path always resolves
	return u
}

// Pages returns the URL of every HTML file that no rule of _redirects hides.
func (s *Site) Pages() (pages []string, err error) {
	err = fs.WalkDir(s.files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(typeOf(name), "html") {
			if status, _ := s.redirect(s.url(name), name); status == 0 {
				pages = append(pages, s.url(name))
			}
		}
		return err
	})
	return pages, err
}

func typeOf(name string) string { return types[strings.ToLower(path.Ext(name))] }

// RoundTrip answers a check's request for a URL of the site. Every other spelling
// of a file redirects to the one that Pages gives, so that the file is read once.
func (s *Site) RoundTrip(req *http.Request) (*http.Response, error) { return s.answer(req, typeOf) }

// Load answers a browser's request, which needs the content of scripts and data too.
func (s *Site) Load(req *http.Request) (*http.Response, error) {
	return s.answer(req, func(name string) string {
		return cmp.Or(typeOf(name), mime.TypeByExtension(path.Ext(name)), "application/octet-stream")
	})
}

// answer sends no content for a file to which sentAs gives no type.
func (s *Site) answer(req *http.Request, sentAs func(name string) string) (*http.Response, error) {
	u := req.URL.String()
	resp := &http.Response{Proto: "HTTP/1.1", StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}
	name, info, err := s.find(s.Name(u))
	status, to := s.redirect(u, name)
	switch {
	case status >= http.StatusBadRequest:
		resp.StatusCode, err = status, nil
	case status != 0: // a rewrite too, so that its file is read once
		resp.StatusCode, err = http.StatusFound, nil
		resp.Header.Set("Location", to)
	case errors.Is(err, fs.ErrNotExist):
		resp.StatusCode, err = http.StatusNotFound, nil
	case err != nil:
	case sentAs(name) == "":
		resp.Header.Set("Content-Type", "application/octet-stream")
	case typeOf(name) != "" && s.url(name) != u:
		resp.StatusCode = http.StatusMovedPermanently
		resp.Header.Set("Location", s.url(name))
	default:
		resp.Header.Set("Content-Type", sentAs(name))
		resp.ContentLength = info.Size()
		resp.Body, err = s.files.Open(name)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrUnreadable, err.Error())
	}
	return resp, nil
}

// find returns the file that a server would send for a path.
func (s *Site) find(asked string) (string, fs.FileInfo, error) {
	// An escaped slash can hide "..", which must not lead above the root.
	name := path.Join("/", asked)
	choices := []string{name, path.Join(name, "index.html"), path.Join(name, "index.htm")}
	if asked == "" || strings.HasSuffix(asked, "/") {
		choices = choices[1:]
	} else if s.cleanURLs {
		choices = append(choices, name+".html")
	}
	for _, choice := range choices {
		switch info, err := fs.Stat(s.files, choice[1:]); {
		case err == nil && info.Mode().IsRegular():
			return choice[1:], info, nil
		case err != nil && !isMissing(err):
			return "", nil, err
		}
	}
	return "", nil, fs.ErrNotExist
}

func isMissing(err error) bool {
	for _, cause := range []error{fs.ErrNotExist, fs.ErrInvalid, syscall.ENOTDIR, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.ELOOP} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}

// Files returns the files below root. Unlike [os.Root.FS], it opens names that are not UTF-8.
func Files(root *os.Root) fs.FS { return rootFiles{root} }

type rootFiles struct{ root *os.Root }

func (f rootFiles) Open(name string) (fs.File, error) { return f.root.Open(name) }

func (f rootFiles) Stat(name string) (fs.FileInfo, error) { return f.root.Stat(name) }
