//go:build unix

package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("AUTOTHROTTLE_REQUIRE_TOOLS") == "1" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// startEcho starts an HTTPS server that refuses the first request for /limited, and echoes the others.
func startEcho(t *testing.T) (url, caFile string) {
	t.Helper()
	var refused atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/limited" && !refused.Swap(true) {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		fmt.Fprintf(w, "%s %s\n", r.Method, body)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// withoutProxies returns a command that has none of this machine's proxy variables, and no terminal.
func withoutProxies(t *testing.T, args ...string) *exec.Cmd {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		args = append([]string{"-u", name, "-u", strings.ToLower(name)}, args...)
	}
	cmd := exec.CommandContext(t.Context(), "env", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd
}

func startRun(t *testing.T, args ...string) *process {
	t.Helper()
	return startCommand(t, withoutProxies(t, append([]string{"autothrottle", "run"}, args...)...))
}

func (p *process) printed(t *testing.T, want string) {
	t.Helper()
	if got := p.stdout.String(); got != want {
		t.Errorf("%v printed %q, want %q", p.cmd.Args, got, want)
	}
}

func TestRunCarriesRealClients(t *testing.T) {
	t.Parallel()
	for _, client := range [][]string{
		{"curl", "-fsS", "-d", "body"},
		{"curl", "-fsS", "--http1.1", "-H", "Transfer-Encoding: chunked", "-H", "Expect: 100-continue", "-d", "body"},
		{"curl", "-fsS", "--http1.0", "-d", "body"},
		{"wget", "-qO-", "--post-data=body"},
		{"python3", "-c", `import ssl, sys, urllib.request
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
print(urllib.request.urlopen(sys.argv[1], b"body", context=strict).read().decode(), end="")`},
	} {
		t.Run(client[0], func(t *testing.T) {
			t.Parallel()
			needProgram(t, client[0])
			url, ca := startEcho(t)
			args := append([]string{"--ca-file", ca, "--max-delay", "50ms", "--"}, client...)
			startRun(t, append(args, url+"/limited")...).expect(t, 0, "paced 1 request", "2 sent, 1 refused").printed(t, "POST body\n")
		})
	}
}

func TestRunExplainsItself(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	for name, c := range map[string]struct {
		flags, script string
		code          int
		says          string
	}{
		"went round":      {"", `curl -sS --noproxy '*' --cacert $2 $1`, 0, "no request"},
		"distrusts us":    {"", `curl -sS --cacert $2 $1`, 60, "does not trust"},
		"bad certificate": {"-q --ca-file=", `curl -fs $1`, 22, "--ca-file"},
		"gave up":         {"--max-rate 1/m", `curl -sS $1; curl -s --max-time 3 $1`, 28, "gave up on 1 request"},
		"slow by itself":  {"--policy fixed", `for i in 1 2 3 4 5; do curl -sS $1; sleep 0.1; done`, 0, "own settings held the pace down"},
		"slowed by a cap": {"--policy fixed --concurrency 1 --max-bandwidth-per-host 20B/s", `curl -sS "$1/[1-5]"`, 0, "held by --concurrency or a bandwidth cap"},
		"slowed by us":    {"--max-rate 2/s", `curl -sS "$1/[1-5]"`, 0, "held at the maximum rate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, ca := startEcho(t)
			args := append([]string{"--ca-file", ca}, strings.Fields(c.flags)...)
			startRun(t, append(args, "sh", "-c", c.script, "sh", url, ca)...).expect(t, c.code, c.says)
		})
	}
}

func TestRunGroupsHostsBehindAnExistingProxy(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	next := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.URL.Host) }))
	defer next.Close()
	cmd := withoutProxies(t, "http_proxy="+next.URL, "autothrottle", "run", "--group-by", "domain", "curl", "-sS", "http://{a,b}.shop.test/")
	startCommand(t, cmd).expect(t, 0, " shop.test: ").printed(t, "a.shop.test\nb.shop.test\n")
}

func TestRunKeepsAnExistingProxyForLoopback(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	serve := func(text string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
		t.Cleanup(server.Close)
		return server.URL
	}
	cmd := withoutProxies(t, "http_proxy="+serve("proxy"), "autothrottle", "run", "curl", "-sS", serve("site"))
	startCommand(t, cmd).expect(t, 0, "paced 1 request").printed(t, "proxy")
}

