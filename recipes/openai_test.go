package recipes

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/autothrottle/autothrottle"
)

func TestOpenAIStreamsThroughRefusalsAndFailures(t *testing.T) {
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		h := w.Header()
		h.Set("x-ratelimit-limit-tokens", "90000")
		h.Set("x-ratelimit-reset-tokens", "200ms")
		switch asked.Add(1) {
		case 20:
			w.WriteHeader(http.StatusInternalServerError)
			return
		case 40:
			w.WriteHeader(529)
			return
		case 1:
			h.Set("x-ratelimit-remaining-tokens", "0")
			h.Set("retry-after-ms", "100")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		h.Set("x-ratelimit-remaining-tokens", "80000")
		h.Set("Content-Type", "text/event-stream")
		for _, event := range []string{
			`{"choices":[{"delta":{"content":"Hel"}}]}`, `{"choices":[{"delta":{"content":"lo"}}]}`,
			`{"choices":[],"usage":{"total_tokens":12}}`, "[DONE]",
		} {
			fmt.Fprintf(w, "data: %s\n\n", event)
			w.(http.Flusher).Flush()
		}
	}))
	defer server.Close()
	client, err := newOpenAIClient(option.WithBaseURL(server.URL), option.WithAPIKey("none"))
	if err != nil {
		t.Fatal(err)
	}

	const calls = 100 // more than may be in flight, so each must give up its place
	var callers sync.WaitGroup
	for range calls {
		callers.Go(func() {
			var answer strings.Builder
			if err := chat(t.Context(), client, "a-model", "Hi", &answer); err != nil || answer.String() != "Hello" {
				t.Errorf("got %q, %v", &answer, err)
			}
		})
	}
	callers.Wait()
	err = chat(t.Context(), client, "a-model", strings.Repeat("long", 100_000), new(strings.Builder))
	if !errors.As(err, new(*autothrottle.CostError)) || asked.Load() != calls+3 {
		t.Errorf("after %d requests, a prompt that cannot fit gave %v", asked.Load(), err)
	}
}

func TestOpenAIOutOfCreditIsTheSDKsOwnError(t *testing.T) {
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"error":{"message":"No credit.","type":"insufficient_quota","code":"insufficient_quota"}}`)
	}))
	defer server.Close()
	client, err := newOpenAIClient(option.WithBaseURL(server.URL), option.WithAPIKey("none"))
	if err != nil {
		t.Fatal(err)
	}
	err = chat(t.Context(), client, "a-model", "Hi", new(strings.Builder))
	if refusal, ok := errors.AsType[*openai.Error](err); !ok || refusal.Code != "insufficient_quota" || asked.Load() != 1 {
		t.Errorf("%v after %d requests", err, asked.Load())
	}
}
