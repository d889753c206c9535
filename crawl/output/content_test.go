package output_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/crawl/output"
)

func TestPagesPostedToOneURLHaveTheirOwnFiles(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) > "p=3" {
			w.WriteHeader(http.StatusNotFound)
		} else {
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, "<main><h1>Tides</h1><p>The heights for %s.</p></main>", body)
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	crawler, err := output.New(crawl.Config{Start: []string{server.URL}, Data: []byte("p=1"), Next: []string{"p=+1"}, IgnoreRobots: true},
		output.Options{Records: filepath.Join(dir, "rows.jsonl"), Save: filepath.Join(dir, "md"), Download: filepath.Join(dir, "files")})
	if err == nil {
		_, err = crawler.Run(t.Context())
	}
	if got := files(dir); err != nil || len(got) != 6 {
		t.Errorf("got %v (%v), want 3 pages saved and 3 downloaded", got, err)
	}
}
