package redisgate_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

// An example cannot skip itself when there is no Redis, so a test runs it.
func TestExample(t *testing.T) {
	server := redistest.Start(t, redistest.Options{})
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer site.Close()
	t.Setenv("REDIS_URL", server.URL())
	t.Setenv("PAGE_URL", site.URL)
	Example()
	if server.Client().Exists(t.Context(), "autothrottle:pace:v1:{host:127.0.0.1}:state").Val() != 1 {
		t.Error("the request did not pass through Redis")
	}
}