func TestRunPassesOnInputAndExitCode(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	cmd := withoutProxies(t, "TMPDIR="+temp, "autothrottle", "run", "sh", "-c", `cat; echo oops >&2; grep -rl PRIVATE "$TMPDIR"; exit 7`)
	cmd.Stdin = strings.NewReader("input")
	startCommand(t, cmd).expect(t, 7, "oops").printed(t, "input")
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	startRun(t, "sh", "-c", "kill -PIPE $$").expect(t, 128+int(syscall.SIGPIPE))
	startRun(t, "no-such-program").expect(t, 127, "no-such-program")
	startRun(t, tempFile(t, "")).expect(t, 126, "permission denied")
	startRun(t).expect(t, exitUsage, "no command")
}

func TestTheReportOfAnInterruptedCommandSaysSo(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]bool{"true": false, `trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.1; done`: true} {
		path := filepath.Join(t.TempDir(), "pace.html")
		startRun(t, "--report", path, "sh", "-c", script).expect(t, 0)
		if page, err := os.ReadFile(path); err != nil || strings.Contains(string(page), "This run was interrupted") != want {
			t.Errorf("%s: want interrupted to be %v (%v)", script, want, err)
		}
	}
}

// The command counts its signals, takes longer over them than a crawl may, and still has its proxy.
func TestRunPassesOnEachSignalOnce(t *testing.T) {
	t.Parallel()
	needProgram(t, "python3")
	const script = `import signal, sys, time, urllib.request
got = []
for s in signal.SIGINT, signal.SIGTERM, signal.SIGHUP: signal.signal(s, lambda n, _: got.append(n))
print("ready", file=sys.stderr, flush=True)
while not got: time.sleep(0.01)
time.sleep(2)
print(got, urllib.request.urlopen(sys.argv[1]).status)`
	url, ca := startEcho(t)
	var ends []func()
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		for _, sign := range []int{1, -1} { // the process, or its group
			p := startRun(t, "--ca-file", ca, "python3", "-c", script, url)
			p.await(t, func() bool { return p.stderr.contains("ready") })
			if err := syscall.Kill(sign*p.cmd.Process.Pid, s); err != nil {
				t.Fatal(err)
			}
			ends = append(ends, func() { p.expect(t, 0).printed(t, fmt.Sprintf("[%d] 200\n", s)) })
		}
	}
	for _, end := range ends {
		end()
	}
}

func TestRunInATerminalPassesOnEachSignalOnce(t *testing.T) {
	t.Parallel()
	needProgram(t, "python3")
	const command = `import os, signal, time
for s in signal.SIGINT, signal.SIGTERM: signal.signal(s, lambda n, _: os.write(1, b"<%d>" % n))
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"."))
os.write(1, b".")
time.sleep(60)`
	// SIGUSR1 marks the end of each step, since it is passed on after the signal before it.
	const terminal = `import os, pty, re, signal, sys, time
pid, tty = pty.fork()
if pid == 0: os.execvp("autothrottle", ["autothrottle", "run", "python3", "-c", sys.argv[1]])
signal.alarm(50)
def until(end):
    text = b""
    while end not in text: text += os.read(tty, 100)
    return text
until(b".")
for send in (lambda: os.write(tty, b"\x03"), lambda: os.kill(pid, 2), lambda: os.killpg(pid, 15), lambda: os.kill(pid, 15), lambda: os.write(tty, b"\x03")):
    send()
    text = until(b">")
    time.sleep(0.2)
    os.kill(pid, signal.SIGUSR1)
    print(*map(int, re.findall(rb"<(\d+)>", text + until(b"."))), end=";")
os.killpg(pid, signal.SIGHUP)`
	startCommand(t, withoutProxies(t, "python3", "-c", terminal, command)).expect(t, 0).printed(t, "2;2;15;15;2;")
}

