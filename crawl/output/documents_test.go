package output

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestDocumentsWithoutMarkdownAreCountedOnce(t *testing.T) {
	types := map[string]string{
		"/large": "application/pdf", "/small": "application/pdf", "/large.docx": "application/octet-stream",
		"/large.png": "image/png", "/missing": "application/pdf",
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", types[r.URL.Path])
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		if strings.HasPrefix(r.URL.Path, "/large") {
			_, _ = w.Write(make([]byte, 200_000))
		}
	}))
	defer server.Close()
	cfg := crawl.Config{IgnoreRobots: true}
	for name := range types {
		cfg.Start = append(cfg.Start, server.URL+name)
	}
	c, err := New(cfg, Options{Markdown: true})
	if err != nil {
		t.Fatal(err)
	}
	summary, err := c.Run(t.Context())
	want := []string{"no Markdown from 3 documents in PDF or another format that is not converted (--download saves them)"}
	if got := c.Warnings(); err != nil || !slices.Equal(got, want) || summary.Notices[crawl.NoticeNotText] > 0 {
		t.Errorf("got %q, %v, %v", got, summary.Notices, err)
	}
}
