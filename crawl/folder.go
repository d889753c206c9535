package crawl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A Folder is a site that a link check reads from files, as a static server would
// answer for them. Its files are not paced, and robots.txt does not govern them.
type Folder struct {
	// Files holds the site. That of an [os.Root] follows no symbolic link out of its folder.
	Files fs.FS
	// URL is where the site is to be published. Links below it lead to its files.
	// Empty means http://folder.invalid/.
	URL string
	// CleanURLs lets /page lead to page.html, as some hosts do.
	CleanURLs bool
}

// fromFolder marks a task that needs no request, because a file answers it.
var fromFolder = &verdict{result: Fetched}

// useFolder makes cfg.Folder, if there is one, the crawl's scope.
func (c *Crawler) useFolder() (err error) {
	f := c.cfg.Folder
	switch {
	case f == nil:
		return nil
	case f.Files == nil || !c.cfg.checksLinks() || len(c.cfg.Start) > 0:
		return &ConfigError{"Folder", "needs Files and OnBadLink, and takes the place of Start"}
	}
	if c.scope.folder, err = folder.New(f.Files, cmp.Or(f.URL, folder.DefaultURL), f.CleanURLs); err != nil {
		return &ConfigError{"Folder", fmt.Sprintf("has a bad URL, %s: %v", quoteTyped(f.URL), err)}
	}
	// Like a site on localhost, it is the user's own. And it has an end.
	c.cfg.AllowPrivate, c.cfg.IgnoreTraps = true, true
	c.cfg.NoParent = false // nothing above it is read anyway
	return nil
}

// startURLs returns the start URLs, which for a folder are all its pages in scope.
func (c *Crawler) startURLs() ([]string, error) {
	if c.scope.folder == nil {
		return c.starts, nil
	}
	pages, err := c.scope.folder.Pages()
	switch {
	case err != nil:
		return nil, err
	case len(pages) == 0:
		return nil, errors.New("the folder holds no HTML file")
	}
	if pages = slices.DeleteFunc(pages, func(u string) bool { return !c.scope.contains([]byte(u)) }); len(pages) == 0 {
		return nil, errors.New("the filters leave none of the folder's HTML files")
	}
	return pages, nil
}

// folderClient returns the client that reads the folder, or nil.
func (c *Crawler) folderClient() *fetch.Client {
	if c.scope.folder == nil {
		return nil
	}
	return fetch.New(fetch.Options{Timeout: c.cfg.Timeout, MaxBodySize: c.cfg.MaxBodySize, Transport: c.scope.folder})
}

// readFile answers t from the folder, whose redirects stay within it.
func (w *worker) readFile(t *task) step {
	a := &w.answer
	for {
		a.request = fetch.Request{Method: t.method(), URL: weburl.WithoutRoute(t.url)}
		if a.err = w.files.Do(w.ctx, &a.request, &a.Response); a.err == nil {
			a.err = a.ReadBody(w.ctx, w.reader.bodyNeeded(t, &a.Response), nil)
		}
		if t.Status, t.lease = a.Status, &a.Lease; !isRedirect(&a.Response) {
			break
		}
		if next := w.redirect(t, a.Header); next.move != askAgain {
			return next
		}
	}
	var moved detour
	switch record, body, err := w.reader.read(t, a); {
	case errors.As(err, &moved):
		if next := w.takeDetour(t, moved); next.move != askAgain {
			return next
		}
		return w.readFile(t)
	case errors.Is(err, folder.ErrUnreadable):
		return w.end(t, verdict{Forbidden, err})
	case err != nil:
		return w.end(t, verdict{Broken, err})
	default:
		return w.deliver(t, record, body)
	}
}
