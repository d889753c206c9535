package main

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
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

// A process is a running command, whose output can be read at any time.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr sharedBuffer
	ended          chan struct{}
}

// start runs the command with args.
func start(t *testing.T, args ...string) *process {
	t.Helper()
	return startCommand(t, exec.CommandContext(t.Context(), "autothrottle", args...))
}

func startCommand(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{cmd: cmd, ended: make(chan struct{})}
	cmd.Env = append(append(os.Environ(), cmd.Env...), "GORACE=atexit_sleep_ms=0")
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	cmd.Stderr = &p.stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // expect checks the exit code
		close(p.ended)
	}()
	t.Cleanup(func() { <-p.ended })
	return p
}

// await returns when ready says so, and fails if the process ends first.
func (p *process) await(t *testing.T, ready func() bool) {
	t.Helper()
	for patience := time.After(time.Minute); !ready(); {
		select {
		case <-p.ended:
			t.Fatalf("%v ended early:\n%s", p.cmd.Args, &p.stderr)
		case <-patience:
			t.Fatalf("%v never got there:\n%s", p.cmd.Args, &p.stderr)
		case <-time.After(time.Millisecond):
		}
	}
}

// signalAt signals the process once server has had so many requests in all.
func (p *process) signalAt(t *testing.T, server *throttletest.Server, requests int, signal os.Signal) {
	t.Helper()
	p.await(t, func() bool { return server.Stats().Requests >= requests })
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// expect waits for the process to exit with code, having said all the phrases on standard error.
func (p *process) expect(t *testing.T, code int, phrases ...string) *process {
	t.Helper()
	<-p.ended
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("%v: exit code %d, want %d:\n%s", p.cmd.Args, got, code, &p.stderr)
	}
	for _, phrase := range phrases {
		if !p.stderr.contains(phrase) {
			t.Errorf("%v did not say %q:\n%s", p.cmd.Args, phrase, &p.stderr)
		}
	}
	return p
}

type sharedBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p...)
	return len(p), nil
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}

func (b *sharedBuffer) contains(phrase string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bytes.Contains(b.text, []byte(phrase))
}
