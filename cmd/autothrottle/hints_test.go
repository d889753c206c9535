package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/crawl/output"
	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/redisjob"
)

func TestEachKindLeftBehindGetsItsAdvice(t *testing.T) {
	left := crawl.Summary{Records: 3, Unanswered: 3, Results: map[crawl.Result]int{crawl.Throttled: 1, crawl.Blocked: 1, crawl.Deferred: 1}}
	got := strings.Join(new(crawlOptions).hints(left, nil), "\n")
	for _, want := range []string{"Throttled URLs", "Blocked URLs", "the deferred URLs", "--retry-failed"} {
		if !strings.Contains(got, want) {
			t.Errorf("no word of %q in:\n%s", want, got)
		}
	}
	if got := new(crawlOptions).hints(crawl.Summary{Records: 3}, nil); got != nil {
		t.Errorf("advice after a clean crawl: %q", got)
	}
}

func TestAssetsAreAdvisedOnlyForPagesThatWereNotRendered(t *testing.T) {
	for rendered, want := range []string{"Pages replay", "Pages that were not rendered replay", ""} {
		hints := (&crawlOptions{output: output.Options{WARC: "a.warc"}}).hints(crawl.Summary{Rendered: rendered, Results: map[crawl.Result]int{crawl.Fetched: 2}}, nil)
		if got, _, _ := strings.Cut(strings.Join(hints, "\n"), " without"); got != want {
			t.Errorf("with %d of 2 pages rendered: %q", rendered, hints)
		}
	}
}

func TestNoAdviceToResumeALostJob(t *testing.T) {
	for _, err := range []error{redisjob.ErrDamaged, redisjob.ErrNotFound} {
		if got := (&crawlOptions{job: "a"}).hints(crawl.Summary{}, err); got != nil {
			t.Errorf("%v: %q", err, got)
		}
	}
}

func TestLimitsAreNamedInTheSummary(t *testing.T) {
	page := strings.Repeat("<", extract.MaxTags+1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, page)
	}))
	defer server.Close()
	start(t, "crawl", "--ignore-robots", "--markdown", server.URL).expect(t, 0, "no Markdown from 1 page past the limit of 1,500,000 elements")
	start(t, "crawl", "--ignore-robots", "--max-body-size=1MB", server.URL).expect(t, 1, tooLargeHint)
}
