package output_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/crawl/output"
)

// fivePages answers as the site did from which each release fetched three pages into testdata:
//
//	autothrottle crawl http://a.test --state state --field h=h1 --max-pages 3 -o pages.csv --warc a.warc
type fivePages struct{ downloads int }

func (s *fivePages) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	switch w.Header().Set("ETag", `"1"`); {
	case r.URL.Path == "/robots.txt":
		w.WriteHeader(http.StatusNotFound)
	case r.Header.Get("If-None-Match") != "":
		w.WriteHeader(http.StatusNotModified)
	default:
		s.downloads++
		fmt.Fprintf(w, `<!doctype html><html><head><title>%s</title></head><body><h1>%[1]s</h1><a href="/0">0</a><a href="/1">1</a><a href="/2">2</a><a href="/3">3</a></body></html>`, r.URL.Path)
	}
	return w.Result(), nil
}

func onLoopback(context.Context, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func TestACrawlBegunByAReleaseResumesAndRefreshes(t *testing.T) {
	for _, release := range []string{"ab4cac2", "021c03c"} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", release))); err != nil {
				t.Fatal(err)
			}
			o := output.Options{Records: filepath.Join(dir, "pages.csv"), Fields: []string{"h=h1"}, WARC: filepath.Join(dir, "a.warc")}
			// The first refresh downloads the release's pages once more, as their fields were not stored.
			for run, downloads := range []int{2, 3, 0} {
				site, change := new(fivePages), map[bool]string{true: "unchanged"}[run > 0]
				crawler, err := output.New(crawl.Config{
					Start: []string{origin}, State: filepath.Join(dir, "state"), Refresh: run > 0, Concurrency: 1,
					Network: crawl.Network{Transport: site, Resolve: onLoopback},
				}, o)
				if err == nil {
					_, err = crawler.Run(t.Context())
				}
				rows := readRows(t, o.Records)
				if err != nil || site.downloads != downloads || len(rows) != 5 {
					t.Fatalf("%s, run %d: %v, %d downloads, rows %v", release, run, err, site.downloads, rows)
				}
				for _, row := range rows {
					if origin+row["h"] != row["url"] || row["change"] != change {
						t.Errorf("%s, run %d: %v", release, run, row)
					}
				}
			}
			if archive, _ := os.ReadFile(o.WARC); strings.Count(string(archive), "<h1>") != 5+3 {
				t.Errorf("%s: the archive holds %d pages", release, strings.Count(string(archive), "<h1>"))
			}
		})
	}
}
