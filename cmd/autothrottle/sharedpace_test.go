package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/redistest"
	"github.com/autothrottle/autothrottle/throttletest"
)

func startSlowSite(t *testing.T, pages int) *throttletest.Server {
	t.Helper()
	site, err := throttletest.Start(throttletest.Config{
		Behavior: throttletest.Behavior{Latency: 20 * time.Millisecond},
		Site:     throttletest.Site{Pages: pages},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(site.Close)
	return site
}

func TestCrawlsShareOneCapOverTLS(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		t.Skip("SSL_CERT_FILE has no effect on this system")
	}
	const pages = 40
	redis, site := redistest.Start(t, redistest.Options{Password: "p@ss/word", TLS: true}), startSlowSite(t, pages)
	var crawls sync.WaitGroup
	for range 3 {
		crawls.Go(func() {
			var stderr bytes.Buffer
			cmd := exec.CommandContext(t.Context(), "autothrottle", "crawl", site.URL,
				"--redis", redis.URL(), "--policy", "fixed", "--max-concurrency", "2")
			cmd.Env, cmd.Stderr = append(os.Environ(), "SSL_CERT_FILE="+redis.CAFile), &stderr
			records, err := cmd.Output()
			if n := bytes.Count(records, []byte("\n")); err != nil || n != pages || strings.Contains(stderr.String(), "Redis") {
				t.Errorf("%d pages, %v; it said:\n%s", n, err, &stderr)
			}
		})
	}
	crawls.Wait()
	if peak := site.Stats().Peak; peak > 2 {
		t.Errorf("%d in flight at once, want at most 2", peak)
	}
}

func TestCrawlAnnouncesAnOutageAndServesMetrics(t *testing.T) {
	t.Parallel()
	redis, site := redistest.Start(t, redistest.Options{Password: "hunter2"}), startSlowSite(t, 1_000_000)
	log, err := os.Create(t.TempDir() + "/stderr")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), "autothrottle", "crawl", site.URL, "--redis", redis.URL(), "--metrics", "0")
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	await := func(pattern string, read func() []byte) string {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if found := regexp.MustCompile(pattern).Find(read()); found != nil {
				return string(found)
			}
		}
		t.Fatalf("no %s in:\n%s", pattern, read())
		return ""
	}
	said := func() []byte {
		text, _ := os.ReadFile(log.Name())
		return text
	}

	url := await(`http://127\.0\.0\.1:\d+/metrics`, said)
	await(`(?s)autothrottle_queued_urls [1-9].*autothrottle_requests_total\{host="127.0.0.1",outcome="success"\} [1-9]`, func() []byte {
		resp, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		return text
	})
	redis.Kill()
	await("lost Redis", said)
	redis.Restart()
	await("Redis is back", said)
	if bytes.Contains(said(), []byte("hunter2")) {
		t.Errorf("the password was printed:\n%s", said())
	}
}
