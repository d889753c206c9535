//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/throttletest"
)

func startSite(t *testing.T, pages int) *throttletest.Server {
	t.Helper()
	server, err := throttletest.Start(throttletest.Config{
		Behavior: throttletest.Behavior{Latency: 5 * time.Millisecond},
		Site:     throttletest.Site{Pages: pages},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// signalAfter runs a crawl of server, and signals it once the server has had more requests.
func signalAfter(t *testing.T, server *throttletest.Server, requests int, signal os.Signal, args ...string) (cmd *exec.Cmd, stdout, stderr string) {
	t.Helper()
	requests += server.Stats().Requests
	var out, errs bytes.Buffer
	cmd = exec.CommandContext(t.Context(), "autothrottle", append([]string{"crawl", server.URL, "--policy", "fixed"}, args...)...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for server.Stats().Requests < requests {
		select {
		case <-ended:
			return cmd, out.String(), errs.String()
		case <-time.After(time.Millisecond):
		}
	}
	_ = cmd.Process.Signal(signal) // it may just have finished
	<-ended
	return cmd, out.String(), errs.String()
}

// distinctURLs fails unless every line is a whole record of a URL of its own.
func distinctURLs(t *testing.T, records string) int {
	t.Helper()
	seen := map[string]bool{}
	for line := range strings.Lines(records) {
		var record struct{ URL string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || seen[record.URL] || !strings.HasSuffix(line, "\n") {
			t.Fatalf("torn or repeated: %q (%v)", line, err)
		}
		seen[record.URL] = true
	}
	return len(seen)
}

func TestSignalsFlushAndSetTheExitCode(t *testing.T) {
	t.Parallel()
	for signal, want := range map[os.Signal]int{os.Interrupt: 130, syscall.SIGTERM: 143} {
		cmd, stdout, stderr := signalAfter(t, startSite(t, 1_000_000), 50, signal)
		if got := cmd.ProcessState.ExitCode(); got != want || !strings.Contains(stderr, "Interrupted after") {
			t.Errorf("%v: exit code %d, want %d; it said:\n%s", signal, got, want, stderr)
		}
		if distinctURLs(t, stdout) == 0 {
			t.Errorf("%v: no record was written", signal)
		}
	}
}

func TestAKilledCrawlEndsWithEachPageOnce(t *testing.T) {
	t.Parallel()
	const pages = 900
	server, dir := startSite(t, pages), t.TempDir()
	records := filepath.Join(dir, "pages.jsonl")
	args := []string{"--state", filepath.Join(dir, "state"), "-o", records}
	for _, requests := range []int{1, 170, 60, 230} {
		signalAfter(t, server, requests, os.Kill, args...)
	}
	signalAfter(t, server, 90, os.Interrupt, args...)
	if cmd, _, stderr := signalAfter(t, server, 10*pages, os.Kill, args...); !cmd.ProcessState.Success() {
		t.Fatalf("the last run failed: %s", stderr)
	}
	written, err := os.ReadFile(records)
	if err != nil {
		t.Fatal(err)
	}
	if got := distinctURLs(t, string(written)); got != pages {
		t.Errorf("%d pages, want %d", got, pages)
	}
}
