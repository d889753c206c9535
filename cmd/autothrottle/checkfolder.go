package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// checkedFolder is the folder that check reads, if it reads one.
type checkedFolder struct {
	base      string
	cleanURLs bool

	root *os.Root
	site *folder.Site
	// lacksExtension is set once a broken link has been seen that --clean-urls would mend.
	lacksExtension bool
}

func (c *checkedFolder) flags(f *pflag.FlagSet) {
	f.StringVar(&c.base, "base", "", "the `URL` that the folder is published at; links below it lead to its files")
	f.BoolVar(&c.cleanURLs, "clean-urls", false, "in a folder, let /page lead to page.html, as GitHub Pages does")
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// open reports whether the arguments name a folder, and if so puts it in config.
// What can be read as a URL is one, unless a flag for folders is given.
func (c *checkedFolder) open(args, lists []string, config *crawl.Config) (found bool, err error) {
	flagged := c.base != "" || c.cleanURLs
	i := slices.IndexFunc(args, func(arg string) bool {
		_, notURL := weburl.ParseTyped(arg)
		return notURL != nil && (strings.HasPrefix(arg, ".") || filepath.IsAbs(arg)) || (notURL != nil || flagged) && isDir(arg)
	})
	switch {
	case i < 0 && flagged:
		return false, errors.New("--base and --clean-urls need a folder to check, such as ./public")
	case i < 0:
		return false, nil
	case len(args) > 1 || len(lists) > 0:
		return false, fmt.Errorf("%s is checked as a site of its own, so give no other folder or URL with it", args[i])
	}
	if info, err := os.Stat(args[i]); err == nil && !info.IsDir() {
		return false, fmt.Errorf("%s is a file; name the site's folder, or read a list of URLs with -i %[1]s", args[i])
	}
	if c.root, err = os.OpenRoot(args[i]); err != nil {
		return false, err
	}
	if c.site, err = folder.New(folder.Files(c.root), cmp.Or(c.base, folder.DefaultURL), c.cleanURLs); err != nil {
		return false, fmt.Errorf("--base: %w", err)
	}
	config.Folder = &crawl.Folder{Files: folder.Files(c.root), URL: c.base, CleanURLs: c.cleanURLs}
	return true, nil
}

func (c *checkedFolder) close() {
	if c.root != nil {
		_ = c.root.Close() // it was only read
	}
}

// withPaths names the folder's files by their paths, in place of their URLs.
func (c *checkedFolder) withPaths(link crawl.BadLink) crawl.BadLink {
	if c.site.Holds(link.URL) && link.Status == http.StatusNotFound {
		_, err := c.root.Stat(c.site.Name(link.URL) + ".html")
		c.lacksExtension = c.lacksExtension || err == nil && !c.cleanURLs
	}
	if c.site.Holds(link.URL) && errors.Is(link.Err, crawl.ErrNoFragment) {
		link.URL = link.FinalURL // so that a file has one name
	}
	link.URL, link.FinalURL = c.path(link.URL), c.path(link.FinalURL)
	for i := range link.Places {
		link.Places[i].Page = c.path(link.Places[i].Page)
	}
	return link
}

func (c *checkedFolder) path(u string) string {
	page, fragment, hasFragment := strings.Cut(u, "#")
	if !c.site.Holds(page) {
		return u
	}
	name := c.site.Name(page)
	path := filepath.Join(c.root.Name(), filepath.FromSlash(name))
	if strings.HasSuffix(name, "/") {
		path += string(filepath.Separator)
	}
	if hasFragment {
		path += "#" + fragment
	}
	return path
}

func (c *checkedFolder) cleanURLsHint() error {
	if !c.lacksExtension {
		return nil
	}
	return errors.New("some only lack .html; if the site's host adds that, use --clean-urls")
}

// folderHint is for a start URL that failed, and is also the name of a folder.
func folderHint(starts []string, err error) error {
	if len(starts) != 1 || !errors.Is(err, crawl.ErrNoStart) || !isDir(starts[0]) {
		return nil
	}
	return fmt.Errorf("%s was read as a URL; to check the folder, write ./%[1]s", starts[0])
}