func startProxy(t *testing.T, variable string, args ...string) *process {
	t.Helper()
	p := startCommand(t, withoutProxies(t, append([]string{passwordVariable + "=" + variable, "autothrottle", "proxy"}, args...)...))
	p.await(t, func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	return p
}

func (p *process) terminate(t *testing.T, phrases ...string) {
	t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	p.expect(t, 0, phrases...)
}

func TestProxyAsAService(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	url, ca := startEcho(t)
	dir, config := filepath.Join(t.TempDir(), "it's here"), tempFile(t, "max-rate = '1/h'\nlisten = '0'\n")
	trace, report := filepath.Join(t.TempDir(), "trace"), filepath.Join(t.TempDir(), "report")
	p := startProxy(t, "SECRET-word", "--ca-file", ca, "--authority-dir", dir, "--config", config, "--metrics", "0", "--trace", trace, "--report", report, "--debug")
	fetch := func() *process {
		script := p.stdout.String() + `curl -fsS -H 'Authorization: SECRET' -d SECRET "$0/page?key=SECRET"`
		return startCommand(t, withoutProxies(t, passwordVariable+"=SECRET-word", "sh", "-c", script, url))
	}
	fetch().expect(t, 0).printed(t, "POST SECRET\n")
	fetch().expect(t, 22, "429")

	if err := os.WriteFile(config, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_ = p.cmd.Process.Signal(syscall.SIGHUP)
	p.await(t, func() bool { return p.stderr.contains("Reread") })
	fetch().expect(t, 0)

	metrics := startCommand(t, withoutProxies(t, "curl", "-fsS", regexp.MustCompile(`http://\S+/metrics`).FindString(p.stderr.String()))).expect(t, 0)
	p.terminate(t, "paced 3 requests", "1 request got our 429")
	traced, _ := os.ReadFile(trace)
	charted, _ := os.ReadFile(report)
	for name, text := range map[string]string{
		"trace": string(traced), "report": string(charted), "metrics": metrics.stdout.String(), "output": p.stdout.String() + p.stderr.String(),
	} {
		if strings.Contains(text, "SECRET") || !strings.Contains(text, "127.0.0.1") {
			t.Errorf("the %s lacks the host, or holds a secret:\n%.2000s", name, text)
		}
	}

	spki := regexp.MustCompile(`SPKI=.+`).FindString(p.stdout.String())
	again := startProxy(t, "", "--authority-dir", dir, "--listen", "0")
	if again.terminate(t); spki == "" || !again.stdout.contains(spki) {
		t.Errorf("the authority has changed from %s:\n%s", spki, &again.stdout)
	}
}

func TestProxyBeyondLoopback(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	for password, says := range map[string]string{"": "needs a password", "short": "8 or more"} {
		cmd := withoutProxies(t, passwordVariable+"="+password, "autothrottle", "proxy", "--listen", "0.0.0.0:0", "--authority-dir", t.TempDir())
		startCommand(t, cmd).expect(t, exitUsage, says)
	}
	site := startSite(t, 1)
	for flag, status := range map[string]string{"--allow-private=false": "403", "--allow-private": "200"} {
		p := startProxy(t, "password", "--listen", "0.0.0.0:0", "--authority-dir", t.TempDir(), flag)
		port := regexp.MustCompile(`:\d+\n`).FindString(p.stdout.String())
		curl := withoutProxies(t, "curl", "-sSo", os.DevNull, "-w", "%{http_code}", "-x", "me:password@127.0.0.1"+strings.TrimSpace(port), site.URL)
		startCommand(t, curl).expect(t, 0).printed(t, status)
		p.terminate(t)
	}
}

func TestGatewaysShareAPauseThroughRedis(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	var paths sync.Map
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths.Store(r.URL.Path, true)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer api.Close()
	for _, path := range []string{"/first", "/second"} {
		p := startProxy(t, "", "--upstream", api.URL+"/v1", "--listen", "0", "--redis", redis.URL())
		resp, err := http.Get(strings.TrimSpace(p.stdout.String()) + path)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		p.terminate(t)
		if _, sent := paths.Load("/v1" + path); resp.StatusCode != http.StatusTooManyRequests || resp.Header.Get("Retry-After") == "" || sent != (path == "/first") {
			t.Errorf("%s: got %s %v; sent: %v", path, resp.Status, resp.Header, sent)
		}
	}
}
