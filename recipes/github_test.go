package recipes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/autothrottle/autothrottle"
)

func mockGitHub(t *testing.T, answer http.HandlerFunc) *github.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resource, remaining := "core", "4999"
		if strings.HasPrefix(r.URL.Path, "/search/") {
			resource, remaining = "search", "0"
		}
		w.Header().Set("x-ratelimit-resource", resource)
		w.Header().Set("x-ratelimit-remaining", remaining)
		w.Header().Set("x-ratelimit-reset", fmt.Sprint(time.Now().Add(time.Minute).Unix()))
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	client, err := newGitHubClient(github.WithURLs(new(server.URL+"/"), nil))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// hurried has a deadline before any of the mock's waits end, so a call that is held fails at once.
func hurried(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestGitHubsEmptySearchQuotaHoldsOnlySearches(t *testing.T) {
	client := mockGitHub(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	if _, _, err := client.Search.Issues(hurried(t), "bug", nil); err != nil {
		t.Fatal(err)
	}
	if _, _, err := client.Search.Users(hurried(t), "someone", nil); !errors.As(err, new(*autothrottle.DeadlineError)) {
		t.Errorf("a second search gave %v", err)
	}
	if _, _, err := client.Users.Get(hurried(t), "someone"); err != nil {
		t.Errorf("a core call gave %v", err)
	}
}

func TestGitHubsSecondaryLimitIsWaitedOut(t *testing.T) {
	client := mockGitHub(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"message":"You have exceeded a secondary rate limit."}`)
	})
	// The wait would pass the deadline, so this caller gets the refusal, and the next is held.
	if _, resp, err := client.Users.Get(hurried(t), "someone"); err == nil || resp == nil || resp.StatusCode != http.StatusForbidden {
		t.Errorf("the refused call got %v", err)
	}
	_, _, err := client.Users.Get(hurried(t), "someone")
	if held, ok := errors.AsType[*autothrottle.DeadlineError](err); !ok || time.Until(held.Turn) < 30*time.Second {
		t.Errorf("got %v", err)
	}
}
