package crawl

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// What a crawl says of the folders above its start with [Config.NoParent], and without it.
const (
	LimitParent  Limit  = "outside the start URL's folder"
	NoticeParent Notice = "outside the start URL's folder"
)

// folderNote starts a note that adds a folder to the scope.
const folderNote = "folder "

func folderOf(path string) string { return path[:strings.LastIndexByte(path, '/')+1] }

// namedFolder returns the folder that a start URL's path surely names. "/docs/v2"
// may also be a page in "/docs/", which only its answer tells.
func namedFolder(path string) string {
	if name := path[len(folderOf(path)):]; name != "" && !fileName.MatchString(name) {
		return path + "/"
	}
	return folderOf(path)
}

var fileName = regexp.MustCompile(`\.[A-Za-z]{2,5}\d?$`)

// addFolder reports whether the folder is new.
func (s *scope) addFolder(host, folder string) bool {
	return s.cfg.NoParent && s.addKey(s.folders, s.hostKey(host)+folder)
}

// widenFolders adds the folders of a start URL, and of the URL that it has led to.
func (s *scope) widenFolders(f frontier.Frontier, start, final string) error {
	named, path := namedFolder(weburl.Path(start)), weburl.Path(final)
	folders := []string{named}
	if !strings.HasPrefix(path, named) {
		folders = append(folders, folderOf(path))
	}
	for _, folder := range folders {
		if s.addFolder(weburl.Host(final), folder) {
			if err := f.Announce(folderNote + weburl.Host(final) + folder); err != nil {
				return err
			}
		}
	}
	return nil
}

// below reports whether u lies in one of the folders, as it always does without NoParent.
func (s *scope) below(u []byte) bool {
	if !s.cfg.NoParent {
		return true
	}
	path := string(weburl.Path(u)) + "/" // a link to a folder may lack the slash
	s.mu.RLock()
	defer s.mu.RUnlock()
	for host, more := bytes.TrimSuffix(weburl.Host(u), []byte(".")), true; more; more = more && s.cfg.Subdomains {
		for folder := path; folder != ""; folder = folderOf(folder[:len(folder)-1]) {
			if s.folders[string(host)+folder] {
				return true
			}
		}
		_, host, more = bytes.Cut(host, []byte("."))
	}
	return false
}

// noticeParent counts a page above the folder at which an unfiltered crawl began.
func (r *reader) noticeParent(t *task, page *Page) {
	if folder := r.scope.soleFolder; folder != "" && page.isHTML && page.Result == Fetched && !t.Start &&
		!strings.HasPrefix(weburl.Path(t.url), folder) && weburl.Path(t.url)+"/" != folder {
		r.tally.notice(NoticeParent)
	}
}

// soleFolder returns the folder that a crawl may have been meant to stay in, or "".
func soleFolder(cfg *Config, starts []string) string {
	if len(starts) > 1 || cfg.NoParent || len(cfg.Include)+len(cfg.Follow) > 0 || cfg.Sitemaps || cfg.checksLinks() {
		return ""
	}
	if path := weburl.Path(starts[0]); folderOf(path) != "/" && (path == folderOf(path) || strings.HasSuffix(path, "/index.html")) {
		return folderOf(path)
	}
	return ""
}
