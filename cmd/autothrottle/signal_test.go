//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/autothrottle/autothrottle/internal/cli/progress"
)

const killed = -1 // the exit code that os/exec gives for a signal

func TestSignalsFlushAndSetTheExitCode(t *testing.T) {
	t.Parallel()
	for signal, code := range map[os.Signal]int{os.Interrupt: 130, syscall.SIGTERM: 143} {
		server := startSite(t, 1_000_000)
		p := start(t, "crawl", server.URL, "--policy", "fixed")
		p.signalAt(t, server, 50, signal)
		written := jsonURLs(t, p.expect(t, code).stdout.String())
		p.expect(t, code, "Interrupted after", ": "+progress.Plural(len(written), "URL")+" (")
	}
}

// The summary shows that the crawl wound up by itself, within flushTime.
func TestCtrlCWaitsForNeitherAServerNorAPause(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]http.HandlerFunc{
		"silent": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"paused": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "500")
			w.WriteHeader(http.StatusTooManyRequests)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var asked sharedBuffer
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(&asked, r.URL)
				answer(w, r)
			}))
			t.Cleanup(server.Close)
			p := start(t, "crawl", server.URL+"/page", "--ignore-robots")
			p.await(t, func() bool { return asked.contains("/page") })
			if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
				t.Fatal(err)
			}
			p.expect(t, 130, "Interrupted after", "With --state DIR")
		})
	}
}

func pipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = reader.Close()
		_ = writer.Close()
	})
	return reader, writer
}

func TestCtrlCEndsACrawlThatNobodyReads(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "<html><h1>%s</h1>", strings.Repeat("more than a pipe holds ", 20_000))
	}))
	t.Cleanup(server.Close)
	reader, writer := pipe(t)
	cmd := exec.CommandContext(t.Context(), "autothrottle", "crawl", server.URL, "--ignore-robots", "--field", "a=h1")
	cmd.Stdout = writer
	p := startCommand(t, cmd)
	_ = writer.Close()
	if _, err := reader.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	p.expect(t, 130)
}

func TestAClosedPipeEndsTheCrawlInOneLine(t *testing.T) {
	t.Parallel()
	reader, writer := pipe(t)
	_ = reader.Close()
	cmd := exec.CommandContext(t.Context(), "autothrottle", "crawl", startSite(t, 1_000_000).URL)
	cmd.Stdout = writer
	if p := startCommand(t, cmd).expect(t, 1, "output failed", "broken pipe"); p.stderr.contains("Stopped") {
		t.Errorf("it said:\n%s", &p.stderr)
	}
}

func TestAKilledCrawlEndsWithEachPageOnce(t *testing.T) {
	t.Parallel()
	const pages = 900
	for seed, name := range []string{"pages.jsonl", "pages.csv"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, dir := startSite(t, pages), t.TempDir()
			records, archive := filepath.Join(dir, name), filepath.Join(dir, "site.warc.gz")
			args := []string{"crawl", server.URL, "--policy", "fixed", "--state", filepath.Join(dir, "state"), "-o", records, "--warc", archive}
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			for run := range 5 {
				// The rate leaves time to kill it before it finishes, on a busy machine too.
				p := start(t, append(args, "--max-rate", "300/s")...)
				p.signalAt(t, server, 130*run+1+random.IntN(130), os.Kill)
				p.expect(t, killed)
			}
			start(t, args...).expect(t, 0, "Finished")
			expectEachOnce(t, recordedURLs(t, records), pages)
			expectEachOnce(t, archivedURLs(t, archive), pages)
		})
	}
}

func TestACrawlResumesAfterAFullDisk(t *testing.T) {
	t.Parallel()
	const pages = 600
	dir := t.TempDir()
	records, archive := filepath.Join(dir, "pages.jsonl"), filepath.Join(dir, "site.warc")
	args := []string{"crawl", startSite(t, pages).URL, "--policy", "fixed", "--state", filepath.Join(dir, "state"), "-o", records, "--warc", archive}
	// The limit is in blocks of 512 or 1,024 bytes, depending on the shell.
	for _, blocks := range []string{"1", "200", "500"} {
		limited := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `ulimit -f $0; exec autothrottle "$@"`, blocks}, args...)...)
		startCommand(t, limited).expect(t, 1, "file too large")
	}
	start(t, args...).expect(t, 0, "in previous runs")
	expectEachOnce(t, recordedURLs(t, records), pages)
	expectEachOnce(t, archivedURLs(t, archive), pages)
}

func TestASecondProcessIsRefusedTheState(t *testing.T) {
	t.Parallel()
	server := startSite(t, 1_000_000)
	args := []string{"crawl", server.URL, "--max-rate", "20/s", "--state", t.TempDir()}
	first := start(t, args...)
	first.await(t, func() bool { return server.Stats().Requests > 0 })
	start(t, args...).expect(t, 1, "another process")
	first.signalAt(t, server, 0, os.Interrupt)
	first.expect(t, 130, "Run the same command to resume.")
}
